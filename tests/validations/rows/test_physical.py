import pytest
from kernel_samples import attention, gemm

from perflake.warehouse.catalog.hardware import Device
from perflake.warehouse.catalog.names import Catalog


@pytest.mark.parametrize(
    ("table", "check_name", "words"),
    [
        (attention("L40S", "context", "bf16,fp8,1,8192,32,1,128,0,0,0.0857"), "faster_than_peak", "0.0857 ms would need 8.8x this GPU's peak"),
        (gemm("int8_wo,512,65536,8192,0.468"), "faster_than_peak", "(1170 of 989 TFLOP/s)"),
        (attention("A100-SXM4-80GB", "generation", "bf16,bf16,64,1,16,8,128,16383,0,1.243"), "faster_than_memory", "1.7x this GPU's memory bandwidth"),
        (gemm("bf16,1,1024,1024,0.00001"), "faster_than_memory", "cannot explain"),
        (gemm("bf16,1,2,3,0"), "zero_latency", "was not timed"),
        ("framework,device,op_name,nccl_dtype,num_gpus,message_size,latency\nnccl,H100,all_reduce,half,8,1000000000,1\n", "faster_than_link", "link rate"),
    ],
    ids=["attention", "weight-only", "decode", "beyond any cache", "zero", "link"],
)  # fmt: skip
def test_an_impossible_row_loads_with_an_error(check, table, check_name, words):
    found = check(table)
    assert found.rows["flags"].to_list() == [[check_name]]
    assert found.findings["severity"].to_list() == ["error"]
    assert words in found.findings["explanation"][0]


@pytest.mark.parametrize(
    "table",
    [
        gemm("fp8,512,65536,8192,0.468"),
        gemm("bf16,8192,8192,8192,1.05"),
        gemm("bf16,8192,8192,8192,4.6", device="RTX 5090"),
        gemm("bf16,1,4096,4096,0.005"),
        attention("A100-SXM4-80GB", "generation", "bf16,bf16,64,1,16,8,128,16383,128,0.05"),
        attention("H100", "context", "bf16,bf16,1,16384,64,8,128,0,128,0.5"),
    ],
    ids=[
        "fp8's peak",
        "boost clock",
        "disputed peak",
        "cache hit",
        "decode window",
        "prefill window",
    ],
)
def test_a_fast_but_possible_row_is_not_flagged(check, table):
    assert check(table).findings.is_empty()


def test_a_zero_difference_of_timings_is_only_noted(check):
    found = check(
        "framework,device,op_name,m,k,quant_dtype,latency\nvllm,H100,compute_scale,1,32,fp8,0\n"
    )
    assert found.findings.select("check", "severity").rows() == [("zero_latency", "info")]


def test_a_users_device_gets_the_same_checks(check):
    catalog = Catalog.build({"toy": Device(bf16_tflops=1, bandwidth_gb_s=100)})
    found = check(gemm("bf16,1000,1000,1000,1", device="toy"), catalog=catalog)
    assert found.rows.select("roofline_fraction", "flags").rows() == [(2.0, ["faster_than_peak"])]
