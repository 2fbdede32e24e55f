"""The runner's end of a job. It reports over Dagster Pipes, on standard output.

Standard input is the lifeline: when the warehouse closes it, or dies, the job stops.
"""

import base64
import json
import os
import platform
import shutil
import signal
import threading
from collections import deque
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from pathlib import Path
from typing import Any

from dagster_pipes import PipesContext, PipesMappingParamsLoader, open_dagster_pipes

from . import devices, slurm, supervisor
from .job import CannotRun, Job, Tail

_POLL_S = 0.3


def run(request: dict[str, Any]) -> None:
    if "doctor" in request:
        print("\n" + json.dumps(_examine(request["doctor"], request["slurm"])))
        return
    cancelled = threading.Event()
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, lambda *_: cancelled.set())

    def watch_lifeline() -> None:
        os.read(0, 1)
        cancelled.set()

    threading.Thread(target=watch_lifeline, daemon=True).start()
    with open_dagster_pipes(params_loader=PipesMappingParamsLoader(request["pipes"])) as pipes:
        try:
            _collect(Job.of(request["job"]), pipes, cancelled)
        except (CannotRun, OSError) as error:
            pipes.report_custom_message({"problem": str(error)})


def _examine(device: str, cluster: dict[str, Any] | None) -> dict[str, Any]:
    """Through Slurm this also shows that a node can be had, and that it sees our folder."""
    launcher = ("srun", "--immediate=120", "--time=10", *cluster["options"]) if cluster else ()
    try:
        found = devices.probe(device, launcher)
    except CannotRun as error:
        advice = " Check its partition and gres, and that the nodes share python and workdir."
        found = {"problem": str(error) + (advice if cluster else "")}
    return found | {"python": platform.python_version()}


def _unpacked(job: Job, folder: Path) -> Job:
    """A provider must be a file, since Triton reads a kernel's source."""
    method = job.method
    if job.provider_code and method.provider_file:
        (path := folder / method.provider_file).write_bytes(base64.b64decode(job.provider_code))
        method = replace(method, provider_file=str(path))
    return replace(job, folder=str(folder), method=method, provider_code=None)


def _collect(job: Job, pipes: PipesContext, cancelled: threading.Event) -> None:
    folder = Path(job.folder).expanduser().resolve()
    folder.mkdir(parents=True, exist_ok=True)
    job, tail, done, lines = _unpacked(job, folder), Tail(folder), set(), deque[str]()

    def report() -> None:
        """Only this thread writes to the pipe, so that no two messages interleave."""
        while lines:
            pipes.log.info(lines.popleft())
        for record in tail:
            pipes.report_custom_message(record)
            done.update([] if record["status"] == "failed" else [record["index"]])

    report()  # what an earlier attempt measured after its connection was lost
    if missing := [index for index in job.shapes if index not in done]:
        measure = slurm.measure if job.slurm else supervisor.measure
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(measure, job, missing, cancelled, lines.append)
            try:
                while not wait([running], _POLL_S).done:
                    report()
            except BaseException:
                cancelled.set()
                raise
        report()
        running.result()
    if done.issuperset(job.shapes) and not cancelled.is_set():
        shutil.rmtree(folder, ignore_errors=True)
