"""Cost models: the arithmetic and the traffic that a kernel call cannot avoid.

Each is a lower bound, so that a row which beats it is impossible and not merely surprising.
Device figures do not belong here; roofline.py puts the two together.
"""

from dataclasses import dataclass

import polars as pl
import polars.selectors as cs

from perflake.warehouse.catalog.dtypes import DTYPES
from perflake.warehouse.labels import number_for


@dataclass(frozen=True)
class Cost:
    method: str
    """The formulas in words, for the data dictionary."""
    flops: pl.Expr | None
    bytes: pl.Expr
    computes_in: tuple[str, ...] = ()
    """Dtype columns. The kernel may run at the fastest peak that any of them allows."""
    least_bytes: pl.Expr | None = None
    """What the checks use, where `bytes` rests on an assumption."""
    over_link: bool = False
    """Whether the bytes cross the link between GPUs, and not the memory bus."""


def _size(column: str, default: int | None = None) -> pl.Expr:
    value = pl.col(column).cast(pl.Float64)
    return value if default is None else value.fill_null(default)


def _weight_bytes(column: str) -> pl.Expr:
    sizes = {dtype.name: float(dtype.weight_bytes) for dtype in DTYPES}
    return number_for(column, sizes)


def _activation_bytes(column: str) -> pl.Expr:
    sizes = {dtype.name: float(dtype.activation_bytes) for dtype in DTYPES}
    return number_for(column, sizes)


def _output_bytes(column: str) -> pl.Expr:
    """Quantised kernels write 16-bit results."""
    return _activation_bytes(column).clip(lower_bound=2)


def _gemm() -> Cost:
    m, n, k, dtype = _size("m"), _size("n"), _size("k"), "gemm_dtype"
    return Cost(
        "2·m·n·k FLOPs. Both inputs are read once, and the output is written once.",
        flops=2 * m * n * k,
        bytes=m * k * _activation_bytes(dtype)
        + n * k * _weight_bytes(dtype)
        + m * n * _output_bytes(dtype),
        computes_in=(dtype,),
    )


def _causal_pairs(tokens: pl.Expr, window: pl.Expr) -> pl.Expr:
    """Query-key pairs in a sequence where each token sees itself and at most `window` in all."""
    ramp = tokens.clip(upper_bound=window)
    return ramp * (ramp + 1) / 2 + (tokens - ramp) * window


def _causal_attention() -> Cost:
    batch, heads, dim = _size("batch_size"), _size("num_heads"), _size("head_dim")
    new, cached = _size("isl"), _size("step", default=0)
    window = pl.when(pl.col("window_size") > 0).then(_size("window_size")).otherwise(new + cached)
    pairs = _causal_pairs(new + cached, window) - _causal_pairs(cached, window)
    keys = new + cached.clip(upper_bound=window - 1)
    query_and_output = _activation_bytes("attn_dtype") + _output_bytes("attn_dtype")
    key_and_value = 2 * _size("num_key_value_heads") * _weight_bytes("kv_cache_dtype")
    return Cost(
        "4·head_dim FLOPs per head and query-key pair, counting only the pairs that the causal "
        "mask and the sliding window allow. Q, and the K and V in the window, are read once. "
        "With an fp8 KV cache the fp8 peak applies, since some kernels then compute in fp8.",
        flops=4 * batch * heads * dim * pairs,
        bytes=batch * dim * (new * heads * query_and_output + keys * key_and_value),
        computes_in=("attn_dtype", "kv_cache_dtype"),
    )


def _encoder_attention() -> Cost:
    features = _size("batch_size") * _size("isl") * _size("num_heads") * _size("head_dim")
    return Cost(
        "4·head_dim FLOPs per head and pair of tokens, with no mask. Q, K and V are read once.",
        flops=4 * features * _size("isl"),
        bytes=features * (3 * _activation_bytes("attn_dtype") + _output_bytes("attn_dtype")),
        computes_in=("attn_dtype",),
    )


# The MLA tables do not state their head sizes. They are DeepSeek V3's.
_MLA_QUERY, _MLA_VALUE, _MLA_LATENT, _MLA_ROPE = 192, 128, 512, 64


