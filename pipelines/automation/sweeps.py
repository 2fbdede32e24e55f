"""Sweeps that start themselves: a schedule for each runner, and the sensor that re-measures."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime

import dagster as dg

from perflake.pipelines.sweeps import plans
from perflake.pipelines.sweeps.job import config_of, sweep
from perflake.pipelines.sweeps.spec import Spec
from perflake.pipelines.sweeps.sweep import tried_causes
from perflake.warehouse.catalog.ops import SWEEPABLE
from perflake.warehouse.settings import Runner, Settings
from perflake.warehouse.snapshot import Snapshot
from perflake.warehouse.storage.lake import Lake

RUNNER_TAG = "perflake/runner"

_WEEKLY = "0 2 * * 6"
_INTERVAL_S = 300
_LEAST_BUDGET_S = 30  # less would all go on starting torch
UNFINISHED = [
    dg.DagsterRunStatus[name]
    for name in ("QUEUED", "NOT_STARTED", "STARTING", "STARTED", "CANCELING")
]

# A sweep that is still running is charged its whole budget.
_SPENT = """
    select coalesce(sum(seconds), 0) from (
        select arg_max(if(status = 'running', budget_s, seconds), logged_at) as seconds
        from journal.sweeps
        where automatic and runner = $runner and logged_at >= $midnight
        group by dagster_run_id
    )
"""


def _request(spec: Spec) -> dg.RunRequest:
    return dg.RunRequest(run_config=config_of(spec), tags={RUNNER_TAG: spec.runner})


def schedule(name: str, runner: Runner) -> dg.ScheduleDefinition:
    is_on = (
        dg.DefaultScheduleStatus.RUNNING if runner.schedule else dg.DefaultScheduleStatus.STOPPED
    )

    def requests(context: dg.ScheduleEvaluationContext) -> Iterator[dg.RunRequest]:
        for op in SWEEPABLE:
            spec = Spec.model_validate(
                {"op": op, "runner": name, "device": runner.device, "plan": "grid", "fresh": True}
            )
            yield _request(spec).with_replaced_attrs(run_key=op)

    return dg.ScheduleDefinition(
        name=f"sweep_{name.replace('-', '_')}",
        description=f"Measure each op's default grid on the runner {name}.",
        job=sweep,
        cron_schedule=runner.schedule or _WEEKLY,
        execution_timezone="UTC",
        execution_fn=requests,
        default_status=is_on,
    )


def remeasure_sensor(lake: Lake, settings: Settings) -> dg.SensorDefinition:
    able = {n: r for n, r in settings.runners.items() if r.hardware and r.daily_budget_minutes}
    is_on = dg.DefaultSensorStatus.RUNNING if able else dg.DefaultSensorStatus.STOPPED

    @dg.sensor(job=sweep, minimum_interval_seconds=_INTERVAL_S, default_status=is_on)
    def remeasure(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Measures suspects and gaps once, on a runner with their hardware, within its budget."""
        if context.instance.get_runs_count(dg.RunsFilter(job_name=sweep.name, statuses=UNFINISHED)):
            return dg.SkipReason("A sweep is running, and may be measuring the same findings.")
        midnight = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
        # What was asked for today. If it is still to do, the runner is broken: wait for tomorrow.
        day, asked = json.loads(context.cursor or '["", []]')
        asked, tried = asked if day == midnight.isoformat() else [], tried_causes(lake)
        for name, runner in able.items():
            left_s = 60 * runner.daily_budget_minutes - _spent_s(lake, name, midnight)
            for op in SWEEPABLE if left_s >= _LEAST_BUDGET_S else ():
                fields = {"op": op, "runner": name, "device": runner.device, "plan": "doubts"}
                spec = Spec.model_validate(fields | {"automatic": True, "budget_s": left_s})
                plan = plans.of_findings(Snapshot.newest(lake), settings, spec, tried)
                if plan.shapes and [name, plan.digest] not in asked:
                    context.update_cursor(
                        json.dumps([midnight.isoformat(), [*asked, [name, plan.digest]]])
                    )
                    return _request(spec)
        return dg.SkipReason("No runner has both budget left and a new finding on its hardware.")

    return remeasure


def _spent_s(lake: Lake, runner: str, midnight: datetime) -> float:
    return float(Snapshot.newest(lake).frame(_SPENT, runner=runner, midnight=midnight).item())
