"""Widgets whose values live in the URL, so that a view can be shared."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TypeVar

import streamlit as st

from perflake.ui.components import url

Option = TypeVar("Option")


def choice(
    label: str,
    name: str,
    options: Iterable[Option],
    default: Option | None = None,
    shown: Callable[[Option], str] = str,
    help: str | None = None,
    remember: bool = True,
) -> Option:
    """The default is written to the URL too, since a later release may have another.

    Without `remember`, a default such as the newest sweep moves on with the lake.
    """
    by_word = {str(option): option for option in options}
    word = next(w for w in (url.read(name), str(default), *by_word) if w in by_word)
    if remember:
        url.write(name, word)
    st.selectbox(
        label,
        by_word,
        format_func=lambda w: shown(by_word[w]),
        help=help,
        key=url.bind(name, word),
    )
    return by_word[word]


def amount(
    label: str,
    name: str,
    placeholder: str,
    step: float,
    help: str | None = None,
    has_label: bool = True,
) -> float | None:
    """A number above zero, or None when the field is empty."""
    value = None
    with suppress(ValueError):
        value = float(url.read(name) or "")
    value = value if value and 0 < value < 1e12 else None
    st.number_input(
        label,
        min_value=0.0,
        value=None,
        step=step,
        format="%g",
        placeholder=placeholder,
        help=help,
        label_visibility="visible" if has_label else "collapsed",
        key=url.bind(name, value),
    )
    return value


def size(label: str, name: str, default: int) -> int:
    word = url.read(name) or ""
    value = int(word) if word.isdecimal() and len(word) < 13 else default
    st.number_input(label, min_value=0, step=1, key=url.bind(name, value))
    return value


def passage(label: str, name: str, default: str) -> str:
    value = default if (written := url.read(name)) is None else written
    st.text_area(label, height=170, max_chars=8000, key=url.bind(name, value))
    return value
