select
    f.dataset_id,
    d.op,
    d.hardware,
    d.framework,
    d.framework_version,
    files.name as file_name,
    f."check",
    f.severity,
    count(*) as findings,
    count(f.source_row) / nullif(any_value(coalesce(d.row_count, files.rows_in)), 0)
        as share_of_rows,
    first(f.explanation order by f.source_row) as example
from quality.findings as f
join lineage.files as files using (file_id)
left join kernels.datasets as d using (dataset_id)
group by 1, 2, 3, 4, 5, 6, 7, 8
