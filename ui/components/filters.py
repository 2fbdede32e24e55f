"""Widgets whose values live in the URL, so that a view can be shared.

If the URL names what a widget cannot show, the page says so and ends, and shows nothing else.
"""

import math
from collections.abc import Callable, Iterable
from typing import NoReturn, TypeVar

import streamlit as st

from perflake.ui.components import release, text, url

Option = TypeVar("Option")

_MOST_QUOTED = 200
_MODEL = "model"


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
    usual = str(default) if str(default) in by_word else next(iter(by_word))
    word = _select(label, name, {w: shown(one) for w, one in by_word.items()}, usual, "", help)
    if remember:
        url.write(name, word)
    return by_word[word or usual]


def optional(
    label: str,
    name: str,
    options: Iterable[str],
    placeholder: str,
    shown: Callable[[str], str] = str,
) -> str | None:
    """A choice that may be left empty."""
    return _select(label, name, {word: shown(word) for word in options}, None, placeholder)


def _select(
    label: str,
    name: str,
    labels: dict[str, str],
    default: str | None,
    placeholder: str,
    help: str | None = None,
) -> str | None:
    asked = url.read(name)
    if name == _MODEL and asked and asked not in labels:
        url.write(name, asked := _as_offered(asked, labels))
    is_missing = asked is not None and asked not in labels
    word = asked if asked in labels else None if is_missing and url.is_exact() else default
    st.selectbox(
        text.as_label(label),
        labels,
        None if word is None or default is None else 0,
        format_func=labels.__getitem__,
        help=help,
        placeholder=placeholder or "Choose one",
        key=url.bind(name, word),
    )
    if is_missing:
        _give_up(label, name, asked, None)
    return word


def _as_offered(model: str, offered: Iterable[str]) -> str:
    """The one option that is this model's family, or this model under its publisher's name."""
    names = (release.current().catalog.canonical("model", model), model.lower())
    meant = [one for one in offered if one in names or one.lower().endswith(f"/{names[1]}")]
    return meant[0] if len(meant) == 1 else model


def several(
    label: str,
    name: str,
    options: Iterable[str],
    placeholder: str,
    shown: Callable[[str], str] = str,
) -> tuple[str, ...]:
    offered, asked = list(options), url.read_list(name)
    missing = [word for word in asked if word not in offered]
    # What is missing stays in the field, where the visitor can remove it.
    kept = [word for word in asked if url.is_exact() or word in offered]
    st.multiselect(
        label,
        [*offered, *(word for word in missing if word in kept)],
        format_func=lambda word: word if word in missing else shown(word),
        placeholder=placeholder,
        key=url.bind(name, kept),
    )
    if missing:
        _give_up(label, name, missing[0], kept)
    return tuple(kept)


def _give_up(label: str, name: str, asked: str | None, instead: list[str] | None) -> None:
    if url.is_exact():
        text.end(f"{label}: this release has no {_quoted(asked)} here. Choose another.")
    url.write(name, instead)


def amount(
    label: str,
    name: str,
    placeholder: str,
    step: float,
    help: str | None = None,
    has_label: bool = True,
) -> float | None:
    """A number above zero, or None when the field is empty."""
    value = _number(asked := url.read(name))
    st.number_input(
        text.as_label(label),
        min_value=0.0,
        value=None,
        step=step,
        format="%g",
        placeholder=placeholder,
        help=help,
        label_visibility="visible" if has_label else "collapsed",
        key=url.bind(name, value),
    )
    if asked and not value:
        _refuse(label, "a number above 0, or empty", asked)
    return value


def size(label: str, name: str, default: int, least: int = 1) -> int:
    asked = url.read(name) or str(default)
    value = _number(asked)
    whole = int(value) if value is not None and value.is_integer() else None
    start = None if whole is None else 0  # A field that may be empty gets a button to clear it.
    st.number_input(text.as_label(label), 0, value=start, step=1, key=url.bind(name, whole))
    if whole is None or whole < least:
        _refuse(label, f"a whole number from {least}", asked)
    return whole


def _number(word: str | None) -> float | None:
    try:
        value = float(word or math.nan)
    except ValueError:
        return None
    return value if 0 <= value < 1e12 else None


def _refuse(label: str, expected: str, asked: str) -> NoReturn:
    text.end(f"{label} must be {expected}, but is {_quoted(asked)}.")


def _quoted(word: str | None) -> str:
    return f"“{(word or '')[:_MOST_QUOTED]}”"


def switch(label: str, name: str) -> bool:
    is_on = (url.read(name) or "").lower() == "true"
    st.toggle(label, key=url.bind(name, is_on))
    return is_on


def words(label: str, name: str, placeholder: str) -> str:
    value = url.read(name) or ""
    st.text_input(label, placeholder=placeholder, key=url.bind(name, value))
    return value


def passage(label: str, name: str, default: str) -> str:
    value = default if (written := url.read(name)) is None else written
    st.text_area(label, height=170, max_chars=8000, key=url.bind(name, value))
    return value
