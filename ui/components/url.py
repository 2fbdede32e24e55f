"""What the page's URL says, as the server last knew it.

Each request brings the browser's URL, which lacks a choice until the reply to that choice has
arrived. So the browser's URL counts only when the visitor opens a page or goes back or forward.
At other times the session's copy counts, and the browser's URL is made to follow it.
"""

from typing import Any

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from perflake.ui import script_of

RELEASE = "at"
"""Unlike a page's filters, this parameter goes along to the other pages."""


def follow(page: str) -> None:
    """Take in what the visitor did since the last run. Call it before any widget is drawn.

    A widget is compared with the value that it last had. An `on_change` callback would not do,
    since it fires only once, in a run that the next request may stop.
    """
    state = st.session_state
    for name, last in state.get("last_values", {}).items():
        if (chosen := state.get(_key(name), last)) != last:
            write(name, chosen)
            state["last_values"][name] = chosen
            state["is_exact"] = name == RELEASE
    if _has_gone_back_or_forward() or state.get("page") != page:
        release = state.get("url", {}).get(RELEASE)
        carried = {RELEASE: release} if release and not _has_gone_back_or_forward() else {}
        state.update(url=carried | st.query_params.to_dict(), last_values={}, page=page)
        state.update(is_exact=True, visit=visit() + 1)
    state["bound"] = {}


def publish() -> None:
    """Make the browser's URL follow, once for each run, since each change enters its history.

    After the Back button, a page's defaults would push the visitor forward again.
    """
    if st.query_params.to_dict() != st.session_state["url"] and not _has_gone_back_or_forward():
        st.query_params.from_dict(st.session_state["url"])
    st.session_state["is_exact"] = True


def is_exact() -> bool:
    """Whether the view must be just what the URL names, as for a link or another release.

    Otherwise the visitor has changed a filter, and those that depend on it may follow.
    """
    return bool(st.session_state["is_exact"])


def visit() -> int:
    """It grows whenever the browser's URL counts, and what widgets remember does not."""
    return int(st.session_state.get("visit", 0))


def read(name: str) -> str | None:
    parameters: dict[str, str] = st.session_state["url"]
    return parameters.get(name)


def read_list(name: str) -> list[str]:
    return [word for word in (read(name) or "").split("\n") if word]


def write(name: str, value: Any) -> None:
    """None removes the parameter, and so does an empty list."""
    if value is None or value == []:
        st.session_state["url"].pop(name, None)
    else:
        st.session_state["url"][name] = "\n".join(value) if isinstance(value, list) else str(value)


def bind(name: str, value: Any) -> str:
    """Returns the key for a widget that shows this value, and whose changes go to the parameter."""
    state = st.session_state
    state[_key(name)] = state["last_values"][name] = state["bound"][name] = value
    return _key(name)


def bound_so_far() -> dict[str, Any]:
    """The values of the widgets that this run has drawn, which decide what it draws next."""
    return dict(st.session_state["bound"])


def link(page: str, label: str, **parameters: object) -> None:
    """A link to a view of another page, in the same release. The label is Markdown."""
    named = {RELEASE: read(RELEASE), **parameters}
    st.page_link(
        script_of(page),
        label=label,
        icon=":material/arrow_forward:",
        query_params={name: str(value) for name, value in named.items() if value is not None},
    )


def _has_gone_back_or_forward() -> bool:
    context = get_script_run_ctx()
    return context is not None and context.is_history_navigation


def _key(name: str) -> str:
    return f"filter_{name}"
