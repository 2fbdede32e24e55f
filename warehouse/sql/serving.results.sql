with whole as (
    -- A source may divide by some of the GPUs only, and give the power of one.
    select run_id, metric, stat,
        case
            when divided_by is null or divided_by = gpu_count and metric <> 'power' then value
            when metric = 'power' then value * divided_by
            else value * divided_by / gpu_count
        end as value
    from serving.metrics
    join serving.runs using (run_id)
),

-- {figures} is one aggregate for each entry of RESULT_FIGURES in catalog/serving_views.py.
figures as (
    select run_id, {figures}
    from whole
    group by run_id
)

select runs.*, figures.* exclude (run_id), files.name as file_name
from serving.runs as runs
left join figures using (run_id)
join lineage.files as files using (file_id)
where runs.duplicate_of is null
