"""Building the DuckDB file that shows one release."""

import json
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import duckdb
import polars as pl

from perflake.warehouse import ids, sql
from perflake.warehouse.catalog.dictionary import RELATIONS
from perflake.warehouse.catalog.ops import OPS, op_of
from perflake.warehouse.catalog.relation import Column, Relation
from perflake.warehouse.catalog.relations import views
from perflake.warehouse.catalog.relations.prices import INSTANCES, PRICES
from perflake.warehouse.catalog.relations.serving import RUNS
from perflake.warehouse.catalog.relations.serving_views import RESULT_FIGURES, STANDINGS
from perflake.warehouse.catalog.relations.sweeps import PROVIDERS
from perflake.warehouse.catalog.relations.tables import TABLES
from perflake.warehouse.releases import checked_reads, manifests
from perflake.warehouse.releases.manifests import Release, Table
from perflake.warehouse.releases.stamp import stamp
from perflake.warehouse.storage import hashed, journal
from perflake.warehouse.storage.lake import Lake
from perflake.warehouse.storage.store import each

# Up to this many rows, a table that is not a kernel table is copied into the file. Copying more
# would make every release cost as much as the lake is large.
NATIVE_ROWS = 20_000


def relations_of(release: Release) -> dict[str, Relation]:
    """The declared relations, with the kinds and columns that only this release knows."""
    found = dict(RELATIONS)
    for name, table in release.tables.items():
        declared = found.get(name) or op_of(name.removeprefix("kernels."), table.columns).relation
        found[name] = declared.with_undeclared(
            Column.undeclared(column, sql_type) for column, sql_type in table.columns.items()
        )
    return found


@dataclass(frozen=True)
class _Definition:
    kind: Literal["table", "view"]
    relation: Relation
    query: str
    copies: Collection[str] | None = None
    """The parts that it reads as it is made, if it reads files then."""

    @property
    def digest(self) -> str:
        columns = [(c.name, c.type, c.comment) for c in self.relation.columns]
        return f"{self.kind} {ids.digest(self.query, self.relation.description, columns)}"

    @property
    def script(self) -> str:
        return ";\n".join(self._statements())

    def _statements(self) -> Iterator[str]:
        name = sql.relation_name(self.relation.name)
        yield f"create {self.kind} {name} as {self.query}"
        yield f"comment on {self.kind} {name} is {sql.literal(self.relation.description)}"
        for column in self.relation.columns:
            target = f"{name}.{sql.identifier(column.name)}"
            yield f"comment on column {target} is {sql.literal(column.comment)}"


def build(lake: Lake, release: Release, path: Path, self_contained: bool = False) -> None:
    """Write a new DuckDB file. Large tables and the journal are views unless `self_contained`.

    It starts from a copy of warehouse.duckdb where it can, since most relations stay as they are.
    """
    relations = relations_of(release)
    facts = facts_of(lake, release)
    wanted = dict(_definitions(lake, release, relations, facts.keys(), self_contained))
    try:
        # Views are bound to no rows, so that no file is opened, or has to be on this machine.
        with checked_reads.connect(lambda name, _: _no_rows(relations[name])) as connection:
            had = {} if self_contained else _attach_a_copy(connection, lake.database, path)
            if not had:
                _attach(connection, path)
            kept = {n for n, its in wanted.items() if had.get(n) == its.digest and n not in facts}
            due = [its for name, its in wanted.items() if name not in kept]
            copied = [(its.relation.name, its.copies) for its in due if its.copies is not None]
            each(lambda its: checked_reads.bring(lake, *its), copied)
            for name, frame in facts.items():
                connection.register(name, frame.to_arrow())
            script = [
                "use built; begin",
                *(f"drop {had[n].split()[0]} {sql.relation_name(n)}" for n in had.keys() - kept),
                *(f"create schema if not exists {s}" for s in {n.split(".")[0] for n in wanted}),
                *([] if self_contained else [checked_reads.MACRO, _inventory(wanted)]),
                *(its.script for its in due),
                sql.query_of("serving.best"),
                "commit; checkpoint",
            ]
            connection.execute(";\n".join(script))
    except duckdb.Error as error:
        path.with_name(f"{path.name}.wal").unlink(missing_ok=True)
        raise OSError(
            f"Could not build the database of release {release.number}: {error}"
        ) from None


def build_from(
    tables: Iterable[tuple[Relation, pl.DataFrame]], its_views: Iterable[Relation], path: Path
) -> None:
    """Write a new, self-contained DuckDB file that has these rows and never sees the lake's."""
    try:
        with duckdb.connect(config=sql.OFFLINE) as connection:
            _attach(connection, path)
            connection.execute("use built; begin")
            for schema in {name.split(".")[0] for name in RELATIONS}:
                connection.execute(f"create schema {schema}")
            for relation, rows in tables:
                connection.register("given", rows.to_arrow())
                connection.execute(_Definition("table", relation, "from given").script)
            for view in its_views:
                connection.execute(_Definition("view", view, _view_query(view)).script)
            connection.execute(f"{sql.query_of('serving.best')};\ncommit; checkpoint")
    except duckdb.Error as error:
        raise OSError(f"Could not write the database: {error}") from None
    finally:
        path.with_name(f"{path.name}.wal").unlink(missing_ok=True)


