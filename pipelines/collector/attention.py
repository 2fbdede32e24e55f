"""What the ops of attention share."""

from functools import partial

import torch
from torch import Tensor

from . import memory
from .job import Shape, Skip
from .problem import CHECK_BYTES, TOLERANCES, Precision, Problem

# The MLA tables do not state their sizes. They are DeepSeek V3's.
MLA_HEADS, MLA_QUERY, MLA_VALUE, MLA_LATENT, MLA_ROTARY = 128, 192, 128, 512, 64

_MOST_SCORES = 2**25
_AIM = 4  # With 64 features or more, this gives a key a score that no random one comes near.


def tolerance(precision: Precision) -> float:
    """A kernel may round its scores to 16 bits, which about doubles the error of such a dtype."""
    return precision.tolerance + min(precision.tolerance, TOLERANCES["bf16"])


def causal(q: Tensor, k: Tensor, v: Tensor, scale: float) -> Tensor:
    """In float32, a few rows at a time. The queries belong to the last of the keys' tokens."""
    (batch, heads, new, _), (_, kv_heads, keys, _) = q.shape, k.shape
    output = q.new_empty(batch, heads, new, v.shape[-1], dtype=torch.float32)
    rows = max(1, _MOST_SCORES // (heads * keys))
    for sequence in range(batch):
        its_k, its_v = k[sequence].float(), v[sequence].float()
        for start in range(0, new, rows):
            queries = q[sequence, :, start : start + rows].float() * scale
            count = queries.shape[1]
            seen = keys - new + start + count
            # The heads that share a KV head are stacked, as more rows.
            scores = queries.reshape(kv_heads, -1, q.shape[-1]) @ its_k[:, :seen].mT
            is_later = torch.ones(count, count, dtype=torch.bool, device=q.device).triu_(1)
            scores.view(heads, count, seen)[..., -count:].masked_fill_(is_later, -torch.inf)
            mixed = scores.softmax(-1) @ its_v[:, :seen]
            output[sequence, :, start : start + rows] = mixed.view(heads, count, -1)
    return output


def aimed_at_the_ends(q: Tensor, k: Tensor, *_: Tensor) -> list[Tensor]:
    """Queries of one token that see only the first key, and only the last.

    Among thousands of keys, a kernel could otherwise drop one, or a partial tile, unnoticed.
    """
    if q.shape[2] > 1:
        return []
    ends = (k[:, :, [end]].repeat_interleave(q.shape[1] // k.shape[1], 1) for end in (0, -1))
    return [q + _AIM * key for key in ends]


def needed_bytes(queries: int, outputs: int, cache: int, batch: int) -> float:
    """From the numbers of values in one sequence. The reference holds one's cache in float32."""
    scores = 8 * min(_MOST_SCORES, queries * cache)
    return batch * (6 * queries + CHECK_BYTES * outputs + 2 * cache) + 4 * cache + scores


def of_heads(
    function: str,
    precision: Precision,
    q: tuple[int, int, int, int],
    v: tuple[int, int, int, int],
    device: torch.device,
    free_bytes: float,
) -> Problem:
    """`q` and `v` are sizes: [batch, heads, tokens, features]."""
    (batch, heads, new, dim), (_, kv_heads, keys, value_dim) = q, v
    cache = kv_heads * keys * (dim + value_dim)
    memory.require(
        needed_bytes(heads * new * dim, heads * new * value_dim, cache, batch), free_bytes
    )
    normal = partial(torch.randn, dtype=precision.floats, device=device)
    return Problem(
        function + precision.suffix,
        tolerance(precision),
        lambda: normal(q),
        partial(causal, scale=dim**-0.5),
        lambda: (normal(batch, kv_heads, keys, dim), normal(v)),
        probes=aimed_at_the_ends,
    )


def grouped(function: str, shape: Shape, device: torch.device, free_bytes: float) -> Problem:
    """Of `isl` new tokens, over themselves and `step` cached ones."""
    batch, new, dim = shape["batch_size"], shape["isl"], shape["head_dim"]
    heads, kv_heads = shape["num_heads"], shape["num_key_value_heads"]
    keys, window = new + shape.get("step", 0), shape.get("window_size", 0)
    if heads % kv_heads or shape.get("beam_width", 1) != 1:
        raise Skip("The KV heads must divide the heads, and there can be only one beam.")
    if new > 1 and (keys > new or 0 < window < keys):
        raise Skip("The collector's prefill has no cached prefix and no sliding window.")
    keys = min(keys, window or keys)  # One new token sees only the window.
    precision = Precision.of(shape["attn_dtype"], shape["kv_cache_dtype"])
    q, v = (batch, heads, new, dim), (batch, kv_heads, keys, dim)
    return of_heads(function, precision, q, v, device, free_bytes)


def latent_heads(shape: Shape) -> int:
    """Those of one GPU. The oldest tables give only tp_size."""
    heads: int = shape.get("num_heads") or max(1, MLA_HEADS // shape["tp_size"])
    return heads
