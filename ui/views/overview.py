"""What changed, what needs attention, what the lake holds, and how its sources are doing."""

import altair as alt
import polars as pl
import streamlit as st

from perflake.ui.components import changes, charts, release, tables, text, url
from perflake.ui.queries import overview, trends
from perflake.warehouse.analysis import sources
from perflake.warehouse.analysis.credits import credits
from perflake.warehouse.analysis.sources import Level
from perflake.warehouse.words import counted, first_few, listed

MOST_DEVICES = 12
MOST_UPRIGHT = 5
MOST_NAMED = 3


def coverage_map(cells: pl.DataFrame, kind: str) -> None:
    if cells.is_empty():
        text.note("None yet.")
        return
    labels = (tables.named(cells[name]) for name in ("hardware", "framework"))
    cells = cells.with_columns(label.fill_null("Not stated") for label in labels)
    is_dark = pl.col("held").log1p() > 0.6 * pl.col("held").max().log1p()
    slant = -30 if cells["framework"].n_unique() > MOST_UPRIGHT else 0
    across = alt.Axis(
        orient="top", labelAngle=slant, title=None, labelOverlap=False, labelFontSize=11
    )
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
    charts.draw(chart, kind, 27 * cells["hardware"].n_unique(), has_source=False)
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
        reasons = first_few(failed["explanation"].to_list(), MOST_NAMED)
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


def show_attention(held: overview.Totals, failing: pl.DataFrame) -> None:
    st.header("Needs attention")
    rejected = failing.filter("is_rejection").partition_by("source")
    for failed in rejected[:MOST_NAMED]:
        show_rejection(failed)
    if (more := len(rejected) - MOST_NAMED) > 0:
        text.note(f"And {more:,} more, under Failing checks. Each is forced in the same way.")
    others = health.filter(pl.col("health") != "Rejected", level=Level.NEEDS_ATTENTION)
    for name, state in others.select("source", "health").head(MOST_NAMED).rows():
        text.warning(f"{state}: {name}. See Sources, below.")
    waiting = (
        ("Trends", held.serving_regressions, "open serving regression", ""),
        ("Trends", held.kernel_regressions, "kernel regression", " between versions"),
        ("Quality", held.claims, "claim", " waiting for review"),
        ("Quality", held.faulty_rows, "invalid row", " in quarantine"),
    )
    for page, count, noun, rest in waiting:
        if count:
            url.link(page, counted(count, noun) + rest)
    if not (rejected or others.height or any(count for _, count, *_ in waiting)):
        text.note("Nothing.")


def show_changes(held: overview.Totals) -> None:
    st.header("What changed")
    if held.serving_changes:
        found = release.ask(trends.changes)
        firsts = [rows[0] for rows in found.figures.values()]
        firsts.sort(key=lambda row: (trends.is_regression(row), row["changed_on"]), reverse=True)
        for change in firsts[:MOST_NAMED]:
            st.text(changes.serving_in_words(change, found))
    room = MOST_NAMED - bool(held.serving_changes)
    for row in release.ask(trends.of_kernels).head(room).to_dicts():
        st.text(changes.kernel_in_words(row))
    for entry in snapshot.log()[::-1][:MOST_NAMED]:
        text.note(f"Release {entry['release']}, {entry['created_at']:%-d %b}: {entry['message']}.")
    url.link("History", "Every release, and its changes")


snapshot = release.current()
held, failing = release.ask(overview.totals), sources.failures(snapshot)
health = sources.health(snapshot, failing)
if not (number := snapshot.release.number) and failing.is_empty():
    text.empty("The lake is empty. Load the bundled sources, or name files of your own.")

counts = {
    "open serving regression": held.serving_regressions,
    "kernel regression": held.kernel_regressions,
}
slower = listed([counted(count, noun) for noun, count in counts.items() if count])
text.answer(
    f"Release {number} came on {snapshot.release.created_at:%-d %b %Y}. {snapshot.release.message}."
    if number
    else "Nothing has been published.",
    f"The lake has {slower}." if slower else "No regression has been found.",
    in_words(health),
)
left, right = st.columns([2, 3], gap="large")
with left:
    show_attention(held, failing)
with right:
    show_changes(held)

st.header("What the lake holds")
st.text(
    f"Release {number} holds {counted(held.timings, 'kernel timing')} and "
    f"{counted(held.runs, 'serving run')} on {counted(held.devices, 'device')}. They make "
    f"{counted(held.datasets, 'kernel dataset')}, and serve {counted(held.models, 'model')}."
)
with st.container(horizontal=True):
    url.link("Runs", "Find a run by model, device or source")
    if held.errors:
        url.link("Quality", f"See the {counted(held.errors, 'error')} that analyses leave out")
coverage = release.ask(overview.coverage, MOST_DEVICES)
titles = {"kernels": "Kernel timings", "serving": "Serving runs"}
for place, (kind, title) in zip(st.columns(2, gap="large"), titles.items(), strict=True):
    with place:
        st.subheader(f"{title} by device and framework")
        coverage_map(coverage.filter(kind=kind), kind)

st.header("Sources")
text.note("Health is as of now. Files and rows are those of this release.")
if health.height:
    columns = ("source", "health", "fetched_at", "files", "rows_loaded", "rows_quarantined")
    tables.show(health, "sources", (*columns, "licence"), order="the worst first")
    if makers := credits(snapshot):
        text.note(f"Data: {'; '.join(makers)}.")

if failing.height:
    st.header("Failing checks")
    text.note("Each stays until its own source is mended. A blocking one keeps data out.")
    advised = tables.with_advice(failing).rename({"check": "expectation"})
    about = ("source", "expectation", "blocking", "can_be_forced", "explanation", "advice")
    tables.show(advised, "failing_checks", about, order="blocking ones first", wrap=True)
