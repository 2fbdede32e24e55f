"""What all charts share: colours, axes, heat maps, and the source of a clicked point."""

import zlib
from collections.abc import Iterable, Sequence
from typing import Any

import altair as alt
import polars as pl
import streamlit as st

from perflake.ui.components import names, release, source, url
from perflake.warehouse import ids

INK, MUTED, ALARM = "#1B2733", "#7A8794", "#CC3311"

# From the colour-blind-safe palettes of Okabe and Ito, and of Paul Tol.
_DEVICES = {
    "h100_sxm": "#0072B2",
    "h200_sxm": "#44AA99",
    "b200_sxm": "#E69F00",
    "b300_sxm": "#882255",
    "gb200": "#332288",
    "gb300": "#CC6677",
    "a100_sxm": "#999933",
    "l40s": "#88CCEE",
    "h20": "#117733",
    "rtx_5090": "#AA4499",
    "mi355x": "#D55E00",
    "mi300x": "#DDCC77",
}
_OTHER_DEVICES = ("#555555", "#225555", "#666633", "#663333", "#222255", "#999999")
_LINES = ("#004488", "#DDAA33", "#BB5566", "#000000", "#6699CC", "#997700", "#EE99AA", "#888888")
_PICKED = "picked"
_LEGEND_LETTERS = 72  # This many letters fit across half of a page.

_TICKS = [base * 10.0**power for power in range(-6, 13) for base in (1, 2, 5)]


def device_colour(hardware: str | None) -> str:
    other = _OTHER_DEVICES[zlib.crc32((hardware or "").encode()) % len(_OTHER_DEVICES)]
    return _DEVICES.get(hardware or "", other)


def by_device(hardware: Iterable[str | None]) -> dict[str, Any]:
    """For a frame with a `device` column. Shapes repeat what the colours say."""
    colours = dict(sorted((names.device(name), device_colour(name)) for name in {*hardware}))
    scale = alt.Scale(domain=list(colours), range=list(colours.values()))
    return {
        "color": alt.Color("device:N", scale=scale, title=None),
        "shape": alt.Shape("device:N", scale=alt.Scale(domain=list(colours)), title=None),
    }


def with_devices(rows: pl.DataFrame) -> pl.DataFrame:
    labels = {name: names.device(name) for name in rows["hardware"].unique()}
    return rows.with_columns(device=pl.Series(map(labels.get, rows["hardware"]), dtype=pl.String))


