"""Telling Dagster what a step did.

The job `ingest` learns its sources from its configuration, and so reports on assets that it was not
launched with. Those events need by hand the versions that Dagster adds to a step's own.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import dagster as dg

Event = (
    dg.MaterializeResult[None]
    | dg.AssetMaterialization
    | dg.AssetCheckResult
    | dg.AssetCheckEvaluation
)

ROW_COUNT = "dagster/row_count"
_DATA_VERSION = "dagster/data_version"


def materialized(
    context: dg.AssetExecutionContext, spec: dg.AssetSpec, version: str, metadata: Mapping[str, Any]
) -> Event:
    if spec.key not in context.selected_asset_keys:
        return elsewhere(context.instance, spec, version, metadata)
    # Dagster noted the inputs when the step began, and a re-execution renews some after that.
    tags = _inputs(context.instance, spec) if context.run.parent_run_id else None
    return dg.MaterializeResult(
        asset_key=spec.key, data_version=dg.DataVersion(version), metadata=metadata, tags=tags
    )


def elsewhere(
    instance: dg.DagsterInstance, spec: dg.AssetSpec, version: str, metadata: Mapping[str, Any]
) -> dg.AssetMaterialization:
    """The event for an asset that is not the step's own."""
    tags = {
        _DATA_VERSION: version,
        "dagster/data_version_is_user_provided": "true",
        "dagster/code_version": spec.code_version or "",
    }
    return dg.AssetMaterialization(spec.key, metadata=metadata, tags=tags | _inputs(instance, spec))


def _inputs(instance: dg.DagsterInstance, spec: dg.AssetSpec) -> dict[str, str]:
    """Which materialisation of each upstream asset this one rests on, in Dagster's own tags."""
    tags = {}
    for dep in spec.deps:
        name, version, pointer = dep.asset_key.to_user_string(), "INITIAL", "NULL"
        for record in instance.fetch_materializations(dep.asset_key, limit=1).records:
            assert record.asset_materialization
            version = (record.asset_materialization.tags or {}).get(_DATA_VERSION, version)
            pointer = str(record.storage_id)
        tags[f"dagster/input_data_version/{name}"] = version
        tags[f"dagster/input_event_pointer/{name}"] = pointer
    return tags


def shown_otherwise(
    instance: dg.DagsterInstance, results: Iterable[dg.AssetCheckResult]
) -> list[dg.AssetCheckResult]:
    """The results whose colour is not the one that Dagster shows."""
    by_key = {_check_key(result): result for result in results}
    shown = instance.event_log_storage.get_latest_asset_check_execution_by_key(list(by_key))
    red = {key for key, execution in shown.items() if execution.status.value == "FAILED"}
    return [result for key, result in by_key.items() if result.passed == (key in red)]


def _check_key(result: dg.AssetCheckResult) -> dg.AssetCheckKey:
    assert result.asset_key and result.check_name
    return dg.AssetCheckKey(result.asset_key, result.check_name)


def checked(
    context: dg.AssetExecutionContext, results: Iterable[dg.AssetCheckResult]
) -> Iterator[Event]:
    for result in results:
        key = _check_key(result)
        if key in context.selected_asset_check_keys:
            yield result
        else:
            yield dg.AssetCheckEvaluation(
                key.asset_key,
                key.name,
                result.passed,
                severity=result.severity,
                description=result.description,
            )
