"""Spreading a job over a cluster as a Slurm job array. The job's folder must be shared."""

import json
import os
import shlex
import signal
import subprocess
import threading
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path

from . import supervisor
from .job import CannotRun, Job
from .processes import command

_POLL_S = 2
_MOST_SILENT_POLLS = 30  # a busy controller may fail to answer for a while


def _call(*arguments: str, script: str = "") -> str:
    # A user's defaults, such as SQUEUE_PARTITION, would hide our job or never let it end.
    env = {k: v for k, v in os.environ.items() if not k.startswith(("SQUEUE_", "SCANCEL_"))}
    try:
        done = subprocess.run(arguments, input=script, capture_output=True, text=True, env=env)
    except FileNotFoundError:
        words = f"{arguments[0]} is not on the PATH. Set the runner's host to a Slurm login node."
        raise CannotRun(words) from None
    if done.returncode:
        raise CannotRun(f"{arguments[0]} failed: {done.stderr.strip()}")
    return done.stdout.strip()


def measure(
    job: Job, indices: list[str], cancelled: threading.Event, log: Callable[[str], None]
) -> None:
    assert job.slurm
    folder, name = Path(job.folder), f"perflake-{job.sweep_id}"
    tasks = min(job.slurm["tasks"], len(indices))
    left = replace(
        job, shapes={i: job.shapes[i] for i in indices}, slurm=job.slurm | {"tasks": tasks}
    )
    (folder / "job.json").write_text(json.dumps(asdict(left)))
    for old in folder.glob("task-*.log"):
        old.unlink()

    mine = (f"--name={name}", f"--user={os.getuid()}")
    _call("scancel", *mine)  # an earlier attempt whose agent was killed
    submit = ["--parsable", "--no-requeue", f"--job-name={name}", f"--array=0-{tasks - 1}"]
    submit += (f"--chdir={folder}", "--output=/dev/null", *job.slurm["options"])
    # Not --output, which would read a % in the folder's name as a pattern.
    task = shlex.join(command("task", str(folder)))
    script = f'#!/bin/sh\nexec {task} >"task-$SLURM_ARRAY_TASK_ID.log" 2>&1\n'
    log(f"Submitted Slurm job {_call('sbatch', *submit, script=script)}, an array of {tasks}.")
    try:
        _wait(mine, cancelled, log)
    except BaseException:
        cancelled.set()
        raise
    finally:
        if cancelled.is_set():
            _call("scancel", *mine)

    lines = (
        line
        for path in folder.glob("task-*.log")
        for line in path.read_text(errors="replace").splitlines()
    )
    said = list(dict.fromkeys(lines))
    for line in said[-20:]:
        log(line)
    if problems := [line.removeprefix("Error: ") for line in said if line.startswith("Error: ")]:
        raise CannotRun(problems[0])


def _wait(mine: tuple[str, str], cancelled: threading.Event, log: Callable[[str], None]) -> None:
    """By squeue, because sacct may be off. Without --all, it omits hidden partitions."""
    squeue, last, silent = ("squeue", "--all", "--noheader", "--format=%i %T (%R)", *mine), "", 0
    while not cancelled.wait(_POLL_S):
        try:
            states, silent = _call(*squeue), 0
        except CannotRun:
            if (silent := silent + 1) > _MOST_SILENT_POLLS:
                raise
            continue
        if not states:
            return
        if states != last:
            log("Slurm: " + "; ".join(states.splitlines()))
        last = states


def run_task(folder: Path) -> None:
    """One task of the array measures every n-th shape, on the GPUs that Slurm gave it."""
    job = Job.of(json.loads((folder / "job.json").read_text()))
    assert job.slurm
    indices = list(job.shapes)[int(os.environ["SLURM_ARRAY_TASK_ID"]) :: job.slurm["tasks"]]
    ending = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: ending.set())  # scancel, a time limit or pre-emption
    try:
        supervisor.measure(job, indices, ending, lambda line: print(line, flush=True))
    except CannotRun as error:
        raise SystemExit(f"Error: {error}") from None
