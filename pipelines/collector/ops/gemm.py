"""gemm(x [m, k], weight [n, k]) -> [m, n]"""

import torch
from torch import Tensor

from .. import memory
from ..job import Shape, Skip
from ..problem import CHECK_BYTES, Precision, Problem

# As in the reference tables: replaying one weight would keep it in the cache.
WEIGHT_COPIES = 6


def problem(shape: Shape, device: torch.device, free_bytes: float) -> Problem:
    m, n, k = shape["m"], shape["n"], shape["k"]
    precision = Precision.of(shape["gemm_dtype"])
    if m == 0:
        raise Skip("With m = 0 there is nothing to time.")
    # Besides the copies: the inputs in float32, or while they are quantised.
    weight_bytes = n * k * precision.floats.itemsize
    other_bytes = 4 * n * k + 10 * m * k + CHECK_BYTES * m * n
    memory.require(other_bytes + weight_bytes, free_bytes)

    def normal(rows: int) -> Tensor:
        return torch.randn(rows, k, dtype=precision.floats, device=device)

    return Problem(
        "gemm" + precision.suffix,
        precision.tolerance,
        lambda: normal(m),
        reference,
        lambda: (normal(n).mul_(k**-0.5),),  # so that the output's mean square is 1
        copies=min(WEIGHT_COPIES, int((free_bytes - other_bytes) // weight_bytes)),
    )


def reference(x: Tensor, weight: Tensor) -> Tensor:
    return x.float() @ weight.float().T
