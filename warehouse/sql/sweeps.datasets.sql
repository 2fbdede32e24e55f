select sweep_id, dagster_run_id, dataset_id, op,
    concat_ws('/', hardware, framework, framework_version)
        || if(timing_method like '%cold_cache', '@' || timing_method, '') as target,
    row_count, provider.file_id as provider_file_id, piece.file_id
from lineage.pieces as piece
join (select distinct sweep_id, file_id, provider_sha256 from sweeps.measurements) as swept
    using (file_id)
left join (
    select sweep_id, arg_max(dagster_run_id, logged_at) as dagster_run_id
    from journal.sweeps
    group by sweep_id
) using (sweep_id)
left join (
    select framework as its_framework, sha256, min(file_id) as file_id
    from sweeps.providers
    group by all
) as provider on (provider.sha256, its_framework) = (provider_sha256, framework)
where status in ('current', 'withdrawn')
