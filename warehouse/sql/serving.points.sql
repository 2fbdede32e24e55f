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

runs as (
    select results.* exclude (ttft_ms, output_throughput, output_throughput_per_gpu, prefill_throughput),
        has_failures, repeat_of,
        nullif(whole_output_throughput, 0) as output_throughput,
        nullif(
            coalesce(
                results.output_throughput_per_gpu,
                output_throughput_per_gpu_mean,
                whole_output_throughput / gpu_count
            ),
            0
        ) as output_throughput_per_gpu,
        coalesce(results.prefill_throughput, prefill_throughput_mean) as prefill_throughput
    from serving.results as results
    join serving.standings using (run_id)
    where {chosen_runs}
),

configurations as (
    select runs.*, coalesce(basis, 'unstated') as basis, ttft_ms, user_speed,
        user_speed * output_throughput_per_gpu is not null and not has_failures as competes,
        count(*) over repeats as repeats
    from runs
    left join latencies using (run_id)
    window repeats as (partition by repeat_of, coalesce(basis, 'unstated'))
    qualify (count(*) over repeats + 1) // 2 = row_number() over (
        repeats
        order by output_throughput_per_gpu, output_throughput, user_speed, prefill_throughput, run_id
    )
),

prices as (
{chosen_prices}
)

select configurations.*, usd_per_gpu_hour, price_from,
    1e6 / 3600 / output_throughput_per_gpu as gpu_hours_per_million,
    usd_per_gpu_hour * gpu_hours_per_million as usd_per_million_output_tokens,
    usd_per_million_output_tokens * output_tokens / (input_tokens + output_tokens)
        as usd_per_million_tokens,
    competes
        and output_throughput_per_gpu > coalesce(max(output_throughput_per_gpu) over faster, 0)
        as on_frontier,
    competes
        and output_throughput_per_gpu > coalesce(max(output_throughput_per_gpu) over faster_here, 0)
        as on_hardware_frontier
from configurations
left join prices on prices.hardware = configurations.hardware
    and prices.gpu_count is not distinct from configurations.gpu_count
window
    faster as (
        partition by comparability_key, basis, competes
        order by user_speed desc, output_throughput_per_gpu desc, run_id
        rows between unbounded preceding and 1 preceding
    ),
    faster_here as (
        partition by comparability_key, basis, competes, configurations.hardware
        order by user_speed desc, output_throughput_per_gpu desc, run_id
        rows between unbounded preceding and 1 preceding
    )
