"""Releases, the difference between any two, and what derives from what."""

import json

import polars as pl
import streamlit as st

from perflake.ui.components import filters, release, tables, text
from perflake.ui.queries import overview
from perflake.warehouse.analysis import diff

LOOK = """
    graph [rankdir=LR, nodesep=0.12, ranksep=0.7]
    node [shape=box, style="rounded,filled", fillcolor="#EAF3F9", color="#0B5C8A"]
    node [fontname="sans-serif", fontsize=11, height=0.3, margin="0.15,0.03"]
    edge [color="#7A8794", arrowsize=0.6]
"""

snapshot = release.current()
log = snapshot.frame("from lineage.releases order by release desc")
if log.is_empty():
    text.empty("There is no release yet. Each ingest that changes something makes one.")


def label(number: int) -> str:
    return f"Release {number}" if number else "The empty lake"


kept = log.filter(~pl.col("expired"))["release"].to_list()
first, second, _ = st.columns([1, 1, 3])
with second:
    later = filters.choice("To", "to", kept, shown=label, remember=False)
with first:
    others = [number for number in (*kept, 0) if number != later]
    earlier = filters.choice(
        "From", "from", others, max(n for n in others if n < later), shown=label, remember=False
    )
before, after = snapshot.of_release(earlier), snapshot.of_release(later)
rows = release.ask(overview.changes, earlier, later)
text.answer(
    f"From {label(earlier).lower()} to release {later}, "
    f"of the kernel datasets, serving files and prices: {overview.in_words(rows)}."
)
if rows.height:
    columns = (
        "change",
        "op",
        "hardware",
        "framework",
        "framework_version",
        "rows_before",
        "rows_after",
        "name",
        "note",
    )
    chosen = tables.show(
        rows, "changes", columns, selectable=True, order="revisions and losses first"
    )
    if chosen and chosen["kind"] == "dataset":
        st.header("Its changed shapes")
        if (shapes := diff.diff_dataset(before, after, chosen["id"])).height:
            text.note("The largest changes come first. Added and removed shapes follow them.")
            tables.show(shapes, "changed_shapes", order="the largest change first")
        else:
            text.note("No latency changed.")
    else:
        text.note("Tick a dataset to see its changed shapes.")

st.header("Releases")
tables.show(
    log,
    "releases",
    ("release", "created_at", "message", "tags", "expired"),
    order="the newest first",
)

st.header("Lineage")
edges = (f"{json.dumps(a)} -> {json.dumps(b)}" for a, b in release.ask(overview.lineage).rows())
st.graphviz_chart("\n".join(["digraph {", LOOK, *edges, "}"]), width="content")
