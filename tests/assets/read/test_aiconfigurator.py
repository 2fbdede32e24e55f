import polars as pl
import pytest

from perflake.warehouse.catalog.kernel_columns import DTYPE_COLUMNS, KERNEL_COLUMNS
from perflake.warehouse.catalog.ops import OPS
from perflake.warehouse.errors import PerflakeError
from support import gemm_csv

LABELS = {"framework": "vllm", "version": "1.0", "device": "NVIDIA H200"}
FOLDER = "systems/data/h200_sxm/vllm/1.0"


def table(**cells):
    cells = LABELS | cells
    return f"{','.join(cells)}\n{','.join(map(str, cells.values()))}\n"


def example(name):
    by_type = {"BIGINT": 2, "DOUBLE": 500.0, "BOOLEAN": "True", "VARCHAR": "text"}
    return "bfloat16" if name in DTYPE_COLUMNS else by_type[KERNEL_COLUMNS[name].type]


@pytest.mark.parametrize("op", OPS.values(), ids=OPS)
def test_every_kind_loads_with_typed_columns(check, op):
    cells = {name: example(name) for name in op.shape} | dict.fromkeys(op.latency_from, 500.0)
    found = check(table(op_name="anything", **cells), f"{FOLDER}/{op.name}_perf.txt")
    [row] = found.rows.to_dicts()
    assert row["op"] == op.name
    assert row["latency_ms"] == sum(
        0.5 if unit == "us" else 500 for unit in op.latency_from.values()
    )
    for name in set(op.shape) - DTYPE_COLUMNS:
        assert isinstance(row[name], KERNEL_COLUMNS[name].dtype.to_python())
    assert found.findings.is_empty()
    assert (op.cost is None) == ("gbytes_per_s" not in row) or op.name.endswith("_mla")


def test_moe_a2a_is_in_microseconds_though_its_column_is_called_latency(check):
    cells = {name: example(name) for name in OPS["moe_a2a"].shape} | {"transmit_us": 93.5}
    [row] = check(table(op_name="moe_a2a", **cells, latency=93.5)).rows.to_dicts()
    assert (row["latency_ms"], row["transmit_us"]) == (0.0935, 93.5)


@pytest.mark.parametrize("layout", ["h100_sxm/sglang/0.5", "h100_sxm/gemm/sglang/0.5"])
def test_the_folder_names_the_dataset_and_the_rest_is_a_finding(check, layout):
    found = check(gemm_csv(), f"pkg/systems/data/{layout}/gemm_perf.txt")
    assert found.rows.select("hardware", "framework", "framework_version").unique().rows() == [
        ("h100_sxm", "sglang", "0.5")
    ]
    counts = dict(found.findings["check"].value_counts().rows())
    assert counts == {"hardware_mismatch": 24, "framework_mismatch": 1, "version_mismatch": 1}


def test_other_folders_say_nothing(check):
    assert check(gemm_csv(), "data/l40s/sglang/0.5/gemm_perf.txt").rows["hardware"][0] == "h200_sxm"


def test_a_table_without_labels_takes_them_from_the_folder_or_the_user(check):
    bare = "nccl_dtype,num_gpus,message_size,kernel_source,op_name,latency\nhalf,2,1024,NCCL,all_gather,0.006\n"
    columns = ("op", "hardware", "framework", "nccl_dtype")
    assert check(bare, "systems/data/h200_sxm/nccl/2.23/nccl_perf.txt").rows.select(
        columns
    ).rows() == [("nccl", "h200_sxm", "nccl", "fp16")]
    assert check(bare, hardware="8x H100", framework="NCCL").rows["hardware"][0] == "h100_sxm"
    with pytest.raises(PerflakeError, match="--set hardware=NAME"):
        check(bare)


def test_supplied_context_never_overrides_the_file_and_says_so(check):
    found = check(gemm_csv(), hardware="h100_sxm", framework="vLLM")
    assert found.rows["hardware"].unique().to_list() == ["h200_sxm"]
    [words] = found.findings.filter(check="supplied_value_ignored")["explanation"]
    assert "hardware=h100_sxm" in words


def test_the_headerless_table_of_the_first_release(check):
    found = check("float16,8,2048,AUTO,plugin_93,0.0087\n", f"{FOLDER}/custom_allreduce_perf.txt")
    assert found.rows.select("num_gpus", "message_size", "implementation", "latency_ms").rows() == [
        (8, 2048, "AUTO", 0.0087)
    ]


def test_one_file_may_mix_ops_and_devices(check):
    cells = {name: example(name) for name in OPS["generation_attention"].shape} | {"latency": 0.5}
    decode = table(op_name="generation_attention", **cells)
    prefill = table(op_name="context_attention", device="L40S", **cells).splitlines()[1]
    assert check(f"{decode}{prefill}\n").rows.select("op", "hardware").rows() == [
        ("generation_attention", "h200_sxm"),
        ("context_attention", "l40s"),
    ]


def test_an_unknown_kind_loads_and_is_reported(check):
    found = check(table(op_name="Fancy Conv", m=4, width=3, gain=1.5, driver="1.10", time_us=250))
    assert found.rows.select("op", "m", "width", "gain", "driver", "latency_ms").rows() == [
        ("fancy_conv", 4, 3, 1.5, "1.10", 0.25)
    ]
    assert found.findings["check"].to_list() == ["unknown_kind"]


def test_an_unknown_op_with_gemms_columns_is_not_gemm(check):
    assert check(gemm_csv().replace(",gemm,", ",grouped_gemm,")).rows["op"][0] == "grouped_gemm"


def test_an_unknown_kind_cannot_take_a_reserved_name(check):
    assert check(table(op_name="datasets", latency=1)).rows["op"][0] == "op_datasets"


def test_unknown_columns_load_and_never_replace_ours(check):
    cells = {"op_name": "gemm", "gemm_dtype": "fp8", "m": 1000, "n": 1000, "k": 1000, "latency": 2}
    found = check(table(**cells, split_k=4, tflops=999.5))
    assert found.rows.select("split_k", "tflops", "upstream_tflops").rows() == [
        (4, 0.001 * 1000, 999.5)
    ]
    assert (
        "split_k, upstream_tflops"
        in found.findings.filter(check="unknown_column")["explanation"][0]
    )


def test_an_unknown_device_is_kept_under_its_slug_with_no_roofline(check):
    found = check(gemm_csv(device="Acme Turbo 9"))
    assert found.rows.select(pl.col("hardware").unique()).item() == "acme_turbo_9"
    assert "tflops" in found.rows.columns
    assert "roofline_fraction" not in found.rows.columns
    assert found.findings["check"].to_list() == ["unknown_hardware"]
