"""The workers that measure a shape together: one, or for a collective one on each GPU."""

import json
import os
import selectors
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass
from typing import IO

from .job import SPOILT, CannotRun, Method, Record
from .processes import command

POLL_S = 0.2
_START_S = 600
_LEAST_LOADING_S = 30


class Stopped(Exception):
    """The job was cancelled, or its budget has run out."""


@dataclass(frozen=True)
class _Worker:
    process: subprocess.Popen[bytes]
    errors: IO[bytes]


class Team(ExitStack):
    def __init__(self, method: Method, stopped: Callable[[], bool]) -> None:
        super().__init__()
        self._method, self._stopped = method, stopped
        self._workers: list[_Worker] = []

    def start(self, indices: Sequence[int], locks: Sequence[int]) -> Record:
        """Start a worker on each of these devices, and return the first one's environment."""
        meeting_file = f"{self.enter_context(tempfile.TemporaryDirectory())}/ranks"
        for rank, index in enumerate(indices):
            place = [rank, len(indices), meeting_file] if len(indices) > 1 else None
            errors = self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            process = subprocess.Popen(
                command("worker", *map(json.dumps, (asdict(self._method), index, place))),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                pass_fds=locks,  # so that a device stays taken for as long as it may be in use
            )
            self.callback(self.enter_context(process).kill)
            self._workers.append(_Worker(process, errors))
        self._require_ready("The worker could not start.", _START_S)
        loading_s = max(_LEAST_LOADING_S, self._method.timeout_s)
        greeting = self._require_ready(
            f"The provider {self._method.provider} cannot run.", loading_s
        )
        environment: Record = greeting["environment"]
        return environment

    def _require_ready(self, if_not: str, timeout_s: float) -> Record:
        if (greeting := self.ask(None, timeout_s))["status"] != "ready":
            raise CannotRun(f"{if_not} {greeting['reason']}")
        return greeting

    def ask(self, request: object, timeout_s: float) -> Record:
        """The first worker's answer, unless another's is worse. Hanging or dying is a failure."""
        answers: dict[int, Record] = {}
        deadline = time.monotonic() + timeout_s
        with selectors.DefaultSelector() as selector:
            for rank, worker in enumerate(self._workers):
                assert worker.process.stdin and worker.process.stdout
                with suppress(BrokenPipeError):
                    os.write(worker.process.stdin.fileno(), json.dumps(request).encode() + b"\n")
                selector.register(worker.process.stdout, selectors.EVENT_READ, rank)
            while len(answers) < len(self._workers):
                for key, _ in (ready := selector.select(POLL_S)):
                    selector.unregister(key.fileobj)
                    answers[key.data] = self._answer_of(self._workers[key.data])
                    if answers[key.data]["status"] == "failed" and len(self._workers) > 1:
                        return answers[key.data] | {SPOILT: True}  # The others may wait for ever.
                if not ready and self._stopped():
                    raise Stopped
                if not ready and time.monotonic() > deadline:
                    said = [one["reason"] for one in answers.values() if "reason" in one]
                    alone = f" One rank alone skipped it: {said[0]}" if said else ""
                    return _lost(f"It hung: no result in {timeout_s:g} s.{alone}")
        return next((one for one in answers.values() if one["status"] == "skipped"), answers[0])

    def _answer_of(self, worker: _Worker) -> Record:
        assert worker.process.stdout
        if (line := worker.process.stdout.readline()).endswith(b"\n"):
            answer: Record = json.loads(line)
            return answer
        code = worker.process.wait()
        time.sleep(POLL_S)  # Slurm signals all our processes, and the worker may go first.
        if self._stopped():
            raise Stopped
        how = signal.strsignal(-code) if code < 0 else f"exit status {code}"
        worker.errors.seek(0)
        said = " ".join(worker.errors.read()[-300:].decode(errors="replace").split())
        return _lost(f"The worker died ({how}). {said}".strip())


def _lost(reason: str) -> Record:
    return {"status": "failed", "reason": reason, SPOILT: True}
