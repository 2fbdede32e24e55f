"""A table of serving runs, and all that is known of the selected one."""

from typing import Any

import polars as pl
import streamlit as st

from perflake.ui.components import names, release, source, tables, text, url
from perflake.ui.queries import runs
from perflake.warehouse.words import counted

_COLUMNS = (
    "model_family",
    "hardware",
    "figures",
    "conditions",
    "gpu_count",
    "framework",
    "precision",
)
_ORDER = "by model and device"


def show(rows: pl.DataFrame) -> dict[str, Any] | None:
    """`rows` are some of `runs.every`. Returns the selected one."""
    columns = (*_COLUMNS, "publisher", "measured_on", "reason")
    run = tables.show(rows, "run", columns, True, "run_id", _ORDER, wrap=True)
    if run:
        _show_one(run)
    else:
        text.note("Tick a run for all of its figures, its caveats and its source lines.")
    return run


def in_words(run: dict[str, Any]) -> str:
    model = names.model(run["model_family"] or "an unnamed model")
    is_placed = run["hardware"] or run["framework"]
    where = f" on {names.machine(run, run['gpu_count'])}" if is_placed else ""
    return f"{model}{where}: {run['figures']}."


def _show_one(run: dict[str, Any]) -> None:
    snapshot = release.current()
    own, *copies = runs.with_copies(snapshot, run["run_id"])
    st.header("The selected run")
    st.text(f"{in_words(run)} Its id is {run['run_id']}.")
    left, right = st.columns([2, 3], gap="large")
    with left:
        tables.show(runs.figures_of(snapshot, run["run_id"]), "figures")
        st.text(f"Conditions: {run['conditions'] or 'none are stated'}.")
        if run["reason"]:
            text.warning(f"It is in no ranking. {run['reason']}")
        else:
            url.link(
                "Serving",
                "See it among its like",
                model=own["model_family"],
                workload=own["comparability_key"],
            )
        for caveat in own["caveats"] or ():
            text.note(f"Caveat: {caveat}")
    with right:
        source.show(own, has_link=False)
        if copies:
            text.note(f"The same run stands in {counted(len(copies), 'other place')} too.")
        for copy in copies:
            source.show(copy, has_link=False)
