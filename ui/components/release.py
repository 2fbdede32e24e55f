"""The release that a visitor is looking at, and what all of its visitors share."""

from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

import streamlit as st

from perflake.ui.components import url
from perflake.warehouse.analysis import prices
from perflake.warehouse.analysis.targets import Target
from perflake.warehouse.snapshot import Snapshot

if TYPE_CHECKING:
    from perflake.warehouse.models.kernels.estimator import Estimator

_Arguments = ParamSpec("_Arguments")
_Answer = TypeVar("_Answer")
_Shown = tuple[str, int]
"""The stamp and the number of a release, which are the key of what is cached for it."""

_NEWEST = "newest"
_LOOK_EVERY_S = 5
_MOST_LISTED = 200
# These limits keep the server's memory under 1 GiB on the public corpus.
_MOST_KEPT = 2
_MOST_ANSWERS = 64
_MEMORY_LIMIT = "256MB"


def current() -> Snapshot:
    """The session holds only the release's name, or it would keep every visitor's release open."""
    return _snapshot(st.session_state["shown"])


def estimator(op: str, target: Target) -> "Estimator":
    return _estimator(st.session_state["shown"], op, target)


def ask(
    query: Callable[Concatenate[Snapshot, _Arguments], _Answer],
    *arguments: _Arguments.args,
    **named: _Arguments.kwargs,
) -> _Answer:
    """Run a query on the release, or give its earlier answer, which all visitors share.

    The arguments must be hashable. A query that reads the journal or the settings would go stale.
    """
    answer: _Answer = _answers(st.session_state["shown"])(query, *arguments, **named)
    return answer


def own_prices(given: dict[str, float]) -> tuple[tuple[str, float], ...]:
    """Those of perflake.toml and of the page's fields, as the commands choose them."""
    return tuple(prices.own_prices(current(), given, is_pinned=bool(url.read(url.RELEASE))).items())


@lru_cache(_MOST_KEPT)
def _answers(shown: _Shown) -> Callable[..., Any]:
    @lru_cache(_MOST_ANSWERS)
    def answer(query: Callable[..., Any], /, *arguments: Any, **named: Any) -> Any:
        return query(_snapshot(shown), *arguments, **named)

    return answer


@st.cache_resource(max_entries=_MOST_KEPT, show_spinner="Opening the release…")
def _snapshot(shown: _Shown) -> Snapshot:
    _, number = shown
    snapshot = Snapshot.open().of_release(number)
    with snapshot.connection() as connection:
        connection.execute(f"set memory_limit = '{_MEMORY_LIMIT}'; set temp_directory = ''")
    return snapshot


@st.cache_resource(max_entries=_MOST_KEPT, show_spinner=False)
def _estimator(shown: _Shown, op: str, target: Target) -> "Estimator":
    from perflake.warehouse.models.kernels.estimator import Estimator

    return Estimator.of(_snapshot(shown), op, target)


@st.cache_data(max_entries=1, show_spinner=False)
def _labels(stamp: str, _newest: Snapshot) -> dict[str, str]:
    """The picker's options, newest first, each with its tags or else its date."""
    number = _newest.release.number
    labels = {_NEWEST: f"Newest release ({number})" if number else "No release yet"}
    for entry in [entry for entry in reversed(_newest.log()) if not entry["expired"]][
        :_MOST_LISTED
    ]:
        about = ", ".join(entry["tags"]) or f"{entry['created_at']:%d %b %Y, %H:%M} UTC"
        labels[str(entry["release"])] = f"Release {entry['release']} · {about}"
    return labels


def pick() -> None:
    newest, at = Snapshot.open(), url.read(url.RELEASE) or _NEWEST
    url.write(url.RELEASE, None if at == _NEWEST else at)
    labels = _labels(newest.stamp(), newest)
    labels.setdefault(at, f"At {at}")
    st.selectbox(
        "Release",
        labels,
        format_func=labels.__getitem__,
        key=url.bind(url.RELEASE, at),
        label_visibility="collapsed",
    )
    shown = newest if at == _NEWEST else Snapshot.open(at=at)
    st.session_state["shown"] = shown.stamp(), shown.release.number
    _rerun_after(newest)


@st.fragment(run_every=_LOOK_EVERY_S)
def _rerun_after(newest: Snapshot) -> None:
    """Draw the page again once a later release has been published."""
    if not newest.is_newest():
        st.rerun(scope="app")
