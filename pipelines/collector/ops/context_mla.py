"""context_mla(q, k [b, heads, isl, 192], v [b, heads, isl, 128]) -> [b, heads, isl, 128]

A prompt's latent vectors have been expanded to a key and a value for each head.
"""

import torch

from .. import attention
from ..attention import MLA_QUERY, MLA_VALUE
from ..job import Shape, Skip
from ..problem import Precision, Problem


def problem(shape: Shape, device: torch.device, free_bytes: float) -> Problem:
    if shape["step"]:
        raise Skip("The collector's prefill has no cached prefix.")
    tokens = (shape["batch_size"], attention.latent_heads(shape), shape["isl"])
    precision = Precision.of(shape["mla_dtype"], shape["kv_cache_dtype"])
    q, v = (*tokens, MLA_QUERY), (*tokens, MLA_VALUE)
    return attention.of_heads("context_mla", precision, q, v, device, free_bytes)
