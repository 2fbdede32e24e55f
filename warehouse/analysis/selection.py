"""Choosing serving runs by KEY=VALUE, as a person types them."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl

from perflake.warehouse.catalog.names import KINDS, Catalog, Kind
from perflake.warehouse.catalog.setup import SETUP_COLUMNS
from perflake.warehouse.errors import UsageError

_SHORT = {"version": "framework_version", "model": "model_family"}
_KINDS: dict[str, Kind] = {**KINDS, "model_family": "model"}
_COLUMNS = ({*SETUP_COLUMNS, "model_family", "source", "tool"}) - {"settings", "caveats"}
_SETTING = "settings."
_LENGTHS = {"input_tokens": "in", "output_tokens": "out"}
_MOST_LISTED = 12


def field(key: str) -> str:
    """The column or the `settings.NAME` that a key stands for."""
    if (name := _SHORT.get(key, key)) not in _COLUMNS and not name.startswith(_SETTING):
        raise UsageError(
            f"{key!r} is no key. Use version, framework, hardware, precision, source, model, "
            f"another column of a set-up in serving.runs, or {_SETTING}NAME."
        )
    return name


def _as_text(name: str) -> pl.Expr:
    if name.startswith(_SETTING):
        return pl.col("settings").map.get(name.removeprefix(_SETTING))
    return pl.col(name).cast(pl.String)


def values_in(frames: Iterable[pl.LazyFrame], name: str) -> list[str]:
    stated = _as_text(name).drop_nulls().unique()
    return sorted({value for rows in frames for value in rows.select(stated).collect().to_series()})


def some_of(held: list[str]) -> str:
    more = f" and {len(held) - _MOST_LISTED:,} more" * (len(held) > _MOST_LISTED)
    return ", ".join(held[:_MOST_LISTED]) + more


@dataclass(frozen=True)
class Selection:
    """An empty value chooses the runs that do not state the field."""

    typed: Mapping[str, str]
    catalog: Catalog

    def __str__(self) -> str:
        return " ".join(f"{key}={value}" for key, value in self.typed.items())

    @cached_property
    def fields(self) -> dict[str, str]:
        return {field(key): value.strip() for key, value in self.typed.items()}

    @property
    def condition(self) -> pl.Expr:
        """On the runs of `figures.runs`."""
        return pl.all_horizontal(True, *(self._has(*pair) for pair in self.fields.items()))

    def _has(self, name: str, value: str) -> pl.Expr:
        stated = _as_text(name)
        if not value:
            return stated.is_null()
        if name == "source":  # A path stands for all that was ingested from it or from below it.
            # Path.expanduser would raise for a `~name` that is nobody's home.
            path = str(Path(os.path.expanduser(value)).resolve())  # noqa: PTH111
            places = pl.col("source", "origin")
            is_below = pl.any_horizontal(places == path, places.str.starts_with(f"{path}/"))
            return ((stated == value) | is_below).fill_null(False)
        if name == "request_rate":
            return pl.col(name).eq_missing(pl.lit(value).cast(pl.Float64, strict=False)) & (
                stated.is_not_null()
            )
        if name in _LENGTHS and value.isdecimal():  # Answers show the workload's rounded length.
            shown = pl.col("workload").str.contains(rf"(^| ){int(value):,} {_LENGTHS[name]}\b")
            return (stated.eq_missing(value) | shown).fill_null(False)
        if name == "framework_version":
            stated, value = stated.str.strip_prefix("v"), value.removeprefix("v")
        elif name in _KINDS:
            value = self.catalog.canonical(_KINDS[name], value) or value
        return stated.str.to_lowercase().eq_missing(value.lower())

    def why_none(self, runs: pl.LazyFrame) -> str:
        """If it chooses none of these runs: the values that they have for the key at fault."""
        for key, (name, value) in zip(self.typed, self.fields.items(), strict=False):
            if (left := runs.filter(self._has(name, value))).head(1).collect().is_empty():
                held = some_of(values_in([runs], name))
                there = f"The runs have {held}." if held else f"None states its {key}."
                return f"No run has {self}. {there}"
            runs = left
        return "The release has no serving runs."
