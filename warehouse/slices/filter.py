"""Choosing serving runs and kernel rows alike by KEY=VALUE."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property

import polars as pl

from perflake.warehouse.analysis import selection
from perflake.warehouse.analysis.selection import Selection
from perflake.warehouse.catalog.names import Catalog, slug
from perflake.warehouse.catalog.op import TARGET, Op
from perflake.warehouse.errors import UsageError

OF_TABLES = ("source", "op", *TARGET)
"""The fields that all kernel rows of a piece share."""
OF_KERNEL_ROWS = ("precision", "kv_precision")
"""The fields in which they may differ."""

_KV_CACHE = "kv_cache_dtype"
_PROJECTIONS = "gemm_type"
_NEAR = 0.5  # `h2000` is this much like `h200_sxm`.


@dataclass(frozen=True)
class Filter:
    """A row must meet every key, with any of the key's values. A row that lacks a key fails it."""

    terms: Sequence[tuple[str, str]]
    catalog: Catalog

    def __str__(self) -> str:
        return " ".join(f"{key}={value}" for key, value in self.terms)

    @cached_property
    def values(self) -> dict[str, list[str]]:
        """By field, in the order in which they narrow the rows down most cheaply."""
        found: dict[str, list[str]] = {}
        for key, value in self.terms:
            found.setdefault(_field(key), []).append(value)
        return dict(sorted(found.items(), key=lambda item: item[0] in OF_KERNEL_ROWS))

    @property
    def admits_runs(self) -> bool:
        return "op" not in self.values

    @property
    def admits_kernels(self) -> bool:
        return self.values.keys() <= {*OF_TABLES, *OF_KERNEL_ROWS}

    @property
    def admits_files(self) -> bool:
        """Whether it names only sources, and so takes all that their files hold."""
        return self.values.keys() == {"source"}

    @property
    def cuts_tables(self) -> bool:
        return not self.values.keys().isdisjoint(OF_KERNEL_ROWS)

    def on(self, fields: Collection[str]) -> pl.Expr:
        """What it asks of some fields. `source` needs the column `origin` too."""
        conditions = (
            pl.any_horizontal(self.has(name, value) for value in values)
            for name, values in self.values.items()
            if name in fields
        )
        return pl.all_horizontal(True, *conditions)

    def has(self, name: str, value: str) -> pl.Expr:
        if name == "op":
            return pl.col("op") == slug(value.strip().removeprefix("kernels."))
        return Selection({name: value}, self.catalog).condition

    def unmet(self, kinds: Sequence[pl.LazyFrame]) -> Iterator[str]:
        """The terms that no row of these frames meets."""
        for key, value in self.terms:
            name = _field(key)
            if not _any_in([rows.filter(self.has(name, value)) for rows in _having(name, kinds)]):
                yield f"{key}={value}"

    def why_none(self, kinds: Sequence[pl.LazyFrame]) -> str:
        """If it chooses no row of these frames: the values that they have for the key at fault."""
        for place, (name, values) in enumerate(self.values.items()):
            able = _having(name, kinds)
            kinds = [rows.filter(self.on([name])) for rows in able]
            if not _any_in(kinds):
                whose = "The rows that meet the keys before it" if place else "The release's rows"
                if not (held := selection.values_in(able, name)):
                    return f"{whose} state no {name}."
                near = get_close_matches(values[0].lower(), held, cutoff=_NEAR)
                nearest_first = [*dict.fromkeys([*near, *held])]
                return f"{whose} have the {name} {selection.some_of(nearest_first)}."
        return "Those rows are copies of runs that the release counts under another set-up."


def _having(name: str, kinds: Sequence[pl.LazyFrame]) -> list[pl.LazyFrame]:
    return [rows for rows in kinds if name.partition(".")[0] in rows.collect_schema()]


def _any_in(kinds: Sequence[pl.LazyFrame]) -> bool:
    return any(rows.head(1).collect().height for rows in kinds)


def precisions(op: Op, columns: Collection[str]) -> dict[str, pl.Expr]:
    """`OF_KERNEL_ROWS`, from a table's dtype columns. As for a run, the weights' format counts."""
    others = (name for name in op.dtype_columns if name != _KV_CACHE)
    main = _PROJECTIONS if _PROJECTIONS in op.dtype_columns else next(others, None)
    return {
        field: (pl.col(name) if name and name in columns else pl.lit(None)).cast(pl.String)
        for field, name in zip(OF_KERNEL_ROWS, (main, _KV_CACHE), strict=True)
    }


def _field(key: str) -> str:
    try:
        return key if key == "op" else selection.field(key)
    except UsageError:
        raise UsageError(
            f"{key!r} is no key. Runs and kernel tables have source, hardware, framework, version, "
            "precision and kv_precision. Kernel tables also have op. Runs also have model, tool, "
            "the other columns of a set-up in serving.runs, and settings.NAME."
        ) from None
