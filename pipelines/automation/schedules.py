"""A schedule for each source and endpoint, and those of the backtest and of gc."""

from typing import Any

import dagster as dg

from perflake.pipelines.endpoints.job import BenchConfig, bench, config_of
from perflake.pipelines.jobs import SOURCE_TAG, backtest, gc, ingest, ingest_config
from perflake.warehouse.settings import Settings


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
    benches = [
        _schedule(
            f"bench_{name.replace('-', '_')}",
            endpoint.schedule,
            True,
            job=bench,
            run_config=config_of(BenchConfig(endpoint=name)),
            description=f"Measure the endpoint {name}.",
        )
        for name, endpoint in settings.endpoints.items()
        if endpoint.schedule
    ]
    cron = settings.retention.schedule
    nightly = _schedule("backtest_schedule", "0 8 * * *", True, job=backtest)  # after the ingests
    weekly = [_schedule("gc_schedule", cron, True, job=gc)] if cron else []
    return [*ingests, *benches, nightly, *weekly]


def _schedule(name: str, cron: str, enabled: bool, **what: Any) -> dg.ScheduleDefinition:
    status = dg.DefaultScheduleStatus.RUNNING if enabled else dg.DefaultScheduleStatus.STOPPED
    return dg.ScheduleDefinition(
        name=name, cron_schedule=cron, execution_timezone="UTC", default_status=status, **what
    )
