"""The workers of one collective: a process for each GPU, all on one machine."""

import os
import socket

import torch
import torch.distributed as dist


def join(rank: int, count: int, meeting_file: str, device: torch.device) -> None:
    loopback = socket.if_nameindex()[0][1]
    for library in ("GLOO", "NCCL"):
        os.environ.setdefault(f"{library}_SOCKET_IFNAME", loopback)
    backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
    dist.init_process_group(backend, f"file://{meeting_file}", rank=rank, world_size=count)


def highest(value: float) -> float:
    """Among the ranks, if there are several. All must decide alike, or some would wait for ever."""
    if not (dist.is_available() and dist.is_initialized()):
        return value
    shared = torch.tensor(value, dtype=torch.float64)
    dist.all_reduce(shared, dist.ReduceOp.MAX)
    return float(shared)
