import pytest
from loaded import claims, figures

from perflake.warehouse.catalog.relations.serving import RUNS

ONE_TABLE = {
    "rows": """
| Engine | Output tok/s | Mean TTFT (s) |
|---|---|---|
| vLLM | **900** (+12%) | 0.5 |
| SGLang | 800 | 250 ms |""",
    "transposed": """
| Metric | vLLM | SGLang |
|---|---|---|
| Output throughput (tok/s) | 900 | 800 |
| Mean TTFT | 0.5 s | 250 ms |""",
    "engines in the headers": """
| vLLM output tok/s | SGLang output tok/s | vLLM mean TTFT (ms) | SGLang mean TTFT (ms) |
|---|---|---|---|
| 900 | 800 | 500 | 250 |""",
    "two matrices": """
**Output throughput (tok/s)**

| GPU | vLLM | SGLang |
|---|---|---|
| 8x H200 | 900 | 800 |

Mean TTFT (ms):

| GPU | vLLM | SGLang |
|---|---|---|
| 8x H200 | 500 | 250 |""",
    "html": """
<table><tr><th rowspan=2>Engine<th rowspan=2>Output&nbsp;tok/s<th>TTFT (ms)</tr>
<tr><th>mean</th></tr>
<tr><td><a href="https://example.org/7">vLLM</a><td>900<sup>1</sup><td>500
<tr><td>SGLang</td><td><b>800</b></td><td>250</td></tr></table>""",
}


@pytest.mark.parametrize("layout", ONE_TABLE)
def test_every_layout_gives_the_same_runs(check, layout):
    found = check(f"# Qwen3-32B\n\n## 8x H200, c=16\n{ONE_TABLE[layout]}\n")
    setup = ("qwen-3-32b", "h200_sxm", 8, 16)
    assert figures(found, "model_family", "hardware", "gpu_count", "concurrency", "framework") == {
        (*setup, "vllm", "output_throughput", None, 900),
        (*setup, "vllm", "ttft", "mean", 500),
        (*setup, "sglang", "output_throughput", None, 800),
        (*setup, "sglang", "ttft", "mean", 250),
    }
    assert not claims(found)


def test_a_matrix_by_concurrency_quarantines_only_its_failed_cell(check):
    found = check(
        "Total throughput (tok/s)\n\n| Model \\ Users | 1 | 8 | 64 |\n|-|-|-|-|\n| m | 50 | – | OOM |\n"
    )
    assert figures(found, "model", "concurrency") == {("m", 1, "total_throughput", None, 50)}
    assert "'OOM', not a number" in found.quarantine["explanation"].item()


def test_statistics_across_the_top_are_one_run(check):
    found = check(
        "| Metric | Unit | mean | p99 |\n|-|-|-|-|\n| TTFT | s | 1 | 2 |\n| TPOT | ms | 3 | 4 |\n"
    )
    assert found.rows.select("ttft_mean_ms", "ttft_p99_ms", "tpot_p99_ms").rows() == [
        (1000, 2000, 4)
    ]


@pytest.mark.parametrize(
    ("header", "cell", "values"),
    [
        ("tok/s", "40-45", [40, 45]),
        ("tok/s", "40 → 45", [40, 45]),
        ("tok/s", "~40", [40]),
        ("tok/s", "~~40~~", [40]),
        ("tok/s", "1,234", [1234]),
        ("TTFT", "1.5", [1.5]),
        ("Theoretical tok/s", "40", [40]),
        ("Decode tok/s (c=8)", "40", [40]),
        ("Result", "40.5 t/s tg128, 900.1 pp512", [40.5, 900.1]),
    ],
)
def test_what_is_unclear_is_a_claim_and_no_run(check, header, cell, values):
    found = check(f"| GPU | {header} |\n|-|-|\n| H200 | {cell} |\n")
    assert [value for *_, value in claims(found)] == values
    assert found.contents[RUNS].is_empty()
