-- The points that meet a TTFT and a speed limit, cheapest first, with the GPUs for a load in output
-- tok/s. NULL sets no limit. `prices` maps hardware to USD per hour, over those of the release.
create or replace macro serving.best_at(max_ttft_ms, min_user_speed, load, prices) as table
with priced as (
    select *, coalesce(map_extract(prices, hardware)[1], usd_per_gpu_hour) as price
    from serving.points
    where output_throughput_per_gpu is not null
        and (max_ttft_ms is null or ttft_ms <= max_ttft_ms)
        and (min_user_speed is null or user_speed >= min_user_speed)
)
select
    row_number() over (
        partition by comparability_key, basis
        order by price * gpu_hours_per_million nulls last, gpu_hours_per_million, run_id
    ) as rank,
    * exclude (price) replace (
        price as usd_per_gpu_hour,
        price * gpu_hours_per_million as usd_per_million_output_tokens,
        price * gpu_hours_per_million * output_tokens / (input_tokens + output_tokens)
            as usd_per_million_tokens
    ),
    cast(ceil(load / output_throughput - 1e-9) * gpu_count as bigint) as gpus_needed,
    gpus_needed * price as usd_per_hour
from priced
order by comparability_key, basis, rank;

create or replace macro serving.best(max_ttft_ms, min_user_speed, load) as table
from serving.best_at(max_ttft_ms, min_user_speed, load, map {'': null::double})
