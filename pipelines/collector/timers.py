"""Timing a case: on the wall clock, or with CUDA events around replays of a graph."""

import math
import time
from collections.abc import Callable, Sequence
from itertools import cycle, islice

import torch

from . import ranks
from .case import Case

WARM_UPS = 3
# A sample lasts at least this long, so that the timer's own cost is under 1% of it.
SAMPLE_MS = 2.0
# Calls in one graph, which spreads the cost of launching it as the reference tables do.
CALLS_PER_GRAPH = 6
_CPU_FLUSH_BYTES = 256 * 2**20


class WallClock:
    """`take` gives one sample: the mean time of a call in ms, on the slowest rank."""

    def __init__(self, case: Case, cold: bool) -> None:
        self._case, self._turns = case, cycle(case.calls)
        self._flush: torch.Tensor | None = None
        self.calls_per_sample = len(case.calls)
        self.take()  # a first call may compile, or touch its memory for the first time
        self.calls_per_sample = 1
        if cold:
            self._flush = torch.empty(_CPU_FLUSH_BYTES, dtype=torch.uint8)
        else:
            self.calls_per_sample = math.ceil(SAMPLE_MS / self.take())

    def take(self) -> float:
        calls = list(islice(self._turns, self.calls_per_sample))
        if self._flush is not None:
            self._flush.add_(1)
        start = time.perf_counter()
        for call in calls:
            call()
        return ranks.highest(time.perf_counter() - start) * 1000 / len(calls)

    def output(self) -> torch.Tensor:
        """For the timed input."""
        if self._case.is_in_place:  # Each call has taken the last one's output for its input.
            self._case.load_timed_input()
        return self._case.calls[-1]()


class CudaGraph:
    """Like `WallClock`. `while_busy` is called in each sample, while the GPU is at work."""

    def __init__(self, case: Case, cold: bool, while_busy: Callable[[], None]) -> None:
        calls = list(islice(cycle(case.calls[::-1]), 1 if cold else CALLS_PER_GRAPH))[::-1]
        side = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):  # as capture requires
            for _ in range(WARM_UPS):
                calls[-1]()
        torch.cuda.synchronize()

        self._case, (self._graph, self._output) = case, _captured(calls)
        cache_bytes = torch.cuda.get_device_properties(self._output.device).L2_cache_size
        self._flush = self._output.new_empty(4 * cache_bytes, dtype=torch.uint8) if cold else None
        self._calls, self._replays = len(calls), 1
        self._while_busy: Callable[[], None] = lambda: None
        quickest = min(self.take() for _ in range(WARM_UPS))
        self._replays = 1 if cold else math.ceil(SAMPLE_MS / (quickest * len(calls)))
        self.calls_per_sample, self._while_busy = self._replays * len(calls), while_busy

    def take(self) -> float:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))  # type: ignore[no-untyped-call]
        # The GPU gets work first, so that it does not stand idle between `start` and the launch.
        if self._flush is None:
            self._graph.replay()
        else:
            self._flush.add_(1)
        start.record()
        for _ in range(self._replays):
            self._graph.replay()
        end.record()
        self._while_busy()
        end.synchronize()
        return ranks.highest(start.elapsed_time(end)) / (self._replays * self._calls)

    def output(self) -> torch.Tensor:
        """What the replays wrote. Calls that build on each other's outputs get a graph of one."""
        if not self._case.is_in_place:
            return self._output
        graph, output = _captured(self._case.calls[-1:])
        self._case.load_timed_input()
        graph.replay()
        torch.cuda.synchronize()
        return output


def _captured(
    calls: Sequence[Callable[[], torch.Tensor]],
) -> tuple[torch.cuda.CUDAGraph, torch.Tensor]:
    """With the tensor that a replay writes the last call's output to."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for call in calls[:-1]:
            call()
        output = calls[-1]()
    return graph, output
