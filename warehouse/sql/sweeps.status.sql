-- The journal may call a sweep complete although it skipped shapes.
select * replace (if(status = 'complete' and measured < planned, 'partial', status) as status)
from journal.sweeps
left join (
    select sweep_id, arg_max(dataset_id, row_count) as dataset_id, arg_max(target, row_count) as target
    from sweeps.datasets
    group by sweep_id
) using (sweep_id)
qualify row_number() over (partition by sweep_id order by logged_at desc) = 1
