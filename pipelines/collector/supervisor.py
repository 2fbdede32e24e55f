"""Measuring a job's shapes on this machine's devices."""

import math
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from . import devices
from .job import SPOILT, CannotRun, Job
from .team import POLL_S, Stopped, Team

Device = dict[str, Any]

# On a CPU, each GPU of a collective is a process with a copy of torch.
_MOST_CPU_RANKS = 8


@dataclass
class _Supervisor:
    job: Job
    cancelled: threading.Event
    log: Callable[[str], None]
    _began: float = math.inf
    """The budget is for measuring, so it runs from when the first worker is ready."""

    def stopped(self) -> bool:
        return self.cancelled.is_set() or time.monotonic() - self._began > (
            self.job.budget_s or math.inf
        )

    def use(self, together: list[Device], waiting: deque[str]) -> None:
        """Measure the waiting shapes, each on all of these devices."""
        distinct = {device["id"]: device for device in together}
        with suppress(Stopped), ExitStack() as held:
            # All sweeps take their locks in one order, so no two wait for each other.
            locks = [held.enter_context(self._lock(distinct[i], waiting)) for i in sorted(distinct)]
            while waiting and not self.stopped():
                with Team(self.job.method, self.stopped) as team:
                    environment = team.start([device["index"] for device in together], locks)
                    self._began = min(self._began, time.monotonic())
                    self._while_it_lasts(team, environment, waiting)

    @contextmanager
    def _lock(self, device: Device, waiting: deque[str]) -> Iterator[int]:
        if (lock := devices.try_lock(device["id"])) is None:
            self.log(f"Waiting for another sweep to leave {device['name']} ({device['index']}).")
        while lock is None:
            if self.stopped() or not waiting:
                raise Stopped
            time.sleep(POLL_S)
            lock = devices.try_lock(device["id"])
        try:
            yield lock
        finally:
            os.close(lock)

    def _while_it_lasts(self, team: Team, environment: dict[str, Any], waiting: deque[str]) -> None:
        while not self.stopped():
            try:
                index = waiting.popleft()
            except IndexError:
                return
            outcome = team.ask(self.job.shapes[index], self.job.method.timeout_s)
            is_spoilt = outcome.pop(SPOILT, False)
            self.job.save(index, outcome | {"environment": environment})
            if is_spoilt:
                return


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

    ranks = chosen * _MOST_CPU_RANKS if job.method.device == "cpu" else chosen
    supervisor, by_count = _Supervisor(job, cancelled, log), dict[int, deque[str]]()
    for index in indices:
        count = job.shapes[index].get("num_gpus", 1)
        # A worker that is alone skips a collective, and says why.
        by_count.setdefault(count if count <= len(ranks) else 1, deque()).append(index)
    for count, waiting in by_count.items():
        # Collectives run one at a time, since two would share the links.
        teams = [[one] for one in chosen] if count == 1 else [ranks[:count]]
        with ThreadPoolExecutor(len(teams)) as pool:
            list(pool.map(supervisor.use, teams, [waiting] * len(teams)))
