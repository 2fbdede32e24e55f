"""The jobs, and the schedules that start them."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import dagster as dg

from perflake.assets import estimates
from perflake.assets.graph import Run
from perflake.pipelines import notify
from perflake.warehouse.releases.gc import collect
from perflake.warehouse.settings import Settings

SOURCE_TAG = "perflake/source"

_ESTIMATES = dg.AssetSelection.groups(estimates.GROUP)


@dg.failure_hook(required_resource_keys={"ingestion"})
def notify_failure(context: dg.HookContext) -> None:
    run = context.resources.ingestion
    failures = run.report.failures() or [f"{context.op.name} failed: {context.op_exception!r}"]
    if problem := notify.about_failure(run.settings, failures, context.run_id):
        run.progress.warn(problem)
        context.log.warning(problem)


ingest = dg.define_asset_job(
    "ingest",
    selection=dg.AssetSelection.assets("fetched_files").downstream() - _ESTIMATES,
    description="Fetch, read, validate and publish. Name the sources under fetched_files.",
    hooks={notify_failure},
)


backtest = dg.define_asset_job(
    "backtest",
    selection=_ESTIMATES,
    description="Test the estimates against what was measured. Only what is new is fitted.",
    hooks={notify_failure},
)


@dg.op
def collect_garbage(context: dg.OpExecutionContext, ingestion: Run) -> None:
    """Merge small parts, end releases past their retention, and delete what none needs."""
    collected = collect(
        ingestion.writer, ingestion.settings.retention, dagster_run_id=context.run_id
    )
    context.log.info(str(collected))
    context.add_output_metadata(asdict(collected))


@dg.job(hooks={notify_failure}, description="Free space, as [retention] in perflake.toml allows.")
def gc() -> None:
    collect_garbage()


def ingest_config(
    sources: Sequence[str], supplied: Mapping[str, str] | None = None, force: bool = False
) -> dict[str, Any]:
    fetch = {"sources": list(sources), "supplied": dict(supplied or {})}
    return {
        "ops": {
            "fetched_files": {"config": fetch},
            "candidate_release": {"config": {"force": force}},
        }
    }


def schedules(settings: Settings) -> list[dg.ScheduleDefinition]:
    ingests = [
        _schedule(
            f"ingest_{name.replace('-', '_')}",
            source.schedule,
            source.enabled,
            job=ingest,
            run_config=ingest_config([name]),
            tags={SOURCE_TAG: name},
            description=f"Ingest the source {name}.",
        )
        for name, source in settings.sources.items()
        if source.schedule
    ]
    cron = settings.retention.schedule
    nightly = _schedule("backtest_schedule", "0 8 * * *", True, job=backtest)  # after the ingests
    return [*ingests, nightly, *([_schedule("gc_schedule", cron, True, job=gc)] if cron else [])]


def _schedule(name: str, cron: str, enabled: bool, **what: Any) -> dg.ScheduleDefinition:
    status = dg.DefaultScheduleStatus.RUNNING if enabled else dg.DefaultScheduleStatus.STOPPED
    return dg.ScheduleDefinition(
        name=name, cron_schedule=cron, execution_timezone="UTC", default_status=status, **what
    )
