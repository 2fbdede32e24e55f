"""One kernel table: its curves, where it is efficient, and how near it comes to the roofline."""

from typing import Any

import altair as alt
import polars as pl
import streamlit as st

from perflake.ui.components import charts, filters, names, release, source, tables, text
from perflake.ui.queries import kernels
from perflake.ui.queries.kernels import Table
from perflake.warehouse.catalog.dtypes import DTYPES
from perflake.warehouse.catalog.kernel_columns import KERNEL_COLUMNS
from perflake.warehouse.words import counted, duration, number

FILTERS_IN_A_ROW = 6
FIGURES = ("latency_ms", "tflops", "gbytes_per_s", "roofline_fraction", "repeats", "flags")


def pick_shape(table: Table, series: pl.DataFrame, places: list[Any]) -> dict[str, Any]:
    """Each filter offers what the ones before it leave, and starts in the middle of the grid."""
    shape = {}
    for name in table.shape_columns:
        counts = series.group_by(name).agg(pl.col("points").max()).sort(name)
        fullest = counts.filter(pl.col("points") >= 0.8 * pl.col("points").max())[name]
        shape[name] = fullest[0 if fullest[0] == 0 else 2 * len(fullest) // 3]
        if counts.height > 1:
            places += [] if places else st.columns(FILTERS_IN_A_ROW)
            about = KERNEL_COLUMNS[name].description if name in KERNEL_COLUMNS else None
            with places.pop(0):
                shape[name] = filters.choice(
                    names.column(name), name, counts[name], shape[name], help=about
                )
        series = series.filter(pl.col(name).eq_missing(shape[name]))
    return shape


def with_lines(table: Table, axis: str, rows: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    """A line is a dtype, whichever kernel serves it, unless two kernels timed the same point."""
    dtypes = list(table.op.dtype_columns)
    is_enough = dtypes and rows.n_unique([*dtypes, axis, "is_error"]) == rows.height
    naming = dtypes if is_enough else list(dict.fromkeys([*dtypes, *table.line_columns]))
    line = pl.concat_str(naming, separator=" / ", ignore_nulls=True).replace("", "default")
    return charts.with_flags_as_text(rows).with_columns(line=line).sort("line", axis), naming


def curves(rows: pl.DataFrame, axis: str, figure: str) -> Any:
    colour = charts.by_line(rows["line"].unique().sort().to_list())
    rows = rows.drop_nulls(figure)
    place = {"x": alt.X(**charts.log_axis(rows[axis])), "y": alt.Y(**charts.log_axis(rows[figure]))}
    tips = charts.tooltips(rows, ("line", "kernel_source", axis, *FIGURES))
    dots = (
        alt.Chart(rows).mark_circle(size=34, opacity=1).encode(color=colour, tooltip=tips, **place)
    )
    lines = alt.Chart(rows).transform_filter("!datum.is_error").mark_line(strokeWidth=1.5)
    return alt.layer(
        lines.encode(color=colour, **place),
        charts.flag_marks(rows, **place),
        charts.traceable(dots),
    )


def efficiency(table: Table, axis: str, down: str, where: dict[str, Any]) -> Any:
    fixed = {name: value for name, value in where.items() if name != down}
    cells = charts.with_flags_as_text(table.medians([axis, down], fixed))
    if cells["roofline_fraction"].count():
        scale = alt.Scale(scheme="viridis", domain=[0, 1], clamp=True)
        colour = alt.Color(
            "roofline_fraction:Q",
            scale=scale,
            legend=alt.Legend(format="%"),
            title="Share of roofline",
        )
    else:
        scale = alt.Scale(scheme="viridis", type="log", reverse=True)
        colour = alt.Color("latency_ms:Q", scale=scale, title=names.column("latency_ms"))
    grid = charts.heat_map(cells.filter(~pl.col("is_error")), axis, down, colour, FIGURES)
    rings = charts.flag_marks(cells, x=grid.encoding.x, y=grid.encoding.y)
    return alt.layer(charts.traceable(grid), rings.mark_point(size=40, color=charts.ALARM))


def roofline(table: Table, axis: str, line: dict[str, Any], rows: pl.DataFrame) -> Any:
    assert table.op.cost
    rows, hardware = charts.with_flags_as_text(rows), table.target.hardware
    known = None if table.op.cost.over_link else snapshot.catalog.devices.get(hardware)
    device = known.model_dump() if known else {}
    used = {line.get(name) for name in table.op.cost.computes_in}
    peaks = {d.peak: device.get(f"{d.peak}_tflops") for d in DTYPES if d.name in used}
    bandwidth = device.get("bandwidth_gb_s")
    low, high = min(rows["intensity"]), max(rows["intensity"])
    ceilings = pl.DataFrame(
        [
            (
                f"{name} peak {peak:,.0f} TFLOP/s, memory {bandwidth:,.0f} GB/s",
                x,
                min(peak, x * bandwidth / 1000),
            )
            for name, peak in peaks.items()
            if peak and bandwidth
            for x in (low, 1000 * peak / bandwidth, max(high, 2000 * peak / bandwidth))
        ],
        schema={"ceiling": pl.String, "intensity": pl.Float64, "tflops": pl.Float64},
        orient="row",
    )
    x, y = (
        charts.log_axis(pl.concat([rows[name], ceilings[name]])) for name in ("intensity", "tflops")
    )
    place = {"x": alt.X(**x), "y": alt.Y(**y)}
    tips = charts.tooltips(rows, (axis, *table.shape_columns, *FIGURES[:4], "flags"))
    dots = alt.Chart(rows).mark_circle(size=22, opacity=0.7, color=charts.device_colour(hardware))
    roof = alt.Chart(ceilings).mark_line(color=charts.INK, strokeWidth=1.5)
    return alt.layer(
        roof.encode(
            strokeDash=alt.StrokeDash(
                "ceiling:N", title=None, legend=alt.Legend(direction="vertical", columns=1)
            ),
            **place,
        ),
        charts.flag_marks(rows, **place),
        charts.traceable(dots.encode(tooltip=tips, **place)),
    )


def why_above(table: Table) -> str:
    routing = (
        "The roof assumes that tokens spread over as many experts as they can. Where routing is "
        "skewed, fewer experts' weights are read than the chart counts. "
    )
    return routing * ("num_experts" in table.op.key) + (
        "Timing loops replay the same buffers, so a small shape can beat memory from the cache. "
        "A timing that no such cause can explain is flagged, and ringed in red."
    )


def summary(table: Table, axis: str, rows: pl.DataFrame) -> str:
    subject = f"{names.words(table.op.name)} on {names.target(table.target)}"
    if (clean := rows.filter(~pl.col("is_error"))).is_empty():
        return f"Every timing of this shape of {subject} is flagged as an error."
    low, high = (duration(extreme(clean["latency_ms"])) for extreme in (min, max))
    words = f"At this shape, {subject} takes {low} to {high}"
    for rate, unit in (("tflops", "TFLOP/s"), ("gbytes_per_s", "GB/s")):
        if clean[rate].count():
            top = clean.row(clean[rate].arg_max() or 0, named=True)
            where = f"{top['line']}, {axis} = {top[axis]:,}"
            words += f" and peaks at {number(top[rate])} {unit} ({where})"
            share = top["roofline_fraction"]
            words += f", {share:.0%} of what the device allows there" if share else ""
            words += " (see below for how it can be more)" * ((share or 0) > 1)
            break
    flagged = rows["flags"].count()
    return f"{words}. " + (
        f"Flagged: {counted(flagged, 'point')}, ringed in red." if flagged else ""
    )


snapshot = release.current()
if not (held := release.ask(kernels.targets_of)):
    text.empty("This release has no kernel tables. Ingest some, or run a sweep.")
places = st.columns([1.3, 2, 1.1, 1.1])
with places.pop(0):
    op = filters.choice("Op", "op", held, "gemm", shown=names.words)
with places.pop(0):
    target = filters.choice(
        "Target", "target", held[op], kernels.usual_target(held[op]), shown=names.target
    )
table = Table.of_target(snapshot, op, target)
series = table.series()
shape = pick_shape(table, series, places)

if (axis := table.axis) is None:
    text.answer(f"{names.words(op)} has no size to draw along, so its timings are listed.")
    tables.show(table.rows(shape), "timings", (*table.line_columns, "latency_ms", "flags"))
    raise text.PageEnds
points, line_columns = with_lines(table, axis, table.medians([*table.line_columns, axis], shape))
text.answer(summary(table, axis, points))

rate = next((name for name in ("tflops", "gbytes_per_s") if points[name].count()), None)
clicked = []
for place, figure in zip(
    st.columns(2 if rate else 1, gap="large"), ("latency_ms", rate), strict=False
):
    with place:
        clicked.append(charts.draw(curves(points, axis, figure or ""), figure or "", 270))
fixed = ", ".join(f"{name} = {value}" for name, value in shape.items() if value is not None)
text.note(f"At {fixed}. Repeats are drawn as their median. Click a point for its source.")
for point in clicked:
    source.show(point)

st.header("Across the table")
lines = {row["line"]: row for row in points.sort("line").to_dicts()}
sizes = kernels.free_sizes(series, shape)
first, second, _ = st.columns([1.5, 1.5, 3])
with first:
    chosen = lines[filters.choice("Dtype", "line", lines)]
line = {name: chosen[name] for name in line_columns}
left, right = st.columns(2, gap="large")
clicked = []
if sizes:
    with second:
        down = filters.choice("Heat map's rows", "rows", sizes, shown=names.column)
    with left:
        clicked.append(charts.draw(efficiency(table, axis, down, shape | line), "efficiency", 300))
if table.op.cost and (drawn := table.roofline(line)).height:
    with right if sizes else left:
        clicked.append(charts.draw(roofline(table, axis, line, drawn), "roofline", 300))
        text.note("One real timing for each patch of the chart, from all shapes.")
        if above := drawn.filter(pl.col("roofline_fraction") > 1).height:
            text.note(f"Above the roof: {counted(above, 'point')}. {why_above(table)}")
for point in clicked:
    source.show(point)

st.header("The curves' points")
tables.show(
    points,
    "timings",
    dict.fromkeys((*line_columns, axis, *FIGURES, "kernel_source")),
    order="by dtype and size",
)
