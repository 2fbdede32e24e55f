import shlex

import pytest
from pages import answer, chart_of, drawn, said, table_with, visit
from tool_samples import point

from support import ingest, write

ASKED = {"model": "org/Llama-3.1-8B", "input_tokens": 1000, "output_tokens": 500, "min_speed": 50}


def test_nothing_is_searched_until_the_question_is_asked(own_lake):
    app = visit(own_lake, "plan")
    assert answer(app).startswith("Choose a model")
    app.selectbox(key="filter_model").set_value(ASKED["model"])
    app.multiselect(key="filter_hardware").set_value(["h100_sxm"])
    app.button[0].click().run()
    assert answer(app).startswith("Deploy 1 × H100 SXM (vLLM")
    assert app.query_params["hardware"] == "h100_sxm"


def test_the_page_and_the_command_that_it_shows_give_one_answer(own_lake, cli):
    app = visit(own_lake, "plan", **ASKED, requests_per_s=40, usd_h200_sxm=3.5)
    program, *arguments = shlex.split(app.code[-1].value)
    best, *_ = options = cli(*arguments, "--format", "json").json()
    assert (program, best["hardware"], best["usd_per_hour"]) == ("perflake", "h200_sxm", 3.5 * best["total_gpus"])  # fmt: skip
    assert answer(app).startswith(f"Deploy {best['total_gpus']} × H200 SXM")
    assert f"at ${best['usd_per_hour']:.2f} an hour" in answer(app) and "is estimated to" in answer(
        app
    )
    assert table_with(app, "Rank")["TTFT (ms)"].tolist() == [one["ttft_ms"] for one in options]
    assert "may be cheaper, but have no price: H100 SXM." in said(app)
    assert "No measured run of this workload is among the options." in said(app)
    assert "Download the report" in [one.proto.label for one in app.get("download_button")]


def test_a_measurement_is_a_solid_dot_and_an_estimate_never_is(own_lake, tmp_path):
    run = point("H200", 64, 10, tokens=(1000, 500), model_id="Llama-3.1-8B", framework="vllm", mean_ttft_ms=100, mean_tpot_ms=10)  # fmt: skip
    ingest(own_lake, write(tmp_path / "run.json", run))
    app = visit(own_lake, "plan", **ASKED, usd_h200_sxm=3.6)
    [measured] = drawn(app, "plan", "evidence").filter(evidence="measured").to_dicts()
    # In 5.09 s, 64 requests of 1,500 tokens are served, and the GPU costs 0.1 cents a second.
    assert measured["usd_per_million_tokens"] == pytest.approx(0.00509 / 0.096)
    marks = [
        (layer["transform"][0]["filter"], layer["mark"])
        for layer in chart_of(app, "plan")[0]["layer"]
        if "transform" in layer and layer["mark"].get("opacity") != 0
    ]
    assert [
        ("measured" in of, m["type"], m.get("filled"), "strokeDash" in m) for of, m in marks
    ] == [
        (False, "line", None, True),
        (True, "point", True, False),
    ]


def test_limits_that_nothing_meets_are_named(own_lake):
    app = visit(own_lake, "plan", **ASKED | {"min_speed": 5000})
    assert answer(app).startswith("Nothing fits: the speed limit of 5000 tok/s binds")
