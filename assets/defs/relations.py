"""The catalog as Dagster sees it: an asset per relation, with its schema and column lineage."""

from collections.abc import Callable, Collection, Iterator
from graphlib import TopologicalSorter
from typing import Any

import dagster as dg

from perflake.warehouse import sql
from perflake.warehouse.catalog.dictionary import RELATIONS
from perflake.warehouse.catalog.ops import OPS
from perflake.warehouse.catalog.relation import Column, Relation
from perflake.warehouse.catalog.relations import tables, views
from perflake.warehouse.releases import database
from perflake.warehouse.releases.connect import connect_to
from perflake.warehouse.releases.manifests import Release
from perflake.warehouse.storage.lake import Lake

ROW_COUNT = "dagster/row_count"

_RELEASE = dg.AssetKey("release")
_PARSED = dg.AssetKey("parsed_rows")
_NOT_ASSETS = (*views.JOURNAL, *views.ESTIMATES, views.LAKE, views.RELEASES, views.EDGES)
_ASSETS = {name: r for name, r in RELATIONS.items() if r not in _NOT_ASSETS}


def source_key(name: str) -> dg.AssetKey:
    return dg.AssetKey(["sources", name])


def _key(relation: str) -> dg.AssetKey:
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
        if upstream in _ASSETS:
            inputs.append(dg.TableColumnDep(_key(upstream), bare))
        elif "file_id" in relation.schema:
            inputs.append(dg.TableColumnDep(_PARSED, bare))
    return inputs


def published() -> list[dg.AssetSpec]:
    """Each is skipped in a run that does not change it."""
    release = dg.AssetSpec(
        _RELEASE,
        description="5. Commit the Delta tables, number the release, and swap in warehouse.duckdb.",
        deps=["candidate_release"],
        group_name="pipeline",
        kinds={"deltalake", "duckdb"},
        skippable=True,
    )
    return [release, *map(_spec, _ASSETS.values())]


def _spec(relation: Relation) -> dg.AssetSpec:
    lineage = {c.name: found for c in relation.columns if (found := _inputs(relation, c))}
    # Every table comes from files; drawing each of those edges would only hide the others.
    upstream = [
        name for name in relation.derives_from if name in _ASSETS and name != tables.FILES.name
    ]
    is_view = relation in views.VIEWS
    return dg.AssetSpec(
        _key(relation.name),
        description=relation.description,
        deps=[*map(_key, upstream), *([] if is_view and upstream else [_RELEASE])],
        group_name=_group(relation.name),
        kinds={"duckdb" if is_view else "deltalake"},
        metadata={
            "dagster/table_name": relation.name,
            "dagster/column_schema": _schema(relation),
            "dagster/column_lineage": dg.TableColumnLineage(lineage),
        },
        skippable=True,
    )


def derived(
    relation: Relation, group: str, *upstream: str
) -> Callable[[Callable[..., Any]], dg.AssetsDefinition]:
    """`dg.asset` for a relation that no release writes."""
    return dg.asset(
        key=_key(relation.name),
        description=relation.description,
        deps=list(map(_key, upstream)),
        group_name=group,
        metadata={"dagster/table_name": relation.name, "dagster/column_schema": _schema(relation)},
    )


def materialised(
    lake: Lake, release: Release, changed: Collection[str]
) -> Iterator[dg.MaterializeResult[None]]:
    """A result for the release, and for each relation that it changed."""
    yield dg.MaterializeResult(
        asset_key=_RELEASE, metadata={"release": release.number, "message": release.message}
    )
    relations = database.relations_of(release)
    with connect_to(lake, release) as connection:
        for name in _in_order():
            relation = relations[name]
            if name in changed or (relation in views.VIEWS):
                [(rows,)] = connection.execute(
                    f"select count(*) from {sql.relation_name(name)}"
                ).fetchall()
                metadata = {ROW_COUNT: rows, "release": release.number}
                described = _spec(relation).metadata
                yield dg.MaterializeResult(
                    asset_key=_key(name), metadata=metadata | dict(described)
                )


def _in_order() -> list[str]:
    """Dagster wants an asset's upstream assets reported before it."""
    upstream = {n: [u for u in r.derives_from if u in _ASSETS] for n, r in _ASSETS.items()}
    return list(TopologicalSorter(upstream).static_order())
