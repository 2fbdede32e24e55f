"""Where a selected point or row came from."""

from collections.abc import Mapping
from typing import Any

import streamlit as st

from perflake.ui.components import names, release, text, url
from perflake.ui.queries import runs
from perflake.warehouse.analysis.trace import trace
from perflake.warehouse.catalog.setup import INFERRED

_MOST_CHARACTERS = 20_000
_LINES_IN_VIEW = 16


def show(selected: Mapping[str, Any] | None, has_link: bool = True) -> None:
    """`has_link` leads on to a run's own page."""
    if not selected or selected["file_id"] is None or selected["source_row"] is None:
        return
    snapshot, file, row = release.current(), str(selected["file_id"]), int(selected["source_row"])
    found = trace(snapshot, file, row, most_lines=None)
    on_line = runs.on_line(snapshot, file, row)
    its = [run for run in on_line if selected.get("run_id") in (None, run["run_id"])]
    with st.container(border=True):
        st.text(f"Source: {found['name']}, line {found['source_row']:,}")
        _show_lines(found)
        if len(on_line) > 1:
            text.note(f"{len(on_line):,} runs share this line.")
        for problem in found["problems"]:
            check, _, rest = problem.partition(" ")
            st.text(f"{names.check(check)} {rest}")
        if len(its) == 1:
            _show_setup(runs.setup_by_origin(its[0]))
        facts = {
            "Licence": found["licence"] or "not stated",
            "Credit": found["credit"],
            "Since release": found["release"],
            "Origin": found["origin"],
            "Supplied by you": found["supplied"] != "{}" and found["supplied"],
        }
        text.note("  ·  ".join(f"{name}: {value}" for name, value in facts.items() if value))
        if len(its) == 1 and has_link:
            url.link("Runs", "All about this run", run=its[0]["duplicate_of"] or its[0]["run_id"])


def _show_lines(found: Mapping[str, Any]) -> None:
    own = enumerate([found["line"], *found["continued"]], found["source_row"])
    lines = dict(own) | dict(zip(found["other_rows"], found["other_lines"], strict=True))
    width = len(str(max(lines)))
    numbered = "\n".join(f"{number:>{width}} │ {lines[number]}" for number in sorted(lines))
    st.code(
        numbered[:_MOST_CHARACTERS],
        language=None,
        wrap_lines=True,
        height=360 if len(lines) > _LINES_IN_VIEW or len(numbered) > 2000 else "content",
    )
    if len(numbered) > _MOST_CHARACTERS:
        st.download_button(
            "These lines are too long to show whole. Download them.",
            lambda: "\n".join(lines[number] for number in sorted(lines)),
            "source.txt",
            key=text.key("lines"),
            on_click="ignore",
            type="tertiary",
            icon=":material/download:",
        )


def _show_setup(fields: Mapping[str, Mapping[str, Any]]) -> None:
    """What was only inferred comes last, and is marked."""
    for origin in sorted(fields, key=lambda origin: (origin.startswith(INFERRED), origin)):
        values = ", ".join(f"{name}={value}" for name, value in fields[origin].items())
        title = f"⚠ Only {origin}" if origin.startswith(INFERRED) else f"Set-up ({origin})"
        st.text(f"{title}: {values}")
