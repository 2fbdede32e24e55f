"""The process that measures: it reads a shape on each line, and answers with its outcome."""

import importlib
import json
import os
import platform
import re
import sys
import threading
import time
from statistics import median
from typing import Any

import torch

from . import nvml, stopping
from .case import Case, Skip, free_bytes
from .devices import cpu_name
from .job import Method, Record, Shape
from .timers import CudaGraph, WallClock

_UNSUPPORTED = re.compile(
    r"(?i)not.supported|unsupported|only supported|not implemented|no available kernel"
)


class Bench:
    def __init__(self, method: Method, index: int = 0) -> None:
        self._method = method
        self._provider = importlib.import_module(f".providers.{method.provider}", __package__)
        self._device, self._monitor = torch.device("cpu"), None
        timing = "cuda_graph" if method.device == "cuda" else "wall_clock"
        self.environment: dict[str, Any] = {
            "device": cpu_name(),
            "host": platform.node(),
            "framework": method.provider,
            "framework_version": self._provider.version(),
            "timing_method": timing + ("_cold_cache" if method.cold_cache else ""),
            "seed": method.seed,
            "python": platform.python_version(),
            "torch": str(torch.__version__),
            "cpu_threads": torch.get_num_threads(),
        }
        if method.device == "cuda":
            self._device = torch.device("cuda", index)
            torch.cuda.set_device(self._device)
            gpu = torch.cuda.get_device_properties(self._device)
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
                case = self._provider.case(
                    self._method.op, shape, self._device, free_bytes(self._device)
                )
                with case.context():
                    outcome = self._timed(case)
        except Exception as error:
            is_answer = isinstance(error, Skip | torch.OutOfMemoryError | NotImplementedError)
            status = "skipped" if is_answer or _UNSUPPORTED.search(str(error)) else "failed"
            name = "" if isinstance(error, Skip) else f"{type(error).__name__}: "
            outcome = {"status": status, "reason": name + " ".join(str(error).split())[:300]}
        return outcome | {"seconds": round(time.monotonic() - start, 3)}

    def _timed(self, case: Case) -> Record:
        cold, monitor = self._method.cold_cache, self._monitor
        timer = CudaGraph(case, cold, monitor.read) if monitor else WallClock(case, cold)
        samples, stopped_by = stopping.sample(timer.take, self._method.sample_s)
        conditions = monitor.summary() if monitor else {}
        if not (error := case.error(timer.output)) <= case.tolerance:  # NaN fails too
            reason = (
                f"The output is wrong: its error is {error:.3g}, and {case.tolerance} is allowed."
            )
            return {"status": "failed", "reason": reason}
        return conditions | {
            "status": "measured",
            "latency_ms": median(samples),
            "kernel_source": case.kernel_source,
            "samples_ms": [float(f"{sample:.6g}") for sample in samples],
            "spread": stopping.spread(samples),
            "stopped_by": stopped_by,
            "calls_per_sample": timer.calls_per_sample,
            "weight_copies": len(case.calls),
            "output_error": error,
        }


def serve(method: dict[str, Any], index: int) -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what a library prints is no answer
    threading.Thread(target=_end_with_parent, args=(os.getppid(),), daemon=True).start()
    bench = Bench(Method(**method), index)
    for line in sys.stdin:
        shape = json.loads(line)
        answer = (
            bench.measure(shape) if shape else {"status": "ready", "environment": bench.environment}
        )
        print(json.dumps(answer), file=answers, flush=True)


def _end_with_parent(parent: int) -> None:
    """A hung kernel would never read the end of its input."""
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)
