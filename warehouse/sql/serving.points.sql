with bases (basis, of_latency, of_speed) as (
    values ('median', 'median', 'median'), ('mean', 'mean', 'mean'), ('unstated', '', ''),
        ('p90', 'p90', 'p10'), ('p95', 'p95', 'p5'), ('p99', 'p99', 'p1')
),

latencies as (
    select run_id, basis,
        max(value) filter (metric = 'ttft') as ttft_ms,
        coalesce(
            1000 / max(value) filter (metric = 'tpot'),
            max(value) filter (metric = 'decode_speed')
        ) as user_speed
    from serving.metrics
    join bases on coalesce(stat, '') = case metric when 'decode_speed' then of_speed else of_latency end
    where metric in ('ttft', 'tpot', 'decode_speed') and value > 0
    group by run_id, basis
),

request_times as (
    select run_id, arg_min(seconds, list_position(['mean', 'unstated', 'median'], basis)) as seconds
    from (
        select run_id, basis,
            case
                when input_tokens = 0 then output_tokens / user_speed
                else ttft_ms / 1000 + (output_tokens - 1) / user_speed
            end as seconds
        from latencies
        join serving.runs using (run_id)
    )
    where seconds > 0
    group by run_id
),

runs as (
    select results.* exclude (ttft_ms),
        coalesce(output_throughput, output_throughput_mean) as whole,
        coalesce(output_throughput_per_gpu, output_throughput_per_gpu_mean) as per_gpu,
        coalesce(request_throughput, request_throughput_mean) * output_tokens as by_requests,
        -- Little's law, which needs every slot to be busy.
        case when request_rate is null then concurrency * output_tokens / seconds end as by_latencies,
        coalesce(
            whole,
            per_gpu * gpu_count,
            case when per_gpu is null then coalesce(by_requests, by_latencies) end
        ) as throughput,
        nullif(coalesce(per_gpu, throughput / gpu_count), 0) as throughput_per_gpu
    from serving.results as results
    left join request_times using (run_id)
    where comparability_key is not null and run_id not in (
        select run_id from quality.findings where severity = 'error' and run_id is not null
    )
),

configurations as (
    select runs.* exclude (output_throughput, output_throughput_per_gpu),
        coalesce(basis, 'unstated') as basis, ttft_ms, user_speed,
        throughput as output_throughput,
        throughput_per_gpu as output_throughput_per_gpu,
        case
            when coalesce(whole, per_gpu) is not null then 'reported'
            when by_requests is not null then 'request rate'
            when by_latencies is not null then 'latencies'
        end as throughput_from,
        count(*) over repeats as repeats
    from runs
    left join latencies using (run_id)
    -- Runs on unnamed hardware may have been anywhere, and are not repeats of each other.
    window repeats as (
        partition by comparability_key, coalesce(basis, 'unstated'), model, coalesce(hardware, run_id),
            gpu_count, framework, framework_version, precision, speculation, tensor_parallel,
            disaggregated, concurrency, request_rate, variant
    )
    qualify row_number() over (repeats order by throughput_per_gpu, throughput, user_speed, run_id)
        = (count(*) over repeats + 1) // 2
)

select configurations.*, usd_per_gpu_hour,
    1e6 / 3600 / output_throughput_per_gpu as gpu_hours_per_million,
    usd_per_gpu_hour * gpu_hours_per_million as usd_per_million_output_tokens,
    usd_per_million_output_tokens * output_tokens / (input_tokens + output_tokens)
        as usd_per_million_tokens,
    user_speed * output_throughput_per_gpu is not null
        and output_throughput_per_gpu > coalesce(max(output_throughput_per_gpu) over faster, 0)
        as on_frontier,
    user_speed * output_throughput_per_gpu is not null
        and output_throughput_per_gpu > coalesce(max(output_throughput_per_gpu) over faster_here, 0)
        as on_hardware_frontier
from configurations
left join catalog.prices using (hardware)
window
    faster as (
        partition by comparability_key, basis
        order by user_speed desc, output_throughput_per_gpu desc, run_id
        rows between unbounded preceding and 1 preceding
    ),
    faster_here as (
        partition by comparability_key, basis, hardware
        order by user_speed desc, output_throughput_per_gpu desc, run_id
        rows between unbounded preceding and 1 preceding
    )
