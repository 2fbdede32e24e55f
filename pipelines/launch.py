"""Running a job in this process, with its history where the Dagster UI finds it."""

import shutil
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import dagster as dg
from sqlalchemy.exc import OperationalError

from perflake.assets.fetch.request import is_url, without_secrets
from perflake.assets.progress import Progress
from perflake.assets.report import Report
from perflake.pipelines import jobs, project
from perflake.pipelines.instance import CODE_LOCATION, home, open_instance
from perflake.pipelines.resources import Caller
from perflake.warehouse import settings as settings_file
from perflake.warehouse.errors import PerflakeError
from perflake.warehouse.storage.lake import Lake

# The code location of workspace.yaml, so that the job's page lists these runs among its own.
_REPOSITORY_TAG = {".dagster/repository": f"__repository__@{CODE_LOCATION}"}


def ingest(
    lake: Lake,
    sources: Sequence[str],
    supplied: Mapping[str, str] | None = None,
    force: bool = False,
    progress: Progress | None = None,
) -> Report:
    """Failed sources, refused files and rejections are in the report. Anything worse is raised."""
    settings = settings_file.load(lake)
    caller = Caller(progress or Progress(), {without_secrets(w): w for w in sources if is_url(w)})
    # As they would have to be written to run the job again from the UI.
    words = [
        without_secrets(word)
        if is_url(word)
        else str(Path(word).resolve())
        if word not in settings.sources and Path(word).exists()
        else word
        for word in sources
    ]
    return execute(lake, jobs.ingest.name, jobs.ingest_config(words, supplied, force), caller)[0]


def execute(lake: Lake, name: str, config: dict[str, Any], caller: Caller) -> tuple[Report, str]:
    """The run's report and its id."""
    for notice in (dg.BetaWarning, dg.PreviewWarning):  # about Dagster's use of its own API
        warnings.filterwarnings("ignore", category=notice, module=r"dagster\.")
    config = config | {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
    job = project.build(lake, settings_file.load(lake), caller).resolve_job_def(name)
    try:
        with open_instance(lake) as instance:
            result = job.execute_in_process(
                config, instance=instance, raise_on_error=False, tags=_REPOSITORY_TAG
            )
    except OperationalError as refusal:
        free_mb = shutil.disk_usage(home(lake)).free >> 20
        raise PerflakeError(
            f"Dagster cannot write its run history in {home(lake)}, which has {free_mb:,} MiB of "
            f"free space: {refusal.orig}"
        ) from None
    if result.dagster_run.status == dg.DagsterRunStatus.CANCELED or _was_interrupted(result):
        raise PerflakeError("The run was cancelled. Run it again to go on.")
    for event in result.get_step_failure_events():
        error = event.step_failure_data.error
        if error and error.cls_name not in ("Failure", "DagsterAssetCheckFailedError"):
            cause = (
                (error.cause or error)
                .message.strip()
                .removeprefix("perflake.warehouse.errors.PerflakeError: ")
            )
            raise PerflakeError(
                f"The {event.step_key} step failed: {cause} (Dagster run {result.run_id})"
            )
    if not result.success and not caller.report.failures():
        raise PerflakeError(f"Dagster run {result.run_id} failed; `perflake up` shows its log.")
    return caller.report, result.run_id


def _was_interrupted(result: dg.ExecuteInProcessResult) -> bool:
    errors = (event.step_failure_data.error for event in result.get_step_failure_events())
    return any(error and "Interrupt" in str(error.cls_name) for error in errors)
