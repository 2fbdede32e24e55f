"""The sweep job: measure on a runner, then ingest the results as any other source."""

import time
from contextlib import closing
from itertools import pairwise
from typing import Any

import dagster as dg
from filelock import Timeout

from perflake.assets.defs import specs
from perflake.assets.defs.events import elsewhere
from perflake.assets.defs.run import RESOURCES, step_of
from perflake.assets.step import Step
from perflake.pipelines import launch, notify
from perflake.pipelines.collector.job import Job, Record
from perflake.pipelines.sweeps import plans, runners
from perflake.pipelines.sweeps.spec import Spec
from perflake.pipelines.sweeps.sweep import Sweep, key_of, lock_of, mark_dead_sweeps, tried_causes
from perflake.warehouse import ids
from perflake.warehouse.catalog.relations.views import SWEEP_LOG
from perflake.warehouse.errors import PerflakeError
from perflake.warehouse.snapshot import Snapshot
from perflake.warehouse.storage import journal

_REPORT_EVERY_S = 10
_MOST_REASONS = 10


# Long enough for a look at the lock by `mark_dead_sweeps` to end.
_LOCK_WAIT_S = 2


@dg.op(required_resource_keys=RESOURCES)
def measure(context: dg.OpExecutionContext, config: Spec) -> None:
    """Measure the planned shapes that an earlier attempt has not, and ingest what there is.

    It is one step, so that a sweep that falls short is red, and re-executing it measures the rest.
    """
    step = step_of(context)
    try:
        sweep, problem = _measured(context, config, step)
    except PerflakeError as error:
        raise dg.Failure(str(error), allow_retries=False) from None
    if sweep is None:
        _say(context, f"The {config.plan} plan has no {config.op} shape to measure.")
        return

    counts = sweep.counts()
    if counts["failed"] and not problem:
        problem = f"{counts['failed']} of its shapes failed; sweeps.unmeasured says why."
    failures = [problem] if problem else []
    if counts["pending"] < counts["planned"]:
        about = {"sweep_id": sweep.id, **counts}
        runner = specs.runner(config.runner)
        context.log_event(elsewhere(context.instance, runner, ids.digest(about), about))
        report = launch.ingest(step.lake, ["sweeps"])
        failures += (
            failed.in_words(context.resources.caller.how_to_force) for failed in report.failures
        )
        if report.release:
            _say(context, f"Published release {report.release.number}.")
    if failures:
        raise dg.Failure("\n".join(failures), allow_retries=False)


def _measured(
    context: dg.OpExecutionContext, spec: Spec, step: Step
) -> tuple[Sweep | None, str | None]:
    """The sweep, unless its plan is empty, and what stopped it short."""
    lake = step.lake
    step.settings.runner(spec.runner)
    mark_dead_sweeps(lake)
    tried = tried_causes(lake) if spec.automatic else ()
    plan = plans.make(Snapshot.newest(lake), step.settings, spec, tried)
    if not plan.shapes:
        return None, None
    if context.run.parent_run_id:  # A re-execution goes on from where the failed run stopped.
        spec = spec.model_copy(update={"fresh": False})
    try:
        with lock_of(lake, key_of(spec, plan), _LOCK_WAIT_S):
            sweep = Sweep.for_plan(lake, spec, plan)
            attempt = _in_rounds if spec.plan == "sparse" else _attempt
            return sweep, attempt(context, spec, step, sweep)
    except Timeout:
        raise PerflakeError("This very sweep is running already.") from None


def _say(context: dg.OpExecutionContext, message: str) -> None:
    context.log.info(message)
    context.resources.caller.progress.warn(message)


def _in_rounds(context: dg.OpExecutionContext, spec: Spec, step: Step, sweep: Sweep) -> str | None:
    """The runner rests while a round is validated, since fitting would disturb a local one."""
    from perflake.warehouse.models.kernels import recipes, sparse

    start, recipe = time.monotonic(), recipes.RECIPES[spec.op]
    for before, reach in pairwise([0, *sparse.rounds(len(sweep.plan.shapes))]):
        sweep.reach = reach
        left = spec.budget_s and max(0.01, spec.budget_s - (time.monotonic() - start))
        problem = _attempt(context, spec.model_copy(update={"budget_s": left}), step, sweep)
        if problem or sweep.counts()["pending"]:
            return problem
        earlier, latest = (
            recipe.op.relation.frame(sweep.timings(*ends))
            for ends in ((0, before), (before, reach))
        )
        if (error := sparse.validation_error_pct(recipe, earlier, latest)) is not None:
            _say(context, f"The last round was foreseen with a median error of {error:.1f}%.")
            if error <= spec.target_error_pct:
                return None
    _say(context, f"The plan ended before its error was down to {spec.target_error_pct:g}%.")
    return None


def _attempt(context: dg.OpExecutionContext, spec: Spec, step: Step, sweep: Sweep) -> str | None:
    """Returns what stopped it, unless that was its end or its budget."""
    runner, start = step.settings.runner(spec.runner), time.monotonic()
    folder = f"{runner.workdir}/{sweep.id}"
    slurm = runners.slurm_settings(runner, spec.device)
    job = Job(
        sweep.id, spec.method(), sweep.missing(), folder, spec.budget_s, list(runner.gpus), slurm
    )

    def log(status: str, note: str | None = None) -> None:
        entry = {"sweep_id": sweep.id, "status": status, "note": note, **sweep.counts()}
        entry |= {
            key: getattr(spec, key)
            for key in ("op", "runner", "device", "plan", "automatic", "budget_s")
        }
        journal.append(
            step.lake, SWEEP_LOG, [entry | {"seconds": time.monotonic() - start}], context.run_id
        )
        _say(context, f"Sweep {sweep.id} is {status}: {sweep}." + (f" {note}" if note else ""))

    sweep.begin()
    log("running")
    reasons: set[str] = set()
    problem, reported = None, start
    note: str | None = "It was cancelled."
    try:
        with closing(
            runners.records(context, runner, job, context.resources.caller.progress.warn)
        ) as records:
            for record in records:
                _require_hardware(record, runner.hardware, spec, step)
                if sweep.add(record) and "reason" in record and len(reasons) < _MOST_REASONS:
                    if record["reason"] not in reasons:
                        shape = " ".join(f"{key}={value}" for key, value in record["shape"].items())
                        _say(context, f"{record['status'].title()} {shape}: {record['reason']}")
                    reasons.add(record["reason"])
                if time.monotonic() - reported > _REPORT_EVERY_S:
                    reported = time.monotonic()
                    log("running")
        if sweep.counts()["pending"] and spec.budget_s is None:
            problem = "The runner stopped early, as after a pre-emption or a time limit."
        note = "Run it again to measure what is missing." if sweep.missing() else None
    except PerflakeError as error:
        problem, note = str(error), None
    finally:
        log("partial" if sweep.missing() else "complete", problem or note)
    return problem


def _require_hardware(record: Record, expected: str | None, spec: Spec, step: Step) -> None:
    """Evidence from another device than the runner claims would be no evidence."""
    device, canonical = record["environment"]["device"], step.settings.catalog.canonical
    if (
        expected
        and spec.plan in plans.REMEASURE
        and not spec.of
        and canonical("hardware", device) != canonical("hardware", expected)
    ):
        raise PerflakeError(f"The runner's hardware is set to {expected}, but it has {device}.")


@dg.job(hooks=notify.HOOKS, description="Measure kernels on a runner, and ingest the results.")
def sweep() -> None:
    measure()


def config_of(spec: Spec) -> dict[str, Any]:
    return {"ops": {measure.name: {"config": spec.model_dump(exclude_none=True)}}}
