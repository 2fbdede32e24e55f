"""From an option's throughput to its fleet and its cost."""

from collections.abc import Mapping

import polars as pl

from perflake.warehouse import sql
from perflake.warehouse.models.planning.question import Question
from perflake.warehouse.models.serving.estimates import throughput
from perflake.warehouse.models.serving.peaks import NODE
from perflake.warehouse.snapshot import Snapshot

_PRICES = f"""
    with configurations as (
        select hardware, gpu_count
        from unnest($hardware::text[]) as devices (hardware),
            range(1, {NODE} + 1) as counts (gpu_count)
    )
    {sql.chosen_prices()}
"""

CHEAPEST_FIRST = ("usd_per_million_tokens", "gpu_hours_per_million", "tpot_high_ms")


def prices(snapshot: Snapshot, given: Mapping[str, float], hardware: list[str]) -> pl.DataFrame:
    """For each device and each size of worker up to a node, as `best` chooses them."""
    every = pl.DataFrame({"hardware": hardware}, {"hardware": pl.String}).join(
        pl.DataFrame({"gpu_count": range(1, NODE + 1)}), how="cross"
    )
    held = snapshot.frame(_PRICES, hardware=hardware)
    own = pl.col("hardware").replace_strict(dict(given), default=None, return_dtype=pl.Float64)
    return every.join(held, on=("hardware", "gpu_count"), how="left").with_columns(
        usd_per_gpu_hour=pl.coalesce(own, "usd_per_gpu_hour"),
        price_from=pl.when(own.is_null()).then("price_from").otherwise(pl.lit("your own")),
    )


def costed(options: pl.DataFrame, prices: pl.DataFrame, question: Question) -> pl.DataFrame:
    """Under a load, the cost of a token includes that of the capacity which stays idle.

    `deployment_gpus` are those of one replica. A cost's interval is that of its throughput.
    """
    tokens, price = question.output_tokens, pl.col("usd_per_gpu_hour")
    capacity, gpus = pl.col("output_throughput"), pl.col("deployment_gpus")
    load = question.requests_per_s and question.requests_per_s * tokens
    replicas = (load / capacity - 1e-9).ceil().clip(lower_bound=1) if load else pl.lit(1)
    hours, usd = pl.col("gpu_hours_per_million"), pl.col("usd_per_million_tokens")
    ends = {
        f"usd_per_million_tokens{end}": usd
        * capacity
        / throughput(pl.col("concurrency"), pl.lit(tokens), end)
        for end in ("_low", "_high")
    }
    return (
        options.drop(prices.drop("hardware").columns, strict=False)
        .with_columns(gpu_count=gpus.clip(upper_bound=NODE), replicas=replicas.cast(pl.Int64))
        .join(prices, on=("hardware", "gpu_count"), how="left", maintain_order="left")
        .with_columns(total_gpus=pl.col("replicas") * gpus)
        .with_columns(gpu_hours_per_million=1e6 / 3600 * pl.col("total_gpus") / (load or capacity))
        .with_columns(
            user_speed=1000 / pl.col("tpot_ms"),
            output_throughput_per_gpu=capacity / gpus,
            usd_per_hour=price * pl.col("total_gpus"),
            usd_per_million_output_tokens=price * hours,
            usd_per_million_tokens=price * hours * tokens / (question.input_tokens + tokens),
        )
        .with_columns(**ends)
        .drop("gpu_count")
    )


def cheapest_first(options: pl.DataFrame) -> pl.DataFrame:
    """Those without a price come last. Of equal fleets, the surest to be fast is first."""
    costs = (pl.col(name).round_sig_figs(9) for name in CHEAPEST_FIRST)
    return options.sort(*costs, nulls_last=True, maintain_order=True)
