"""One attempt at a sweep: measuring what it lacks on its runner, and keeping the journal."""

import time
from contextlib import closing
from dataclasses import dataclass, field
from itertools import pairwise

import dagster as dg

from perflake.assets.step import Step
from perflake.pipelines.collector.job import Job, Method, Record
from perflake.pipelines.sweeps import plans, runners
from perflake.pipelines.sweeps.providers import Provider
from perflake.pipelines.sweeps.spec import Spec
from perflake.pipelines.sweeps.sweep import Sweep, kind_of, shape_in_words
from perflake.warehouse.catalog.relations.views import SWEEP_LOG
from perflake.warehouse.errors import PerflakeError
from perflake.warehouse.settings import Runner
from perflake.warehouse.storage import journal

_REPORT_EVERY_S = 10
_MOST_FAILURES_TOLD = 10


def say(context: dg.OpExecutionContext, message: str) -> None:
    """To the run's log, and to the terminal of a command."""
    context.log.info(message)
    context.resources.caller.progress.warn(message)


@dataclass(frozen=True)
class Attempt:
    context: dg.OpExecutionContext
    step: Step
    spec: Spec
    provider: Provider
    sweep: Sweep
    _start: float = field(default_factory=time.monotonic)
    _told: set[str] = field(default_factory=set)

    @property
    def _runner(self) -> Runner:
        return self.step.settings.runner(self.spec.runner)

    def run(self) -> str | None:
        """Returns what stopped it, unless that was its end or its budget."""
        if self.spec.plan == "sparse":
            return self._in_rounds()
        return self._at_once(self.spec.budget_s)

    def _in_rounds(self) -> str | None:
        """The runner rests while a round is validated, since fitting would disturb a local one."""
        from perflake.warehouse.models.kernels import recipes, sparse

        spec, sweep, context = self.spec, self.sweep, self.context
        recipe = recipes.RECIPES[spec.op]
        for before, reach in pairwise([0, *sparse.rounds(len(sweep.plan.shapes))]):
            sweep.reach = reach
            problem = self._at_once(spec.after(time.monotonic() - self._start).budget_s)
            if problem or sweep.counts()["pending"]:
                return problem
            earlier, latest = (
                recipe.op.relation.frame(sweep.timings(*ends))
                for ends in ((0, before), (before, reach))
            )
            if (error := sparse.validation_error_pct(recipe, earlier, latest)) is not None:
                say(context, f"The last round was foreseen with a median error of {error:.1f}%.")
                if error <= spec.target_error_pct:
                    return None
        say(context, f"The plan ended before its error was down to {spec.target_error_pct:g}%.")
        return None

    def _at_once(self, budget_s: float | None) -> str | None:
        sweep, job = self.sweep, self._job(budget_s)
        echo = self.context.resources.caller.progress.warn
        sweep.begin()
        self._log("running")
        problem, reported = None, time.monotonic()
        note: str | None = "It was cancelled."
        try:
            with closing(runners.records(self.context, self._runner, job, echo)) as records:
                for record in records:
                    self._take(record)
                    if time.monotonic() - reported > _REPORT_EVERY_S:
                        reported = time.monotonic()
                        self._log("running")
            note = "Run it again to measure what is left." if sweep.counts()["pending"] else None
            if note and budget_s is None:
                problem = "The runner stopped early, as after a pre-emption or a time limit."
        except PerflakeError as error:
            problem, note = str(error), None
        finally:
            self._log(sweep.status, problem or note)
        return problem

    def _job(self, budget_s: float | None) -> Job:
        spec, provider, runner = self.spec, self.provider, self._runner
        method = Method(
            spec.op,
            spec.device,
            provider.name,
            spec.cold_cache,
            sample_s=spec.sample_s,
            timeout_s=spec.timeout_s,
            provider_file=f"{provider.name}.py" if provider.code else None,
            provider_version=provider.version,
            provider_sha256=provider.sha256,
        )
        return Job(
            self.sweep.id,
            method,
            self.sweep.to_measure(),
            f"{runner.workdir}/{self.sweep.id}",
            budget_s,
            list(runner.gpus),
            runners.slurm_settings(runner, spec.device),
            provider.packed,
        )

    def _take(self, record: Record) -> None:
        hardware = self._runner.hardware
        device, canonical = record["environment"]["device"], self.step.settings.catalog.canonical
        # Evidence from another device than the runner claims would be no evidence.
        if (
            hardware
            and self.spec.plan in plans.REMEASURE
            and not self.spec.of
            and canonical("hardware", device) != canonical("hardware", hardware)
        ):
            raise PerflakeError(f"The runner's hardware is set to {hardware}, but it has {device}.")
        if self.sweep.add(record) and record["status"] == "failed":
            if kind_of(record) not in self._told and len(self._told) < _MOST_FAILURES_TOLD:
                shape = shape_in_words(record["shape"])
                self.step.progress.warn(f"Failed {shape}: {record['reason']}")
            self._told.add(kind_of(record))

    def _log(self, status: str, note: str | None = None) -> None:
        sweep, asked = self.sweep, ("op", "runner", "device", "plan", "automatic", "budget_s")
        entry = {
            "sweep_id": sweep.id,
            "status": status,
            "note": note,
            **sweep.counts(),
            **{key: getattr(self.spec, key) for key in asked},
            "seconds": time.monotonic() - self._start,
            "provider": self.provider.pinned,
            "missing": None if status == "running" else sweep.missing(),
        }
        journal.append(self.step.lake, SWEEP_LOG, [entry], self.context.run_id)
        words = f"Sweep {sweep.id} of {self.spec.op} is {status}: {sweep}."
        say(self.context, f"{words} {note}" if note else words)
