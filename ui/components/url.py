"""What the page's URL says, as the server last knew it.

Each request brings the browser's URL, which lacks a choice until the reply to that choice has
arrived. So the browser's URL counts only when the visitor opens a page or goes back or forward.
At other times the session's copy counts, and the browser's URL is made to follow it.
"""

from typing import Any

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

RELEASE = "at"
"""Unlike a page's filters, this parameter goes along to the other pages."""


def follow(page: str) -> None:
    """Take in what the visitor did since the last run. Call it before any widget is drawn.

    A widget is compared with the value that it last had. An `on_change` callback would not do,
    since it fires only once, in a run that the next request may stop.
    """
    state, context = st.session_state, get_script_run_ctx()
    for name, last in state.get("last_values", {}).items():
        if (chosen := state.get(_key(name), last)) != last:
            write(name, chosen)
            state["last_values"][name] = chosen
    has_gone_back_or_forward = context is not None and context.is_history_navigation
    if has_gone_back_or_forward or state.get("page") != page:
        release = state.get("url", {}).get(RELEASE)
        carried = {RELEASE: release} if release and not has_gone_back_or_forward else {}
        state.update(url=carried | st.query_params.to_dict(), last_values={}, page=page)
    state["bound"] = {}


def read(name: str) -> str | None:
    parameters: dict[str, str] = st.session_state["url"]
    return parameters.get(name)


def write(name: str, value: Any) -> None:
    """None removes the parameter. The browser's URL follows when the next widget is bound."""
    if value is None:
        st.session_state["url"].pop(name, None)
    else:
        st.session_state["url"][name] = str(value)


def bind(name: str, value: Any) -> str:
    """Returns the key for a widget that shows this value, and whose changes go to the parameter."""
    state = st.session_state
    state[_key(name)] = state["last_values"][name] = state["bound"][name] = value
    if st.query_params.to_dict() != state["url"]:
        st.query_params.from_dict(state["url"])
    return _key(name)


def bound_so_far() -> dict[str, Any]:
    """The values of the widgets that this run has drawn, which decide what it draws next."""
    return dict(st.session_state["bound"])


def _key(name: str) -> str:
    return f"filter_{name}"
