"""Collectives on the default process group of torch.distributed, each from one vector to another.

As in nccl-tests, `message_size` counts the elements of the longer of the two, and is rounded down
to a multiple of the GPUs where they split it.
"""

from functools import partial

import torch
import torch.distributed as dist
from torch import Tensor

from .. import memory
from ..job import Shape, Skip
from ..problem import CHECK_BYTES, Problem

_DTYPES = {"fp16": torch.float16, "bf16": torch.bfloat16, "fp32": torch.float32, "int8": torch.int8}
FUNCTIONS = ("all_reduce", "all_gather", "reduce_scatter", "alltoall")
# The values are small whole numbers, whose sums are exact in each dtype.
_LARGEST, _TOLERANCE = 7, 0.001
_PERIOD = 65521  # A prime, so that no two ranks' parts of a message are alike.


def problem(shape: Shape, device: torch.device, free_bytes: float) -> Problem:
    name, ranks, size = shape["op_name"], shape["num_gpus"], shape["message_size"]
    if name not in FUNCTIONS or (dtype := _DTYPES.get(shape["nccl_dtype"])) is None:
        raise Skip(f"The collector has {', '.join(FUNCTIONS)} in {', '.join(_DTYPES)}.")
    if ranks < 2 or size < ranks:
        raise Skip("A collective needs two GPUs or more, and an element for each.")
    if not dist.is_initialized():
        raise Skip(f"It needs {ranks} GPUs in one machine, and the runner gives it fewer.")
    memory.require((CHECK_BYTES + 6 * dtype.itemsize) * size, free_bytes)
    part, rank = size // ranks, dist.get_rank()
    length = {"all_reduce": size, "all_gather": part}.get(name, part * ranks)

    def draw() -> Tensor:
        """All ranks draw the same numbers, and each turns them by its rank."""
        period = torch.randint(-_LARGEST, _LARGEST + 1, (_PERIOD,)).to(device, dtype)
        return period.repeat(-(-length // _PERIOD))[:length].roll(rank)

    right = partial(reference, name, rank, ranks)
    return Problem(name, _TOLERANCE, draw, right, is_in_place=name == "all_reduce")


def reference(name: str, rank: int, ranks: int, x: Tensor) -> Tensor:
    """A rank knows the others' inputs from its own, so this trusts no collective."""
    sent = (x.roll(other - rank) for other in range(ranks))
    if name in ("reduce_scatter", "alltoall"):
        sent = (message.chunk(ranks)[rank] for message in sent)
    received = (message.to(torch.float32, copy=True) for message in sent)
    if name in ("all_gather", "alltoall"):
        return torch.cat(list(received))
    return sum(received, torch.zeros((), device=x.device))