def _attach(connection: duckdb.DuckDBPyConnection, path: Path) -> None:
    # The oldest storage version, so that DuckDB 1.x clients open the file too.
    connection.execute(f"attach {sql.literal(str(path))} as built (storage_version 'v1.0.0')")


def _attach_a_copy(connection: duckdb.DuckDBPyConnection, of: Path, path: Path) -> dict[str, str]:
    """Its inventory. If that is empty, the file was of no use, and nothing is attached."""
    with suppress(FileNotFoundError, duckdb.Error):
        shutil.copyfile(of, path)
        _attach(connection, path)
        [(inventory,)] = connection.execute("select built.lineage.inventory()").fetchall()
        # Reading every table makes DuckDB check its blocks, so that no damage is handed on.
        had: dict[str, str] = json.loads(inventory)
        for name in (name for name, digest in had.items() if digest.startswith("table")):
            table = f"built.{sql.relation_name(name)}"
            connection.execute(f"select bit_xor(hash(t)) from {table} as t").fetchall()
        return had
    connection.execute("detach database if exists built")
    path.unlink(missing_ok=True)
    return {}


def _inventory(definitions: Mapping[str, _Definition]) -> str:
    """What the file holds, for the next build."""
    digests = json.dumps({name: its.digest for name, its in definitions.items()})
    return f"create or replace macro lineage.inventory() as {sql.literal(digests)}"


def _definitions(
    lake: Lake,
    release: Release,
    relations: Mapping[str, Relation],
    facts: Collection[str],
    self_contained: bool,
) -> Iterator[tuple[str, _Definition]]:
    for name, relation in relations.items():
        if name in facts:
            yield name, _Definition("table", relation, f"from {sql.identifier(name)}")
        elif relation not in views.VIEWS:
            table, is_log = release.tables.get(name, Table({}, {})), relation in views.JOURNAL
            query = (
                _journal_query(lake, relation) if is_log else _parts_query(lake, relation, table)
            )
            if self_contained or (name in TABLES and table.rows <= NATIVE_ROWS):
                yield name, _Definition("table", relation, query, table.parts)
            else:
                checked = checked_reads.view_of(name, query) if is_log or table.parts else query
                yield name, _Definition("view", relation, checked)
    for view in views.VIEWS:
        yield view.name, _Definition("view", view, _view_query(view))


def _select(relation: Relation, present: Mapping[str, object] = {}) -> str:
    """A column that an older release lacks is NULL, so every release has today's relations."""
    return "select " + ", ".join(
        sql.identifier(c.name)
        if c.name in present
        else f"null::{c.type} as {sql.identifier(c.name)}"
        for c in relation.columns
    )


def _no_rows(relation: Relation) -> str:
    return f"{_select(relation)} where false"


def _parts_query(lake: Lake, relation: Relation, table: Table) -> str:
    if not table.parts:
        return _no_rows(relation)
    files = sql.file_list(lake.root / hashed.part_key(relation.name, part) for part in table.parts)
    # Every part of a table has the same columns, so DuckDB need not open them all to plan.
    return f"{_select(relation, table.columns)} from read_parquet({files}, hive_partitioning=false)"


def _journal_query(lake: Lake, relation: Relation) -> str:
    path = journal.path_of(lake, relation.name)
    if not path.exists():
        with suppress(OSError):  # the lake may be read-only
            journal.append(lake, relation, [])
    if not path.exists():
        return _no_rows(relation)
    columns = ", ".join(f"{sql.literal(c.name)}: '{c.type}'" for c in relation.columns)
    return (
        f"from read_json({sql.file_list([path])}, format='newline_delimited', ignore_errors=true, "
        f"hive_partitioning=false, columns={{{columns}}}) where logged_at is not null"
    )


def _view_query(view: Relation) -> str:
    figures = ", ".join(
        f"max(value) filter (metric = '{metric}' and coalesce(stat, '') = '{stat or ''}') as {name}"
        for name, (metric, stat) in RESULT_FIGURES.items()
    )
    query = sql.query_of(view.name).replace("{figures}", figures)
    return f"{_select(view, view.schema)} from ({query})"


def facts_of(lake: Lake, release: Release) -> dict[str, pl.DataFrame]:
    """The relations that describe the release itself, and are stored nowhere."""
    # An older release has the later relations too, but keeps the lineage that it had.
    runs = release.tables.get(RUNS.name)
    later = [STANDINGS, views.CAUSES] if runs and "setup_id" not in runs.columns else []
    later += [INSTANCES, PRICES] if runs and INSTANCES.name not in release.tables else []
    later += [PROVIDERS, views.SWEEP_DATASETS] if PROVIDERS.name not in release.tables else []
    edges = (
        {"upstream": upstream, "downstream": name}
        for name, relation in relations_of(release).items()
        if name in release.tables or name.removeprefix("kernels.") not in OPS
        if name not in {one.name for one in later}
        for upstream in relation.derives_from
        if upstream != views.SWEEP_DATASETS.name or views.SWEEP_DATASETS not in later
    )
    itself = {
        "release": release.number,
        "format": lake.marker().format,
        "stamp": stamp(lake, release),
    }
    return {
        views.RELEASES.name: views.RELEASES.frame(manifests.log(lake, release)),
        views.EDGES.name: views.EDGES.frame(edges),
        views.LAKE.name: views.LAKE.frame([itself]),
    }
