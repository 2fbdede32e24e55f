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
),

reported as (
    select runs.*, figures.* exclude (run_id), files.name as file_name,
        files.source, files.credit, files.licence
    from serving.runs as runs
    left join figures using (run_id)
    join lineage.files as files using (file_id)
    where runs.duplicate_of is null
),

-- Little's law holds for means, so another statistic stands in only where there is no mean.
typical as (
    select *,
        coalesce(ttft_mean_ms, ttft_ms, ttft_median_ms) as first_ms,
        coalesce(
            tpot_mean_ms, 1000 / nullif(decode_speed_mean, 0),
            tpot_ms, 1000 / nullif(decode_speed, 0),
            tpot_median_ms, 1000 / nullif(decode_speed_median, 0)
        ) as later_ms,
        coalesce(e2e_latency_mean_ms, e2e_latency_ms, e2e_latency_median_ms) as all_ms,
        nullif(output_tokens, 0) as generated
    from reported
),

timed as (
    select *,
        case
            when first_ms is null and input_tokens = 0 then later_ms * generated
            -- TPOT alone leaves out the wait for the first token, and a table's bare "latency"
            -- may be that of anything.
            when first_ms is null and all_ms is null or later_ms is null and tool is null then null
            -- Each may fall short: the sum where lengths vary, and the whole time where the stated
            -- length is only a limit.
            else greatest(all_ms, coalesce(first_ms, 0) + later_ms * (generated - 1))
        end as request_ms
    from typical
),

ways as (
    select *,
        coalesce(output_throughput, output_throughput_mean) as as_whole,
        coalesce(output_throughput_per_gpu, output_throughput_per_gpu_mean) as per_gpu,
        coalesce(request_throughput, request_throughput_mean) * generated as by_requests,
        coalesce(
            total_throughput, total_throughput_mean,
            coalesce(total_throughput_per_gpu, total_throughput_per_gpu_mean) * gpu_count
        ) * generated / (input_tokens + generated) as by_total,
        -- Requests go in rounds, and the last round may leave slots empty.
        coalesce(requests / nullif(ceil(requests / concurrency), 0), concurrency) as in_flight,
        -- The law needs the slots to be kept busy, which a limited rate or a failure prevents.
        case
            when request_rate is null and coalesce(failed_requests, 0) = 0
                then 1000 * in_flight * generated / nullif(request_ms, 0)
        end as by_latencies
    from timed
),

derived as (
    select *,
        coalesce(
            as_whole,
            per_gpu * gpu_count,
            case when per_gpu is null then coalesce(by_requests, by_total, by_latencies) end
        ) as whole_output_throughput,
        case
            when coalesce(as_whole, per_gpu) is not null then 'reported'
            when by_requests is not null then 'request rate'
            when by_total is not null then 'total throughput'
            when by_latencies is not null then 'latencies'
        end as throughput_from
    from ways
)

select * replace (
    -- A release from before setup_id keeps the answer that it gave then.
    case
        when setup_id is null then output_throughput_per_gpu
        else coalesce(per_gpu, whole_output_throughput / gpu_count)
    end as output_throughput_per_gpu,
    -- A power that may be one GPU's or the whole system's gives no energy.
    coalesce(
        energy_per_token,
        if(power_scope is null, null, coalesce(power_mean, power))
            / nullif(whole_output_throughput, 0)
    ) as energy_per_token
)
from derived
