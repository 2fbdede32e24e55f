"""The sweep job: measure on a runner, then ingest the results as any other source."""

import time
from collections.abc import Iterator
from typing import Any

import dagster as dg
from filelock import Timeout

from perflake.assets.defs import specs
from perflake.assets.defs.events import elsewhere
from perflake.assets.defs.run import RESOURCES, step_of
from perflake.assets.step import Step
from perflake.pipelines import launch, notify
from perflake.pipelines.sweeps import plans, providers
from perflake.pipelines.sweeps.attempt import Attempt, say
from perflake.pipelines.sweeps.spec import Spec
from perflake.pipelines.sweeps.sweep import Sweep, key_of, lock_of, mark_dead_sweeps, tried_causes
from perflake.warehouse import ids
from perflake.warehouse.errors import PerflakeError
from perflake.warehouse.snapshot import Snapshot

# Long enough for a look at the lock by `mark_dead_sweeps` to end.
_LOCK_WAIT_S = 2

_DATASETS = """
    select sweep_id, dataset_id, target from sweeps.datasets
    where list_contains($sweeps::varchar[], sweep_id)
    order by all
"""


@dg.op(required_resource_keys=RESOURCES)
def measure(context: dg.OpExecutionContext, config: Spec) -> None:
    """Measure the planned shapes that an earlier attempt has not, and ingest what there is.

    It is one step, so that a sweep that falls short is red, and re-executing it measures the rest.
    """
    step, sweeps, failures = step_of(context), list[Sweep](), list[str]()
    try:
        for one, problem in _attempts(context, config, step, sweeps):
            if problem or one.counts()["failed"]:
                failures += filter(None, (one.missing(), problem))
            elif missing := one.missing():
                step.progress.warn(missing)
            if noise := one.noise():
                step.progress.warn(noise)
    except PerflakeError as error:
        failures.append(str(error))
    finally:
        _tag(context, sweep_status=sorted({one.status for one in sweeps})[-1:])
    failures += _published(context, config, step, sweeps)
    if failures:
        raise dg.Failure("\n".join(dict.fromkeys(failures)), allow_retries=False)


def _attempts(
    context: dg.OpExecutionContext, spec: Spec, step: Step, began: list[Sweep]
) -> Iterator[tuple[Sweep, str | None]]:
    """A sweep for each op that has shapes to measure, with what stopped it short.

    Each is added to `began` as it starts, since a cancelled one is never yielded.
    """
    lake, snapshot = step.lake, Snapshot.newest(step.lake)
    step.settings.runner(spec.runner)
    provider = providers.named(lake, step.settings, spec.provider, spec.provider_version)
    provider.require_unused_version(snapshot)
    provider.keep(lake)
    mark_dead_sweeps(lake)
    tried = tried_causes(lake) if spec.automatic else ()
    planned = plans.make(snapshot, step.settings, spec, provider, tried)
    for note in planned.notes:
        say(context, note)
    if not any(plan.shapes for plan in planned.by_op.values()):
        say(context, f"The {spec.plan} plan has no shape to measure.")
    if context.run.parent_run_id:  # A re-execution goes on from where the failed run stopped.
        spec = spec.model_copy(update={"fresh": False})

    start = time.monotonic()
    for op, plan in planned.by_op.items():
        if not plan.shapes:
            continue
        its = (spec.after(time.monotonic() - start) if began else spec).of_op(op)
        try:
            with lock_of(lake, key_of(its, provider, plan), _LOCK_WAIT_S):
                one = Sweep.for_plan(lake, its, provider, plan)
                began.append(one)
                _tag(context, sweep_id=[each.id for each in began])
                problem = Attempt(context, step, its, provider, one).run()
        except Timeout:
            raise PerflakeError("This very sweep is running already.") from None
        yield one, problem


def _published(
    context: dg.OpExecutionContext, spec: Spec, step: Step, sweeps: list[Sweep]
) -> list[str]:
    """Ingest the results, and tell Dagster what came of them. Returns what went wrong."""
    if not (tried := [one for one in sweeps if one.counts()["pending"] < one.counts()["planned"]]):
        return []

    for one in tried:
        about = {"sweep_id": one.id, "status": one.status, "missing": one.missing(), **one.counts()}
        runner = specs.runner(spec.runner)
        context.log_event(elsewhere(context.instance, runner, ids.digest(about), about))
    report = launch.ingest(step.lake, ["sweeps"])
    if report.release:
        say(context, f"Published release {report.release.number}.")
    datasets = Snapshot.newest(step.lake).frame(_DATASETS, sweeps=[one.id for one in tried])
    _tag(context, dataset_id=datasets["dataset_id"].to_list())
    for sweep_id, dataset_id, target in datasets.rows():
        say(context, f"The rows of sweep {sweep_id} are {target}, in dataset {dataset_id}.")
    return [failed.in_words(context.resources.caller.how_to_force) for failed in report.failures]


def _tag(context: dg.OpExecutionContext, **values: list[str]) -> None:
    tags = {f"perflake/{name}": " ".join(words) for name, words in values.items() if words}
    context.instance.add_run_tags(context.run_id, tags)


@dg.job(hooks=notify.HOOKS, description="Measure kernels on a runner, and ingest the results.")
def sweep() -> None:
    measure()


def config_of(spec: Spec) -> dict[str, Any]:
    return {"ops": {measure.name: {"config": spec.model_dump(exclude_none=True)}}}
