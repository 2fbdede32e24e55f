"""One target's table of one op, as curves, a heat map and a roofline."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from perflake.warehouse.analysis import targets
from perflake.warehouse.analysis.targets import Target
from perflake.warehouse.analysis.timings import MIDDLE_ROW, Timings, fastest
from perflake.warehouse.catalog.kernel_columns import IMPLEMENTATION_COLUMNS
from perflake.warehouse.catalog.op import TARGET, Op
from perflake.warehouse.snapshot import Snapshot

Shape = Mapping[str, Any]

_BINS_PER_OCTAVE = 3  # With bins this wide, the roofline has about a thousand points at most.
_MOST_FLAGGED = 300
_RATES = ("tflops", "gbytes_per_s", "roofline_fraction")


def targets_of(snapshot: Snapshot) -> dict[str, dict[Target, int]]:
    """By op, the rows of each target. A timing method is named only where it tells two apart."""
    found = snapshot.frame("""
        select op, hardware, framework, framework_version,
            if(count(timing_method) over target > 1, timing_method, null) as method,
            row_count
        from (
            select op, hardware, framework, framework_version, timing_method,
                sum(row_count)::bigint as row_count
            from kernels.datasets
            group by all
        )
        window target as (partition by op, hardware, framework, framework_version)
        order by all
    """)
    held: dict[str, dict[Target, int]] = {}
    for op, *target, rows in found.rows():
        held.setdefault(op, {})[Target(*target)] = rows
    return held


def usual_target(held: Collection[Target]) -> Target:
    """The newest version of the most common device and engine, where the lake has those."""
    return max(
        held,
        key=lambda target: (
            target.hardware == "h200_sxm",
            target.framework == "vllm",
            targets.version_order(target.framework_version),
        ),
    )


def usual_pair(snapshot: Snapshot, op: str, held: Collection[Target]) -> tuple[Target, Target]:
    """A base for the usual target: its previous version, or itself in two dtypes, or any other."""
    to = usual_target(held)
    others = [target for target in held if target != to]
    earlier = [t for t in others if (t.hardware, t.framework) == (to.hardware, to.framework)]
    if not earlier and len(Table.of_target(snapshot, op, to).dtypes()) > 1:
        return to, to
    return usual_target(earlier or others or [to]), to


def free_sizes(series: pl.DataFrame, shape: Shape) -> list[str]:
    """The sizes that have other values while the rest of a shape stays, those with most first."""

    def values(name: str) -> int:
        return series.filter(_matches({n: v for n, v in shape.items() if n != name})).height

    sizes = [name for name in shape if series[name].dtype.is_integer() and values(name) > 1]
    return sorted(sizes, key=values, reverse=True)


@dataclass
class Table:
    """It opens only its own parts, so a page costs the same in a lake of any size."""

    snapshot: Snapshot
    pieces: pl.DataFrame

    @classmethod
    def of_target(cls, snapshot: Snapshot, op: str, target: Target) -> "Table":
        return cls(snapshot, targets.pieces_of(snapshot, op, target))

    @cached_property
    def _timings(self) -> Timings:
        return Timings.of(self.snapshot, self.pieces)

    @property
    def op(self) -> Op:
        return self._timings.op

    @property
    def target(self) -> Target:
        return Target(*self.pieces.select(TARGET).row(0))

    @cached_property
    def axis(self) -> str | None:
        sizes = (name for name in self._timings.key if self._timings.schema[name].is_integer())
        return self.op.axis or next(sizes, None)

    @cached_property
    def line_columns(self) -> list[str]:
        """What tells the lines of one chart apart: dtypes and implementations."""
        drawn = (*self.op.dtype_columns, *IMPLEMENTATION_COLUMNS)
        return [name for name in self._timings.key if name in drawn]

    @cached_property
    def shape_columns(self) -> list[str]:
        """What must be fixed to have a curve along the axis."""
        others = (*self.line_columns, self.axis, *self.op.tied_to_axis)
        return [name for name in self._timings.key if name not in others]

    def dtypes(self) -> list[str]:
        """The table's dtypes, as `compare` takes them."""
        if not self.op.dtype_columns:
            return []
        found = self._timings.rows.select(self.op.dtype_columns).unique().drop_nulls().collect()
        return sorted("/".join(row) for row in found.rows())

    def series(self) -> pl.DataFrame:
        """Each combination of the shape columns, with its number of `points`."""
        return self._timings.rows.group_by(self.shape_columns).len("points").collect()

    def rows(self, where: Shape) -> pl.DataFrame:
        """The rows with these values, fastest first."""
        return self._timings.rows.filter(_matches(where)).sort("is_error", "latency_ms").collect()

    def medians(self, by: Sequence[str], where: Shape) -> pl.DataFrame:
        """One latency for each value of `by`, with its source. Errors are points of their own."""
        latency = pl.col("latency_ms")
        rates = (
            # A rate is work over time, and all repeats do the same work.
            ((pl.col(name) * latency).max() / latency.median() if self.op.cost else pl.lit(None))
            .cast(pl.Float64)
            .alias(name)
            for name in _RATES
        )
        flags = pl.col("flags").explode().drop_nulls().unique().sort()
        medians = self._timings.medians(
            *rates, pl.len().alias("repeats"), flags, MIDDLE_ROW, with_errors=True
        )
        points = [*by, "is_error"]
        return fastest(medians.filter(_matches(where)).collect(), points).sort(points)

    def timing(self, shape: Shape, latency_ms: float, like: Shape) -> dict[str, Any]:
        """The source of one of a shape's medians. Of equal ones, that of the kernel most `like`."""
        key = self._timings.key
        medians = self.medians(key, {n: v for n, v in shape.items() if n in key})
        its = medians.filter(is_error=False, latency_ms=latency_ms).to_dicts()
        return max(its, key=lambda row: sum(row[name] == like.get(name) for name in key))

    def roofline(self, where: Shape) -> pl.DataFrame:
        """Real rows: one from each occupied patch of the chart, and the flagged ones."""
        is_flagged = pl.col("flags").list.len() > 0
        patch = (pl.col("intensity", "tflops").log(2) * _BINS_PER_OCTAVE).round()
        shape = [*self.shape_columns, *filter(None, [self.axis])]
        return (
            self._timings.rows.filter(
                _matches(where), pl.col("tflops") > 0, pl.col("gbytes_per_s") > 0
            )
            .select(*shape, "latency_ms", *_RATES, "flags", "file_id", "source_row")
            .with_columns(intensity=1000 * pl.col("tflops") / pl.col("gbytes_per_s"))
            .sort("source_row")
            .filter(
                pl.when(is_flagged)
                .then(is_flagged.cum_sum() <= _MOST_FLAGGED)
                .otherwise(pl.struct(patch, is_flagged).is_first_distinct())
            )
            .collect()
        )


def _matches(where: Shape) -> pl.Expr:
    return pl.all_horizontal(True, *(pl.col(n).eq_missing(value) for n, value in where.items()))
