"""One target's table of one op, as curves, a heat map and a roofline."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from perflake.warehouse import sql
from perflake.warehouse.analysis import targets
from perflake.warehouse.analysis.targets import Target
from perflake.warehouse.catalog.kernel_columns import IMPLEMENTATION_COLUMNS, WHEN_ABSENT
from perflake.warehouse.catalog.op import TARGET, Op
from perflake.warehouse.catalog.ops import op_of
from perflake.warehouse.catalog.relation import POLARS_TYPES
from perflake.warehouse.snapshot import Snapshot

Shape = Mapping[str, Any]

_BINS_PER_OCTAVE = 3  # of the roofline, which then has about a thousand points at most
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
    """The usual target after its version before; else twice, for two dtypes; else after another."""
    to = usual_target(held)
    others = [target for target in held if target != to]
    earlier = [t for t in others if (t.hardware, t.framework) == (to.hardware, to.framework)]
    if not earlier and len(Table.of_target(snapshot, op, to).dtypes()) > 1:
        return to, to
    return usual_target(earlier or others or [to]), to


def free_sizes(series: pl.DataFrame, shape: Shape) -> list[str]:
    """The sizes that have other values while the rest of a shape stays, those with most first."""

    def values(name: str) -> int:
        others = (
            pl.col(other).eq_missing(value) for other, value in shape.items() if other != name
        )
        return series.filter(True, *others).height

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
    def _schema(self) -> pl.Schema:
        columns = self.snapshot.release.tables[f"kernels.{self.pieces['op'][0]}"].columns
        return pl.Schema({name: POLARS_TYPES[kind] for name, kind in columns.items()})

    @cached_property
    def op(self) -> Op:
        return op_of(self.pieces["op"][0], self._schema.names())

    @property
    def target(self) -> Target:
        return Target(*self.pieces.select(TARGET).row(0))

    @cached_property
    def axis(self) -> str | None:
        sizes = (name for name in self.op.key_of(self._schema) if self._schema[name].is_integer())
        return self.op.axis or next(sizes, None)

    @cached_property
    def line_columns(self) -> list[str]:
        """What tells the lines of one chart apart: dtypes and implementations."""
        drawn = (*self.op.dtype_columns, *IMPLEMENTATION_COLUMNS)
        return [name for name in self.op.key_of(self._schema) if name in drawn]

    @cached_property
    def shape_columns(self) -> list[str]:
        """What must be fixed to have a curve along the axis."""
        others = (*self.line_columns, self.axis, *self.op.tied_to_axis)
        return [name for name in self.op.key_of(self._schema) if name not in others]

    def _query(self, query: str, where: Shape) -> pl.DataFrame:
        """`query` reads `timings`, in which `is_error` marks the rows that analyses leave out."""
        conditions = "".join(
            f" and ({sql.identifier(name)} is not distinct from $v{n}"
            + (
                f" or {sql.identifier(name)} is null)"
                if WHEN_ABSENT.get(name, ...) == value
                else ")"
            )
            for n, (name, value) in enumerate(where.items())
        )
        rates = "".join(f", null::double as {name}" for name in _RATES if not self.op.cost)
        return self.snapshot.frame(
            f"""
            with timings as (
                select rows.*, errors.source_row is not null or latency_ms = 0 as is_error{rates}
                from {sql.relation_name(self.op.table)} as rows
                left join (
                    select distinct file_id, source_row from quality.findings
                    where severity = 'error' and list_contains($files, file_id)
                ) as errors using (file_id, source_row)
                where list_contains($files, file_id)
                    and list_contains($datasets, dataset_id){conditions}
            )
            {query}
            """,
            files=self.pieces["file_id"].to_list(),
            datasets=self.pieces["dataset_id"].to_list(),
            **{f"v{n}": value for n, value in enumerate(where.values())},
        )

    def dtypes(self) -> list[str]:
        """As `compare` takes them."""
        if not self.op.dtype_columns:
            return []
        found = self._query(f"select distinct {_listed(self.op.dtype_columns)} from timings", {})
        return sorted("/".join(row) for row in found.drop_nulls().rows())

    def series(self) -> pl.DataFrame:
        """Each combination of the shape columns, with its number of `points`."""
        listed = _listed(self.shape_columns)
        return self._query(f"select {listed} count(*) as points from timings group by all", {})

    def medians(self, by: Sequence[str], where: Shape) -> pl.DataFrame:
        """Repeats as their median, with the source of the middle one. Errors stand apart."""
        return self._query(
            f"""
            select {_listed(by)} is_error,
                median(latency_ms) as latency_ms, median(tflops) as tflops,
                median(gbytes_per_s) as gbytes_per_s,
                median(roofline_fraction) as roofline_fraction,
                count(*) as repeats, list_distinct(flatten(list(flags))) as flags,
                unnest(list(struct_pack(file_id, source_row) order by latency_ms)[
                    (count(*) + 1) // 2
                ])
            from timings
            group by {_listed(by)} is_error
            order by {_listed(by)} is_error
            """,
            where,
        )

    def roofline(self, where: Shape) -> pl.DataFrame:
        """Real rows: one from each occupied patch of the chart, and the flagged ones."""
        return self._query(
            f"""
            select {_listed([*self.shape_columns, *filter(None, [self.axis])])}
                latency_ms, tflops, gbytes_per_s, roofline_fraction, flags, file_id, source_row,
                1000 * tflops / gbytes_per_s as intensity
            from timings
            where tflops > 0 and gbytes_per_s > 0
            qualify row_number() over (
                partition by if(len(flags) > 0, null, [
                    round({_BINS_PER_OCTAVE} * log2(intensity)),
                    round({_BINS_PER_OCTAVE} * log2(tflops))
                ])
                order by source_row
            ) <= if(len(flags) > 0, {_MOST_FLAGGED}, 1)
            """,
            where,
        )

    def rows(self, where: Shape) -> pl.DataFrame:
        """Those with these values, fastest first."""
        return self._query("from timings order by is_error, latency_ms", where)

    def row(self, where: Shape) -> dict[str, Any] | None:
        found = self.rows(where)
        return found.row((found.height - 1) // 2, named=True) if found.height else None


def _listed(columns: Sequence[str]) -> str:
    return "".join(f"{sql.identifier(name)}, " for name in columns)
