"""The release that a visitor is looking at."""

import streamlit as st

from perflake.warehouse.releases import manifests
from perflake.warehouse.releases.connect import stamp
from perflake.warehouse.snapshot import Snapshot
from perflake.warehouse.storage.lake import Lake

_NEWEST = "newest"
_LOOK_EVERY_S = 5
_MOST_LISTED = 200


def current() -> Snapshot:
    """Not kept in the session, which would hold every visitor's release open."""
    lake, number = Lake.open(), st.session_state["release_number"]
    return _opened(stamp(lake, number), lake, number)


@st.cache_resource(max_entries=2, show_spinner="Opening the release…")
def _opened(stamp: str, _lake: Lake, number: int) -> Snapshot:
    return Snapshot(_lake, manifests.load(_lake, number))


@st.cache_data(max_entries=2 * _MOST_LISTED, show_spinner=False)
def _published(_lake: Lake, root: str, number: int) -> str:
    return f"{manifests.load(_lake, number).created_at:%d %b %Y, %H:%M} UTC"


def pick() -> None:
    """`at` is in the URL, and unlike a page's filters it goes along to the other pages."""
    lake, state = Lake.open(), st.session_state
    refs, numbers = manifests.Refs.load(lake), manifests.numbers(lake)
    newest, at = max(numbers, default=0), st.query_params.get("at") or state.get("at", _NEWEST)
    kept = [str(n) for n in reversed(numbers) if not refs.is_expired(n)][:_MOST_LISTED]

    def label(option: str) -> str:
        if option == _NEWEST:
            return f"Newest release ({newest})" if newest else "No release yet"
        if option not in kept:
            return f"At {option}"
        about = ", ".join(refs.tags_of(int(option))) or _published(
            lake, str(lake.root), int(option)
        )
        return f"Release {option} · {about}"

    def changed() -> None:
        state["at"] = state["release"]
        st.query_params.pop("at", None)

    state["at"] = state["release"] = at
    options = list(dict.fromkeys([_NEWEST, *kept, at]))
    st.selectbox(
        "Release",
        options,
        format_func=label,
        key="release",
        on_change=changed,
        label_visibility="collapsed",
    )
    if at != _NEWEST:
        st.query_params["at"] = at
    state["release_number"] = newest if at == _NEWEST else manifests.resolve(lake, at).number
    _rerun_after_a_release(lake, newest)


@st.fragment(run_every=_LOOK_EVERY_S)
def _rerun_after_a_release(lake: Lake, newest: int) -> None:
    if manifests.newest_number(lake) != newest:
        st.rerun(scope="app")
