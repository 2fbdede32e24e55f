"""The sweep job: measure on a runner, then ingest the results as any other source."""

import time
from contextlib import closing
from dataclasses import dataclass
from itertools import pairwise

import dagster as dg
from filelock import FileLock, Timeout

from perflake.assets.graph import Run
from perflake.assets.ingestion import Ingestion
from perflake.pipelines.collector.job import Job, Record
from perflake.pipelines.jobs import notify_failure
from perflake.pipelines.sweeps import plans, runners
from perflake.pipelines.sweeps.spec import Spec
from perflake.pipelines.sweeps.sweep import Sweep, key_of, tried_causes
from perflake.warehouse.catalog.relations.views import SWEEP_LOG
from perflake.warehouse.errors import PerflakeError
from perflake.warehouse.storage import journal

_REPORT_EVERY_S = 10
_MOST_REASONS = 10


@dataclass(frozen=True)
class Outcome:
    has_results: bool
    problem: str | None


@dg.op
def measure(context: dg.OpExecutionContext, config: Spec, ingestion: Run) -> Outcome:
    """Plan the shapes, and measure those that an earlier attempt has not."""
    lake, settings = ingestion.lake, ingestion.settings
    try:
        settings.runner(config.runner)
        plan = plans.make(lake, settings, config, tried_causes(lake) if config.automatic else ())
        if not plan.shapes:
            _say(context, ingestion, f"The {config.plan} plan has no {config.op} shape to measure.")
            return Outcome(has_results=False, problem=None)
        with FileLock(lake.locks / f"sweep-{key_of(config, plan)}", blocking=False):
            sweep = Sweep.for_plan(lake, config, plan)
            attempt = _in_rounds if config.plan == "sparse" else _attempt
            problem = attempt(context, config, ingestion, sweep)
    except Timeout:
        return Outcome(has_results=False, problem="This very sweep is running already.")
    except PerflakeError as error:
        return Outcome(has_results=False, problem=str(error))
    counts = sweep.counts()
    context.add_output_metadata({"sweep_id": sweep.id, **counts})
    if counts["failed"] and not problem:
        problem = f"{counts['failed']} of its shapes failed; sweeps.unmeasured says why."
    return Outcome(counts["pending"] < counts["planned"], problem)


def _say(context: dg.OpExecutionContext, run: Ingestion, message: str) -> None:
    context.log.info(message)
    run.progress.warn(message)


def _in_rounds(
    context: dg.OpExecutionContext, spec: Spec, run: Ingestion, sweep: Sweep
) -> str | None:
    """The runner rests while a round is validated, since fitting would disturb a local one."""
    from perflake.warehouse.models.kernels import recipes, sparse

    start, recipe = time.monotonic(), recipes.RECIPES[spec.op]
    for before, reach in pairwise([0, *sparse.rounds(len(sweep.plan.shapes))]):
        sweep.reach = reach
        left = spec.budget_s and max(0.01, spec.budget_s - (time.monotonic() - start))
        problem = _attempt(context, spec.model_copy(update={"budget_s": left}), run, sweep)
        if problem or sweep.counts()["pending"]:
            return problem
        earlier, latest = (
            recipe.op.relation.frame(sweep.timings(*ends))
            for ends in ((0, before), (before, reach))
        )
        if (error := sparse.validation_error_pct(recipe, earlier, latest)) is not None:
            _say(context, run, f"The last round was foreseen with a median error of {error:.1f}%.")
            if error <= spec.target_error_pct:
                return None
    _say(context, run, f"The plan ended before its error was down to {spec.target_error_pct:g}%.")
    return None


def _attempt(
    context: dg.OpExecutionContext, spec: Spec, run: Ingestion, sweep: Sweep
) -> str | None:
    """Returns what stopped it, unless that was its end or its budget."""
    runner, start = run.settings.runner(spec.runner), time.monotonic()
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
            run.lake, SWEEP_LOG, [entry | {"seconds": time.monotonic() - start}], context.run_id
        )
        _say(context, run, f"Sweep {sweep.id} is {status}: {sweep}." + (f" {note}" if note else ""))

    sweep.begin()
    log("running")
    reasons: set[str] = set()
    problem, reported = None, start
    note: str | None = "It was cancelled."
    try:
        with closing(runners.records(context, runner, job, run.progress.warn)) as records:
            for record in records:
                _require_hardware(record, runner.hardware, spec, run)
                if sweep.add(record) and "reason" in record and len(reasons) < _MOST_REASONS:
                    if record["reason"] not in reasons:
                        shape = " ".join(f"{key}={value}" for key, value in record["shape"].items())
                        _say(
                            context, run, f"{record['status'].title()} {shape}: {record['reason']}"
                        )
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


def _require_hardware(record: Record, expected: str | None, spec: Spec, run: Ingestion) -> None:
    """Evidence from another device than the runner claims would be no evidence."""
    device, canonical = record["environment"]["device"], run.settings.catalog.canonical
    if (
        expected
        and spec.plan in ("suspects", "gaps", "doubts")
        and not spec.of
        and canonical("hardware", device) != canonical("hardware", expected)
    ):
        raise PerflakeError(f"The runner's hardware is set to {expected}, but it has {device}.")


@dg.op
def ingest_results(context: dg.OpExecutionContext, outcome: Outcome, ingestion: Run) -> None:
    """Ingest what was measured, even of a partial sweep, in a run of the ingest job."""
    from perflake.pipelines import launch

    failures = [outcome.problem] if outcome.problem else []
    if outcome.has_results:
        report = launch.ingest(ingestion.lake, ["sweeps"])
        failures += report.failures()
        if report.release:
            _say(context, ingestion, f"Published release {report.release.number}.")
    if failures:
        ingestion.report.other_failures += failures
        raise dg.Failure("\n".join(failures), allow_retries=False)


@dg.job(hooks={notify_failure}, description="Measure kernels on a runner, and ingest the results.")
def sweep() -> None:
    ingest_results(measure())
