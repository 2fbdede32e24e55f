"""How much memory a shape may use."""

from pathlib import Path

import torch

from .job import Skip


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


def require(needed: float, free: float) -> None:
    if needed > free:
        raise Skip(f"It needs {needed / 2**30:,.1f} GiB, and {free / 2**30:,.1f} GiB may be used.")
