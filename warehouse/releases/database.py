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
from perflake.warehouse.releases import manifests
from perflake.warehouse.releases.manifests import Release, Table
from perflake.warehouse.releases.stamp import stamp
from perflake.warehouse.storage import journal, parts
from perflake.warehouse.storage.lake import FORMAT, Lake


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
    """Write a new DuckDB file. Kernel tables and the journal are views unless `self_contained`."""
    relations = relations_of(release)
    linked = "table" if self_contained else "view"
    statements = [f"create schema {name}" for name in {r.split(".")[0] for r in relations}]

    def create(kind: str, relation: Relation, query: str) -> None:
        statements.extend(_create(kind, relation, query))

    facts = _facts(lake, release, relations)
    for name, relation in relations.items():
        if name in facts:
            create("table", relation, f"from {sql.identifier(name)}")
        elif relation in views.JOURNAL:
            create(linked, relation, _journal_query(lake, relation))
        elif relation not in views.VIEWS:
            query = _parts_query(lake, relation, release.tables.get(name))
            create("table" if name in TABLES else linked, relation, query)
    for view in views.VIEWS:
        create("view", view, _view_query(view))
    statements.append(sql.query_of("serving.best"))

    try:
        with duckdb.connect(config=sql.OFFLINE) as connection:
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


def _parts_query(lake: Lake, relation: Relation, table: Table | None) -> str:
    if table is None or not table.parts:
        return f"{_select(relation)} where false"
    files = sql.file_list(parts.existing(lake, relation.name, part) for part in table.parts)
    # Every part of a table has the same columns, so DuckDB need not open them all to plan.
    return f"{_select(relation, table.columns)} from read_parquet({files}, hive_partitioning=false)"


def _journal_query(lake: Lake, relation: Relation) -> str:
    path = journal.path_of(lake, relation)
    if not path.exists():
        with suppress(OSError):  # the lake may be read-only
            journal.append(lake, relation, [])
    if not path.exists():
        return f"{_select(relation)} where false"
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
    itself = {"release": release.number, "format": FORMAT, "stamp": stamp(lake, release.number)}
    return {
        views.RELEASES.name: views.RELEASES.frame(manifests.log(lake, release)),
        views.EDGES.name: views.EDGES.frame(edges),
        views.LAKE.name: views.LAKE.frame([itself]),
    }
