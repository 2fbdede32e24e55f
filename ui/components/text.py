"""Words on a page. All of these show plain text, so a source's words are never markup."""

from typing import NoReturn

import streamlit as st
from streamlit.delta_generator import DeltaGenerator


def answer_box() -> DeltaGenerator:
    """The place for a page's answer, above the filters that decide it."""
    return st.container(key="answer")


def note(words: str) -> None:
    st.session_state["notes"] = number = st.session_state.get("notes", 0) + 1
    st.container(key=f"note_{number}").text(words)


def problem(words: str) -> None:
    with st.container(border=True):
        st.markdown(":red[**That did not work.**]")
        st.text(words)


def empty(box: DeltaGenerator, words: str, command: str = "perflake ingest") -> NoReturn:
    """Say what is missing and what to run, and end the page."""
    box.text(words)
    st.code(command, language="shell")
    st.stop()
