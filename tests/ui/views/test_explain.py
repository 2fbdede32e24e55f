import re

import pytest
from pages import answer, table_with, visit


def test_both_targets_have_their_result(own_lake, cli):
    words = answer(visit(own_lake, "explain", model="org/Llama-3.1-8B"))
    found = cli("explain", "Llama-3.1-8B", "--on", "h200/vllm", "--vs", "h100/vllm", "--tp", 2, "--concurrency", 32, "--format", "json").json()  # fmt: skip
    shown = dict(re.findall(r"on 2 × (\w+) SXM.*?each later one ([\d.]+) ms", words))
    expected = {"H200": found["tpot_ms"], "H100": found["vs"]["tpot_ms"]}
    assert {name: float(ms) for name, ms in shown.items()} == pytest.approx(expected, rel=0.005)


@pytest.mark.parametrize("order", [("h200_sxm", "h100_sxm"), ("h100_sxm", "h200_sxm")])
def test_an_estimate_stands_when_the_model_does_not_fit_the_other_target(own_lake, order):
    on, vs = (f"{name}/vllm" for name in order)
    app = visit(own_lake, "explain", model="org/DeepSeek-R1", tp=8, on=on, vs=vs)
    assert "Estimate: on 8 × H200 SXM · vLLM, the first token takes" in answer(app)
    assert "No estimate on H100 SXM · vLLM: org/DeepSeek-R1 does not fit" in answer(app)
    assert "Experts" in table_with(app, "Phase")["Op"].tolist()
