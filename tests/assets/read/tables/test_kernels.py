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


# Every column of times holds 500. These kinds have theirs in microseconds, and DeepEP's add up.
LATENCY_MS = {"moe_a2a": 0.5, "wideep_deepep_ll": 1, "wideep_deepep_normal": 2}


@pytest.mark.parametrize("op", OPS.values(), ids=OPS)
def test_every_kind_loads_with_typed_columns(check, op):
    cells = {name: example(name) for name in op.shape} | dict.fromkeys(op.latency_from, 500.0)
    found = check(table(op_name="anything", **cells), f"{FOLDER}/{op.name}_perf.txt")
    [row] = found.rows.to_dicts()
    assert row["op"] == op.name
    assert row["latency_ms"] == LATENCY_MS.get(op.name, 500)
    for name in set(op.shape) - DTYPE_COLUMNS:
        assert isinstance(row[name], KERNEL_COLUMNS[name].dtype.to_python())
    assert found.findings.is_empty()
    assert (op.cost is None) == ("gbytes_per_s" not in row) or op.name.endswith("_mla")


def test_moe_a2a_is_in_microseconds_though_its_column_is_called_latency(check):
    cells = {name: example(name) for name in OPS["moe_a2a"].shape} | {"transmit_us": 93.5}
    [row] = check(table(op_name="moe_a2a", **cells, latency=93.5)).rows.to_dicts()
    assert (row["latency_ms"], row["transmit_us"]) == (0.0935, 93.5)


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
    assert found.rows.select("split_k", "tflops", "upstream_tflops").rows() == [(4, 1.0, 999.5)]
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


def test_a_sentence_that_lists_columns_is_no_header(check):
    text = "# Notes\n\nColumns:\n  `batch_size`, `latency`, `kernel_source`,\n  and some more, as before.\n"
    with pytest.raises(PerflakeError, match="unknown format"):
        check(text, "README.md")
