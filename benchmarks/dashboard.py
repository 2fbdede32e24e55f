"""Each page's time in Chromium on the public corpus, over its time on the bundled sources.

python benchmarks/dashboard.py [WHEEL]

Without a wheel, pip downloads the corpus. The exit status is 1 if a target is missed.
"""

import shutil
import socket
import statistics
import sys
import time
from pathlib import Path

import psutil
from harness import PERFLAKE, Result, main, run
from playwright.sync_api import Page, sync_playwright

from perflake.pipelines import services
from perflake.ui import PAGES
from perflake.warehouse.storage.lake import Lake

TOUR = (*PAGES[1:], PAGES[0])  # The browser opens on the first page.
ROUNDS = 5


def visit(page: Page, title: str) -> float:
    """From the click until the page's script has ended and its charts are drawn."""
    start = time.perf_counter()
    page.get_by_role("link", name=title, exact=True).click()
    page.get_by_role("heading", name=title, exact=True, level=1).wait_for()
    page.wait_for_function("""() =>
        document.querySelector('[data-test-script-state=notRunning]')
        && [...document.querySelectorAll('[data-testid=stVegaLiteChart]')]
            .every(chart => chart.querySelector('svg, canvas'))
    """)
    return time.perf_counter() - start


def tour(folder: Path) -> tuple[dict[str, float], float]:
    """The median seconds of each page after a first round, and the server's peak in GiB."""
    lake = Lake.open(folder)
    with socket.create_server((services.HOST, 0)) as probe:
        dashboard = services.dashboard(lake, probe.getsockname()[1], "unused")
    with services.running(lake, dashboard) as [guard], sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 900})
        page.goto(dashboard.url)
        rounds = [{title: visit(page, title) for title in TOUR} for _ in range(1 + ROUNDS)][1:]
        for op in ("moe", "generation_attention", "context_attention"):  # These are the largest.
            for path in ("kernels", "compare"):
                page.goto(f"{dashboard.url}/{path}?op={op}")
                page.get_by_role("button", name="Download CSV").first.wait_for()
        [server] = psutil.Process(guard.pid).children()
        status = Path(f"/proc/{server.pid}/status").read_text()
    peak = int(status.partition("VmHWM:")[2].split()[0]) / 2**20
    return {title: statistics.median(one[title] for one in rounds) for title in PAGES}, peak


def measure(wheel: Path, folder: Path) -> list[Result]:
    run(PERFLAKE, "ingest", "--lake", folder / "bundled")
    shutil.copytree(folder / "bundled", folder / "full")
    run(PERFLAKE, "ingest", wheel, "--lake", folder / "full")
    (small, _), (full, peak) = tour(folder / "bundled"), tour(folder / "full")
    return [
        *(
            (
                f"{title} / bundled",
                f"{full[title]:.2f} / {small[title]:.2f} s",
                full[title] / small[title],
                2,
            )
            for title in PAGES
        ),
        ("the server's peak memory in GiB", "", peak, 1),
    ]


if __name__ == "__main__":
    sys.exit(main(measure))
