import pytest
from loaded import has, only
from publisher_samples import mlenergy

from perflake.warehouse.errors import PerflakeError


def test_a_configuration_is_a_run_of_all_its_gpus_in_its_tasks_workload(check):
    row = only(check(mlenergy()))
    has(row, hardware="b200_sxm", gpu_count=8, framework="vllm", concurrency=16)
    has(row, output_throughput=600, power_mean=3000, energy_per_token=5, power_scope="gpus")
    has(row, decode_speed_mean=40, itl_p99_ms=40, workload="ML.ENERGY gpqa", flags=[])


def test_data_parallelism_beside_experts_is_that_of_the_attention(check):
    row = only(check(mlenergy("gpqa", {"data_parallel": 8})))
    has(row, gpu_count=8, data_parallel=None, attention_dp=True)


def test_a_bad_configuration_is_quarantined_at_its_line(check):
    found = check(mlenergy("gpqa", {}, {"energy_per_token_joules": "much"}))
    assert found.rows.height == 1
    assert found.quarantine.select("source_row", "check").rows() == [(20, "wrong_type")]


def test_a_task_for_images_has_no_runs(check):
    with pytest.raises(PerflakeError, match="no LLM runs"):
        check(mlenergy("text-to-image").replace("{", '{"architecture": "diffusion",', 1))
