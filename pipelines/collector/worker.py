"""The process that measures. It answers a request on each line: two for its start, then shapes."""

import importlib
import json
import os
import platform
import threading
import time
from statistics import median
from typing import Any

import torch

from . import memory, nvml, ranks, stopping
from .case import Case, Wrong
from .devices import cpu_name
from .job import SPOILT, CannotRun, Method, Record, Shape
from .provider import Provider, in_words
from .timers import CudaGraph, WallClock


class Bench:
    def __init__(self, method: Method, index: int = 0, rank: ranks.Rank | None = None) -> None:
        self._method = method
        self._op = importlib.import_module(f".ops.{method.op}", __package__)
        self.device = torch.device("cpu")
        self._monitor: nvml.Monitor | None = None
        timing = "cuda_graph" if method.device == "cuda" else "wall_clock"
        self.environment: dict[str, Any] = {
            "device": cpu_name(),
            "host": platform.node(),
            "timing_method": timing + ("_cold_cache" if method.cold_cache else ""),
            "seed": method.seed,
            "python": platform.python_version(),
            "torch": str(torch.__version__),
        }
        if method.device == "cuda":
            self._use_gpu(index)
        else:  # Triton runs on a CPU only through its interpreter.
            os.environ.setdefault("TRITON_INTERPRET", "1")
        if rank:  # before the provider's import, which may set up buffers among the ranks
            rank.join(self.device)
        self._provider = Provider(method)
        functions = getattr(self._op, "FUNCTIONS", (method.op,))
        if not self._provider.implements(*functions):
            raise CannotRun(f"It has no function {' or '.join(functions)}.")
        self.environment |= {
            "framework": method.provider,
            "framework_version": method.provider_version or self._provider.version(),
            "provider_sha256": method.provider_sha256,
            "cpu_threads": torch.get_num_threads(),
        }

    def _use_gpu(self, index: int) -> None:
        self.device = torch.device("cuda", index)
        torch.cuda.set_device(self.device)
        gpu = torch.cuda.get_device_properties(self.device)
        self._monitor = nvml.Monitor(str(gpu.uuid))
        self.environment |= {
            "device": gpu.name,
            "device_id": str(gpu.uuid),
            "driver": self._monitor.driver(),
            "cuda": torch.version.cuda,
            "cudnn": str(torch.backends.cudnn.version()),  # type: ignore[no-untyped-call]
        }

    def measure(self, shape: Shape) -> Record:
        start = time.monotonic()
        try:
            torch.manual_seed(self._method.seed)
            with torch.inference_mode():
                outcome = self._measured(shape)
        except Wrong as error:
            outcome = {"status": "failed", "reason": str(error)}
        except Exception as error:
            if reason := self._provider.declined(error):
                outcome = {"status": "skipped", "reason": reason}
            else:  # It may have left the GPU's context, or a graph's capture, broken.
                reason = in_words(error, self._method.provider_file)
                outcome = {"status": "failed", "reason": reason, SPOILT: bool(self._monitor)}
        return outcome | {"seconds": round(time.monotonic() - start, 3)}

    def _measured(self, shape: Shape) -> Record:
        free_bytes = -ranks.highest(-memory.free_bytes(self.device))
        problem = self._op.problem(shape, self.device, free_bytes)
        case = Case(problem, self._provider)
        error = case.check_before_timing()
        cold, monitor = self._method.cold_cache, self._monitor
        timer = CudaGraph(case, cold, monitor.read) if monitor else WallClock(case, cold)
        case.load_timed_input()
        samples, stopped_by = stopping.sample(
            timer.take, self._method.sample_s, lambda: ranks.highest(time.monotonic())
        )
        return (monitor.summary() if monitor else {}) | {
            "status": "measured",
            "latency_ms": median(samples),
            "kernel_source": case.kernel_source,
            "samples_ms": [float(f"{sample:.6g}") for sample in samples],
            "spread": stopping.spread(samples),
            "stopped_by": stopped_by,
            "calls_per_sample": timer.calls_per_sample,
            "weight_copies": problem.copies,
            "output_error": max(error, case.check_after_timing(timer.output())),
        }


def serve(method: Method, index: int, rank: ranks.Rank | None) -> None:
    answers, requests = os.fdopen(os.dup(1), "w"), os.fdopen(os.dup(0))
    # What a kernel prints is no answer, and one that stops at a breakpoint must not read shapes.
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    threading.Thread(target=_end_with_parent, args=(os.getppid(),), daemon=True).start()

    def answer(outcome: Record) -> None:
        print(json.dumps(outcome), file=answers, flush=True)

    requests.readline()
    answer({"status": "ready"})  # torch is imported. The provider has a time limit of its own.
    requests.readline()
    try:
        bench = Bench(method, index, rank)
    except Exception as error:
        reason = (
            str(error) if isinstance(error, CannotRun) else in_words(error, method.provider_file)
        )
        answer({"status": "failed", "reason": reason})
        return
    answer({"status": "ready", "environment": bench.environment})
    for line in requests:
        answer(bench.measure(json.loads(line)))


def _end_with_parent(parent: int) -> None:
    """A hung kernel would never read the end of its input."""
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)
