"""Words on a page. All of these show plain text, so a source's words are never markup."""

import re
from typing import NoReturn

import streamlit as st


class PageEnds(Exception):
    """The page has said why it has no more to show."""


def begin() -> None:
    """Keep the place for the page's answer, above the filters that decide it."""
    st.session_state["answer_box"] = st.container(key="answer")
    st.session_state["keys_given"] = 0


def answer(*sentences: str | None) -> None:
    st.session_state["answer_box"].text(" ".join(filter(None, sentences)))


def end(words: str) -> NoReturn:
    answer(words)
    raise PageEnds


def empty(words: str, command: str = "perflake ingest") -> NoReturn:
    """Say what is missing and what to run, and end the page."""
    st.code(command, language="shell")
    end(words)


def note(words: str) -> None:
    st.container(key=key("note")).text(words)


def warning(words: str) -> None:
    st.container(key=key("warning")).text(words)


def key(kind: str) -> str:
    """A key for one of several elements of a kind, by which style.css also knows them."""
    st.session_state["keys_given"] += 1
    return f"{kind}_{st.session_state['keys_given']}"


def problem(words: str) -> None:
    with st.container(border=True):
        st.markdown(":red[**That did not work.**]")
        st.text(words)


def as_label(words: str) -> str:
    """For a widget's label, which Streamlit always reads as Markdown."""
    return re.sub(r"([\\`*_\[\]<>#$~:|!&])", r"\\\1", words)
