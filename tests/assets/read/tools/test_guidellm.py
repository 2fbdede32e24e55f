import json

import pytest
import tool_samples as samples
from loaded import has, only
from local_tool_samples import GUIDELLM_TABLES


@pytest.mark.parametrize("layout", [1, 2, 3])
def test_guidellm_gives_its_successful_requests(check, layout):
    row = only(check(samples.guidellm(layout)))
    has(row, model="m", concurrency=16, request_throughput=6.12, output_throughput=783.8, flags=[])
    has(row, tpot_mean_ms=19.12, e2e_latency_mean_ms=2580, **{"e2e_latency_p99.9_ms": 3500})


def test_failed_requests_are_counted_and_unfinished_ones_are_not(check):
    has(only(check(samples.guidellm(3).replace('"errored": 0', '"errored": 4'))), failed_requests=4)


def test_a_rate_of_prompt_tokens_above_that_of_all_tokens_is_left_out(check):
    report = json.loads(samples.guidellm(3))
    report["benchmarks"][0]["metrics"]["prompt_tokens_per_second"] = {"successful": {"mean": 2e6}}
    has(only(check(json.dumps(report))), prefill_throughput=None, total_throughput=7054.2)


def test_the_console_s_tables_are_one_run_for_each_strategy(check):
    first, _ = check(GUIDELLM_TABLES * 2).rows.to_dicts()
    has(first, concurrency=4, output_throughput=195.5, tpot_p95_ms=22.5, e2e_latency_median_ms=2600)
    has(first, input_tokens=None, output_tokens=128)


def test_the_older_console_heads_its_seconds_with_ms(check):
    text = """\
Metadata     | Prompt Tok/Req|| Out Tok/sec| Req Latency (ms)||
    Benchmark|   Comp|   Inc|        mean|  mean|   p99
-------------|-------|------|------------|------|------
constant@1.50|  512.2|   0.0|       380.0|  4.25|  4.75
"""
    row = only(check(text))
    has(row, request_rate=1.5, concurrency=None, input_tokens=512, e2e_latency_p99_ms=4750)


def test_labels_state_the_set_up(check):
    labels = {"hardware": "H200", "tp": "2", "variant": "canary", "timestamp": "12:00", "env": "a"}
    report = json.loads(samples.guidellm(3)) | {"config": {"metadata": {"labels": labels}}}
    row = only(check(json.dumps(report)))
    has(row, hardware="h200_sxm", gpu_count=2, variant="canary", settings={"env": "a"}, model="m")
