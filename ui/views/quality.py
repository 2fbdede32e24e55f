"""What is suspicious, what was kept out, and what waits for a person."""

from typing import Any

import altair as alt
import polars as pl
import streamlit as st

from perflake.ui.components import charts, filters, names, release, source, tables, text
from perflake.ui.queries import overview, quality
from perflake.warehouse.catalog import checks
from perflake.warehouse.words import counted

WORST_FIRST = "the worst first"


def show_among_neighbours(finding: dict[str, Any]) -> None:
    """Every row of the series is drawn, repeats too, since they may be what disagrees."""
    place = (finding["dataset_id"], finding["file_id"], finding["source_row"])
    if None in place or not (found := quality.series_of(snapshot, *place)):
        return
    table, series = found
    axis = table.axis or ""
    rows = charts.with_flags_as_text(table.rows(series))
    rows = rows.select(axis, "latency_ms", "flags", "file_id", "source_row")
    its = rows.filter(source_row=finding["source_row"])
    at = {
        "x": alt.X(**charts.log_axis(rows[axis])),
        "y": alt.Y(**charts.log_axis(rows["latency_ms"])),
    }
    colour = charts.device_colour(table.target.hardware)
    medians = table.medians([axis], series).filter(is_error=False).select(axis, "latency_ms")
    dots = alt.Chart(rows).mark_circle(size=45, opacity=1, color=colour)
    chart = alt.layer(
        alt.Chart(medians).mark_line(color=colour, strokeWidth=1.5).encode(**at),
        charts.flag_marks(its, **at),
        charts.traceable(
            dots.encode(
                tooltip=charts.tooltips(rows, (axis, "latency_ms", "flags", "source_row")), **at
            )
        ),
    )
    clicked = charts.draw(chart, f"neighbours_{finding['source_row']}", 240)
    text.note(
        "The ringed timing among its series: "
        + ", ".join(f"{k} = {v}" for k, v in series.items() if v is not None)
    )
    source.show(clicked)


def show_causes(causes: pl.DataFrame) -> None:
    st.header("Causes")
    text.note(
        f"{counted(int(causes['findings'].sum()), 'finding')} from "
        f"{counted(causes.height, 'cause')}, the worst first."
    )
    counts = [name for name in ("findings", "files", "datasets", "runs") if causes[name].sum()]
    columns = ("severity", "check", "advice", *counts, "example", "cause")
    tables.show(tables.with_advice(causes), "causes", columns, order=WORST_FIRST, wrap=True)


def show_findings(summary: pl.DataFrame) -> None:
    st.header("Findings")
    totals = summary.group_by("check", "severity", maintain_order=True).agg(
        pl.col("findings").sum()
    )
    kinds = {
        f"{check}:{severity}": (check, severity, count) for check, severity, count in totals.rows()
    }
    first, second = st.columns([1, 1.5])
    with first:
        kind = filters.choice(
            "Check",
            "check",
            kinds,
            "spike:warning",
            shown=lambda k: f"{names.check(kinds[k][0])} · {kinds[k][1]} · {kinds[k][2]:,}",
        )
    check, severity, _ = kinds[kind]
    subjects = {
        row["subject"]: row for row in summary.filter(check=check, severity=severity).to_dicts()
    }

    def described(subject: str) -> str:
        row = subjects[subject]
        dataset = (
            f"{names.words(row['op'])} · {names.device(row['hardware'])} · " if row["op"] else ""
        )
        return f"{dataset}{row['part']} · {counted(row['findings'], 'finding')}"

    with second:
        subject = filters.choice("Dataset or file", "of", subjects, shown=described)
    st.text(f"What to do: {checks.described(check).advice}")
    text.note(f"In SQL and on the command line, this check is called {check}.")
    findings = release.ask(quality.findings, subject, check, severity)
    drawing = st.container()
    chosen = tables.show(
        findings, "findings", ("source_row", "explanation"), selectable=True, order="by line"
    )
    chosen = chosen or findings.row(0, named=True)
    with drawing:
        show_among_neighbours(chosen)
    source.show(chosen)

    st.header("Findings by dataset")
    tables.show(
        summary,
        "findings_by_dataset",
        ("severity", "check", "op", "hardware", "part", "findings", "share_of_rows"),
        order=WORST_FIRST,
    )


snapshot = release.current()
held, expectations = release.ask(overview.totals), quality.expectations(snapshot)
if not snapshot.release.number and expectations.is_empty():
    text.empty("Nothing has been checked yet. Every ingest checks its rows and its release.")
failed = expectations.filter(~pl.col("success"))
text.answer(
    f"Among {counted(held.timings + held.runs, 'timing')} and runs, the checks found "
    f"{counted(held.errors, 'error')}, which analyses leave out, and "
    f"{counted(held.warnings, 'warning')}. "
    f"Quarantined: {counted(held.quarantined, 'row')}. "
    f"Waiting for review: {counted(held.claims, 'claim')}."
    + (" A later candidate release was rejected." if failed["release"].has_nulls() else "")
)
if (summary := release.ask(quality.summary)).height:
    show_causes(release.ask(quality.causes))
    show_findings(summary)

st.header("Quarantine")
if (quarantine := release.ask(quality.quarantine)).height:
    about = ("file_name", "source_row", "check", "advice", "explanation", "raw_row")
    tables.show(
        tables.with_advice(quarantine), "quarantine", about, order="the rarest causes first"
    )
    if held.quarantined > quarantine.height:
        text.note(f"These are {quarantine.height:,} of {held.quarantined:,}. SQL has the others.")
else:
    text.note("Empty: every row was valid.")

st.header("Release expectations")
if expectations.height:
    text.note(
        f"{expectations.height - failed.height} of {expectations.height} held. "
        "One without a release is of a rejected candidate."
    )
    advised = tables.with_advice(expectations, "expectation")
    tables.show(
        advised.with_columns(pl.when(~pl.col("success")).then("advice")),
        "expectations",
        ("release", "expectation", "success", "blocking", "explanation", "advice"),
        order="failures first",
    )

st.header("Claims that wait for review")
if (claims := quality.claims(snapshot)).height:
    text.note(
        "Read from prose or unclear tables. None is a result until perflake review accepts it."
    )
    tables.show(
        claims,
        "claims",
        ("metric", "stat", "value", "unit", "quote", "file_name", "claim_id"),
        order="by file and line",
    )
else:
    text.note("None.")
if held.duplicate_claims:
    text.note(f"Not listed, for only repeating a run: {counted(held.duplicate_claims, 'claim')}.")
