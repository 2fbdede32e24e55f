import json

import tool_samples as samples
from loaded import has, only

from perflake.warehouse.catalog.relations.serving import RUN_METRICS


def test_a_disaggregated_row_says_what_each_figure_was_divided_by(check):
    found = check(json.dumps([samples.INFERENCEX_ROW]))
    has(only(found), gpu_count=16, framework="trtllm", framework_version=None)
    has(only(found), model_family="deepseek-r1", ttft_median_ms=500, decode_speed_p1=40)
    has(only(found), decode_speed_std=None)
    divided = dict(found.contents[RUN_METRICS].select("metric", "divided_by").rows())
    has(divided, output_throughput_per_gpu=12, total_throughput_per_gpu=16)


def test_an_aggregated_row_repeats_its_one_gpu_count(check):
    row = samples.INFERENCEX_ROW | {"disagg": False, "num_decode_gpu": 4, "spec_method": "none"}
    has(only(check(json.dumps(row))), gpu_count=4, speculation=None)
