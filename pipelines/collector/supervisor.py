"""Measuring a job's shapes on this machine's devices, with one worker process on each."""

import json
import math
import os
import selectors
import signal
import subprocess
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

from . import devices
from .job import CannotRun, Job, Record
from .processes import command

_START_S = 600
_POLL_S = 0.2


class _Stopped(Exception):
    """The job was cancelled, or its budget has run out."""


class _Worker:
    def __init__(self, job: Job, index: int, lock: int) -> None:
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115  # closed in `close`
        self._process = subprocess.Popen(
            command("worker", json.dumps(asdict(job.method)), str(index)),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            pass_fds=(lock,),  # so that the device stays taken for as long as it may be in use
        )

    def ask(self, request: object, timeout_s: float, stopped: Callable[[], bool]) -> Record:
        """The worker's answer. If it hangs or dies, a failure that says so."""
        stdin, stdout = self._process.stdin, self._process.stdout
        assert stdin and stdout
        with suppress(BrokenPipeError):
            os.write(stdin.fileno(), json.dumps(request).encode() + b"\n")
        deadline = time.monotonic() + timeout_s
        with selectors.DefaultSelector() as selector:
            selector.register(stdout, selectors.EVENT_READ)
            while not selector.select(_POLL_S):
                if stopped():
                    raise _Stopped
                if time.monotonic() > deadline:
                    return {"status": "failed", "reason": f"It hung: no result in {timeout_s:g} s."}
        if (line := stdout.readline()).endswith(b"\n"):
            answer: Record = json.loads(line)
            return answer
        code = self._process.wait()
        time.sleep(_POLL_S)  # Slurm signals all our processes, and the worker may go first
        if stopped():
            raise _Stopped
        how = signal.strsignal(-code) if code < 0 else f"exit status {code}"
        self._errors.seek(0)
        said = " ".join(self._errors.read()[-300:].decode(errors="replace").split())
        return {"status": "failed", "reason": f"The worker died ({how}). {said}".strip()}

    def close(self) -> None:
        with self._process, self._errors:
            self._process.kill()


@dataclass
class _Supervisor:
    job: Job
    waiting: deque[str]
    cancelled: threading.Event
    log: Callable[[str], None]
    _began: float = math.inf
    """The budget is for measuring, so it runs from when the first worker is ready."""

    def stopped(self) -> bool:
        return self.cancelled.is_set() or time.monotonic() - self._began > (
            self.job.budget_s or math.inf
        )

    def use(self, device: dict[str, Any]) -> None:
        if (lock := devices.try_lock(device["id"])) is None:
            self.log(f"Waiting for another sweep to leave {device['name']} ({device['index']}).")
        while lock is None:
            if self.stopped() or not self.waiting:
                return
            time.sleep(_POLL_S)
            lock = devices.try_lock(device["id"])
        try:
            with suppress(_Stopped):
                while self.waiting and not self.stopped():
                    self._until_a_failure(_Worker(self.job, device["index"], lock))
        finally:
            os.close(lock)

    def _until_a_failure(self, worker: _Worker) -> None:
        """A failed kernel may leave the device's context broken, so its worker is not reused."""
        try:
            if (greeting := worker.ask(None, _START_S, self.stopped))["status"] != "ready":
                raise CannotRun(f"The worker could not start. {greeting['reason']}")
            self._began = min(self._began, time.monotonic())
            while not self.stopped():
                try:
                    index = self.waiting.popleft()
                except IndexError:
                    return
                outcome = worker.ask(
                    self.job.shapes[index], self.job.method.timeout_s, self.stopped
                )
                self.job.save(index, outcome | {"environment": greeting["environment"]})
                if outcome["status"] == "failed":
                    return
        finally:
            worker.close()


def measure(
    job: Job, indices: list[str], cancelled: threading.Event, log: Callable[[str], None]
) -> None:
    found = devices.probe(job.method.device)
    chosen = [device for device in found["devices"] if not job.gpus or device["index"] in job.gpus]
    if not chosen:
        raise CannotRun(f"{found['host']} has none of the GPUs {job.gpus}.")
    names = ", ".join(device["name"] for device in chosen)
    log(
        f"Measuring {len(indices)} shapes on {found['host']} ({names}) with torch {found['torch']}."
    )

    with ThreadPoolExecutor(len(chosen)) as pool:
        list(pool.map(_Supervisor(job, deque(indices), cancelled, log).use, chosen))
