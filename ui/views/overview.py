"""What the lake holds, how its sources are doing, and what changed lately."""

import altair as alt
import polars as pl
import streamlit as st

from perflake.ui.components import charts, release, tables, text
from perflake.ui.queries import overview
from perflake.warehouse.analysis import sources
from perflake.warehouse.analysis.credits import credits
from perflake.warehouse.analysis.sources import Level
from perflake.warehouse.words import counted, first_few

MOST_DEVICES = 12
MOST_REJECTIONS = 3


def coverage_map(cells: pl.DataFrame, kind: str) -> None:
    if cells.is_empty():
        text.note("None yet.")
        return
    labels = (tables.named(cells[name]) for name in ("hardware", "framework"))
    cells = cells.with_columns(label.fill_null("Not stated") for label in labels)
    is_dark = pl.col("held").log1p() > 0.6 * pl.col("held").max().log1p()
    across = alt.Axis(orient="top", labelAngle=0, title=None, labelOverlap=False, labelFontSize=11)
    grid = alt.Chart(cells.with_columns(is_dark=is_dark)).encode(
        x=alt.X("framework:N", axis=across, sort=None),
        y=alt.Y("hardware:N", sort=None, title=None, axis=alt.Axis(labelOverlap=False)),
        tooltip=charts.tooltips(cells, ("hardware", "framework", "held")),
    )
    shade = alt.Color(
        "held:Q",
        scale=alt.Scale(
            type="symlog", domainMin=0, range=["#EAF3F9", "#0B5C8A"], interpolate="lab"
        ),
        legend=None,
    )
    ink = alt.when("datum.is_dark").then(alt.value("white")).otherwise(alt.value(charts.INK))
    chart = grid.mark_rect(stroke="white", strokeWidth=2).encode(color=shade)
    chart += grid.mark_text().encode(text=alt.Text("held:Q", format=",d"), color=ink)
    charts.draw(chart, kind, 50 + 27 * cells["hardware"].n_unique(), has_source=False)
    if (others := cells["devices"][0] - MOST_DEVICES) > 0:
        text.note(f"And {counted(others, 'device')} with fewer.")


def in_words(health: pl.DataFrame) -> str:
    among = f"Of {counted(health.height, 'source')}"
    if ailing := health.filter(level=Level.NEEDS_ATTENTION).height:
        return f"{among}, {ailing} need{'s' * (ailing == 1)} attention."
    if warned := health.filter(level=Level.HAS_WARNINGS).height:
        return f"{among}, {warned} loaded with warnings."
    return "Every source is healthy."


def show_rejection(failed: pl.DataFrame) -> None:
    """`failed` has the checks by which one source was rejected."""
    first = failed.row(0, named=True)
    with st.container(border=True):
        st.markdown(":red[**A source was rejected.**]")
        reasons = first_few(failed["explanation"].to_list(), MOST_REJECTIONS)
        st.text(f"{reasons} The lake keeps what it had of {first['source']}.")
        if not failed["can_be_forced"].all():
            text.note("This cannot be forced. Mend the source, and ingest it again.")
            return
        wheel = " If it came from a wheel file, name that." * sources.is_package(first)
        text.note(
            "Mend the source and ingest it again. Or, if the change is right, run this, "
            f"with any --set that it had.{wheel}"
        )
        st.code(sources.force_command(snapshot, first), language="shell", wrap_lines=True)


snapshot, answer = release.current(), text.answer_box()
held, failing = overview.totals(snapshot), sources.failures(snapshot)
health = sources.health(snapshot, failing)
if not snapshot.release.number and failing.is_empty():
    text.empty(answer, "The lake is empty. Load the bundled sources, or name files of your own.")

answer.text(
    f"Release {snapshot.release.number} holds {counted(held.timings, 'kernel timing')} and "
    f"{counted(held.runs, 'serving run')} on {counted(held.devices, 'device')}. {in_words(health)}"
)
rejected = failing.filter("is_rejection").partition_by("source")
for failed in rejected[:MOST_REJECTIONS]:
    show_rejection(failed)
if (more := len(rejected) - MOST_REJECTIONS) > 0:
    text.note(f"And {more:,} more, under Failing checks. Each is forced in the same way.")

figures = {
    "Kernel datasets": held.datasets,
    "Models served": held.models,
    "Regressions found": held.regressions,
    "Errors flagged": held.errors,
    "Rows quarantined": held.quarantined,
    "Claims to review": held.claims,
}
for place, (label, count) in zip(st.columns(len(figures)), figures.items(), strict=True):
    place.metric(label, f"{count:,}", border=True)

coverage = overview.coverage(snapshot, MOST_DEVICES)
titles = {"kernels": "Kernel timings", "serving": "Serving runs"}
for place, (kind, title) in zip(st.columns(2, gap="large"), titles.items(), strict=True):
    with place:
        st.header(f"{title} by device and framework")
        coverage_map(coverage.filter(kind=kind), kind)

st.header("Sources")
text.note("Health is as of now. Files and rows are those of this release.")
if health.height:
    columns = ("source", "health", "fetched_at", "files", "rows_loaded", "rows_quarantined")
    tables.show(health, "sources", (*columns, "licence"))
    if makers := credits(snapshot):
        text.note(f"Data: {'; '.join(makers)}.")

if failing.height:
    st.header("Failing checks")
    text.note("Each stays until its own source is mended. A blocking one keeps data out.")
    about = ("source", "check", "blocking", "can_be_forced", "explanation")
    tables.show(failing, "failing_checks", about, wrap=True)

if snapshot.release.number:
    st.header("What changed lately")
    lately = snapshot.frame("from lineage.releases order by release desc limit 5")
    tables.show(lately, "releases", ("release", "created_at", "message", "tags"))
