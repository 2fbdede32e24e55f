"""Comparing two targets, or two dtypes, shape by shape."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import cycle
from typing import Any

import polars as pl

from perflake.warehouse.analysis import targets
from perflake.warehouse.analysis.dtypes import TAKEN_FOR_BF16, dtype_named, is_taken_for_bf16
from perflake.warehouse.analysis.regions import regions
from perflake.warehouse.analysis.targets import Target
from perflake.warehouse.analysis.timings import Timings, fastest
from perflake.warehouse.analysis.verdicts import THRESHOLD, judge
from perflake.warehouse.catalog import timing
from perflake.warehouse.catalog.kernel_columns import IMPLEMENTATION_COLUMNS
from perflake.warehouse.catalog.names import Catalog
from perflake.warehouse.catalog.op import Op
from perflake.warehouse.errors import PerflakeError, UsageError
from perflake.warehouse.snapshot import Snapshot
from perflake.warehouse.words import counted

Row = dict[str, Any]


@dataclass(frozen=True)
class Side:
    target: Target
    dtype: str | None = None
    """To compare dtypes: one for all of the op's dtype columns, or one for each, as `bf16/fp8`."""

    def __str__(self) -> str:
        return f"{self.target} {self.dtype}" if self.dtype else str(self.target)


@dataclass(frozen=True)
class _Measured:
    """One side's median latency for each shape and kernel."""

    side: Side
    pieces: pl.DataFrame
    medians: pl.DataFrame
    dtypes: Mapping[str, str | None]
    """The dtype that was asked for, by column."""
    is_float16_taken_for_bf16: bool = False

    def methods(self, paired: Row) -> str:
        """How the rows of the `paired` dtypes were timed, unless this side asked for others."""
        dtype = next(iter((self.dtypes or paired).values()), None)
        known = {timing.method_for(method, dtype) for method in self.pieces["timing_method"]}
        return " and ".join(sorted(method or timing.UNKNOWN for method in known))


@dataclass
class Comparison:
    op: Op
    base: _Measured
    to: _Measured
    shape: list[str]
    """The columns that two rows must share to be a pair, besides the dtype columns."""
    pairs: pl.DataFrame
    """The dtype and shape columns, `base_ms`, `to_ms` and `ratio`. NULL where a side lacks it."""
    threshold: float
    notes: list[str] = field(default_factory=list)

    def dtype_of(self, row: Row) -> str | None:
        """A row's dtypes as `Side` takes them, or None for an op that has no dtype."""
        return "/".join(str(row[column]) for column in self.op.dtype_columns) or None

    def _named(self, row: Row) -> str:
        return self.dtype_of(row) or self.op.name

    def _by_dtype(self) -> Iterator[tuple[Row, pl.DataFrame]]:
        columns = list(self.op.dtype_columns)
        groups = self.pairs.partition_by(columns) if columns else [self.pairs]
        for rows in sorted(groups, key=lambda rows: [str(rows[c][0]) for c in columns]):
            yield {column: rows[column][0] for column in columns}, rows

    @cached_property
    def verdicts(self) -> list[Row]:
        """A row for each dtype that has pairs."""
        return [
            {
                **dtypes,
                **asdict(judge(rows["ratio"].drop_nulls().to_numpy(), self.threshold)),
                "only_base": rows["to_ms"].null_count(),
                "only_to": rows["base_ms"].null_count(),
                "base": str(self.base.side),
                "to": str(self.to.side),
                "warning": timing.difference(self.base.methods(dtypes), self.to.methods(dtypes)),
            }
            for dtypes, rows in self._by_dtype()
            if rows["ratio"].count()
        ]

    def slower(self) -> list[str]:
        """The dtypes with that verdict."""
        return [self._named(row) for row in self.verdicts if row["verdict"] == "slower"]

    def may_be_slower(self) -> list[str]:
        """The dtypes that are unclear, with a median above the threshold."""
        return [
            self._named(row)
            for row in self.verdicts
            if row["verdict"] == "unclear" and row["median_ratio"] > 1 + self.threshold
        ]

    def regions(self) -> list[Row]:
        return [
            dtypes | {"region": str(region)} | asdict(region.judgement)
            for dtypes, rows in self._by_dtype()
            if rows["ratio"].count()
            for region in regions(rows.drop_nulls("ratio"), self.shape, self.threshold)
        ]

    def worst(self, count: int) -> list[Row]:
        """For each dtype, the shapes with the highest ratio."""
        order = list(dict.fromkeys(["ratio", *self.shape, *self.pairs.columns]))
        return [
            row
            for _, rows in self._by_dtype()
            for row in rows.drop_nulls("ratio").sort(order, descending=True).head(count).to_dicts()
        ]

    def warnings(self) -> list[str]:
        found = [f"{self._named(row)}: {row['warning']}" for row in self.verdicts if row["warning"]]
        for dtypes, rows in self._by_dtype():
            if not rows["ratio"].count():
                shapes = counted(rows.height, "shape")
                found.append(f"{self._named(dtypes)}: none of its {shapes} has a partner.")
        for measured in (self.base, self.to):
            side, pieces = measured.side.target, measured.pieces
            if measured.is_float16_taken_for_bf16:
                found.append(f"{side}: {TAKEN_FOR_BF16}")
            if errors := int(pieces["error_rows"].sum()):
                found.append(f"{side}: {counted(errors, 'row')} with an error-level flag left out.")
            if (pooled := pieces["dataset_id"].n_unique()) > 1:
                found.append(f"{side}: {pooled} datasets are pooled as repeats.")
        shared = {*self.base.pieces["rows_hash"]} & {*self.to.pieces["rows_hash"]}
        if shared and self.base.side.target != self.to.side.target:
            found.append("Both targets hold the very same rows: one measurement under two labels.")
        return list(dict.fromkeys([*found, *self.notes]))


