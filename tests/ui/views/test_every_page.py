import json
import re

import pytest
from model_samples import LLAMA
from pages import answer, links, said, table_with, visit
from tool_samples import point

from perflake.ui import PAGES
from support import APP, gemm_csv, ingest, scaled, write

HOSTILE = "=<img src=x>**b**[a](http://x)"


ANSWERS = {
    "overview": "Ingest bundled: 5 files added. No regression has been found. Every source is healthy.",
    "serving": "the most productive measured set-up is 1 × RTX 5090",
    "plan": "no model configurations to plan with",
    "trends": "No set-up was measured on 6 days.",
    "runs": "78 runs, of 9 models on 5 devices. In no ranking: 58.",
    "kernels": "GEMM on H200 SXM · vLLM 0.12.0 takes",
    "compare": "Against bf16, fp8 on H200 SXM · vLLM 0.12.0 is slower",
    "estimate": "Estimate, interpolated: this GEMM shape on H200 SXM · vLLM 0.12.0 takes",
    "explain": "lacks model configurations",
    "quality": "found 0 errors, which analyses leave out, and 1 warning.",
    "history": "From the empty lake to release 1, of the kernel datasets, serving files and prices: 5 added.",
    "sweeps": "No sweep has run yet. Worth measuring: 1 suspect timing",
    "sql": "the query gives 2 rows.",
}


def test_every_page_is_in_a_menu():
    scripts = {path.stem for path in APP.with_name("views").glob("[a-z]*.py")}
    assert {title.lower() for title in PAGES} == scripts == {*ANSWERS}


@pytest.mark.parametrize("page", ANSWERS)
def test_each_page_leads_with_its_answer(reference, page):
    assert ANSWERS[page] in answer(visit(reference, page))


@pytest.mark.parametrize("page", ANSWERS)
def test_each_page_of_an_empty_lake_says_what_to_do(lake, page):
    words = said(visit(lake, page))
    assert "perflake ingest" in words or "smoke sweep" in words


def test_limits_and_a_price_give_the_cheapest_option(lake, tmp_path):
    runs = point("H200", 4, 10) + point("H200", 64, 40) + point("L40S", 8, 30)
    ingest(lake, write(tmp_path / "runs.jsonl", runs))
    app = visit(lake, "serving", usd_h200_sxm=3.6, usd_l40s=0.36)
    assert "1 × L40S: $0.38 per million output tokens" in answer(app)
    app.number_input(key="filter_min_speed").set_value(50).run()
    assert "1 × H200 SXM: $2.52 per million output tokens" in answer(app)
    assert "50.0" in str(app.query_params["min_speed"])
    assert "None of the 3" in answer(visit(lake, "serving", max_ttft_ms=1))


def test_the_serving_page_accounts_for_every_run_and_ranks_without_a_gpu_count(lake, tmp_path):
    runs = point("H200", 4, 10, gpus=None) + point("H200", 64, 40, gpus=None)
    ingest(lake, write(tmp_path / "runs.jsonl", runs))
    app = visit(lake, "serving", min_speed=50)
    assert "H200 SXM: 397 tok/s in all, 100 ms to the first token, 100 tok/s per" in answer(app)
    assert "2 runs of qwen-3-32b: 1 qualified, 1 missed a limit." in said(app)
    assert "--set gpu_count=N" in said(app)


def test_a_run_s_source_says_where_its_set_up_came_from(lake, tmp_path):
    ingest(lake, write(tmp_path / "in/h200/a.json", point(None, 4, 10, failed=5)).parents[1])
    app = visit(lake, "quality", check="failed_requests:warning")
    assert "Some requests failed" in table_with(app, "Example")["Check"].tolist()
    assert "⚠ Only inferred from the path: hardware=h200_sxm" in [text.value for text in app.text]


def test_a_finding_is_shown_with_its_source(reference):
    app = visit(reference, "quality")
    assert "h100-sglang-context-attention.csv, line 13,541" in said(app)
    assert "Licence: Apache-2.0" in said(app)
    cause, *_ = table_with(app, "Example").to_dict("records")
    assert cause["Check"] == "Far slower than its neighbours"
    assert cause["What to do"].startswith("Time it again")


def test_a_flagged_point_is_marked_among_the_curves(reference):
    shape = {"batch_size": 1, "num_heads": 8, "num_key_value_heads": 8}
    app = visit(reference, "kernels", op="context_attention", **shape)
    assert "Flagged: 1 point" in answer(app)
    points = table_with(app, "Flags").dropna(subset="Flags")
    assert points[["Sequence length (tokens)", "Flags"]].to_numpy().tolist() == [[64, "spike"]]


def test_a_new_release_arrives_without_a_restart_and_an_old_one_stays(lake, tmp_path):
    ingest(lake, write(tmp_path / "a.csv", gemm_csv()))
    app = visit(lake, "overview")
    ingest(lake, write(tmp_path / "b.csv", gemm_csv("0.13.0", latency=scaled(1.5))))
    assert "Release 2 holds 48 kernel" in said(app.run())
    assert "Release 1 holds 24 kernel" in said(visit(lake, "overview", at=1))
    assert "There is no release 9" in answer(visit(lake, "overview", at=9))
    compared = visit(lake, "compare")
    assert "0.13.0 is slower in bf16 (1.50× the time)" in answer(compared)
    assert table_with(visit(lake, "trends"), "Base version")["Version"].tolist() == ["0.13.0"]


def test_a_source_s_text_is_never_markup(lake, tmp_path):
    kernels = gemm_csv(version=HOSTILE, dtypes=(HOSTILE, "bf16")).replace("default", HOSTILE)
    runs = point(HOSTILE, 4, 10, model_id=HOSTILE, framework=HOSTILE, precision=HOSTILE)
    config = write(tmp_path / "in/model_configs/org--**a**_config.json", json.dumps(LLAMA))
    ingest(lake, write(tmp_path / "**a**", kernels), write(tmp_path / "b", runs), config.parents[1])
    assert "48 kernel timings and 1 serving run" in said(visit(lake, "overview"))
    views = [(page, {}) for page in ANSWERS]
    views += [("explain", {"on": f"h200_sxm/vllm/{HOSTILE}"}), ("plan", {"model": "org/**a**"})]
    views += [(page, {"model": HOSTILE}) for page in ("serving", "explain", "runs")]
    for page, filters in views:
        app = visit(lake, page, **filters)
        headings = (*app.header, *app.subheader)
        markup = [e.value for e in (*app.markdown, *app.caption, *headings, *app.error)]
        markup += [widget.label for widget in (*app.selectbox, *app.number_input, *app.metric)]
        unescaped = re.sub(r"\\.", "", " ".join([*markup, *links(app)]))
        assert "**a**" not in unescaped and "<img" not in unescaped
