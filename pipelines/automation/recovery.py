"""Runs and sweeps whose process has died: marking them, telling of them, and taking them up.

Dagster's default launcher never notices such a run, which stays STARTED and keeps its queue slot.
"""

import copy
from collections.abc import Iterator
from typing import Any

import dagster as dg
import psutil

from perflake.assets.defs.run import RELEASE_OP
from perflake.pipelines import hosts, jobs, notify
from perflake.pipelines.endpoints.job import bench
from perflake.pipelines.instance import REPOSITORY_TAG
from perflake.pipelines.sweeps.job import measure, sweep
from perflake.pipelines.sweeps.sweep import mark_dead_sweeps, seconds_used
from perflake.warehouse import settings
from perflake.warehouse.built_in_sources import ENDPOINTS
from perflake.warehouse.storage.lake import Lake

TAKES_UP_TAG = "perflake/takes_up"
_ATTEMPT_TAG = "perflake/attempt"
# A run that always dies, as for lack of memory, must not be started for ever.
_MOST_ATTEMPTS = 3
_INTERVAL_S = 10

_Status = dg.DagsterRunStatus
# As Dagster marks a run that was interrupted without having been cancelled.
_DIED = {"dagster/failure_reason": "UNEXPECTED_TERMINATION"}
_JOBS = {
    job.name: job for job in (jobs.ingest, jobs.backtest, jobs.materialize_all, jobs.gc, sweep)
}


def mark_dead_runs(instance: dg.DagsterInstance, nothing_is_starting: bool = False) -> None:
    """A run that is STARTING has no process yet, so it is only dead if its launcher is gone."""
    statuses = [_Status.STARTED, _Status.CANCELING, *[_Status.STARTING] * nothing_is_starting]
    for run in instance.get_runs(dg.RunsFilter(statuses=statuses, tags=REPOSITORY_TAG)):
        if not (hosts.is_here(instance, run) and _has_died(instance, run, nothing_is_starting)):
            continue
        # It may have ended in good order since it was listed.
        if (latest := instance.get_run_by_id(run.run_id)) is None or latest.is_finished:
            continue
        if latest.status == _Status.CANCELING:
            instance.report_run_canceled(latest)
        else:
            instance.add_run_tags(run.run_id, _DIED)
            instance.report_run_failed(latest, "The run's process died before the run had ended.")


def _has_died(instance: dg.DagsterInstance, run: dg.DagsterRun, if_unstarted: bool) -> bool:
    starts = instance.all_logs(run.run_id, of_type=dg.DagsterEventType.RUN_START)
    if not starts or (pid := starts[-1].get_dagster_event().pid) is None:
        return if_unstarted
    try:
        process = psutil.Process(pid)
        is_another = process.create_time() > starts[-1].timestamp + 1
        return is_another or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def recover_sensor(lake: Lake) -> dg.SensorDefinition:
    @dg.sensor(
        jobs=list(_JOBS.values()),
        minimum_interval_seconds=_INTERVAL_S,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def recover(context: dg.SensorEvaluationContext) -> Iterator[dg.RunRequest]:
        """Marks runs and sweeps whose process has died, and launches their work again."""
        mark_dead_runs(context.instance)
        if mark_dead_sweeps(lake):  # What they measured is published, even if none is taken up.
            yield dg.RunRequest(
                job_name=jobs.ingest.name, run_config=jobs.ingest_config(["sweeps"])
            )
        died = dg.RunsFilter(statuses=[_Status.FAILURE], tags=REPOSITORY_TAG | _DIED)
        for run in reversed(context.instance.get_runs(died)):
            # A command that someone stopped in a terminal is theirs to run again.
            is_ours = run.job_code_origin is not None
            is_taken = context.instance.get_runs_count(
                dg.RunsFilter(tags={TAKES_UP_TAG: run.run_id})
            )
            if is_ours and not is_taken and int(run.tags.get(_ATTEMPT_TAG, 1)) < _MOST_ATTEMPTS:
                yield _again(lake, run)

    return recover


def _again(lake: Lake, run: dg.DagsterRun) -> dg.RunRequest:
    if run.job_name == bench.name:  # Its hour may have passed, so only its points are taken up.
        tags = {TAKES_UP_TAG: run.run_id}
        points = jobs.ingest_config([ENDPOINTS])
        return dg.RunRequest(run.run_id, points, job_name=jobs.ingest.name, tags=tags)
    config: dict[str, Any] = copy.deepcopy(dict(run.run_config))
    ops = config.get("ops", {})
    # The sources may have changed since a person chose to force them.
    ops.pop(RELEASE_OP, None)
    if asked := ops.get(measure.name, {}).get("config"):
        asked["fresh"] = False
        if asked.get("budget_s"):
            asked["budget_s"] = max(1.0, asked["budget_s"] - seconds_used(lake, run.run_id))
    tags = {key: value for key, value in run.tags.items() if key.startswith("perflake/")}
    attempt = int(run.tags.get(_ATTEMPT_TAG, 1)) + 1
    return dg.RunRequest(
        run_key=run.run_id,
        job_name=run.job_name if run.job_name in _JOBS else jobs.materialize_all.name,
        run_config=config,
        asset_selection=list(run.asset_selection) if run.asset_selection else None,
        tags=tags | {TAKES_UP_TAG: run.run_id, _ATTEMPT_TAG: str(attempt)},
    )


def crash_sensor(lake: Lake) -> dg.SensorDefinition:
    @dg.run_failure_sensor(default_status=dg.DefaultSensorStatus.RUNNING)
    def crashed_runs(context: dg.RunFailureSensorContext) -> None:
        """Notifies the webhook of a run that died. One whose step failed has said so itself."""
        if not context.get_step_failure_events():
            words = [context.failure_event.message or "The run died."]
            run_id = context.dagster_run.run_id
            if problem := notify.about_failure(settings.load(lake), words, run_id):
                context.log.warning(problem)

    return crashed_runs
