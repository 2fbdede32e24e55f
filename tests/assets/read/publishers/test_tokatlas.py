from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st
from loaded import figures, has, only
from publisher_samples import tokatlas


def test_the_notes_give_what_the_columns_leave_out(check):
    row = only(check(tokatlas({})))
    has(row, gpu_count=4, concurrency=256, output_throughput=3827.03, tpot_mean_ms=50)
    has(row, workload="8,192 in, 1,024 out", variant="A pull request, on")
    assert "https://example.org/1" in row["extra"]


@pytest.mark.parametrize(
    ("batch", "notes", "metrics"),
    [
        (1, "", {"decode_speed"}),
        (1, "output tok/s", {"decode_speed", "output_throughput"}),
        (8, "", {"output_throughput"}),
        ("", "", {"unspecified_throughput"}),
        (8, "t/s per client", {"unspecified_throughput"}),
        (8, "total tok/s", {"unspecified_throughput"}),
        (8, "vllm bench throughput, total tok/s", {"total_throughput"}),
    ],
)
def test_what_tps_means(check, batch, notes, metrics):
    found = check(tokatlas({"batch": batch, "notes": notes, "tps": 100}))
    assert {metric for metric, _, _ in figures(found)} == metrics


def test_ctx_is_no_prompt_length_without_an_answers(check):
    has(only(check(tokatlas({"tg_tokens": ""}))), input_tokens=None, context_tokens=8192)
    named = only(check(tokatlas({"tg_tokens": "", "notes": "MT-Bench"})))
    has(named, input_tokens=None, context_tokens=None, workload="MT-Bench")


def test_notes_about_other_runs_settle_nothing(check):
    notes = "TP4 against TP8; mean TPOT 5 ms, mean TPOT 9 ms without MTP; faster on 8x H200"
    row = only(check(tokatlas({"notes": notes})))
    has(row, gpu_count=None, tpot_mean_ms=None, speculation=None)


def test_estimates_and_crashes_are_kept_out_of_answers(check):
    found = check(
        tokatlas(
            {"provenance": "estimated"},
            {"source_url": "https://llmcheck.net/data/benchmarks.csv", "provenance": "sourced"},
            {"notes": "it crashes (131/320 requests completed)"},
            {"flags": "contradiction"},
        )
    )
    assert found.quarantine["source_row"].to_list() == [2]
    assert found.findings.select("source_row", "check", "severity").sort("source_row").rows() == [
        (3, "probably_estimated", "error"),
        (4, "failed_requests", "error"),
        (5, "doubted_by_source", "warning"),
    ]


def test_a_month_is_no_day_and_a_size_completes_a_name(check):
    row = only(check(tokatlas({"date": "2026-09", "model": "Llama 2", "params": "13B"})))
    has(row, measured_on=None, model_family="llama-2-13b")


_QUOTED = ("vllm serve org/other -tp 8", "Output token throughput (tok/s): 914.97", "a | 1,5 | b")


@given(st.lists(st.sampled_from([*_QUOTED, '"', ",", ";", "é", " "]), max_size=6).map(" ".join))
def test_nothing_that_a_row_quotes_is_read_as_a_run_or_reaches_the_next(check, quote):
    found = check(tokatlas({"quote": quote, "notes": ""}, {"notes": "", "tps": 12.5}))
    assert figures(found, "gpu_count") == {
        (None, "output_throughput", None, 3827.03),
        (None, "output_throughput", None, 12.5),
    }


def test_a_spreadsheets_dates_are_read_and_its_total_is_no_run(check):
    total = dict.fromkeys(("model", "hardware", "date", "notes"), "") | {"id": "Total"}
    found = check(tokatlas({"date": "13/10/2026"}, total))
    has(only(found), measured_on=date(2026, 10, 13))
    assert found.quarantine["source_row"].to_list() == [3]
