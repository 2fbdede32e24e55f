"""Which machine runs a run. Several may share Dagster's storage, and each sees only its processes.

A run says so in its log once it has started. A tag would not do, since Dagster copies tags to a
re-execution, and a run may be queued on one machine and launched on another.
"""

import socket

import dagster as dg
from dagster._core.storage.runs import SqliteRunStorage

_RUNS_ON = "The run is on the machine "


def note(instance: dg.DagsterInstance, run: dg.DagsterRun) -> None:
    instance.report_engine_event(f"{_RUNS_ON}{socket.gethostname()}.", run)


def is_here(instance: dg.DagsterInstance, run: dg.DagsterRun) -> bool:
    events = instance.all_logs(run.run_id, of_type=dg.DagsterEventType.ENGINE_EVENT)
    notes = {event.message for event in events if event.message.startswith(_RUNS_ON)}
    was_launched = run.job_code_origin is not None
    if isinstance(instance.run_storage, SqliteRunStorage) and (was_launched or not notes):
        return True  # Such storage has one daemon, even if its container's name has changed.
    return notes == {f"{_RUNS_ON}{socket.gethostname()}."}
