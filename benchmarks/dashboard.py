"""Each page's time in Chromium on the public corpus, over its time on the bundled sources.

python benchmarks/dashboard.py [WHEEL [SOURCE]...]

Without a wheel, pip downloads the corpus. The sources are ingested with it: name saved files of the
public sources, or the sources themselves. The exit status is 1 if a target is missed.
"""

import shutil
import socket
import statistics
import sys
import time
import zipfile
from pathlib import Path

import psutil
from harness import PERFLAKE, Result, main, run
from playwright.sync_api import Page, sync_playwright

from perflake.assets.estimate.predictions import predict
from perflake.assets.step import Step
from perflake.pipelines import services
from perflake.ui import PAGES, QUESTIONS
from perflake.warehouse.storage.lake import Lake

TOUR = (*PAGES[1:], PAGES[0])  # The browser opens on the first page.
ROUNDS = 5
LARGEST = (
    *(
        f"{page}?op={op}"
        for page in ("kernels", "compare")
        for op in ("moe", "generation_attention", "context_attention")
    ),
    "plan?model=deepseek-ai/DeepSeek-R1&min_speed=50",
)
MODEL = "Qwen--Qwen3-32B_config.json"

Seconds = dict[str, float]


def visit(page: Page, title: str) -> float:
    """From the click until the page's script has ended and its charts are drawn."""
    if question := next(question for question, titles in QUESTIONS.items() if title in titles):
        page.get_by_role("button", name=question).click()
    link = page.get_by_role("menuitem" if question else "link", name=title, exact=True)
    link.hover()
    start = time.perf_counter()
    link.click()
    page.get_by_role("heading", name=title, exact=True, level=1).wait_for()
    page.wait_for_function("""() =>
        document.querySelector('[data-test-script-state=notRunning]')
        && [...document.querySelectorAll('[data-testid=stVegaLiteChart]')]
            .every(chart => chart.querySelector('svg, canvas'))
    """)
    return time.perf_counter() - start


def tour(folder: Path) -> tuple[Seconds, Seconds, float]:
    """Each page's first visit, the median of its later ones, and the server's peak in GiB."""
    lake = Lake.open(folder)
    with socket.create_server((services.HOST, 0)) as probe:
        dashboard = services.dashboard(lake, probe.getsockname()[1], "unused")
    with services.running(lake, dashboard) as [guard], sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 900})
        page.goto(dashboard.url)
        page.set_default_timeout(600_000)
        first, *rounds = [{title: visit(page, title) for title in TOUR} for _ in range(1 + ROUNDS)]
        for view in LARGEST:
            page.goto(f"{dashboard.url}/{view}")
            page.locator(".st-key-answer [data-testid=stText]").wait_for()
            page.locator("[data-test-script-state=notRunning]").wait_for()
        [server] = psutil.Process(guard.pid).children()
        status = Path(f"/proc/{server.pid}/status").read_text()
    peak = int(status.partition("VmHWM:")[2].split()[0]) / 2**20
    return first, {title: statistics.median(one[title] for one in rounds) for title in PAGES}, peak


def measure(wheel: Path, folder: Path) -> list[Result]:
    """On the bundled sources, Explain only says what to ingest. So it is also given one model."""
    with zipfile.ZipFile(wheel) as corpus:
        config = next(name for name in corpus.namelist() if name.endswith(MODEL))
        corpus.extract(config, folder / "config")
    added = {"bundled": [], "one model": [folder / "config"], "full": [wheel, *sys.argv[2:]]}
    for name, sources in added.items():
        run(PERFLAKE, "ingest", "bundled", *sources, "--lake", folder / name)
    predict(Step.of(Lake.open(folder / "full"), "benchmark"))  # as `perflake up` soon would
    (_, small, _), (_, modelled, _), (first, full, peak) = (tour(folder / name) for name in added)

    def result(title: str, base: str, seconds: Seconds) -> Result:
        figures = f"{full[title]:.2f} / {seconds[title]:.2f} s; at first {first[title]:.1f} s"
        return f"{title} / {base}", figures, full[title] / seconds[title], 2

    return [
        *(result(title, "bundled", small) for title in PAGES),
        result("Explain", "bundled with one model", modelled),
        ("the server's peak memory in GiB", "", peak, 1),
    ]


if __name__ == "__main__":
    sys.exit(main(measure))
