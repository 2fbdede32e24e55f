"""What a run's steps share."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import dagster as dg

from perflake.assets.ingestion import Ingestion
from perflake.assets.progress import Progress
from perflake.assets.report import Report
from perflake.pipelines import notify
from perflake.warehouse import settings
from perflake.warehouse.storage.lake import Lake


@dataclass
class Caller:
    """The command line's side of a run that it executes in its own process."""

    progress: Progress
    secret_urls: dict[str, str] = field(default_factory=dict)
    """The real addresses behind those in the run's config, which Dagster stores and shows."""
    report: Report = field(default_factory=Report)


def ingestion_resource(lake: Lake, caller: Caller | None) -> dg.ResourceDefinition:
    @dg.resource(description="The lake, its settings, and the writer's lock for one run.")
    def ingestion(context: dg.InitResourceContext) -> Iterator[Ingestion]:
        run_id = context.run.run_id if context.run else None
        # Loaded for each run, so that a new alias or device needs no restart.
        with Ingestion(lake, settings.load(lake), dagster_run_id=run_id) as run:
            if caller:
                run.progress, run.secret_urls, caller.report = (
                    caller.progress,
                    caller.secret_urls,
                    run.report,
                )
            yield run
        if problem := notify.about_release(run.settings, run.report, run_id):
            run.progress.warn(problem)
            if context.log:
                context.log.warning(problem)

    return ingestion


class HandOver(dg.IOManager):
    """Hands each stage's result to the next in memory, so that two runs never see each other's."""

    def __init__(self) -> None:
        self._results: dict[tuple[str, str], Any] = {}

    def handle_output(self, context: dg.OutputContext, obj: Any) -> None:
        self._results[context.step_key, context.name] = obj

    def load_input(self, context: dg.InputContext) -> Any:
        upstream = context.upstream_output
        with suppress(KeyError, dg.DagsterInvariantViolationError):
            if upstream:
                return self._results[upstream.step_key, upstream.name]
        raise dg.Failure(
            f"The step before {context.op_def.name} did not run, and a job's steps only run "
            "together: launch the ingest job, or the sweep job, whole.",
            allow_retries=False,
        )
