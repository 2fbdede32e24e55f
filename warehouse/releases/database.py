"""Building the DuckDB file that shows one release."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import duckdb
import polars as pl

from perflake.warehouse import sql
from perflake.warehouse.catalog.dictionary import RELATIONS
from perflake.warehouse.catalog.ops import OPS, op_of
from perflake.warehouse.catalog.relation import Column, Relation
from perflake.warehouse.catalog.relations import views
from perflake.warehouse.catalog.relations.serving_views import RESULT_FIGURES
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


def build(lake: Lake, release: Release, path: Path, self_contained: bool = False) -> None:
    """Write a new DuckDB file. Large tables and the journal are views unless `self_contained`."""
    relations = relations_of(release)
    statements = [f"create schema {name}" for name in {r.split(".")[0] for r in relations}]
    statements += [] if self_contained else [checked_reads.MACRO]

    def create(kind: str, relation: Relation, query: str) -> None:
        statements.extend(_create(kind, relation, query))

    facts, copied = _facts(lake, release, relations), []
    for name, relation in relations.items():
        if name in facts:
            create("table", relation, f"from {sql.identifier(name)}")
        elif relation not in views.VIEWS:
            table = release.tables.get(name, Table({}, {}))
            is_journal = relation in views.JOURNAL
            query = (
                _journal_query(lake, relation)
                if is_journal
                else _parts_query(lake, relation, table)
            )
            if self_contained or (name in TABLES and table.rows <= NATIVE_ROWS):
                copied.append((name, table.parts))
                create("table", relation, query)
            elif is_journal or table.parts:
                create("view", relation, checked_reads.view_of(name, query))
            else:
                create("view", relation, query)
    for view in views.VIEWS:
        create("view", view, _view_query(view))
    statements.append(sql.query_of("serving.best"))

    each(lambda its: checked_reads.bring(lake, *its), copied)
    try:
        # Views are bound to no rows, so that no file is opened, or has to be on this machine.
        with checked_reads.connect(lambda name, _: _no_rows(relations[name])) as connection:
            for name, frame in facts.items():
                connection.register(name, frame.to_arrow())
            # The oldest storage version, so that DuckDB 1.x clients open the file too.
            attach = f"attach {sql.literal(str(path))} as built (storage_version 'v1.0.0')"
            script = [attach, "use built", "begin", *statements, "commit", "checkpoint"]
            connection.execute(";\n".join(script))
    except duckdb.Error as error:
        path.with_name(f"{path.name}.wal").unlink(missing_ok=True)
        raise OSError(
            f"Could not build the database of release {release.number}: {error}"
        ) from None


def _create(kind: str, relation: Relation, query: str) -> Iterator[str]:
    name = sql.relation_name(relation.name)
    yield f"create {kind} {name} as {query}"
    yield f"comment on {kind} {name} is {sql.literal(relation.description)}"
    for column in relation.columns:
        target = f"{name}.{sql.identifier(column.name)}"
        yield f"comment on column {target} is {sql.literal(column.comment)}"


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


def _facts(
    lake: Lake, release: Release, relations: Mapping[str, Relation]
) -> dict[str, pl.DataFrame]:
    edges = (
        {"upstream": upstream, "downstream": name}
        for name, relation in relations.items()
        if name in release.tables or name.removeprefix("kernels.") not in OPS
        for upstream in relation.derives_from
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
