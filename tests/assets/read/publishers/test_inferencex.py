import json

import publisher_samples
import pytest
import tool_samples as samples
from loaded import has, only
from local_tool_samples import INFERENCEX_EXPORT

from perflake.warehouse.catalog.relations.serving import RUN_METRICS, RUNS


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


def test_experts_share_the_gpus_that_the_api_multiplies(check):
    sizes = {"decode_tp": 8, "decode_ep": 8, "num_prefill_gpu": 64, "num_decode_gpu": 64}
    row = samples.INFERENCEX_ROW | sizes | {"disagg": False, "decode_dp_attention": True}
    has(only(check(json.dumps(row))), gpu_count=8, expert_parallel=8, attention_dp=True)


def test_pools_that_repeat_their_total_are_not_added(check):
    row = samples.INFERENCEX_ROW | {"is_multinode": False, "num_prefill_gpu": 12}
    found = only(check(json.dumps(row)))
    has(found, gpu_count=12, prefill_gpus=None, output_throughput_per_gpu=None)


def test_rows_that_differ_in_a_pool_or_in_offloading_are_no_repeats(check):
    changes = [{}, {"prefill_tp": 2}, {"offload_mode": "on"}, {"offload_mode": "off"}]
    found = check(json.dumps([samples.INFERENCEX_ROW | one for one in changes]))
    assert found.contents[RUNS]["setup_id"].n_unique() == 3


def test_nested_agentic_results_do_not_count_their_warm_up_as_failed(check):
    latency = {"ttft": {"p50": 1.5}, "itl": {"p90": 0.04}, "intvty": {"p90": 70}}
    rates = {"output": {"tokens_per_second": 800}, "per_gpu": {"output_tput_tps": 200}}
    row = {"hw": "b200-x", "tp": 4, "scenario_type": "agentic-coding"}
    row |= {"num_requests_total": 120, "num_requests_successful": 100}
    row |= {"request_accounting": {"records_error_dropped": 1}}
    found = only(
        check(json.dumps(row | {"request_metrics": {"latency": latency, "throughput": rates}}))
    )
    has(found, ttft_median_ms=1500, output_throughput=800, gpu_count=4, failed_requests=1)
    has(found, decode_speed_p10=None)


@pytest.mark.parametrize(
    "text",
    [
        INFERENCEX_EXPORT,
        INFERENCEX_EXPORT.replace("(ms)", "(s)").replace("GPU", "Chip"),
        INFERENCEX_EXPORT.replace("0.25,0.01", "250,10"),
    ],
)
def test_the_export_s_unit_of_time_is_the_one_that_its_interactivity_shows(check, text):
    row = only(check(text))
    has(row, ttft_median_ms=250, tpot_median_ms=10, gpu_count=4, output_throughput_per_gpu=None)


def test_only_its_published_lengths_are_known_to_be_limits(check):
    row = publisher_samples.inferencex(isl=8192, metrics={"tput_per_gpu": 4600})
    published = only(check(json.dumps([row])))
    has(published, input_tokens=7373, output_tokens=922, workload="8,192 in, 1,024 out")
    has(only(check(json.dumps(row.pop("metrics") | row))), input_tokens=8192)


@pytest.mark.parametrize(
    ("image", "version"),
    [
        ("rocm/sgl-dev:sglang-0.5.6.post1-rocm700-mi35x", "0.5.6.post1"),
        ("rocm/atom:rocm7.2.4_ubuntu24.04_py3.12_pytorch_release_2.10.0_atom0.1.3", "0.1.3"),
        ("rocm/atom:rocm7.2.3_pytorch_release_2.10.0_atom20260511", None),
        ("nvcr.io/nvidia/ai-dynamo/tensorrtllm-runtime:0.8.1.post2", None),
        (None, None),
    ],
)
def test_the_version_is_the_engines_and_no_other_in_the_tag(check, image, version):
    has(
        only(check(json.dumps([publisher_samples.inferencex(image=image)]))),
        framework_version=version,
    )


@pytest.mark.parametrize(
    "metrics", [{"tput_per_gpu": 25}, {"median_e2el": 14412, "median_ttft": 211}]
)
def test_rates_that_do_not_fit_the_load_are_an_error(check, metrics):
    found = check(json.dumps([publisher_samples.inferencex(metrics=metrics)]))
    assert found.findings.filter(check="contradicts_concurrency")["severity"].to_list() == ["error"]


def test_a_key_that_names_a_line_of_models_becomes_the_one_that_ran(check):
    row = only(check(json.dumps([publisher_samples.inferencex(model="qwen3.5")])))
    has(row, model="qwen3.5", model_family="qwen-3.5-397b-a17b")
