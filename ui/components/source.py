"""Where a selected point or row came from."""

from collections.abc import Mapping
from typing import Any

import streamlit as st

from perflake.ui.components import release, text
from perflake.warehouse.analysis.trace import trace

_MOST_CHARACTERS = 6000


def show(selected: Mapping[str, Any] | None) -> None:
    if not selected or selected["file_id"] is None or selected["source_row"] is None:
        return
    found = trace(release.current(), str(selected["file_id"]), int(selected["source_row"]))
    lines = "\n".join([found["line"], *found["continued"]])
    with st.container(border=True):
        st.text(f"Source: {found['name']}, line {found['source_row']:,}")
        cut = " …" if len(lines) > _MOST_CHARACTERS else ""
        st.code(
            lines[:_MOST_CHARACTERS] + cut,
            language=None,
            wrap_lines=True,
            height=220 if lines.count("\n") > 8 else "content",
        )
        for problem in found["problems"]:
            st.text(problem)
        facts = {
            "Licence": found["licence"] or "not stated",
            "Credit": found["credit"],
            "Since release": found["release"],
            "Origin": found["origin"],
            "Supplied by you": found["supplied"] != "{}" and found["supplied"],
        }
        text.note("  ·  ".join(f"{name}: {value}" for name, value in facts.items() if value))
