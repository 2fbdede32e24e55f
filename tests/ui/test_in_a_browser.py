import csv
import re

from pages import choose, go_to
from playwright.sync_api import expect

from perflake.pipelines import services
from support import free_port, gemm_csv, ingest, write

POINTS = "[class*=st-key-chart_latency] .mark-symbol.role-mark path"


def downloaded(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").first.click()
    with download.value.path().open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def click_in_table(page, x, y):
    """A table is one canvas."""
    expect(page.locator("[data-test-script-state=notRunning]")).to_be_attached()
    page.get_by_test_id("stDataFrame").last.click(position={"x": x, "y": y}, delay=100)


def test_filter_trace_download_and_change_release(reference_copy, tmp_path, page):
    dashboard, failures = services.dashboard(reference_copy, free_port(), "unused"), []
    page.on("pageerror", lambda error: failures.append(error))
    answer = page.locator(".st-key-answer")
    with services.running(reference_copy, dashboard):
        page.goto(f"{dashboard.url}/kernels")
        choose(page, "Op", "Context attention")
        expect(answer).to_contain_text("Context attention on H100 SXM")
        expect(page).to_have_url(re.compile("op=context_attention"))
        shared = page.url

        page.goto(shared)
        expect(answer).to_contain_text("Context attention on H100 SXM")
        page.locator(".mark-symbol.role-mark path").last.wait_for()
        page.locator(POINTS).last.click(force=True)
        expect(page.get_by_text("Source: h100-sglang-context-attention.csv, line")).to_be_visible()
        expect(page.get_by_text("Licence: Apache-2.0")).to_be_visible()

        latencies = [float(row["Latency (ms)"]) for row in downloaded(page)]
        expect(answer).to_contain_text(f"takes {min(latencies):.3g} ms to")

        go_to(page, "Overview")
        expect(page.get_by_text("Release 1 holds 41,634")).to_be_visible()
        expect(page.locator(".mark-rect path").first).to_be_visible()
        ingest(reference_copy, write(tmp_path / "new.csv", gemm_csv(device="H20")))
        expect(page.get_by_text("Release 2 holds 41,658")).to_be_visible()
        choose(page, "Release", "Release 1")
        expect(page.get_by_text("Release 1 holds 41,634")).to_be_visible()
        go_to(page, "SQL")
        expect(answer).to_contain_text("In release 1, the query gives 2 rows")
        expect(page).to_have_url(re.compile("at=1"))
    assert failures == []


def test_the_first_click_shows_a_source_and_a_new_filter_drops_it(reference_copy, page):
    dashboard = services.dashboard(reference_copy, free_port(), "unused")
    source = page.get_by_text("Source: h200-vllm-gemm.csv, line")
    with services.running(reference_copy, dashboard):
        page.goto(f"{dashboard.url}/kernels")
        expect(page.get_by_role("button", name="Download CSV")).to_be_visible()
        page.locator(POINTS).last.click(force=True)
        expect(source).to_be_visible()

        choose(page, "Op", "Context attention")
        expect(page.locator(".st-key-answer")).to_contain_text("Context attention on H100 SXM")
        expect(source).to_have_count(0)


def test_a_heading_sorts_the_table_its_download_and_its_url(reference_copy, page):
    dashboard = services.dashboard(reference_copy, free_port(), "unused")
    with services.running(reference_copy, dashboard):
        page.goto(f"{dashboard.url}/sql?q=select+unnest([2,3,1])+as+n")
        assert [row["n"] for row in downloaded(page)] == [*"231"]
        for order, expected in (("n", "123"), ("-n", "321")):
            click_in_table(page, 60, 17)
            expect(page).to_have_url(re.compile(f"query_by={order}"))
            assert [row["n"] for row in downloaded(page)] == [*expected]

        click_in_table(
            page, page.get_by_test_id("stDataFrame").last.bounding_box()["width"] - 15, 17
        )
        expect(page.get_by_role("menuitem", name="Autosize")).to_be_visible()
        expect(page.get_by_role("menuitem", name="Sort")).to_have_count(0)


def test_a_run_is_found_shared_and_left_by_the_back_button(reference_copy, page):
    dashboard = services.dashboard(reference_copy, free_port(), "unused")
    answer = page.locator(".st-key-answer")
    with services.running(reference_copy, dashboard):
        page.goto(dashboard.url)
        page.get_by_role("link", name="Find a run").click()
        page.get_by_role("textbox", name="Search").fill("three mac first run")
        page.keyboard.press("Enter")
        expect(answer).to_contain_text("1 run of 78")
        click_in_table(page, 16, 70)
        expect(page).to_have_url(re.compile("run=r"))
        page.reload()
        expect(answer).to_contain_text("Speed of one stream 31.94 tok/s. Conditions: first run")
        expect(page.get_by_text("decode_speed: 31.94 tok/s")).to_be_visible()

        go_to(page, "Serving")  # It adds its defaults to the URL, which Back must get past.
        expect(page).to_have_url(re.compile("basis="))
        page.go_back()
        expect(page).to_have_url(re.compile("serving$"))
        page.go_back()
        expect(answer).to_contain_text("31.94 tok/s")


def test_a_long_legend_takes_nothing_from_the_plot(lake, tmp_path, page):
    kernels = [f"a_kernel_with_a_name_as_long_as_those_of_experts_{n}" for n in range(8)]
    tables = [gemm_csv().replace("default", name).partition("\n") for name in kernels]
    ingest(lake, write(tmp_path / "a.csv", "".join([*tables[0][:2], *(t[2] for t in tables)])))
    dashboard = services.dashboard(lake, free_port(), "unused")
    with services.running(lake, dashboard):
        page.goto(f"{dashboard.url}/kernels")
        chart = page.locator("[class*=st-key-chart_latency]").first
        expect(chart.locator(".role-legend-label")).to_have_count(8)
        grid = chart.locator(".role-axis-grid").first.bounding_box()
        assert grid["height"] > 250 and grid["width"] > 400
