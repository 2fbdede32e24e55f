"""The catalog as Dagster sees it: a node per relation, with its schema, lineage and versions."""

from graphlib import TopologicalSorter
from typing import Any

import dagster as dg

from perflake.assets.defs.events import ROW_COUNT
from perflake.assets.defs.specs import RELEASE
from perflake.warehouse import ids, sql
from perflake.warehouse.catalog.dictionary import RELATIONS
from perflake.warehouse.catalog.ops import OPS
from perflake.warehouse.catalog.relation import Column, Relation
from perflake.warehouse.catalog.relations import tables, views
from perflake.warehouse.releases.database import NATIVE_ROWS
from perflake.warehouse.releases.manifests import Table
from perflake.warehouse.snapshot import Snapshot

_NOT_NODES = (*views.JOURNAL, views.LAKE, views.RELEASES, views.EDGES)
_NODES = {name: relation for name, relation in RELATIONS.items() if relation not in _NOT_NODES}


def key(relation: str) -> dg.AssetKey:
    return dg.AssetKey(relation.split("."))


def _group(name: str) -> str:
    """The many kinds that have no cost model get a group of their own, which can stay folded."""
    schema, _, table = name.partition(".")
    return (
        "kernels_other" if schema == "kernels" and table in OPS and not OPS[table].cost else schema
    )


def _schema(relation: Relation) -> dg.TableSchema:
    return dg.TableSchema([dg.TableColumn(c.name, c.type, c.comment) for c in relation.columns])


def _inputs(relation: Relation, column: Column) -> list[dg.TableColumnDep]:
    """A column that names no inputs is passed on from upstream under its own name."""
    inputs = []
    for name in column.derives_from or (column.name,):
        upstream, _, bare = name.rpartition(".")
        if bare == "file_id" and not upstream and relation is not tables.FILES:
            upstream = tables.FILES.name
        elif relation is tables.DATASETS:
            upstream = tables.PIECES.name
        if upstream in _NODES:
            inputs.append(dg.TableColumnDep(key(upstream), bare))
        elif "file_id" in relation.schema:
            inputs.append(dg.TableColumnDep(RELEASE, bare))
    return inputs


def _upstream(relation: Relation) -> list[str]:
    """Every table comes from files; drawing each of those edges would only hide the others."""
    return [n for n in relation.derives_from if n in _NODES and n != tables.FILES.name]


def spec(relation: Relation) -> dg.AssetSpec:
    lineage = {c.name: found for c in relation.columns if (found := _inputs(relation, c))}
    upstream, is_view = _upstream(relation), relation in views.VIEWS
    return dg.AssetSpec(
        key(relation.name),
        description=relation.description,
        deps=[*map(key, upstream), *([] if is_view and upstream else [RELEASE])],
        group_name=_group(relation.name),
        kinds={"duckdb" if is_view else "deltalake"},
        code_version=ids.digest(
            [(column.name, column.type) for column in relation.columns],
            is_view and sql.query_of(relation.name),
        ),
        metadata={
            "dagster/table_name": relation.name,
            "dagster/column_schema": _schema(relation),
            "dagster/column_lineage": dg.TableColumnLineage(lineage),
        },
    )


_IN_ORDER = TopologicalSorter({name: _upstream(r) for name, r in _NODES.items()}).static_order()
SPECS = {name: spec(_NODES[name]) for name in _IN_ORDER if _NODES[name] not in views.ESTIMATES}
"""Those that a release publishes. Dagster wants a node's upstream nodes reported before it."""


def _tables_behind(snapshot: Snapshot, relation: Relation) -> list[Table]:
    if table := snapshot.release.tables.get(relation.name):
        return [table]
    upstream = (RELATIONS[name] for name in relation.derives_from)
    return [table for one in upstream for table in _tables_behind(snapshot, one)]


def state(snapshot: Snapshot, name: str) -> tuple[str, dict[str, Any]]:
    """A relation's data version, which changes with its rows, and its metadata."""
    relation, table = RELATIONS[name], snapshot.release.tables.get(name)
    inputs = _tables_behind(snapshot, relation)
    is_published = relation in views.VIEWS and relation not in views.ESTIMATES
    if is_published and any(one.rows > NATIVE_ROWS for one in inputs):
        # Running the view would make every release cost as much as the lake is large.
        version = ids.digest([sorted(one.parts) for one in inputs])
        return version, {"release": snapshot.release.number, **spec(relation).metadata}
    if relation in views.VIEWS:
        query = f"select count(*), sum(hash(t))::varchar from {sql.relation_name(name)} as t"
        rows, content = snapshot.frame(query).row(0)
    else:
        rows, content = (table.rows, sorted(table.parts)) if table else (0, [])
    metadata: dict[str, Any] = {ROW_COUNT: rows, "release": snapshot.release.number}
    if rows:
        found = (Column.undeclared(*column) for column in (table.columns if table else {}).items())
        metadata |= spec(relation.with_undeclared(found) if table else relation).metadata
    return ids.digest(content), metadata
