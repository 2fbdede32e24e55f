"""Dagster's own storage, which holds the run history that its UI shows."""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import dagster as dg
import yaml
from dagster._core.instance.ref import InstanceRef
from sqlalchemy.exc import DBAPIError

from perflake.pipelines import postgres
from perflake.pipelines.event_log import KeptOpenEventLog
from perflake.warehouse import settings
from perflake.warehouse.errors import PerflakeError
from perflake.warehouse.storage import atomic, locks
from perflake.warehouse.storage.lake import Lake

CODE_LOCATION = "perflake.pipelines.definitions"

REPOSITORY_TAG = {".dagster/repository": f"__repository__@{CODE_LOCATION}"}
"""Every run of that code location has it. With it, a command's run is listed on its job's page."""

_SETTINGS = b"""\
telemetry:
  enabled: false
nux:
  enabled: false
freshness:
  enabled: true
run_monitoring:
  enabled: true
concurrency:
  runs:
    max_concurrent_runs: 6
    tag_concurrency_limits:  # runs that would only wait for each other must not fill the queue
      - {key: perflake/source, limit: 2}
      - {key: perflake/runner, limit: 1, value: {applyLimitPerUniqueValue: true}}
retention:
  sensor:
    purge_after_days:
      skipped: 1
"""
_NO_OUTPUT = {
    "module": "dagster.core.storage.noop_compute_log_manager",
    "class": "NoOpComputeLogManager",
}
_STORAGE_KEYS = {"storage", "run_storage", "event_log_storage", "schedule_storage"}


def home(lake: Lake) -> Path:
    """The folder whose dagster.yaml is in force."""
    if named := os.environ.get("DAGSTER_HOME"):
        folder = Path(named).expanduser().resolve()
    else:
        folder = lake.root / "dagster"
        if not (folder / "dagster.yaml").exists():
            atomic.write(folder / "dagster.yaml", _SETTINGS)
    if variable := settings.load(lake).dagster.postgres_url_env:
        postgres.connect(variable)
        return _with_postgres(folder)
    return folder


def _chosen(folder: Path) -> dict[str, Any]:
    file = folder / "dagster.yaml"
    return (yaml.safe_load(file.read_bytes()) if file.exists() else None) or {}


def _with_postgres(folder: Path) -> Path:
    """`dagster dev` takes its storage only from a file, and the one in `folder` may be a team's."""
    chosen = _chosen(folder) or yaml.safe_load(_SETTINGS)
    wanted = {key: chosen[key] for key in chosen.keys() - _STORAGE_KEYS}
    wanted["storage"] = postgres.STORAGE
    if _chosen(copy := folder / "postgres") != wanted:
        with atomic.replacing(copy / "dagster.yaml") as aside:
            aside.touch()
            with suppress(FileNotFoundError):  # A team's file may hold secrets of its own.
                shutil.copymode(folder / "dagster.yaml", aside)
            aside.chmod(aside.stat().st_mode | stat.S_IWUSR)
            aside.write_text(f"# Made from ../dagster.yaml. Edit that.\n{yaml.safe_dump(wanted)}")
    return copy


@contextmanager
def open_instance(lake: Lake, keeps_output: bool = True) -> Iterator[dg.DagsterInstance]:
    """To keep a step's output, Dagster passes it through processes that Ctrl-C ends noisily."""
    folder = home(lake)
    overrides: dict[str, Any] = {} if keeps_output else {"compute_logs": _NO_OUTPUT}
    if not {"storage", "event_log_storage"} & _chosen(folder).keys():
        overrides["event_log_storage"] = {
            "module": KeptOpenEventLog.__module__,
            "class": KeptOpenEventLog.__name__,
            "config": {"base_dir": f"{folder}/history/runs/"},
        }
    with _errors_in_words(lake, folder):
        # Dagster makes its tables on first use, and two processes would trip over each other.
        with locks.hold(lake, "dagster"):
            instance = dg.DagsterInstance.from_ref(
                InstanceRef.from_dir(str(folder), overrides=overrides)
            )
            _ = instance.run_storage, instance.event_log_storage, instance.schedule_storage
        if _chosen(folder).get("storage") == postgres.STORAGE:
            # Without this, Dagster signs in to Postgres several times for each event.
            instance.optimize_for_webserver(statement_timeout=0, pool_recycle=10, max_overflow=20)
        with instance:
            yield instance


@contextmanager
def _errors_in_words(lake: Lake, folder: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # dagster-postgres wraps the database's error when it has tried again in vain.
        cause = error if isinstance(error, DBAPIError) else error.__cause__
        if not isinstance(cause, DBAPIError):
            raise
        if variable := settings.load(lake).dagster.postgres_url_env:
            raise postgres.failure(variable, cause) from None
        raise PerflakeError(
            f"Dagster cannot write its run history in {folder}, which has "
            f"{shutil.disk_usage(folder).free >> 20:,} MiB of free space: {cause.orig}"
        ) from None