def compare(
    snapshot: Snapshot, op_name: str, base: Side, to: Side, threshold: float = THRESHOLD
) -> Comparison:
    pieces = [targets.pieces_of(snapshot, op_name, side.target) for side in (base, to)]
    tables = [Timings.of(snapshot, its).stored for its in pieces]
    # Until a release unifies them, two parts may disagree on the columns that are not declared.
    blank = pl.concat((table.clear() for table in tables), how="diagonal_relaxed")
    timings = [Timings(op_name, pl.concat([blank, t], how="diagonal_relaxed")) for t in tables]
    op, key = timings[0].op, timings[0].key
    kernel = [name for name in key if name in IMPLEMENTATION_COLUMNS]
    shape = [name for name in key if name not in (*kernel, *op.dtype_columns)]

    first, second = (
        _measure(snapshot.catalog, *of_side)
        for of_side in zip((base, to), pieces, timings, strict=True)
    )
    # Upstream has renamed some operations. Two sides that have one name each are paired
    # regardless of it, provided that one of the names is the op's own.
    names = [{*side.medians["op_name"].unique()} for side in (first, second)]
    if len(names[0]) == len(names[1]) == 1 and (
        names[0] == names[1] or op.name in names[0] | names[1]
    ):
        shape.remove("op_name")
    # A column that only one side fills cannot tell which rows are partners.
    unfilled = [c for c in shape if not (first.medians[c].count() and second.medians[c].count())]
    shape, kernel = [c for c in shape if c not in unfilled], [*kernel, *unfilled]
    before = first.medians.with_columns(**{c: pl.lit(d) for c, d in second.dtypes.items()})
    pairs, notes = _pair(op, before, second.medians, [*op.dtype_columns, *shape], kernel)
    return Comparison(op, first, second, shape, pairs, threshold, notes)


def _measure(catalog: Catalog, side: Side, pieces: pl.DataFrame, timings: Timings) -> _Measured:
    # On tables of this size, the streaming engine takes a third longer.
    op, medians = timings.op, timings.medians().collect(engine="in-memory")
    if not side.dtype:
        return _Measured(side, pieces, medians, {})
    words = side.dtype.split("/")
    if len(words) not in (1, len(op.dtype_columns)) or not op.dtype_columns:
        raise UsageError(
            f"{op.name} has the dtype columns {'/'.join(op.dtype_columns) or '(none)'}."
        )
    asked = [
        (column, word, {*medians[column].unique()})
        for column, word in zip(op.dtype_columns, cycle(words), strict=False)
    ]
    dtypes = {column: dtype_named(word, held, catalog) for column, word, held in asked}
    if (chosen := medians.filter(**dtypes)).is_empty():
        others = sorted("/".join(map(str, row)) for row in medians.select(*dtypes).unique().rows())
        raise PerflakeError(
            f"{side.target} has no {op.name} rows in {side.dtype}. "
            f"It has: {', '.join(others) or 'none'}."
        )
    is_taken = any(is_taken_for_bf16(word, held) for _, word, held in asked)
    return _Measured(side, pieces, chosen, dtypes, is_taken)


def _pair(
    op: Op, base: pl.DataFrame, to: pl.DataFrame, shape: list[str], kernel: list[str]
) -> tuple[pl.DataFrame, list[str]]:
    """Pair like kernels where both sides have them, and otherwise each side's fastest."""

    def joined(base: pl.DataFrame, to: pl.DataFrame, on: list[str]) -> pl.DataFrame:
        sides = (
            rows.select(*on, pl.col("latency_ms").alias(name))
            for rows, name in ((base, "base_ms"), (to, "to_ms"))
        )
        pairs = next(sides).join(next(sides), on=on, how="full", nulls_equal=True, coalesce=True)
        return pairs.with_columns(ratio=pl.col("to_ms") / pl.col("base_ms"))

    def best(rows: pl.DataFrame) -> pl.DataFrame:
        has_one_kernel = all(rows[name].eq_missing(rows[name].first()).all() for name in kernel)
        return rows if has_one_kernel else fastest(rows.select(*shape, "latency_ms"), shape)

    if op.kernels_are_stages:
        return joined(base, to, [*shape, *kernel]), []
    best_base, best_to = best(base), best(to)
    by_shape = joined(best_base, best_to, shape)
    if (best_base.height, best_to.height) == (base.height, to.height):
        return by_shape, []

    like = joined(base, to, [*shape, *kernel]).drop_nulls("ratio")
    rest = by_shape.join(like, on=shape, how="anti", nulls_equal=True)
    note = (
        "Some shapes were timed with several kernels. Kernels of the same name are paired; where "
        "there are none, the fastest on each side is."
    )
    return pl.concat([like, rest], how="diagonal"), [note]
