import json

import tool_samples as samples
from loaded import has, only


def test_nanoseconds_and_limits_are_told_apart(check):
    row = only(check(samples.MLPERF))
    has(row, tpot_median_ms=19.0321, request_rate=6.5, scenario="MLPerf Server", flags=[])
    has(row, ttft_ms=None, **{"ttft_p99.9_ms": 411.1111})


def test_an_invalid_run_is_flagged_with_its_reason(check):
    found = check(samples.MLPERF.replace("VALID", "INVALID").replace("Yes", "NO"))
    assert "INVALID. Not so: performance constraints" in found.findings["explanation"][0]


def test_offline_latency_is_no_request_s(check):
    has(only(check(samples.MLPERF.replace("Server", "Offline"))), e2e_latency_mean_ms=None)


def test_the_published_summary(check):
    entry = {"Model": "llama2-70b-99.9", "Scenario": "Offline", "Accelerator": "NVIDIA H200"}
    entry |= {"a#": 8, "Nodes": 2, "Performance_Result": 6e4, "Performance_Units": "Tokens/s"}
    row = only(check(json.dumps([entry])))
    has(
        row,
        model_family="llama-2-70b",
        hardware="h200_sxm",
        gpu_count=16,
        output_throughput=6e4,
    )
