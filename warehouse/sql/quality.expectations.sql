select releases.release, logged.*
from journal.expectations as logged
left join lineage.releases as releases
    on logged.accepted and releases.dagster_run_id = logged.dagster_run_id
