import csv

from pages import choose
from playwright.sync_api import expect

from perflake.pipelines import services
from support import free_port, gemm_csv, ingest, write

POINTS = "[class*=st-key-chart_latency] .mark-symbol.role-mark path"


def test_filter_trace_download_and_change_release(reference_copy, tmp_path, page):
    dashboard, failures = services.dashboard(reference_copy, free_port(), "unused"), []
    page.on("pageerror", lambda error: failures.append(error))
    answer = page.locator(".st-key-answer")
    with services.running(reference_copy, dashboard):
        page.goto(f"{dashboard.url}/kernels")
        choose(page, "Op", "Context attention")
        expect(answer).to_contain_text("Context attention on H100 SXM")
        shared = page.url
        assert "op=context_attention" in shared

        page.goto(shared)
        expect(answer).to_contain_text("Context attention on H100 SXM")
        page.locator(".mark-symbol.role-mark path").last.wait_for()
        page.locator(POINTS).last.click(force=True)
        expect(page.get_by_text("Source: h100-sglang-context-attention.csv, line")).to_be_visible()
        expect(page.get_by_text("Licence: Apache-2.0")).to_be_visible()

        with page.expect_download() as download:
            page.get_by_role("button", name="Download CSV").click()
        with download.value.path().open(encoding="utf-8-sig") as file:
            latencies = [float(row["Latency (ms)"]) for row in csv.DictReader(file)]
        expect(answer).to_contain_text(f"takes {min(latencies):.3g} to")

        page.get_by_role("link", name="Overview").click()
        expect(answer).to_contain_text("Release 1 holds 41,634")
        expect(page.locator(".mark-rect path").first).to_be_visible()
        ingest(reference_copy, write(tmp_path / "new.csv", gemm_csv(device="H20")))
        expect(answer).to_contain_text("Release 2 holds 41,658")
        choose(page, "Release", "Release 1")
        expect(answer).to_contain_text("Release 1 holds 41,634")
        page.get_by_role("link", name="SQL").click()
        expect(answer).to_contain_text("In release 1, the query gives 2 rows")
        assert "at=1" in page.url
    assert failures == []


def test_the_first_click_shows_a_source_and_a_new_filter_drops_it(reference_copy, page):
    dashboard = services.dashboard(reference_copy, free_port(), "unused")
    source = page.get_by_text("Source: h200-vllm-gemm.csv, line")
    with services.running(reference_copy, dashboard):
        page.goto(f"{dashboard.url}/kernels")
        # By now the filters below the chart have added their defaults to the URL.
        expect(page.get_by_role("button", name="Download CSV")).to_be_visible()
        page.locator(POINTS).last.click(force=True)
        expect(source).to_be_visible()

        choose(page, "Op", "Context attention")
        expect(page.locator(".st-key-answer")).to_contain_text("Context attention on H100 SXM")
        expect(source).to_have_count(0)
