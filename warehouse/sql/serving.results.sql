-- {figures} is one aggregate for each entry of RESULT_FIGURES in catalog/views.py.
with figures as (
    select run_id, {figures}
    from serving.metrics
    group by run_id
)
select runs.*, figures.* exclude (run_id), files.name as file_name
from serving.runs as runs
left join figures using (run_id)
join lineage.files as files using (file_id)
where runs.duplicate_of is null
