"""What got slower or faster, on which day, and with which version."""

import shlex
from typing import Any

import altair as alt
import polars as pl
import streamlit as st

from perflake.ui.components import changes, charts, filters, names, release, source, text
from perflake.ui.queries import runs, trends
from perflake.ui.queries.trends import Row
from perflake.warehouse.analysis.trends import wording

WHOSE = {"all": "All sources", "own": "Your own: those that credit nobody"}


def over_time(days: pl.DataFrame, change: Row) -> Any:
    """The days as dots in their version's colour, and a rule on the day of the change."""
    rows = days.with_columns(line=pl.col("framework_version").fill_null("version not stated"))
    title = f"{runs.figure_name(change['metric'], change['stat'])}, in {change['unit']}"
    x = charts.day_axis("measured_on")
    y = alt.Y("value:Q", title=title, scale=alt.Scale(zero=False))
    base = alt.Chart(rows).encode(x, y)
    dots = base.mark_circle(size=55, opacity=1).encode(
        color=charts.by_line(rows["line"].unique(maintain_order=True).to_list()),
        tooltip=charts.tooltips(rows, ("measured_on", "value", "framework_version", "repeats")),
    )
    day = alt.Chart(pl.DataFrame({"measured_on": [change["changed_on"]]})).encode(x)
    ink = charts.ALARM if change["verdict"] == "slower" else charts.INK
    return alt.layer(
        base.mark_line(color=charts.MUTED, strokeWidth=1),
        day.mark_rule(color=ink, strokeDash=[4, 4]),
        charts.traceable(dots, "run_id"),
    )


def show_change(rows: list[Row]) -> None:
    by_figure = {"_".join(filter(None, (row["stat"], row["metric"]))): row for row in rows}
    labels = {key: runs.figure_name(row["metric"], row["stat"]) for key, row in by_figure.items()}
    words, picker = st.columns([3, 1], gap="large")
    with picker:
        name = f"figure_{rows[0]['change_id']}"
        figure = filters.choice("Figure", name, labels, shown=labels.__getitem__, remember=False)
    change = by_figure[figure]
    days, kernels = release.ask(trends.evidence, tuple(change.items()))
    sentences = [changes.serving_in_words(change, found), change["note"], kernels]
    if (change["changed_on"] - change["day_before"]).days > 1:
        sentences.append(f"It had last been measured on {change['day_before']:%-d %b %Y}.")
    if not wording.versions(change):
        sentences.append("The runs do not state their engine's version, which may have changed.")
    if change["status"] == "acknowledged":
        sentences.append(f"Acknowledged: {change['reason'] or 'no reason given'}.")
    words.text("\n".join(filter(None, sentences)))
    charts.draw_with_source(over_time(days, change), f"series_{change['change_id']}", 260)
    text.note(
        "Each dot is a day's median, and the range above is a 95% interval. "
        "Click a dot for its source."
    )
    sides = {"The last run before": "run_id_before", "The first run after": "run_id_after"}
    for place, (title, column) in zip(st.columns(2, gap="large"), sides.items(), strict=True):
        with place:
            st.subheader(title)
            source.show(release.ask(runs.with_copies, change[column])[0])
    if trends.is_regression(change):
        text.note("If it is expected, accept it, and it will no longer fail a gate:")
        accept = ["perflake", "trend", "--acknowledge", change["change_id"], "--reason", "TEXT"]
        st.code(shlex.join(accept), language="shell")


if not release.current().release.number:
    text.empty("The lake is empty. Ingest dated results, or let perflake bench measure each night.")
first, second, _ = st.columns([1.5, 1.5, 2])
with first:
    model = filters.optional("Model", "model", release.ask(trends.models), "all", names.model)
with second:
    whose = filters.choice("Whose runs", "whose", WHOSE, shown=WHOSE.__getitem__, remember=False)
found = release.ask(trends.changes, model, whose == "own")
worst = next(iter(found.figures.values()), None)
is_bad = worst and trends.is_regression(worst[0])
text.answer(
    found.headline,
    f"The worst: {changes.serving_in_words(worst[0], found)}" if worst and is_bad else None,
)

if worst:
    st.header("Serving changes, the worst first")
    row = changes.of_serving(found)
    st.header("The selected change" if row else "The first of them")
    show_change(found.figures[row["change_id"]] if row else worst)
if found.notes:
    st.header("What could not be judged, and credits")
    st.text("\n".join(found.notes))
st.header("Kernels that got slower with a new version")
changes.of_kernels()
