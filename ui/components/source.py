"""Where a selected point or row came from."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import streamlit as st

from perflake.ui.components import download, names, release, text, url
from perflake.ui.queries import runs, sources
from perflake.warehouse.catalog.setup import INFERRED

_LINES_IN_VIEW = 16


def show(selected: Mapping[str, Any] | None, has_link: bool = True) -> None:
    """`has_link` leads on to a run's own page."""
    if not selected or selected["file_id"] is None or selected["source_row"] is None:
        return
    place = str(selected["file_id"]), int(selected["source_row"])
    source = release.ask(sources.of, *place, selected.get("run_id"))
    found, run = source.about, source.run
    with st.container(border=True):
        st.text(f"Source: {found['name']}, line {found['source_row']:,}")
        _show_lines(source, place)
        if source.runs_on_line > 1:
            text.note(f"{source.runs_on_line:,} runs share this line.")
        for problem in found["problems"]:
            check, _, rest = problem.partition(" ")
            st.text(f"{names.check(check)} {rest}")
        if run:
            _show_setup(runs.setup_by_origin(run))
        facts = {
            "Licence": found["licence"] or "not stated",
            "Credit": found["credit"],
            "Since release": found["release"],
            "Origin": found["origin"],
            "Supplied by you": found["supplied"] != "{}" and found["supplied"],
        }
        text.note("  ·  ".join(f"{name}: {value}" for name, value in facts.items() if value))
        if run and has_link:
            url.link("Runs", "All about this run", run=run["duplicate_of"] or run["run_id"])


def _show_lines(source: sources.Source, place: tuple[str, int]) -> None:
    is_long = source.numbered.count("\n") >= _LINES_IN_VIEW or len(source.numbered) > 2000
    st.code(source.numbered, language=None, wrap_lines=True, height=360 if is_long else "content")
    if source.is_cut:
        download.button(
            "These lines are too long to show whole. Download them.",
            partial(sources.whole_text, release.current(), *place),
            "source.txt",
            text.key("lines"),
        )


def _show_setup(fields: Mapping[str, Mapping[str, Any]]) -> None:
    """What was only inferred comes last, and is marked."""
    for origin in sorted(fields, key=lambda origin: (origin.startswith(INFERRED), origin)):
        values = ", ".join(f"{name}={value}" for name, value in fields[origin].items())
        title = f"⚠ Only {origin}" if origin.startswith(INFERRED) else f"Set-up ({origin})"
        st.text(f"{title}: {values}")
