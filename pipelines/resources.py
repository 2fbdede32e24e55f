"""What a run's steps share."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import dagster as dg

from perflake.assets.ingestion import Ingestion
from perflake.assets.progress import Progress
from perflake.assets.report import Report
from perflake.pipelines import notify
from perflake.warehouse import settings
from perflake.warehouse.store.lake import Lake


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
        self._results: dict[dg.AssetKey, Any] = {}

    def handle_output(self, context: dg.OutputContext, obj: Any) -> None:
        if context.has_asset_key:
            self._results[context.asset_key] = obj

    def load_input(self, context: dg.InputContext) -> Any:
        if context.asset_key not in self._results:
            raise dg.Failure(
                f"{context.asset_key.to_user_string()} did not run. The stages of an ingest only "
                "run together: launch the ingest job. It reads only what has changed.",
                allow_retries=False,
            )
        return self._results[context.asset_key]
