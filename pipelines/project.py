"""All Dagster definitions of one lake: assets, jobs, schedules, sensors and resources."""

from itertools import starmap

import dagster as dg

from perflake.assets import estimates, graph, predictions
from perflake.assets.sources import source_spec
from perflake.pipelines import jobs, sensors
from perflake.pipelines.resources import Caller, HandOver, ingestion_resource
from perflake.pipelines.sweeps import automation
from perflake.pipelines.sweeps.job import sweep
from perflake.warehouse.settings import Settings
from perflake.warehouse.storage.lake import Lake


def stages(settings: Settings) -> list[dg.AssetsDefinition | dg.AssetSpec]:
    return [
        *(source_spec(name, source) for name, source in settings.sources.items()),
        graph.fetched_files_asset(settings),
        graph.parsed_rows,
        graph.validated_rows,
        graph.candidate_release,
        graph.publish,
    ]


def build(lake: Lake, settings: Settings, caller: Caller | None = None) -> dg.Definitions:
    return dg.Definitions(
        assets=[*stages(settings), estimates.backtests, predictions.serving],
        jobs=[jobs.ingest, sweep, jobs.backtest, jobs.gc],
        schedules=[
            *jobs.schedules(settings),
            *starmap(automation.schedule, settings.runners.items()),
        ],
        sensors=[
            sensors.inbox_sensor(lake, settings),
            sensors.crash_sensor(lake),
            automation.remeasure_sensor(lake, settings),
        ],
        resources={
            "ingestion": ingestion_resource(lake, caller),
            "io_manager": dg.IOManagerDefinition(lambda _: HandOver()),
        },
        # A process per step would cost seconds each, and the stages share the writer's lock.
        executor=dg.in_process_executor,
    )
