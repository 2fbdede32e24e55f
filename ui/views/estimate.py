"""The latency of any shape, with its band, the timings around it, and the backtest."""

from typing import Any

import altair as alt
import polars as pl
import streamlit as st

from perflake.ui.components import charts, filters, names, release, tables, text
from perflake.ui.queries import estimates, kernels
from perflake.warehouse.models.kernels.estimator import Estimator
from perflake.warehouse.models.kernels.recipes import RECIPES
from perflake.warehouse.words import duration

BACKTEST = ("gap", "shapes", "median_error_pct", "mean_error_pct", "p95_error_pct", "coverage_pct")


def ask_shape(estimator: Estimator, places: list[Any]) -> dict[str, Any]:
    """It starts at a timing in the middle of the table, moved off the grid along the axis."""
    recipe, timings, shape = estimator.recipe, estimator.timings, {}
    for name in recipe.groups:
        shape[name] = (held := timings[name].unique().sort())[0]
        if len(held) > 1:
            places += [] if places else st.columns(7)
            with places.pop(0):
                shape[name] = filters.choice(names.column(name), name, held)
        timings = timings.filter(pl.col(name) == shape[name])
    usual = estimates.usual_shape(recipe, timings)
    for name in recipe.sizes:
        places += [] if places else st.columns(7)
        with places.pop(0):
            shape[name] = filters.size(names.column(name), name, usual[name], least=0)
    return shape


def curve(estimator: Estimator, shape: dict[str, Any], found: pl.DataFrame) -> Any:
    axis = estimator.recipe.op.axis or ""
    line, measured = estimates.along_axis(estimator, shape)
    x = alt.X(**charts.log_axis(line[axis]))
    y = charts.log_axis(
        pl.concat([line["low_ms"], line["high_ms"], measured["latency_ms"]]).alias("latency_ms")
    )
    colour = charts.device_colour(estimator.target.hardware)
    band = alt.Chart(line).mark_area(color=colour, opacity=0.25)
    dots = alt.Chart(measured).mark_circle(color=charts.INK, size=36, opacity=1)
    return alt.layer(
        band.encode(x, alt.Y(**y).field("low_ms"), alt.Y2("high_ms")),
        alt.Chart(line).mark_line(color=colour).encode(x, alt.Y(**y)),
        alt.Chart(found.drop("nearest"))
        .mark_point(shape="diamond", size=180, color=charts.ALARM)
        .encode(x, alt.Y(**y)),
        charts.traceable(
            dots.encode(x, alt.Y(**y), tooltip=charts.tooltips(measured, (axis, "latency_ms")))
        ),
    )


snapshot = release.current()
if not (held := {op: its for op, its in release.ask(kernels.targets_of).items() if op in RECIPES}):
    text.empty("This release has no table to estimate from. Ingest one, or run a sweep.")
places = st.columns([1.3, 2.1, 1, 1, 1.1, 1.1])
with places.pop(0):
    op = filters.choice("Op", "op", held, "gemm", shown=names.words)
with places.pop(0):
    target = filters.choice(
        "Target", "target", held[op], kernels.usual_target(held[op]), shown=names.target
    )
with st.spinner("Fitting this table's model. It takes up to a minute, and only once."):
    estimator = release.estimator(op, target)
    model = estimator.model
if estimator.timings.is_empty():
    text.empty("Every timing of this table is flagged as an error.", f"perflake sweep {op}")

shape = ask_shape(estimator, places)
found = estimator.estimate(pl.DataFrame([shape]))
row, subject = found.row(0, named=True), f"this {names.words(op)} shape on {names.target(target)}"
if row["basis"] == "refused":
    text.answer(f"No estimate: {row['reason']}")
elif row["basis"] == "measured":
    text.answer(f"Measured: {subject} takes {duration(row['latency_ms'])}.")
else:
    middle, low, high = (duration(row[name]) for name in ("latency_ms", "low_ms", "high_ms"))
    text.answer(
        f"Estimate, {row['basis']}: {subject} takes {middle}, "
        f"and nine times in ten between {low} and {high}."
    )
if warning := estimator.method_warning(found):
    text.note(warning)

if model and row["basis"] != "refused":
    charts.draw_with_source(curve(estimator, shape, found), "estimate", 380)
    text.note(
        "The line is estimated and the band is its 90% interval. Dots are "
        "measurements of the same other sizes, if any. The diamond is your shape."
    )
    st.header("Nearest measurements")
    tables.show(
        estimates.nearest(estimator, row["nearest"]),
        "nearest",
        (*estimator.recipe.columns, "latency_ms"),
    )
if model:
    st.header("Backtest")
    text.note("Errors on timings of this table that were hidden. Coverage should be near 90%.")
    tables.show(pl.DataFrame(model.parameters.backtest), "backtest", BACKTEST)
