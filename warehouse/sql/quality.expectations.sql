select coalesce(logged.published_as, releases.release) as release, logged.*
from journal.expectations as logged
left join lineage.releases as releases
    on logged.accepted and logged.published_as is null
        and releases.dagster_run_id = logged.dagster_run_id
