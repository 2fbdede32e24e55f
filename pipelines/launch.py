"""Running a job in this process, with its history where the Dagster UI finds it."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dagster as dg

from perflake.assets.defs.run import Caller
from perflake.assets.fetch.addresses import without_secrets
from perflake.assets.fetch.given import Given, Typed
from perflake.assets.fetch.listing import by_key
from perflake.assets.fetch.request import is_url, resolve, spelled_out
from perflake.assets.release.report import Report
from perflake.assets.step import Progress
from perflake.pipelines import jobs
from perflake.pipelines.instance import REPOSITORY_TAG, open_instance
from perflake.warehouse import settings as settings_file
from perflake.warehouse.built_in_sources import PUBLIC
from perflake.warehouse.errors import PerflakeError
from perflake.warehouse.settings import Settings, Source
from perflake.warehouse.storage.lake import Lake

HOW_TO_FORCE = "ingest it again with --force"
# A script that names a folder of its own by one of these must not start a download instead.
_MAY_BE_A_PATH = ("mlperf", "tokatlas", "mlenergy", "skypilot", "argonne", "aisimulate")

for _notice in (dg.BetaWarning, dg.PreviewWarning):  # They are about Dagster's use of its own API.
    warnings.filterwarnings("ignore", category=_notice, module=r"dagster\.")


@dataclass(frozen=True)
class Finished:
    run_id: str
    failure: str | None
    """What a step gave as the reason for failing. An error that nobody foresaw is raised."""


def ingest(
    lake: Lake,
    sources: Sequence[str],
    typed: Typed | None = None,
    force: bool = False,
    progress: Progress | None = None,
    keeps_output: bool = True,
) -> Report:
    """Failed sources, refused files and rejections are in the report. Anything worse is raised."""
    settings = settings_file.load(lake)
    secret_urls: dict[str, list[str]] = {}
    for url in filter(is_url, dict.fromkeys(sources)):
        secret_urls.setdefault(without_secrets(url), []).append(url)
    caller = Caller(progress or Progress(), secret_urls, HOW_TO_FORCE)
    stored = [_as_stored(word, settings, caller.progress) for word in sources]
    config = jobs.ingest_config(stored, typed, force)
    real = (word if is_url(word) else kept for word, kept in zip(sources, stored, strict=True))
    keys = by_key(resolve(word, lake, settings, Given()) for word in spelled_out(real, settings))
    job = jobs.graph(lake, settings, caller).resolve_job_def(jobs.ingest.name)
    return Report.of(lake, execute(lake, job, config, keeps_output).run_id, keys)


def _as_stored(word: str, settings: Settings, progress: Progress) -> str:
    """A source as it must be written to run the job again from the UI, and without secrets."""
    if is_url(word):
        return without_secrets(word)
    source = settings.sources.get(word)
    if not Path(word).exists() or (source and not _gives_way(word, source)):
        return word
    if source or word == PUBLIC:
        progress.warn(f"Reading ./{word}. To fetch what is built in, run this in another folder.")
    return str(Path(word).resolve())


def _gives_way(name: str, source: Source) -> bool:
    """A folder called `mlperf` is read, unless perflake.toml has switched that source on."""
    return name in _MAY_BE_A_PATH and not source.enabled and source.kind in ("public", "package")


def execute(
    lake: Lake, job: dg.JobDefinition, config: dict[str, Any], keeps_output: bool = True
) -> Finished:
    config = config | {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
    with open_instance(lake, keeps_output) as instance:
        result = job.execute_in_process(
            config, instance=instance, raise_on_error=False, tags=REPOSITORY_TAG
        )

    errors = {e.step_key: e.step_failure_data.error for e in result.get_step_failure_events()}
    was_interrupted = any(error and "Interrupt" in str(error.cls_name) for error in errors.values())
    if was_interrupted or result.dagster_run.status == dg.DagsterRunStatus.CANCELED:
        raise PerflakeError("The run was cancelled. Run it again to go on.")
    for step, error in errors.items():
        if error is None:
            continue
        cause = (error.cause or error).message.strip()
        if error.cls_name == "Failure":
            return Finished(result.run_id, cause.partition(": ")[2])
        cause = re.sub(r"^perflake\.warehouse\.errors\.\w+: ", "", cause)
        raise PerflakeError(f"The {step} step failed: {cause} (Dagster run {result.run_id})")
    if not result.success:
        raise PerflakeError(f"Dagster run {result.run_id} failed; `perflake up` shows its log.")
    return Finished(result.run_id, None)
