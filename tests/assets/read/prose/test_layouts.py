import pytest
from hypothesis import given
from hypothesis import strategies as st
from laid_out import cells, csv, markdown, reading
from table_samples import SAMPLES

from perflake.assets.read.prose import sheets
from perflake.warehouse.errors import UnknownFormat
from perflake.warehouse.storage.content import Text

BOTH = pytest.mark.parametrize("table", [csv, markdown])
SPEED, OUTPUT = "decode_speed", "output_throughput"


@BOTH
def test_a_column_for_each_device(table):
    text = "Generation speed in tokens/s\n" + table(
        "Model;L40S;RTX 3090 24GB * 2;Zeta Z90;Size (GB)", "Qwen3-8B;10.5;20.5;30.5;4.9"
    )
    assert cells(text, "hardware") == {
        10.5: (SPEED, "L40S"),
        20.5: (SPEED, "2x RTX 3090 24GB"),
        30.5: (SPEED, "Zeta Z90"),
    }


@BOTH
def test_a_column_for_each_provider(table):
    text = "Output speed (tok/s) by provider\n" + table("Model;Acme;Bolt", "Qwen3-8B;10.5;20.5")
    assert cells(text, "deployment", "variant", "hardware") == {
        10.5: (SPEED, "hosted", "Acme", None),
        20.5: (SPEED, "hosted", "Bolt", None),
    }


def test_two_header_rows_in_a_sheet():
    [text] = SAMPLES["results_sheet"].values()
    found = cells(text, "model", "framework", "concurrency")
    assert len(found) == 8
    assert found[233] == ("ttft", "Qwen3-32B", "vLLM", 16)
    assert found[51.7] == (OUTPUT, "Qwen3-32B", "SGLang", 1)


@BOTH
def test_groups_of_columns_under_unknown_names(table):
    text = table(";Red;;Blue;", "users;output tok/s;TTFT (ms);output tok/s;TTFT (ms)", "1;5;6;7;8")
    assert cells(text, "variant") == {
        5: (OUTPUT, "Red"),
        6: ("ttft", "Red"),
        7: (OUTPUT, "Blue"),
        8: ("ttft", "Blue"),
    }


def test_rows_of_lengths_under_a_metric_from_a_higher_section():
    table = markdown(";GPU;H200;B200", ";TP;1;2", "ISL, OSL;;;", "128, 2048;;3,100;11,200")
    text = f"# Runs\n\nValues are total output throughput (tokens/sec).\n\n## Qwen3-8B\n{table}"
    assert cells(text, "hardware", "tensor_parallel", "input_tokens", "output_tokens") == {
        3100: (OUTPUT, "H200", 1, 128, 2048),
        11200: (OUTPUT, "B200", 2, 128, 2048),
    }


@pytest.mark.parametrize("heading", ["Memory (GB)", "Speed-up", "Prefill speed and TTFT"])
def test_a_higher_sections_metric_ends_where_another_is_named(heading):
    table = markdown("Model;H100;H200", "Qwen3-8B;10.5;20.5")
    with pytest.raises(UnknownFormat):
        reading(f"# Output throughput (tok/s)\n\n## {heading}\n{table}")


@pytest.mark.parametrize(
    ("above", "rows", "expected"),
    [
        ("All speeds in tok/s.", ("users;Prefill", "1;9.5"), "prefill_throughput"),
        ("## TTFT (ms)", ("users;p99", "1;9.5"), "ttft"),
        ("## Prefill", ("users;tok/s", "1;9.5"), "prefill_throughput"),
        ("Tokens/s with a long prompt.", ("Model;H100", "m;9.5"), "unspecified_throughput"),
        ("Output throughput (tok/s)", ("Metric;median", "TTFT (ms);9.5"), "ttft"),
        ("Output throughput (tok/s)", ("QPS;vLLM", "30;9.5"), OUTPUT),
    ],
)
def test_the_text_above_completes_a_label_and_never_overrules_it(above, rows, expected):
    assert cells(f"{above}\n{markdown(*rows)}") == {9.5: (expected,)}


@BOTH
def test_bare_numbers_across_the_top_are_what_the_caption_goes_by(table):
    text = "Output throughput (tok/s) by batch size\n" + table("Engine;1;8", "vLLM;10.5;70.5")
    assert cells(text, "concurrency") == {10.5: (OUTPUT, 1), 70.5: (OUTPUT, 8)}


@BOTH
def test_metrics_down_the_side_for_each_load(table):
    text = table(
        "users;Metric;main;PR;Change",
        "1;Output tok/s;10.5;11.5;+10%",
        ";TTFT (ms);50;40;-20%",
        "8;Output tok/s;70.5;71.5;+1%",
    )
    found = cells(text, "concurrency", "variant")
    assert (len(found), found[40], found[70.5]) == (6, ("ttft", 1, "PR"), (OUTPUT, 8, "main"))


def test_statistics_down_the_side_or_in_one_cell_are_one_run():
    for rows in (("users;TTFT p50/p99 (ms)", "1;31 / 58"), (";TTFT (ms)", "p50;31", "p99;58")):
        [run] = reading(markdown(*rows)).runs
        assert [(one.stat, one.value) for one in run.figures] == [("median", 31), ("p99", 58)]


