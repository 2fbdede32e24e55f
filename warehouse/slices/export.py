"""Writing a slice as one DuckDB file, and telling its maker how it differs from the lake."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb
import polars as pl

from perflake.warehouse import sql
from perflake.warehouse.catalog.dictionary import RELATIONS
from perflake.warehouse.catalog.op import TARGET
from perflake.warehouse.catalog.ops import op_of
from perflake.warehouse.catalog.relation import Relation
from perflake.warehouse.catalog.relations import serving_views, tables, trends, views
from perflake.warehouse.catalog.relations.serving import RUNS
from perflake.warehouse.catalog.relations.slices import SLICE
from perflake.warehouse.errors import PerflakeError, UsageError
from perflake.warehouse.releases import database
from perflake.warehouse.slices.chosen import Chosen
from perflake.warehouse.slices.filter import Filter
from perflake.warehouse.slices.tables import LEFT_EMPTY, Slice
from perflake.warehouse.snapshot import Snapshot
from perflake.warehouse.storage import atomic
from perflake.warehouse.words import counted

# Whoever gets the file has only its comments to go by.
_REMARKS = {
    "In this slice, runs are judged only against each other.": (
        serving_views.STANDINGS,
        serving_views.POINTS,
        serving_views.PARETO,
    ),
    "This slice has only those that rest on its own rows alone.": (
        tables.COMPARISONS,
        tables.REGRESSIONS,
        trends.SERIES,
        trends.CANDIDATES,
        trends.CHANGES,
    ),
    "A slice leaves it empty.": (
        *LEFT_EMPTY,
        *views.ESTIMATES,
        views.EXPECTATIONS,
        views.FAILING_CHECKS,
        views.SWEEP_STATUS,
    ),
}
_ANY_OTHER = "This file holds only a slice of that; see lineage.slice."


@dataclass(frozen=True)
class Exported:
    runs: int
    kernel_rows: int
    file_ids: list[str]
    notes: list[str]
    """For its maker alone, since they tell of rows outside the slice."""


def export(
    snapshot: Snapshot, terms: Sequence[tuple[str, str]], path: Path, with_own_prices: bool = False
) -> Exported:
    """The file is new and is given only the slice's rows, so its bytes hold no others."""
    part = Slice(Chosen(snapshot, Filter(terms, snapshot.catalog)), with_own_prices)
    _require_rows(part)
    with atomic.replacing(path) as aside:
        database.build_from(_tables(part), map(_remarked, views.VIEWS), aside)
        return Exported(
            part[RUNS]["duplicate_of"].null_count(),
            int(part[tables.PIECES]["row_count"].sum()),
            part[tables.FILES]["file_id"].to_list(),
            [*_notes(part, aside)],
        )


def _require_rows(part: Slice) -> None:
    wanted, release = part.chosen.filter, part.chosen.snapshot.release
    if not (wanted.admits_runs or wanted.admits_kernels):
        raise UsageError(
            f"No row can have {wanted}: only kernel tables have an op, and they have no other keys "
            "than source, hardware, framework, version, precision and kv_precision."
        )
    if part[tables.FILES].is_empty():
        why = wanted.why_none(part.chosen.candidates())
        raise PerflakeError(f"Nothing in release {release.number} has {wanted}. {why}")


def _tables(part: Slice) -> Iterator[tuple[Relation, pl.DataFrame]]:
    """One at a time, so that only one kernel table is in memory."""
    ops = part.chosen.pieces.partition_by("op", as_dict=True)
    filled = {f"kernels.{op}": pieces for (op,), pieces in ops.items()}
    for name, relation in RELATIONS.items():
        if name not in filled and relation not in views.VIEWS:
            yield _remarked(relation), part[relation]
    yield SLICE, part[SLICE]
    stored = database.relations_of(part.chosen.snapshot.release)
    for name, pieces in filled.items():
        rows = stored[name].conform(part.chosen.kernel_rows(pieces).collect())
        # Even the name of a column may be another source's secret.
        used = [column for column in stored[name].columns if rows[column.name].count()]
        op = op_of(name.removeprefix("kernels."), (column.name for column in used))
        relation = op.relation.with_undeclared(used)
        yield _remarked(relation), relation.conform(rows)


def _remarked(relation: Relation) -> Relation:
    remark = next((words for words, its in _REMARKS.items() if relation in its), _ANY_OTHER)
    return replace(relation, description=f"{relation.description} {remark}")


def _notes(part: Slice, written: Path) -> Iterator[str]:
    chosen = part.chosen
    files = part[tables.FILES].lazy().select("source", "origin")
    for term in chosen.filter.unmet([*chosen.taken(), files]):
        yield f"No row of the slice has {term}."
    for noun, rows in (("run", chosen.runs), ("kernel table", chosen.pieces)):
        if copies := int(rows["stands_in"].sum()):
            yield f"Counted here, as the original is in another source: {counted(copies, noun)}."
    if revived := _no_longer_superseded(part, written):
        yield f"Ranked here, though superseded from outside the slice: {counted(revived, 'run')}."
    for noun, count in _left_out(part).items():
        if count:
            yield f"Left out, for resting on rows outside the slice: {counted(count, noun)}."
    if len(part.unpriced):
        yield (
            f"Costs are NULL on {', '.join(part.unpriced)}, whose prices may be private. "
            "--own-prices adds those of perflake.toml, and --where source=NAME a price list."
        )


def _no_longer_superseded(part: Slice, written: Path) -> int:
    if part[RUNS].is_empty():
        return 0
    query = "select run_id from serving.standings where standing = $standing"
    with duckdb.connect(written, read_only=True, config=sql.OFFLINE) as connection:
        current = pl.DataFrame(connection.sql(query, params={"standing": "current"}).pl())
    superseded = part.chosen.snapshot.frame(query, standing="superseded")
    return current.join(superseded, on="run_id").height


def _left_out(part: Slice) -> dict[str, int]:
    slower = part.of_lake(tables.REGRESSIONS).join(
        part[tables.PIECES], on=("op", *TARGET), how="semi"
    )
    changes = part.of_lake(trends.CHANGES, part.has(RUNS, "run_id", as_="run_id_after"))
    return {
        "kernel regression": slower.join(part[tables.COMPARISONS], on="inputs", how="anti").height,
        "serving change": changes.filter(~part.has(trends.SERIES, "series_id"))[
            "change_id"
        ].n_unique(),
    }
