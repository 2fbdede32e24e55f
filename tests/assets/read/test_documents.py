import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perflake.assets.read.prose import document
from perflake.warehouse.catalog.relations.serving import CLAIMS, RUN_METRICS, RUNS
from perflake.warehouse.errors import BadFile, PerflakeError
from perflake.warehouse.storage.content import Text


def figures(found, *setup):
    rows = found.contents[RUN_METRICS].join(found.contents[RUNS], on="run_id")
    return set(rows.select(*setup, "metric", "stat", "value").rows())


def claims(found):
    return found.contents[CLAIMS].select("metric", "stat", "value").rows()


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


def test_context_ends_with_its_section_and_a_choice_is_no_context(check):
    table = "\n| quant | tok/s |\n|-|-|\n| FP8 | {} |\n"
    text = "- **Model**: Qwen3-8B\n- GPU: H100 or H200\n\n## H100" + table.format(1)
    text += "## Other" + table.format(2) + "## H100 vs H200" + table.format(3)
    assert check(text).rows.select("model", "hardware").rows() == [
        ("Qwen3-8B", "h100_sxm"),
        ("Qwen3-8B", None),
        ("Qwen3-8B", None),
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


@pytest.mark.parametrize(
    "text",
    [
        "| Model | MMLU | Total | Output |\n|-|-|-|-|\n| m | 71.5 | 12 | 3 |\nSpeed matters.\n",
        "<html><body><h1>502</h1><table><tr><td>Try in 30 s: speed limit</table></body></html>",
        "It is 4.2x as fast, passes 784 tests, needs 128 GiB and has W4A16 tokens. It took 9 s.",
    ],
)
def test_other_numbers_are_not_figures(check, text):
    with pytest.raises(PerflakeError, match=r"unknown format|HTML page"):
        check(text)


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        (
            "Decode ran at 21.50 tok/s cold; 24.10 and 24.30 later, 1.13x, on 96.00 GB.",
            [("decode_speed", None, v) for v in (21.5, 24.1, 24.3)],
        ),
        (
            "Median TTFT fell 9.5 s → 4 s over 12 tests.",
            [("ttft", "median", v) for v in (9500, 4000)],
        ),
        (
            "On an RTX 4090, 92 tok/s at 450W.",
            [("unspecified_throughput", None, 92), ("power", None, 450)],
        ),
        ("We saw 1,914 vs 831 output tok/s", [("output_throughput", None, v) for v in (1914, 831)]),
        ("prompt eval rate: 310.5 tokens/s", [("prefill_throughput", None, 310.5)]),
        (
            "吞吐 3.8 req/s，p99 E2E `4.06s`。",
            [("request_throughput", None, 3.8), ("e2e_latency", "p99", 4060)],
        ),
    ],
)
def test_figures_in_prose_are_proposed(check, sentence, expected):
    assert claims(check(sentence)) == expected


def test_a_claim_has_its_exact_quote_and_place(check):
    text = "# Notes\n\nIt works. On **2x H100** a warm run\ndecodes at 41.5 tok/s. Good.\n"
    [claim] = check(text).contents[CLAIMS].to_dicts()
    assert claim["quote"] == "On **2x H100** a warm run\ndecodes at 41.5 tok/s."
    assert (claim["source_row"], claim["source_column"], claim["status"]) == (4, 12, "proposed")
    assert json.loads(claim["setup"]) == {"hardware": "2x H100", "warmth": "warm"}


def test_a_data_or_code_file_gives_its_markdown_table_but_no_prose(check):
    assert check("| GPU | tok/s |\n|-|-|\n| H200 | 5 |\n", "a.csv").rows.height == 1
    with pytest.raises(PerflakeError, match="unknown format"):
        check("# It ran at 5 tok/s.\n", "a.py")


def test_a_flood_of_figures_is_refused(check):
    with pytest.raises(PerflakeError, match="over 2,000 figures"):
        check("It ran at 5 tok/s.\n" * 2001)


_PIECES = st.sampled_from(
    [
        *(
            "|",
            "| ",
            "\n",
            "\n\n",
            "|-|-|\n",
            "# ",
            "```",
            "**",
            "[",
            "](x)",
            " ",
            ", ",
            " vs ",
            "&amp;",
        ),
        *("<table>", "</table>", "<tr>", "<td>", "<th colspan=2>", "<h2>", "</h2>", "<!--", "\\"),
        *(
            "GPU",
            "H200",
            "vLLM",
            "c=4",
            "TTFT",
            "tok/s",
            " ms",
            "mean",
            "12",
            "3.5",
            "1,234",
            "OOM",
        ),
    ]
)


@given(st.lists(st.lists(_PIECES, max_size=40).map("".join), min_size=10, max_size=10))
def test_any_document_is_read_with_true_quotes(texts):
    for text in (f"TTFT was 7 ms.\n| GPU | tok/s |\n{rest}\n" for rest in texts):
        try:
            reading = document.read(Text(text), "file")
        except BadFile:
            continue
        assert reading.rows_in == len(reading.runs) + len(reading.claims)
        for claim in reading.claims:
            assert claim.quote in text
            assert text.split("\n")[claim.source_row - 1][claim.source_column - 1].isdigit()
