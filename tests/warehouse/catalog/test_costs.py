import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from perflake.warehouse.catalog.hardware import Device
from perflake.warehouse.catalog.names import Catalog
from perflake.warehouse.catalog.ops import OPS
from perflake.warehouse.catalog.roofline import floor_ms, with_rates

CATALOG = Catalog.build()


def rates(op, **shape):
    row = OPS[op].relation.frame([{"hardware": "h100_sxm", "latency_ms": 1e-6} | shape])
    [found] = with_rates(row, OPS[op].cost, CATALOG.devices).to_dicts()
    return {
        "flops": found["tflops"] and round(found["tflops"] * 1e3),
        "bytes": round(found["gbytes_per_s"]),
        **found,
    }


@given(new=st.integers(1, 20), cached=st.integers(0, 20), window=st.integers(0, 25))
def test_attention_counts_the_pairs_and_keys_that_the_mask_allows(new, cached, window):
    seen = [
        range(max(0, query - window + 1) if window else 0, query + 1)
        for query in range(cached, cached + new)
    ]
    found = rates(
        "context_attention", attn_dtype="bf16", kv_cache_dtype="fp8", batch_size=3, isl=new,
        step=cached, window_size=window, num_heads=8, num_key_value_heads=2, head_dim=64,
    )  # fmt: skip
    assert found["flops"] == 3 * 8 * 4 * 64 * sum(map(len, seen))
    assert found["bytes"] == 3 * 64 * (new * 8 * (2 + 2) + len(set().union(*seen)) * 2 * 2 * 1)


MOE = {
    "moe_dtype": "fp8",
    "hidden_size": 100,
    "num_experts": 64,
    "moe_tp_size": 2,
    "moe_ep_size": 4,
}


MLA = {"mla_dtype": "bf16", "kv_cache_dtype": "bf16", "batch_size": 2, "num_heads": 16}


@pytest.mark.parametrize(
    ("op", "shape", "flops", "traffic"),
    [
        ("gemm", {"gemm_dtype": "int4_wo", "m": 2, "n": 30, "k": 40}, 4800, 160 + 600 + 120),
        ("encoder_attention", {"attn_dtype": "bf16", "batch_size": 2, "isl": 10, "num_heads": 3, "head_dim": 8}, 4 * 2 * 3 * 8 * 100, 480 * 8),
        ("generation_mla", MLA | {"isl": 1, "step": 99}, 2 * 2 * 16 * 1088 * 100, 2 * 2 * (100 * 576 + 16 * 1088)),
        ("context_mla", MLA | {"isl": 4, "step": 0}, 2 * 2 * 16 * 320 * 10, 2 * 16 * 320 * 2 * 8),
        ("moe", MOE | {"num_tokens": 4, "topk": 4, "inter_size": 200}, 2 * 4 * 3 * 100 * 100, 4 * 30_000 + 800),
        ("moe", MOE | {"num_tokens": 400, "topk": 6, "inter_size": 1856}, 2 * 600 * 3 * 100 * 928, 16 * 278_400 + 80_000),
        ("nccl", {"op_name": "all_reduce", "nccl_dtype": "fp16", "num_gpus": 4, "message_size": 100}, None, 300),
        ("nccl", {"op_name": "all_gather", "nccl_dtype": "int8", "num_gpus": 4, "message_size": 100}, None, 75),
    ],
)  # fmt: skip
def test_cost_models(op, shape, flops, traffic):
    found = rates(op, **shape)
    assert (found["flops"], found["bytes"]) == (flops, traffic)


def test_an_unknown_peak_gives_no_roofline_fraction():
    shape = {"gemm_dtype": "fp8", "m": 8, "n": 8, "k": 8}
    assert rates("gemm", **shape)["roofline_fraction"] > 0
    assert rates("gemm", **shape, hardware="a100_sxm")["roofline_fraction"] is None
    assert with_rates(
        OPS["gemm"].relation.frame([shape | {"latency_ms": 0.0, "hardware": "h20"}]),
        OPS["gemm"].cost,
        CATALOG.devices,
    ).select(pl.col("tflops", "gbytes_per_s")).row(0) == (None, None)


def test_the_floor_under_an_estimate_holds_for_experts_without_a_gate():
    """Two matrices of 8192 by 8192 for 100,000 tokens are 26.8 TFLOP."""
    sizes = {"num_tokens": 100_000, "hidden_size": 8192, "inter_size": 8192}
    alone = {"topk": 1, "num_experts": 1, "moe_tp_size": 1, "moe_ep_size": 1}
    row = OPS["moe"].relation.frame([sizes | alone | {"moe_dtype": "bf16", "hardware": "toy"}])
    toy = Device(bf16_tflops=1000, bandwidth_gb_s=5000, compute_headroom=1)
    assert floor_ms(row, OPS["moe"].cost, {"toy": toy}).item() == pytest.approx(26.84, abs=0.01)
