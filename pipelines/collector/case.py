"""What a provider makes of a shape: calls to time, and a way to check their result."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import torch


class Skip(Exception):
    """The shape is unsupported or too big. That is an answer, not a failure."""


@dataclass(frozen=True)
class Case:
    kernel_source: str
    calls: Sequence[Callable[[], torch.Tensor]]
    """Timed in turn. Each does the same work, on its own copy of the weights."""
    error: Callable[[torch.Tensor], float]
    """Of the last call's output, relative to a reference in float64."""
    tolerance: float
    context: Callable[[], AbstractContextManager[object]] = nullcontext


def relative_error(found: torch.Tensor, reference: torch.Tensor, scale: float = 0.0) -> float:
    """The root mean square error, over that of the reference or `scale` if that is larger."""
    error = (found.double() - reference).square().mean().sqrt()
    return float(error / reference.square().mean().sqrt().clamp(min=scale))


def free_bytes(device: torch.device) -> float:
    if device.type == "cuda":
        torch.cuda.empty_cache()
        return torch.cuda.mem_get_info(device)[0] * 0.9
    # Only half: when a host runs out of memory, it may be another process that is killed.
    info = Path("/proc/meminfo")
    lines = info.read_text().splitlines() if info.exists() else ["MemAvailable: 4000000"]
    return (
        next(int(line.split()[1]) for line in lines if line.startswith("MemAvailable")) * 1024 / 2
    )


def require_memory(needed: float, free: float) -> None:
    if needed > free:
        raise Skip(f"It needs {needed / 2**30:,.1f} GiB, and {free / 2**30:,.1f} GiB may be used.")
