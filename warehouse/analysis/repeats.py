"""From the repeats of two set-ups to a verdict on each figure. docs/gates.md has the method."""

import numpy as np
import polars as pl
from scipy.special import stdtr, stdtrit

from perflake.warehouse.analysis.figures import COSTS
from perflake.warehouse.analysis.trends.rules import (
    FALSE_ALARMS,
    LEAST_HISTORY,
    LEAST_NOISE,
    MEDIAN_GAP,
    SPIKE_SIGMAS,
)
from perflake.warehouse.analysis.verdicts import CONFIDENCE, discovery_bound

# Repeats that give fewer degrees of freedom than this are made up with the usual noise.
_ENOUGH_FREEDOM = 4
# That is the series' own, or these where it has no history. From one run of InferenceX's history to
# the next, a median or a throughput differs by 1%, a median TTFT by 4%, and a p99 by 1.4 to 6%.
_USUAL_NOISE, _USUAL_TTFT_NOISE, _TAIL_FACTOR = 0.012, 0.05, 3
_RECENT_DAYS = 40
_LEAST_TO_SEE_A_SPIKE = 5
_MAD_IN_SIGMAS = 0.6745
_MEDIAN_VARIANCE = np.pi / 2  # over that of a mean


def summarised(figures: pl.DataFrame) -> pl.DataFrame:
    """One side's `log`s, for each `pair` and `figure`: their `level`, and how sure that is."""
    group, log = ("pair", "figure"), pl.col("log")
    distance = (log - log.median().over(group)).abs()
    spread = (pl.col("distance").median().over(group) / _MAD_IN_SIGMAS).clip(_USUAL_NOISE)
    is_spike = (pl.col("distance") > SPIKE_SIGMAS * spread) & (
        pl.len().over(group) >= _LEAST_TO_SEE_A_SPIKE
    )
    calm = log.filter(~pl.col("is_spike"))
    return (
        figures.with_columns(distance=distance)
        .with_columns(is_spike=is_spike)
        .group_by(group)
        .agg(
            level=log.median(),
            runs=pl.len().cast(pl.Int64),
            freedom=calm.len().cast(pl.Int64) - 1,
            squares=((calm - calm.mean()) ** 2).sum(),
            weight=pl.when(pl.len() > 2).then(_MEDIAN_VARIANCE).otherwise(1) / pl.len(),
        )
    )


def daily_noise(figures: pl.DataFrame) -> pl.DataFrame:
    """For each `pair` and `figure` with enough days, the `noise` from one day to the next."""
    days = (
        figures.group_by("pair", "figure", "measured_on").agg(pl.median("log")).sort("measured_on")
    )
    gaps = pl.col("log").tail(_RECENT_DAYS).diff().abs()
    found = days.group_by("pair", "figure").agg(noise=gaps.median() / MEDIAN_GAP, days=pl.len())
    return found.filter(pl.col("days") >= LEAST_HISTORY).drop("days")


def judged(pairs: pl.DataFrame, threshold: float) -> pl.DataFrame:
    """Add a ratio, a verdict and its reason to both summaries (one with `_to`) and any `noise`."""

    def both(name: str) -> pl.Expr:
        return pl.col(name) + pl.col(f"{name}_to")

    usual = pl.when(metric="ttft").then(_USUAL_TTFT_NOISE).otherwise(_USUAL_NOISE)
    usual = pl.coalesce("noise", usual * pl.when("is_tail").then(_TAIL_FACTOR).otherwise(1))
    lacking = (_ENOUGH_FREEDOM - both("freedom")).clip(0)
    variance = (both("squares") + lacking * usual**2) / (both("freedom") + lacking)
    step, error, freedom = pairs.select(
        step=pl.col("level_to") - pl.col("level"),
        error=(variance.clip(LEAST_NOISE**2) * both("weight")).sqrt(),
        freedom=both("freedom") + lacking,
    )
    margin = error * stdtrit(freedom.to_numpy(), (1 + CONFIDENCE) / 2)
    p_values = pl.Series(2 * stdtr(freedom.to_numpy(), -(step / error).abs().to_numpy()))
    pairs = pairs.with_columns(
        ratio=step.exp(),
        ratio_low=(step - margin).exp(),
        ratio_high=(step + margin).exp(),
        is_certain=p_values <= discovery_bound(p_values, len(p_values), FALSE_ALARMS),
    )

    ratio, low, high = (pl.col(f"ratio{end}") for end in ("", "_low", "_high"))
    has_moved = pl.col("is_certain") & ((ratio - 1).abs() >= threshold - 1e-9)
    way = (
        pl.when(pl.col("metric").is_in(COSTS))
        .then(_either(ratio > 1, "higher", "lower"))
        .otherwise(_either((ratio - 1) * pl.col("worse") > 0, "slower", "faster"))
    )
    is_same = (low >= 1 - threshold) & (high <= 1 + threshold)
    verdict = pl.when(has_moved).then(way).otherwise(_either(is_same, "same", "ambiguous"))
    reason = (
        pl.when(lacking > 0)
        .then(pl.lit("Too few repeats to tell it from the usual noise."))
        .when("is_certain")
        .then(pl.lit(f"It differs, but perhaps by less than {100 * threshold:g}%."))
        .otherwise(pl.lit("Its repeats vary too much."))
    )
    return pairs.with_columns(verdict=verdict, reason=pl.when(verdict == "ambiguous").then(reason))


def _either(condition: pl.Expr, yes: str, no: str) -> pl.Expr:
    return pl.when(condition).then(pl.lit(yes)).otherwise(pl.lit(no))
