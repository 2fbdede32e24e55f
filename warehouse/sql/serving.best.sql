-- Every point with its outcome under a TTFT and a speed limit: 'qualified', the limit that it
-- misses, or what it lacks. NULL sets no limit. The GPUs are those for a load in output tok/s.
-- `prices` maps hardware to USD per hour, over those of the release.
create or replace macro serving.judged_at(max_ttft_ms, min_user_speed, load, prices) as table
with limited as (
    select *, coalesce(map_extract(prices, hardware)[1], usd_per_gpu_hour) as price,
        case
            when ttft_ms > max_ttft_ms then 'slow ttft'
            when user_speed < min_user_speed then 'slow speed'
            when has_failures and coalesce(max_ttft_ms, min_user_speed) is not null
                then 'failed requests'
            when ttft_ms is null and max_ttft_ms is not null then 'no ttft'
            when user_speed is null and min_user_speed is not null then 'no speed'
        end as unmet,
        -- What a point can be ranked by, the most telling first. Nobody knows a service's GPUs.
        case
            when output_throughput_per_gpu is not null then 1
            when output_throughput is not null
                and (deployment is distinct from 'hosted' or user_speed is null) then 3
            when user_speed is not null then if(deployment = 'hosted', 2, 4)
            when prefill_throughput is not null then 5
            when ttft_ms is not null then 6
        end as measure
    from serving.points
),

-- One ranking has one measure: the most telling that any point within the limits has.
measured as (
    select *,
        [
            'output_throughput_per_gpu', 'user_speed', 'output_throughput', 'user_speed',
            'prefill_throughput', 'ttft_ms'
        ][min(if(unmet is null, measure, null)) over (partition by comparability_key, basis)]
            as ranked_by,
        case ranked_by
            when 'output_throughput_per_gpu' then output_throughput_per_gpu
            when 'output_throughput' then output_throughput
            when 'user_speed' then user_speed
            when 'prefill_throughput' then prefill_throughput
            when 'ttft_ms' then -ttft_ms
        end as merit
    from limited
),

judged as (
    select *,
        case
            when unmet is not null then unmet
            when merit is not null then 'qualified'
            when output_throughput is not null then 'no gpu_count'
            when user_speed is not null and request_rate is null and concurrency is null
                then 'no concurrency'
            else 'no throughput'
        end as outcome
    from measured
)

select
    if(
        outcome = 'qualified',
        row_number() over (
            partition by comparability_key, basis, outcome
            order by has_failures, price * gpu_hours_per_million nulls last, merit desc, run_id
        ),
        null
    ) as rank,
    * exclude (price, unmet, measure, merit) replace (
        price as usd_per_gpu_hour,
        if(map_extract(prices, hardware)[1] is null, price_from, 'your own') as price_from,
        price * gpu_hours_per_million as usd_per_million_output_tokens,
        price * gpu_hours_per_million * output_tokens / (input_tokens + output_tokens)
            as usd_per_million_tokens
    ),
    cast(ceil(load / output_throughput - 1e-9) * gpu_count as bigint) as gpus_needed,
    gpus_needed * price as usd_per_hour
from judged
order by comparability_key, basis, rank, user_speed desc, run_id;

-- The points that qualify, cheapest first.
create or replace macro serving.best_at(max_ttft_ms, min_user_speed, load, prices) as table
select * exclude (outcome)
from serving.judged_at(max_ttft_ms, min_user_speed, load, prices)
where outcome = 'qualified'
order by comparability_key, basis, rank;

create or replace macro serving.best(max_ttft_ms, min_user_speed, load) as table
from serving.best_at(max_ttft_ms, min_user_speed, load, map {'': null::double})
