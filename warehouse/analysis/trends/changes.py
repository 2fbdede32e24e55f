"""Which candidates are changes, and whether each is open, acknowledged or reversed."""

import math

import polars as pl

from perflake.warehouse.analysis.trends import rules
from perflake.warehouse.analysis.verdicts import discovery_bound
from perflake.warehouse.catalog.relations.trends import CHANGES

_HISTORY = ("series_id", "metric", "stat")
# An acknowledgement no longer holds for a figure whose step has grown by this much beyond doubt.
_GROWTH = math.log(1.05)

IS_REGRESSION = (pl.col("verdict") == "slower") & (pl.col("status") == "open")
"""The rows of serving.changes that fail a gate."""


def settled(
    series: pl.DataFrame, candidates: pl.DataFrame, acknowledgements: pl.DataFrame
) -> pl.DataFrame:
    """The rows of serving.changes."""
    lowest = candidates.group_by("series_id").agg(pl.min("p_value"))["p_value"]
    bound = discovery_bound(lowest, int((series["figures"] > 0).sum()), rules.FALSE_ALARMS)
    changes = _with_acknowledgements(
        candidates.filter(pl.col("p_value") <= bound), acknowledgements
    )
    status = (
        pl.when(pl.col("acknowledged_as").is_not_null())
        .then(pl.lit("acknowledged"))
        .when(_is_reversed())
        .then(pl.lit("reversed"))
        .otherwise(pl.lit("open"))
    )
    return CHANGES.conform(changes.with_columns(status=status))


def _is_reversed() -> pl.Expr:
    """Whether a later level of the figure is back where it was, as far as can be told."""
    level, margin = pl.col("value_after").log(), (pl.col("ratio_high") / pl.col("ratio")).log()
    start = pl.col("value_before").log()
    lowest, highest = (
        extreme.shift(-1).over(*_HISTORY, "is_older_version")
        for extreme in (level.cum_min(reverse=True), level.cum_max(reverse=True))
    )
    left = pl.when(pl.col("ratio") > 1).then(lowest - start).otherwise(start - highest)
    return left < pl.max_horizontal(margin, rules.LEAST_STEP)


def matches(changes: pl.DataFrame, earlier: pl.DataFrame) -> pl.DataFrame:
    """Each `row` of some changes that is one of the `earlier`, whose columns end in `_then`.

    Its day may have moved a little since, and more of its figures may have become certain.
    """
    moved = (pl.col("changed_on") - pl.col("changed_on_then")).abs()
    step, then = pl.col("ratio").log(), pl.col("ratio_then").log()
    has_grown = step.abs() - (pl.col("ratio_high").log() - step) > then.abs() + _GROWTH
    changes = changes.with_row_index("row")
    same_figure = (
        changes.join(
            earlier.rename(lambda name: f"{name}_then"),
            left_on=(*_HISTORY, "verdict"),
            right_on=[f"{name}_then" for name in (*_HISTORY, "verdict")],
            nulls_equal=True,
        )
        .filter(pl.col("changed_on_then").is_between("earliest_day", "latest_day"))
        .sort(moved, "row")
        .unique((*_HISTORY, "changed_on_then"), keep="first", maintain_order=True)
    )
    by_event = same_figure.filter(~has_grown).select("change_id", "^.*_then$")
    return (
        changes.select("row", "change_id")
        .join(same_figure.filter(has_grown), on="row", how="anti")
        .join(by_event.unique("change_id", keep="first"), on="change_id")
        .drop("change_id")
    )


def _with_acknowledgements(changes: pl.DataFrame, acknowledgements: pl.DataFrame) -> pl.DataFrame:
    covered = matches(changes, acknowledgements).select(
        "row", reason="reason_then", acknowledged_as="change_id_then"
    )
    return changes.with_row_index("row").join(covered, on="row", how="left", maintain_order="left")