def by_line(lines: Sequence[str]) -> alt.Color:
    scale = alt.Scale(domain=list(lines), range=list(_LINES))
    columns = max(1, _LEGEND_LETTERS // (6 + max(map(len, lines), default=0)))
    return alt.Color(
        "line:N", scale=scale, title=None, legend=alt.Legend(columns=columns, labelLimit=480)
    )


def log_axis(values: pl.Series, title: str | None = None) -> dict[str, Any]:
    """Arguments for alt.X or alt.Y. Sizes get powers of two, and a size of 0 stays on the axis."""
    known = values.drop_nulls().to_list() or [1]
    low, high = min((value for value in known if value > 0), default=1), max(*known, 1e-9)
    if values.dtype.is_integer():
        step = 1 + int(high / low).bit_length() // 8
        ticks: list[float] = [2**power for power in range(0, 41, step)]
    else:
        ticks = _TICKS[:: 3 if high / low > 300 else 1]
    has_zero = min(known) <= 0
    ticks = [0] * has_zero + [tick for tick in ticks if low / 1.2 <= tick <= high * 1.2]
    scale = alt.Scale(type="log", domain=[low / 1.2, high * 1.2], nice=False)
    return {
        "field": values.name,
        "type": "quantitative",
        "title": title or names.column(values.name),
        "scale": alt.Scale(type="symlog", constant=low, domain=[0, high * 1.2])
        if has_zero
        else scale,
        "axis": alt.Axis(format=",~r", **({"values": ticks} if len(ticks) > 2 else {})),  # type: ignore[arg-type]
    }


def day_axis(name: str) -> alt.X:
    """Days are in UTC, or a browser west of Greenwich would show each as the one before."""
    axis = alt.Axis(format="%-d %b %Y", tickCount=6, tickMinStep=86_400_000, labelOverlap=True)
    return alt.X(f"{name}:T", title=None, scale=alt.Scale(type="utc"), axis=axis)


def speed_limit(speed: float | None) -> list[alt.Chart]:
    """The layer that marks the least speed for each user, if one is set."""
    rule = alt.Chart(pl.DataFrame({"user_speed": [speed]})).mark_rule(strokeDash=[2, 3], color=INK)
    return [rule.encode(x="user_speed:Q")] if speed else []


def tooltips(rows: pl.DataFrame, columns: Iterable[str]) -> list[alt.Tooltip]:
    def tooltip(name: str) -> alt.Tooltip:
        if rows[name].dtype == pl.Date:
            title = names.column(name)
            return alt.Tooltip(
                field=name, timeUnit="utcyearmonthdate", type="temporal", title=title
            )
        if not rows[name].dtype.is_numeric():
            return alt.Tooltip(field=name, type="nominal", title=names.column(name))
        form = (
            ".1%"
            if name == "roofline_fraction"
            else ",.4~r"
            if rows[name].dtype.is_float()
            else ",d"
        )
        return alt.Tooltip(field=name, type="quantitative", title=names.column(name), format=form)

    return [tooltip(name) for name in dict.fromkeys(columns) if rows[name].count()]


def with_flags_as_text(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(pl.col("flags").list.join(", ").replace("", None))


def traceable(points: alt.Chart, *more: str) -> alt.Chart:
    """Let a click on a point pick its `file_id` and `source_row`, and any `more` fields."""
    picked = alt.selection_point(_PICKED, fields=["file_id", "source_row", *more], toggle=False)
    chart: alt.Chart = points.add_params(picked)
    return chart


def flag_marks(rows: pl.DataFrame, **position: Any) -> alt.Chart:
    rings = alt.Chart(rows.filter(pl.col("flags").is_not_null()))
    chart: alt.Chart = rings.mark_point(size=190, color=ALARM, strokeWidth=2).encode(**position)
    return chart


def heat_map(
    cells: pl.DataFrame, across: str, down: str, colour: alt.Color, tips: Iterable[str]
) -> alt.Chart:
    def axis(name: str) -> alt.Axis:
        return alt.Axis(
            labelAngle=0,
            labelOverlap="greedy",
            labelSeparation=8,
            labelExpr="isNumber(datum.value) ? format(datum.value, ',') : datum.value",
            title=names.column(name),
        )

    chart: alt.Chart = (
        alt.Chart(cells)
        .mark_rect()
        .encode(
            alt.X(field=across, type="ordinal", axis=axis(across)),
            alt.Y(field=down, type="ordinal", axis=axis(down), sort="descending"),
            color=colour,
            tooltip=tooltips(cells, (across, down, *tips)),
        )
    )
    return chart


def draw(
    chart: Any, name: str, height: int = 340, has_source: bool = True
) -> dict[str, Any] | None:
    """Returns the clicked point."""
    styled = (
        # The height is the plot's own, so a long legend adds to it and takes nothing away.
        chart.properties(
            height=height, autosize=alt.AutoSizeParams(type="fit-x", contains="padding")
        )
        .configure_axis(labelColor="#52616F", titleColor=INK, gridColor="#E8EDF2", labelLimit=260)
        .configure_axisBand(labelFlush=False)
        .configure_legend(
            orient="top",
            labelLimit=320,
            labelColor=INK,
            titleColor=INK,
            titleLimit=400,
            symbolOpacity=1,
            columns=7,
        )
    )
    if not has_source:
        st.altair_chart(styled, width="stretch", key=f"chart_{name}")
        return None
    # A new key drops the clicked point, so it must change with the chart and at no other time.
    key = f"chart_{name}_{ids.digest(url.bound_so_far(), release.current().release.number)}"
    event = st.altair_chart(styled, width="stretch", on_select="rerun", key=key)
    return next(iter(event["selection"].get(_PICKED) or ()), None)


def draw_with_source(chart: Any, name: str, height: int = 340) -> None:
    source.show(draw(chart, name, height))
