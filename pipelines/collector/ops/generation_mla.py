"""generation_mla(q [b, heads, 576], cache [b, step + 1, 576]) -> [b, heads, 512]

The queries have been moved into the latent space. All heads share the cache, whose 576 features are
a token's key, and whose first 512 are its value. Scores are scaled by 192 ** -0.5, as in prefill.
"""

from functools import partial

import torch
from torch import Tensor

from .. import attention, memory
from ..attention import MLA_LATENT, MLA_QUERY, MLA_ROTARY
from ..job import Shape, Skip
from ..problem import Precision, Problem


def problem(shape: Shape, device: torch.device, free_bytes: float) -> Problem:
    if shape["isl"] != 1:
        raise Skip("The collector's decode has one new token.")
    batch, heads, keys = shape["batch_size"], attention.latent_heads(shape), shape["step"] + 1
    precision = Precision.of(shape["mla_dtype"], shape["kv_cache_dtype"])
    dim = MLA_LATENT + MLA_ROTARY
    # The values lie inside the cache, but the reference has them twice.
    needed = attention.needed_bytes(heads * dim, heads * MLA_LATENT, keys * dim, batch)
    memory.require(needed + 4 * keys * MLA_LATENT, free_bytes)
    normal = partial(torch.randn, dtype=precision.floats, device=device)
    return Problem(
        "generation_mla" + precision.suffix,
        attention.tolerance(precision),
        lambda: normal(batch, heads, dim),
        reference,
        lambda: (normal(batch, keys, dim),),
        probes=_probes,
    )


def _probes(q: Tensor, cache: Tensor) -> list[Tensor]:
    return [
        one.squeeze(2) for one in attention.aimed_at_the_ends(q.unsqueeze(2), cache.unsqueeze(1))
    ]


def reference(q: Tensor, cache: Tensor) -> Tensor:
    shared = cache.unsqueeze(1)
    mixed = attention.causal(q.unsqueeze(2), shared, shared[..., :MLA_LATENT], MLA_QUERY**-0.5)
    return mixed.squeeze(2)
