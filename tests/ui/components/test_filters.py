"""A page never answers another question than the one in its URL."""

import pytest
from pages import answer, visit

from support import gemm_csv, ingest, write


@pytest.mark.parametrize(
    ("page", "name", "label"),
    [
        ("serving", "model", "Model"),
        ("serving", "source", "Source"),
        ("serving", "workload", "Workload (tokens)"),
        ("runs", "device", "Device"),
        ("trends", "model", "Model"),
        ("kernels", "target", "Target"),
        ("kernels", "n", "n (output features)"),
        ("compare", "to", "To"),
        ("estimate", "op", "Op"),
        ("history", "from", "From"),
    ],
)
def test_a_link_to_what_is_missing_says_so_and_shows_nothing_else(reference, page, name, label):
    app = visit(reference, page, **{name: "b300"})
    assert answer(app) == f"{label}: this release has no “b300” here. Choose another."
    assert not (app.dataframe or app.get("vega_lite_chart")) and app.query_params[name] == "b300"


@pytest.mark.parametrize(
    ("page", "filters", "words"),
    [
        ("serving", {"min_speed": "fast"}, "must be a number above 0, or empty, but is “fast”."),
        ("serving", {"max_ttft_ms": 0}, "TTFT at most (ms) must be a number above 0"),
        ("estimate", {"n": -4}, "must be a whole number from 0, but is “-4”."),
        ("estimate", {"m": 0}, "No estimate: m is 0, so there is no work to time."),
        ("estimate", {"k": 0}, "No estimate: k must be a whole number from 1"),
    ],
)
def test_a_number_that_makes_no_sense_gets_no_answer(reference, page, filters, words):
    assert words in answer(visit(reference, page, **filters))


def test_a_size_of_zero_is_not_taken_for_one(own_lake):
    assert answer(visit(own_lake, "explain", concurrency=0)).startswith(
        "Users must be a whole number"
    )


def test_a_missing_choice_can_be_mended(reference):
    app = visit(reference, "kernels", target="b300/vllm")
    app.selectbox(key="filter_target").set_value("h200_sxm/vllm/0.12.0").run()
    assert "GEMM on H200 SXM" in answer(app)


def test_another_release_that_lacks_the_choice_says_so(lake, tmp_path):
    ingest(lake, write(tmp_path / "a.csv", gemm_csv(device="H100")))
    ingest(lake, write(tmp_path / "b.csv", gemm_csv()))
    app = visit(lake, "compare")
    app.selectbox(key="filter_at").set_value("1").run()
    assert "this release has no “h200_sxm/vllm/0.12.0”" in answer(app)


def test_a_link_may_spell_a_model_another_way(reference, own_lake):
    for lake, page, asked, meant in (
        (reference, "serving", "deepseek-ai/DeepSeek-V4.1", "deepseek-v4.1"),
        (own_lake, "explain", "llama-3.1-8B", "org/Llama-3.1-8B"),
    ):
        app = visit(lake, page, model=asked)
        assert app.query_params["model"] == meant and "Choose another" not in answer(app)
