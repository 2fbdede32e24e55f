"""Charts of measured set-ups against the speed for each user, now and over time."""

from typing import Any

import altair as alt
import polars as pl

from perflake.ui.components import charts, names, tables
from perflake.warehouse.analysis.frontiers import is_on_frontier

OUTPUT = "output_throughput_per_gpu"

_SET_UP = ("device", "gpu_count", "framework", "framework_version", "precision", "concurrency")
_FIGURES = ("ttft_ms", "user_speed", OUTPUT)
_PLACE = ("run_id", "file_id", "source_row")
_OLD_TO_NEW = ("#C6B8D9", "#8FB8DE", "#3FA7A3", "#1F6FA8", "#04293F")


def _across(speed: str) -> alt.X:
    return alt.X(f"{speed}:Q", title=names.column(speed), axis=alt.Axis(tickCount=8))


def _labelled(points: pl.DataFrame) -> pl.DataFrame:
    return charts.with_devices(points).with_columns(tables.named(points["framework"]))


def today(points: pl.DataFrame, speed: str, figure: str, min_speed: float | None) -> Any:
    """`points` are a ranking's, and all have both columns."""
    merit = pl.col(figure) if figure == OUTPUT else -pl.col(figure)
    rows = _labelled(charts.with_flags_as_text(points)).with_columns(
        qualifies=pl.col("outcome") == "qualified",
        is_best=pl.col("rank").eq_missing(1),
        is_frontier=is_on_frontier(merit, ["hardware"], speed),
    )
    more = ("usd_per_million_output_tokens", "energy_per_token", "checkpoint", "differs_in")
    tips = (*_SET_UP, *_FIGURES, *more, "throughput_from", "measured_on", "repeats", "flags")
    rows = rows.select(*tips, "qualifies", "is_best", "is_frontier", *_PLACE)
    y = alt.Y(**charts.log_axis(rows[figure]))
    look, base = charts.by_device(points["hardware"]), alt.Chart(rows).encode(_across(speed), y)
    opacity = (
        alt.when("!datum.qualifies")
        .then(alt.value(0.12))
        .when("datum.is_frontier")
        .then(alt.value(1))
        .otherwise(alt.value(0.4))
    )
    dots = base.mark_point(filled=True, size=60).encode(
        opacity=opacity, tooltip=charts.tooltips(rows, tips), **look
    )
    return alt.layer(
        base.transform_filter("datum.is_frontier")
        .mark_line(strokeWidth=1.6)
        .encode(color=look["color"].legend(None)),
        *charts.speed_limit(min_speed),
        base.transform_filter("datum.is_best").mark_point(
            size=320, color=charts.INK, strokeWidth=1.5
        ),
        charts.traceable(dots, "run_id"),
    ).resolve_scale(color="independent", shape="independent")


def best_by_day(best: pl.DataFrame) -> Any:
    tips = (*_SET_UP, *_FIGURES, "measured_on")
    rows = _labelled(best).select(*tips, "day", *_PLACE)
    look = charts.by_device(best["hardware"])
    base = alt.Chart(rows).encode(charts.day_axis("day"), alt.Y(**charts.log_axis(rows[OUTPUT])))
    dots = base.mark_point(filled=True, size=40, opacity=1)
    return alt.layer(
        base.mark_line(interpolate="step-after", strokeWidth=1.6).encode(
            color=look["color"].legend(None)
        ),
        charts.traceable(dots.encode(tooltip=charts.tooltips(rows, tips), **look), "run_id"),
    ).resolve_scale(color="independent", shape="independent")


def by_day(frontiers: pl.DataFrame) -> Any:
    """One device's frontier on several days. The newest is the darkest."""
    tips = (*_SET_UP, *_FIGURES, "measured_on")
    rows = _labelled(frontiers).select(*tips, *_PLACE, as_of=pl.col("day").cast(pl.String))
    shades = alt.Scale(range=_OLD_TO_NEW[-rows["as_of"].n_unique() :])
    base = alt.Chart(rows).encode(
        _across("user_speed"),
        alt.Y(**charts.log_axis(rows[OUTPUT])),
        color=alt.Color("as_of:O", scale=shades, title=None),
    )
    dots = base.mark_circle(size=45, opacity=1).encode(tooltip=charts.tooltips(rows, tips))
    return alt.layer(base.mark_line(strokeWidth=1.6), charts.traceable(dots, "run_id"))
