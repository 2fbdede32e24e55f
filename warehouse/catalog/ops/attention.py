"""Attention kernels, without the projections around them."""

from perflake.warehouse.catalog import costs
from perflake.warehouse.catalog.kernel_columns import POWER_COLUMNS
from perflake.warehouse.catalog.op import Grid, Op

_ATTENTION = (
    "attn_dtype",
    "kv_cache_dtype",
    "batch_size",
    "isl",
    "num_heads",
    "num_key_value_heads",
    "head_dim",
)
MLA_SHAPE = ("mla_dtype", "kv_cache_dtype", "num_heads", "batch_size", "isl", "tp_size", "step")
_HEADS: Grid = {
    "attn_dtype": ("bf16",),
    "kv_cache_dtype": ("bf16",),
    "num_heads": (8, 32, 64),
    "num_key_value_heads": (1, 8),
    "head_dim": (128,),
}
_FEW_HEADS: Grid = {**_HEADS, "num_heads": (8,), "batch_size": (1,)}
_LATENT_HEADS: Grid = {
    "mla_dtype": ("bf16",),
    "kv_cache_dtype": ("bf16",),
    # num_heads are one GPU's, so tp_size changes nothing. These are the pairs of NVIDIA's tables.
    ("num_heads", "tp_size"): ((8, 8), (16, 4), (32, 2), (64, 1), (128, 1)),
}
_FEW_LATENT_HEADS: Grid = {**_LATENT_HEADS, ("num_heads", "tp_size"): ((8, 8),)}
_PROMPTS: Grid = {"batch_size": (1, 4, 8), "isl": (16, 64, 256, 1024, 4096, 16384)}
_CACHES: Grid = {"isl": (1,), "batch_size": (1, 8, 64), "step": (127, 511, 2047, 8191, 32767)}

FAMILY = (
    Op(
        "context_attention",
        "Causal attention over a prompt (prefill).",
        _ATTENTION,
        axis="isl",
        optional=("step", "beam_width", "window_size", *POWER_COLUMNS),
        cost=costs.CAUSAL_ATTENTION,
        grid={**_HEADS, **_PROMPTS},
        smoke={**_FEW_HEADS, "isl": (16, 32, 64)},
    ),
    Op(
        "generation_attention",
        "Attention of new tokens over the KV cache (decode).",
        (*_ATTENTION, "step"),
        axis="step",
        optional=("beam_width", "window_size", *POWER_COLUMNS),
        cost=costs.CAUSAL_ATTENTION,
        grid={**_HEADS, **_CACHES},
        smoke={**_FEW_HEADS, "isl": (1,), "step": (63, 127, 511)},
    ),
    Op(
        "encoder_attention",
        "Attention without a mask, as in vision encoders.",
        ("attn_dtype", "batch_size", "isl", "num_heads", "head_dim"),
        axis="isl",
        cost=costs.ENCODER_ATTENTION,
    ),
    Op(
        "context_mla",
        "Multi-head latent attention over a prompt.",
        tuple(name for name in MLA_SHAPE if name != "num_heads"),
        axis="isl",
        optional=("num_heads",),
        cost=costs.CONTEXT_MLA,
        op_names=("mla_context",),
        grid={**_LATENT_HEADS, **_PROMPTS},
        smoke={**_FEW_LATENT_HEADS, "batch_size": (1, 2), "isl": (16, 32, 64)},
    ),
    Op(
        "generation_mla",
        "Multi-head latent attention over the KV cache.",
        tuple(name for name in MLA_SHAPE if name != "num_heads"),
        axis="step",
        optional=("num_heads",),
        cost=costs.GENERATION_MLA,
        op_names=("mla_generation",),
        grid={**_LATENT_HEADS, **_CACHES},
        smoke={**_FEW_LATENT_HEADS, "batch_size": (1, 2), "isl": (1,), "step": (63, 127, 511)},
    ),
    Op(
        "mla_bmm",
        "The batched multiplies before and after latent attention in decode.",
        ("bmm_dtype", "num_tokens", "num_heads"),
        axis="num_tokens",
        cost=costs.MLA_BMM,
        op_names=("mla_gen_pre", "mla_gen_post"),
    ),
)
