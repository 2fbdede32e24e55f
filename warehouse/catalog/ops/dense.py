"""Matrix multiplies, quantisation and the other dense parts of a layer."""

from dataclasses import replace

import polars as pl

from perflake.warehouse.catalog import costs
from perflake.warehouse.catalog.op import Op

_MLP = ("quant_type", "num_token", "hidden_size", "intermediate_size", "avg_ms")
_BATCHED = replace(
    costs.GEMM,
    method="Those of gemm, for each matrix of the batch. The checks count the traffic of one, "
    "since the batch may share its inputs.",
    flops=pl.col("batch_size") * costs.GEMM.flops,
    bytes=pl.col("batch_size") * costs.GEMM.bytes,
    least_bytes=costs.GEMM.bytes,
)

FAMILY = (
    Op(
        "gemm",
        "Matrix multiplies of linear layers. Quantised times include quantising the activations.",
        ("gemm_dtype", "m", "n", "k"),
        axis="m",
        cost=costs.GEMM,
        op_names=("gemm_torch",),
        grid={
            "gemm_dtype": ("bf16", "fp16", "fp8", "fp8_block"),
            "n": (1024, 4096, 8192, 16384),
            "k": (1024, 4096, 8192),
            "m": (1, 4, 16, 64, 256, 1024, 4096, 8192),
        },
        smoke={"gemm_dtype": ("bf16",), "n": (512,), "k": (256, 512), "m": (1, 4, 16)},
    ),
    Op(
        "batched_gemm",
        "batch_size matrix multiplies of one shape, in one call.",
        ("gemm_dtype", "batch_size", "m", "n", "k"),
        axis="m",
        cost=_BATCHED,
    ),
    Op(
        "computescale",
        "What finding a dynamic scale adds to quantising a matrix: a difference of two timings.",
        ("quant_dtype", "m", "k"),
        op_names=("compute_scale",),
        may_be_zero=True,
    ),
    Op("scale_matrix", "Quantising a matrix with a known scale.", ("quant_dtype", "m", "k"), "m"),
    Op(
        "mhc_module",
        "The mixing of hyper-connections before and after a layer.",
        ("architecture", "num_tokens", "num_sites", "hc_mult", "hidden_size", "sinkhorn_iters"),
        axis="num_tokens",
        optional=("model",),
        op_names=("pre", "post"),
    ),
    *(
        Op(
            f"wideep_{phase}_mlp",
            f"The shared-expert MLP under wide expert parallelism, {phase} phase.",
            _MLP,
            axis="num_token",
            latency_from={"avg_ms": "ms"},
        )
        for phase in ("context", "generation")
    ),
)
