import json

import pytest
import tool_samples as samples
from loaded import has, only


def test_stacked_tables_are_one_run_and_inter_token_latency_is_tpot(check):
    row = only(check(samples.AIPERF_CSV))
    has(row, ttft_median_ms=1140.23, tpot_mean_ms=19.12, itl_mean_ms=38.24, requests=200)
    has(row, output_throughput=783.8, input_tokens=1024)


def test_wrapped_labels_are_joined_and_a_cut_cell_is_left_out(check):
    first, second = check(samples.AIPERF_BOX * 2).rows.to_dicts()
    has(first, ttft_p99_ms=2411.11, decode_speed_mean=52.3, output_throughput=783.8)
    has(second, e2e_latency_p99_ms=None, flags=["incomplete_block"])


@pytest.mark.parametrize(
    "records",
    [
        {"records": {"ttft": {"unit": "ms", "avg": 1.5}, "request_latency": {"avg": None}}},
        {"time_to_first_token": {"unit": "ns", "avg": 1_500_000}},
    ],
)
def test_json_of_either_layout_in_its_own_unit(check, records):
    config = {"endpoint": {"model_names": ["m"]}, "loadgen": {"concurrency": 2}}
    more = {"request_throughput": {"avg": 3}, "input_config": config}
    has(only(check(json.dumps(records | more))), ttft_mean_ms=1.5, model="m", concurrency=2)
