"""The set-ups that no other beats in both speed per user and another figure, now and earlier."""

from collections.abc import Sequence

import polars as pl

from perflake.warehouse import sql
from perflake.warehouse.snapshot import Snapshot

_OF_A_WORKLOAD = "standing in ('current', 'superseded') and results.comparability_key = $key"
_HISTORY = f"""
    with points as ({sql.query_of("serving.points", _OF_A_WORKLOAD)})
    select hardware, gpu_count, framework, framework_version, precision, concurrency, ttft_ms,
        user_speed, output_throughput_per_gpu, measured_on, series_id, has_failures,
        standing = 'current' as is_current, run_id, file_id, source_row
    from points join serving.standings using (run_id, has_failures)
    where basis = $basis and measured_on is not null and hardware is not null
        and series_id is not null and user_speed * output_throughput_per_gpu is not null
"""


def is_on_frontier(merit: pl.Expr, within: Sequence[str], speed: str = "user_speed") -> pl.Expr:
    """Whether every point of its group that is as fast has less `merit`. NULL does not compete."""
    merit = pl.when(~pl.col("has_failures"), pl.col(speed).is_not_null()).then(merit)
    best_so_far = merit.cum_max().forward_fill().shift(1)
    order = (-pl.col(speed), -merit, pl.col("run_id"))
    is_ahead = (merit > best_so_far).fill_null(merit.is_not_null())
    return is_ahead.over(*within, order_by=order)


def history(snapshot: Snapshot, comparability_key: str, basis: str) -> pl.DataFrame:
    """A workload's dated points, superseded ones too. Each stands from `measured_on` to `until`.

    A set-up stands as it was last measured. An older version that was run on beside the current one
    does not take its place, so that the last day agrees with today's ranking.
    """
    points = snapshot.frame(_HISTORY, key=comparability_key, basis=basis)
    day, is_current = pl.col("measured_on"), pl.col("is_current")
    current_from = day.filter(is_current).min().over("series_id")
    points = points.filter(is_current | (day < current_from).fill_null(True))
    days = points.select("series_id", day).unique().sort(day)
    spans = days.with_columns(until=day.shift(-1).over("series_id"))
    return points.join(spans, on=("series_id", "measured_on")).sort(day, "run_id")


def on_each_day(points: pl.DataFrame) -> pl.DataFrame:
    """For each `day` on which a device was measured, the rows of `history` that stood then."""
    days = points.select("hardware", day="measured_on").unique()
    stands = (pl.col("day") >= pl.col("measured_on")) & (pl.col("day") < pl.col("until")).fill_null(
        True
    )
    return (
        days.lazy()
        .join(points.lazy(), on="hardware")
        .filter(stands)
        .sort("day", "run_id")
        .collect()
    )
