"""The workers of one collective: a process for each GPU, all on one machine."""

import os
import socket
from typing import NamedTuple

import torch
import torch.distributed as dist


class Rank(NamedTuple):
    number: int
    of: int
    meeting_file: str

    def join(self, device: torch.device) -> None:
        loopback = socket.if_nameindex()[0][1]
        for library in ("GLOO", "NCCL"):
            os.environ.setdefault(f"{library}_SOCKET_IFNAME", loopback)
        backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
        address = f"file://{self.meeting_file}"
        dist.init_process_group(backend, address, rank=self.number, world_size=self.of)


def highest(value: float) -> float:
    """Among the ranks, if there are several. All must decide alike, or some would wait for ever."""
    if not (dist.is_available() and dist.is_initialized()):
        return value
    shared = torch.tensor(value, dtype=torch.float64)
    dist.all_reduce(shared, dist.ReduceOp.MAX)
    return float(shared)