def _context_mla() -> Cost:
    heads = _size("batch_size") * _size("num_heads")
    new, cached = _size("isl"), _size("step", default=0)
    pairs = new * cached + new * (new + 1) / 2
    per_token = (_MLA_QUERY + _MLA_VALUE) * _weight_bytes("kv_cache_dtype")
    return Cost(
        "Causal attention with DeepSeek V3's head sizes: 192 for Q and K, 128 for V.",
        flops=2 * heads * (_MLA_QUERY + _MLA_VALUE) * pairs,
        bytes=heads * per_token * (2 * new + cached),
        computes_in=("mla_dtype", "kv_cache_dtype"),
    )


def _generation_mla() -> Cost:
    batch, heads, keys = _size("batch_size"), _size("num_heads"), _size("isl") + _size("step")
    per_head = 2 * _MLA_LATENT + _MLA_ROPE
    cache = keys * (_MLA_LATENT + _MLA_ROPE) * _weight_bytes("kv_cache_dtype")
    return Cost(
        "Attention in DeepSeek V3's latent space: all heads share 576 cached features per token.",
        flops=2 * batch * heads * per_head * keys,
        bytes=batch * (cache + heads * per_head * _activation_bytes("mla_dtype")),
        computes_in=("mla_dtype", "kv_cache_dtype"),
    )


def _mla_bmm() -> Cost:
    tokens, heads = _size("num_tokens"), _size("num_heads")
    weights = _MLA_VALUE * _MLA_LATENT
    return Cost(
        "One 128 by 512 multiply per head, into or out of the latent space.",
        flops=2 * tokens * heads * weights,
        bytes=heads * (tokens * (_MLA_VALUE + _MLA_LATENT) + weights) * _weight_bytes("bmm_dtype"),
        computes_in=("bmm_dtype",),
    )


EXPERT_MATRICES = "_expert_matrices"
"""A column that a reader adds where it knows that experts have no gate. It is not stored."""


def _moe() -> Cost:
    tokens, topk, hidden = _size("num_tokens"), _size("topk"), _size("hidden_size")
    ranks, dtype = _size("moe_ep_size"), "moe_dtype"
    matrices = pl.coalesce(cs.by_name(EXPERT_MATRICES, require_all=False), 3)
    expert = matrices * hidden * _size("inter_size") / _size("moe_tp_size")
    activations = tokens * topk.clip(upper_bound=ranks) / ranks * hidden * 2
    activations = activations * _activation_bytes(dtype)
    weights = expert * _weight_bytes(dtype) / ranks
    spread = (tokens * topk).clip(upper_bound=_size("num_experts"))
    return Cost(
        "One GPU's even share of the routed tokens, through three matrices per expert, or two "
        "where the source is known to have run experts without a gate. Bytes assume that tokens "
        "spread over as many experts as they can, so skewed routing can show a roofline fraction "
        "above 1; the checks assume only topk experts.",
        flops=2 * tokens * topk / ranks * expert,
        bytes=spread * weights + activations,
        least_bytes=topk * weights + activations,
        computes_in=(dtype,),
    )


def collective(dtype: str) -> Cost:
    gpus = _size("num_gpus")
    one_pass = _size("message_size") * _weight_bytes(dtype) * (gpus - 1) / gpus
    return Cost(
        "Bus bandwidth as nccl-tests defines it: (n-1)/n of the message crosses each GPU's link, "
        "twice for all-reduce. The checks count it once, since a switch can do the reduction.",
        flops=None,
        bytes=pl.when(pl.col("op_name") == "all_reduce").then(2 * one_pass).otherwise(one_pass),
        least_bytes=one_pass,
        over_link=True,
    )


GEMM = _gemm()
CAUSAL_ATTENTION = _causal_attention()
ENCODER_ATTENTION = _encoder_attention()
CONTEXT_MLA = _context_mla()
GENERATION_MLA = _generation_mla()
MLA_BMM = _mla_bmm()
MOE = _moe()
