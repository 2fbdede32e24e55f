"""Dagster's own storage, which holds the run history that its UI shows."""

import os
from pathlib import Path

import dagster as dg
import yaml
from dagster._core.instance.ref import InstanceRef

from perflake.pipelines.event_log import KeptOpenEventLog
from perflake.warehouse.storage import atomic, locks
from perflake.warehouse.storage.lake import Lake

CODE_LOCATION = "perflake.pipelines.definitions"

REPOSITORY_TAG = {".dagster/repository": f"__repository__@{CODE_LOCATION}"}
"""Every run of that code location has it. With it, a command's run is listed on its job's page."""
HOST_TAG = "perflake/host"
"""The machine that a command ran on."""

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


def home(lake: Lake) -> Path:
    """`$DAGSTER_HOME` if a team has set one, else a folder in the lake."""
    if named := os.environ.get("DAGSTER_HOME"):
        return Path(named).expanduser().resolve()
    folder = lake.root / "dagster"
    if not (folder / "dagster.yaml").exists():
        atomic.write(folder / "dagster.yaml", _SETTINGS)
    return folder


def open_instance(lake: Lake) -> dg.DagsterInstance:
    folder, overrides = home(lake), {}
    settings = folder / "dagster.yaml"
    chosen = yaml.safe_load(settings.read_bytes()) if settings.exists() else None
    if not {"storage", "event_log_storage"} & {*(chosen or ())}:
        overrides["event_log_storage"] = {
            "module": KeptOpenEventLog.__module__,
            "class": KeptOpenEventLog.__name__,
            "config": {"base_dir": f"{folder}/history/runs/"},
        }
    # Dagster makes its SQLite tables on first use, and two processes would trip over each other.
    with locks.hold(lake, "dagster"):
        instance = dg.DagsterInstance.from_ref(
            InstanceRef.from_dir(str(folder), overrides=overrides)
        )
        _ = instance.run_storage, instance.event_log_storage, instance.schedule_storage
        return instance
