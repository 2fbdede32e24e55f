import pytest

from perflake.warehouse.catalog.hardware import Device
from perflake.warehouse.catalog.names import Catalog
from support import GEMM_HEADER, SIZES, gemm_csv, gemm_ms

ATTENTION = "framework,device,op_name,attn_dtype,kv_cache_dtype,batch_size,isl,num_heads,num_key_value_heads,head_dim,step,window_size,latency"


def gemm(*rows, device="H100"):
    return "\n".join([GEMM_HEADER, *(f"vllm,1,{device},gemm,x,{row}" for row in rows)]) + "\n"


def attention(device, phase, row):
    return f"{ATTENTION}\nvllm,{device},{phase}_attention,{row}\n"


@pytest.mark.parametrize(
    ("row", "check_name", "words"),
    [
        (
            "fp8,1,2,3,-0.5",
            "out_of_range",
            "latency_ms is -0.5, but must be finite and at least 0.",
        ),
        ("fp8,1,2,3,inf", "out_of_range", "latency_ms is inf"),
        ("fp8,1,2,3,NaN", "missing_value", "latency_ms is missing."),
        ("fp8,1,2,3,", "missing_value", "latency_ms is missing."),
        (",1,2,3,0.5", "missing_value", "gemm_dtype is missing."),
        ("fp8,1,0,3,0.5", "out_of_range", "n is 0"),
        ("fp8,1,2,3,fast", "wrong_type", "latency is 'fast', not a number in ms."),
        ("fp8,1.5,2,3,0.5", "wrong_type", "m is '1.5', not a whole number."),
        ("fp8,1e30,2,3,0.5", "wrong_type", "not a whole number"),
        ("fp8,1,2,0.5", "malformed_row", "The row has 9 cells, but the header has 10."),
    ],
)
def test_an_invalid_row_is_quarantined_with_its_line_and_reason(check, row, check_name, words):
    found = check(gemm("fp8,1,1,1,0.25", row, "fp8,2,2,2,0.75"))
    assert found.rows["latency_ms"].to_list() == [0.25, 0.75]
    [quarantined] = found.quarantine.to_dicts()
    assert (quarantined["source_row"], quarantined["check"]) == (3, check_name)
    assert words in quarantined["explanation"]
    assert quarantined["raw_row"].endswith(row)


def test_a_row_with_two_faults_is_quarantined_once(check):
    [words] = check(gemm("fp8,-1,2,3,-1")).quarantine["explanation"]
    assert "m is -1" in words
    assert "latency_ms is -1" in words


def test_more_kv_heads_than_heads_is_invalid(check):
    found = check(attention("H100", "context", "bf16,bf16,1,64,4,8,128,0,0,0.1"))
    assert "cannot exceed num_heads" in found.quarantine["explanation"][0]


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


def disturbed(factors):
    return lambda dtype, m, n, k: gemm_ms(m, n, k) * (factors.get(m, 1) if n == k == 2048 else 1)


@pytest.mark.parametrize(
    ("factors", "lines"),
    [
        ({64: 8}, [4]),
        ({64: 2.5}, []),
        ({16: 4}, []),
        ({16: 20}, [2]),
        ({512: 8}, []),
        ({128: 5, 256: 5, 512: 5}, []),
    ],
    ids=["spike", "bump", "own kernel for the smallest", "first", "last", "step"],
)
def test_spikes(check, factors, lines):
    assert check(gemm_csv(latency=disturbed(factors))).flagged("spike") == lines


def test_a_row_between_two_impossible_ones_is_no_spike(check):
    found = check(gemm_csv(latency=disturbed({32: 0.001, 128: 0})))
    assert (found.flagged("spike"), found.flagged("zero_latency")) == ([], [5])


def test_repeats_are_kept_and_flagged_only_when_they_disagree(check):
    found = check(gemm("fp8,1,2,3,0.010", "fp8,1,2,3,0.011", "fp8,9,9,9,0.01", "fp8,9,9,9,0.03"))
    assert (found.rows.height, found.flagged("repeats_disagree")) == (4, [4, 5])
    assert "from 0.01 to 0.03 ms (3x apart)" in found.findings["explanation"][0]


def test_two_kernels_for_one_shape_are_not_repeats(check):
    assert check(
        gemm("fp8,1,2,3,0.01") + "vllm,1,H100,gemm,other,fp8,1,2,3,0.09\n"
    ).findings.is_empty()


@pytest.mark.parametrize(("dropped", "holes"), [(64, 1), (SIZES[0], 0), (SIZES[-1], 0)])
def test_a_hole_is_inside_a_series_and_flags_no_row(check, dropped, holes):
    lines = gemm_csv(dtypes=("bf16", "fp8", "fp8_block")).splitlines()
    found = check(
        "\n".join(line for line in lines if f",fp8,{dropped},4096,2048," not in line) + "\n"
    )
    words = f"No row has m {dropped} for gemm_dtype fp8, n 4096, k 2048, though the rest of the table does."
    assert found.findings["explanation"].to_list() == [words] * holes
    assert not found.rows["flags"].list.len().sum()


def test_a_size_that_few_series_have_is_no_hole_in_the_others(check):
    table = (
        gemm_csv(dtypes=("bf16", "fp8"))
        + "VLLM,0.12.0,NVIDIA H200,gemm,default,fp8,100,2048,2048,0.009\n"
    )
    assert check(table).findings.is_empty()
