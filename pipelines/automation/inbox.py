"""The sensor that ingests what is put in the lake's inbox."""

import json
import time

import dagster as dg

from perflake.assets.fetch import folder
from perflake.pipelines import jobs
from perflake.warehouse import settings as settings_file
from perflake.warehouse.settings import InboxSource, Settings
from perflake.warehouse.storage.lake import Lake

_INTERVAL_S = 5


def sensor(lake: Lake, settings: Settings) -> dg.SensorDefinition:
    is_on = settings.sources["inbox"].enabled
    status = dg.DefaultSensorStatus.RUNNING if is_on else dg.DefaultSensorStatus.STOPPED

    @dg.sensor(job=jobs.ingest, minimum_interval_seconds=_INTERVAL_S, default_status=status)
    def inbox(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Ingests each file that is put in the lake's inbox, once it has stopped changing."""
        source = settings_file.load(lake).sources["inbox"]
        settle_s = (source if isinstance(source, InboxSource) else InboxSource()).settle_s
        # name -> [size, time of change, when it was first seen so, whether a run has taken it]
        known = json.loads(context.cursor or "{}")
        lake.inbox.mkdir(exist_ok=True)
        files, now = {}, time.time()
        for path in folder.walk(lake.inbox, lake):
            name, signature = (
                str(path.relative_to(lake.inbox)),
                [*(folder.signature(path) or (0, 0))],
            )
            files[name] = (
                known[name] if known.get(name, [])[:2] == signature else [*signature, now, False]
            )

        quiet = {lake.inbox / n: f for n, f in files.items() if not f[3] and now - f[2] >= settle_s}
        ready = sorted(quiet.keys() - folder.open_for_writing(quiet))
        for path in ready:
            quiet[path][3] = True
        context.update_cursor(json.dumps(files))
        if not ready:
            return dg.SkipReason("The inbox has nothing new that has stopped changing.")
        config = jobs.ingest_config([str(path) for path in ready])
        return dg.RunRequest(run_config=config, tags={jobs.SOURCE_TAG: "inbox"})

    return inbox
