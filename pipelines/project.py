"""All Dagster definitions of one lake: its graph, the jobs that measure, and its automation."""

from itertools import starmap

import dagster as dg

from perflake.assets.defs.run import Caller
from perflake.pipelines import jobs
from perflake.pipelines.automation import estimates, inbox, recovery, schedules, sweeps
from perflake.pipelines.endpoints.job import bench
from perflake.pipelines.sweeps.job import sweep
from perflake.warehouse.settings import Settings
from perflake.warehouse.storage.lake import Lake


def build(lake: Lake, settings: Settings, caller: Caller | None = None) -> dg.Definitions:
    automation = dg.Definitions(
        jobs=[sweep, bench],
        schedules=[
            *schedules.schedules(settings),
            *starmap(sweeps.schedule, settings.runners.items()),
        ],
        sensors=[
            inbox.sensor(lake, settings),
            estimates.sensor(lake),
            recovery.crash_sensor(lake),
            recovery.recover_sensor(lake),
            sweeps.remeasure_sensor(lake, settings),
        ],
    )
    return dg.Definitions.merge(jobs.graph(lake, settings, caller), automation)
