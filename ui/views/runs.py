"""Every serving run, ranked or not, with its conditions and its source lines."""

from collections.abc import Callable

import polars as pl
import streamlit as st

from perflake.ui.components import download, filters, names, release, tables, text
from perflake.ui.components import runs as table
from perflake.ui.queries import runs
from perflake.warehouse.words import counted

FILTERS: tuple[tuple[str, str, str, Callable[[str], str]], ...] = (
    ("Model", "model", "model_family", names.model),
    ("Device", "device", "hardware", names.device),
    ("Source", "source", "publisher", str),
)

if (every := release.ask(runs.every)).is_empty():
    text.empty("This release has no serving runs. Ingest a folder of benchmark results.")
first, *places = st.columns([2, 1.4, 1.2, 1.4])
with first:
    search = filters.words("Search", "q", "Any words: V4.1, three-mac, warm, 35.49")
found = every
for place, (label, name, column, shown) in zip(places, FILTERS, strict=True):
    with place:
        held = found[column].drop_nulls().unique().sort()
        if chosen := filters.optional(label, name, held, "any", shown):
            found = found.filter(pl.col(column) == chosen)
if (found := runs.matching(found, search)).is_empty():
    text.end(f"None of the {counted(every.height, 'run')} has all of that. Try fewer words.")

snapshot = release.current()
download.button(
    "Download every figure",
    lambda: tables.as_csv(runs.exact_figures(snapshot, found)),
    "figures.csv",
    "download_every_figure",
    "text/csv",
)
if run := table.show(found):
    text.answer(table.in_words(run), run["conditions"] and f"Conditions: {run['conditions']}.")
else:
    among = f" of {every.height:,}" * (found.height < every.height)
    models, devices = (found[name].drop_nulls().n_unique() for name in ("model_family", "hardware"))
    unranked = found["reason"].count()
    text.answer(
        f"{counted(found.height, 'run')}{among}, of {counted(models, 'model')} on "
        f"{counted(devices, 'device')}.",
        f"In no ranking: {unranked:,}." if unranked else None,
        "Each stands as its source reports it, so compare only like with like.",
    )
