import pytest
from nights import add, day, night, upgraded
from pages import answer, drawn, links, said, table_with, tick, visit

from support import gemm_csv, ingest, scaled, write


@pytest.fixture
def changed(lake):
    """The newest regression is the mildest, and one set-up got faster."""
    mild, severe = upgraded(range(30), 24, 1.1), upgraded(range(30), 10, 1.5, users=64)
    add(lake, mild + severe + upgraded(range(30), 15, 0.7, hardware="H100"))
    return lake


def test_the_worst_change_comes_first_with_its_series_versions_and_lines(changed):
    app = visit(changed, "trends")
    assert answer(app).startswith("2 open regressions among 3 changes in 3 series")
    assert "concurrency 64 got slower on 11 Mar 2026, with version 0.11.0 to 0.12.0" in answer(app)
    listed = table_with(app, "Verdict")
    assert listed["Verdict"].tolist() == ["Regression", "Regression", "Faster"]
    assert listed["Change (%)"].tolist() == pytest.approx([50, 10, -30], abs=2)

    days = drawn(app, "series", "value")
    assert days["measured_on"].to_list() == [day(n) for n in range(30)]
    assert days["value"].to_list() == pytest.approx([20] * 10 + [30] * 20, rel=0.04)
    assert days["framework_version"].to_list() == ["0.11.0"] * 10 + ["0.12.0"] * 20
    before, after, command = (code.value for code in app.code)
    assert before.startswith("40 │") and '"20260310-020000"' in before
    assert after.startswith("41 │") and '"20260311-020000"' in after
    assert f"--acknowledge {listed['Change ID'][0]}" in command


def test_a_chosen_change_and_figure_are_in_the_url(changed):
    change = tick(visit(changed, "trends"), "Verdict", 2).query_params["change"]
    app = visit(changed, "trends", change=change, **{f"figure_{change}": "output_throughput"})
    assert "H100 SXM (vLLM, bf16), 1,024 in, 512 out, concurrency 16 got faster" in said(app)
    assert drawn(app, "series", "value")["value"][0] == pytest.approx(16 * 500 / 10.08, rel=0.04)


def test_an_acknowledged_change_makes_way(changed, cli):
    worst = table_with(visit(changed, "trends"), "Verdict")["Change ID"][0]
    assert cli("trend", "--acknowledge", worst, "--reason", "A *longer* context").status == 0
    app = visit(changed, "trends", change=worst)
    assert table_with(app, "Verdict")["Verdict"].tolist() == [
        "Regression",
        "Acknowledged",
        "Faster",
    ]
    assert "Acknowledged: A *longer* context." in said(app)


def test_an_older_version_that_runs_on_is_drawn_by_itself(lake):
    older = [night(n, 1.3 if n >= 20 else 1) for n in range(30)]
    add(lake, older + [night(n, version="0.12.0") for n in range(10, 30)])
    days = drawn(visit(lake, "trends"), "series", "value")
    assert {*days["framework_version"]} == {"0.11.0"} and days["value"][-1] > 25


def test_a_kernel_regression_leads_to_its_comparison(lake, tmp_path):
    tables = (gemm_csv(), gemm_csv("0.13.0", latency=scaled(1.5)))
    ingest(lake, *(write(tmp_path / f"{n}.csv", table) for n, table in enumerate(tables)))
    app = tick(visit(lake, "trends"), "Base version", 0)
    assert "to=h200_sxm%2Fvllm%2F0.13.0" in links(app)["Compare these shape by shape"]


def test_a_trade_off_is_named_and_follows_a_plain_loss(lake, cli):
    """On one night TPOT falls by a fifth, and TTFT trebles."""
    nights = [night(n) if n < 15 else night(n, 0.8, median_ttft_ms=300 + n % 3) for n in range(30)]
    add(lake, nights + upgraded(range(30), 20, 1.1, users=64))
    listed = table_with(visit(lake, "trends"), "Verdict")
    verdicts = ["Regression", "Regression (trade-off)", "Faster (trade-off)"]
    assert listed["Verdict"].tolist() == verdicts
    assert listed["After"][1] == pytest.approx(301, abs=1)
    traded = listed["Change ID"][1]
    assert "on the same day, TPOT (median) went from" in said(visit(lake, "trends", change=traded))
    assert (
        f"{traded}: It is a trade-off: on the same day, median tpot got faster" in cli("trend").out
    )