@pytest.mark.parametrize(
    ("first", "second", "variants"),
    [
        ("**Before**", "**After**", ["Before", "After"]),
        ("## Eager", "## With graphs", ["Eager", "With graphs"]),
        ("## Run 1", "## Run 2", [None, None]),
        ("## H100", "## H200", [None, None]),
    ],
)
def test_tables_with_the_same_rows_are_told_apart_by_what_is_above_them(first, second, variants):
    tables = [markdown("users;output tok/s", f"1;{value}") for value in (10.5, 20.5)]
    found = cells(f"{first}\n{tables[0]}{second}\n{tables[1]}", "variant")
    assert [variant for _, variant in found.values()] == variants


@BOTH
def test_a_subheading_row_holds_for_the_rows_below(table):
    text = table("GPU;users;output tok/s", "Qwen3-8B;;", "H100;1;10.5", "Qwen3-32B;;", "H100;1;5.5")
    assert cells(text, "model") == {10.5: (OUTPUT, "Qwen3-8B"), 5.5: (OUTPUT, "Qwen3-32B")}


def test_each_table_of_a_sheet_has_its_own_title():
    header = "users;output tok/s"
    text = csv("Qwen3-8B;", "H100;", header, "1;10.5", ";", "H200;", header, "1;20.5")
    assert cells(text, "model", "hardware") == {
        10.5: (OUTPUT, "Qwen3-8B", "H100"),
        20.5: (OUTPUT, "Qwen3-8B", "H200"),
    }


def test_a_format_under_a_heading_about_the_cache_is_not_the_weights():
    text = "# FP8\n## KV cache quantisation\n" + markdown("Config;output tok/s", "INT4;10.5")
    assert cells(text, "precision", "kv_precision") == {10.5: (OUTPUT, "FP8", "INT4")}


def test_a_runs_own_setup_is_kept_apart_from_its_headings():
    [run] = reading("# Qwen3-8B on H100\n" + markdown("users;output tok/s", "4;10.5")).runs
    assert (run.setup.stated, run.heading.hardware) == ({"concurrency": 4}, "H100")


_CELLS = [
    "",
    "-",
    "1",
    "8",
    "2.5",
    "1,234",
    "3 / 4",
    "128/128",
    "8k",
    "H100",
    "vLLM",
    "Total",
    "TP",
]
_CELLS += [
    "GPU",
    "model",
    "users",
    "ISL/OSL",
    "tok/s",
    "TTFT (ms)",
    "p99",
    "Before",
    "1P1D",
    "unit",
]
_CELLS += [
    "Metric",
    "QPS",
    "decode tok/s",
    "topology",
    "KV cache",
    "date",
    "p50/p99 TTFT (s)",
    "70B",
]


@given(
    st.integers(2, 5).flatmap(
        lambda width: st.lists(
            st.lists(
                st.lists(st.sampled_from(_CELLS), min_size=width, max_size=width).map(";".join),
                min_size=2,
                max_size=5,
            ),
            min_size=8,
            max_size=8,
        )
    )
)
def test_any_table_gives_only_figures_that_stand_in_it_and_loses_no_row(tables):
    for rows in tables:
        text = "Output tok/s\n" + markdown(*rows) + "TTFT was 7 ms.\n"
        found = reading(text)
        assert found.rows_in == len(found.runs) + len(found.claims)
        assert all(one.reported_value in text for run in found.runs for one in run.figures)


def test_a_hosted_services_output_rate_is_one_streams():
    text = "Output tokens per second, by provider\n" + markdown("Model;Acme", "Qwen3-8B;10.5")
    assert cells(text) == {10.5: (SPEED,)}


def test_two_branches_of_a_llama_bench_comparison():
    text = markdown("Model;Test;t/s master;t/s my-fix;Speedup", "llama 8B;tg128;10.5;12.6;1.20")
    assert cells(text, "variant", "output_tokens") == {
        10.5: (SPEED, "tg128, master", 128),
        12.6: (SPEED, "tg128, my-fix", 128),
    }


def test_a_column_for_each_pair_of_lengths():
    text = "Output throughput (tok/s), FP8.\n\n" + markdown("GPU;1k/1k;8k/1k", "H200;900.5;400.5")
    assert cells(text, "input_tokens", "output_tokens", "precision") == {
        900.5: (OUTPUT, 1024, 1024, "FP8"),
        400.5: (OUTPUT, 8192, 1024, "FP8"),
    }


@pytest.mark.parametrize(("heading", "runs"), [("Expected results", 0), ("Results", 1)])
def test_a_higher_heading_can_show_that_a_table_is_no_measurement(heading, runs):
    table = markdown("Model;users;output tok/s", "Qwen3-8B;4;90.5")
    found = reading(f"# Guide\n\n## {heading}\n\n### H200\n\n{table}")
    assert (len(found.runs), len(found.claims)) == (runs, 1 - runs)


def test_a_sheet_whose_only_numbers_are_versions_is_not_searched_for_figures(monkeypatch):
    monkeypatch.delattr("perflake.assets.read.prose.document.of_blocks")
    text = Text(csv("Model;Version;Command", "Qwen3-8B;0.5.14;plan --ttft 2000"))
    assert sheets.read(text, "support.csv") is None


def test_a_list_of_sentences_with_commas_is_no_sheet():
    lines = ["What we measured,H100 output tok/s,H200 output tok/s", "with Qwen3-8B we got,1,200"]
    plain, listed = ("".join(f"{mark}{line}\n" for line in lines) for mark in ("", "- "))
    assert sheets.read(Text(plain), "notes.csv")
    assert sheets.read(Text(listed), "notes.md") is None
