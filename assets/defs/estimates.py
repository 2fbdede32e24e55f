"""`estimates/*`: how far estimates can be trusted."""

from collections.abc import Iterator

import dagster as dg
from pydantic import Field

from perflake.assets.defs import relations, run
from perflake.assets.defs.events import Event, materialized
from perflake.assets.estimate.backtests import backtest
from perflake.assets.estimate.predictions import predict
from perflake.warehouse.catalog.relation import Relation
from perflake.warehouse.catalog.relations.estimates import BACKTESTS, PREDICTION_ERRORS, PREDICTIONS
from perflake.warehouse.catalog.relations.tables import DATASETS
from perflake.warehouse.models import kernels, serving
from perflake.warehouse.snapshot import Snapshot

GROUP = "estimates"


class BacktestConfig(dg.Config):
    only: str = Field(default="", description="A part of `op hardware/framework/version` to match.")


def _spec(relation: Relation, code_version: str) -> dg.AssetSpec:
    spec = relations.spec(relation).merge_attributes(deps=[relations.key(DATASETS.name)])
    return spec.replace_attributes(code_version=code_version)


_BACKTESTS = _spec(BACKTESTS, kernels.code_version())
_PREDICTIONS = {
    PREDICTIONS.name: _spec(PREDICTIONS, serving.code_version()),
    PREDICTION_ERRORS.name: relations.spec(PREDICTION_ERRORS),
}


@dg.multi_asset(
    name="estimates__backtests", specs=[_BACKTESTS], required_resource_keys=run.RESOURCES
)
def backtests(context: dg.AssetExecutionContext, config: BacktestConfig) -> Iterator[Event]:
    step = run.step_of(context)
    tested = backtest(step, config.only)
    version, metadata = relations.state(Snapshot.newest(step.lake), BACKTESTS.name)
    yield materialized(context, _BACKTESTS, version, metadata | {"tables_tested": tested})


@dg.multi_asset(
    name="estimates__serving",
    specs=list(_PREDICTIONS.values()),
    required_resource_keys=run.RESOURCES,
    can_subset=True,
)
def predictions(context: dg.AssetExecutionContext) -> Iterator[Event]:
    step = run.step_of(context)
    if relations.key(PREDICTIONS.name) in context.selected_asset_keys:
        predict(step)
    snapshot = Snapshot.newest(step.lake)
    for name, spec in _PREDICTIONS.items():
        if spec.key in context.selected_asset_keys:
            yield materialized(context, spec, *relations.state(snapshot, name))
