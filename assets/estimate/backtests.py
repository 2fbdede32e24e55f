"""The assets that say how far estimates can be trusted. Fitting is slow, so no ingest runs them."""

from collections.abc import Iterator
from typing import Any

import dagster as dg
from pydantic import Field

from perflake.assets import specs
from perflake.assets.graph import Run
from perflake.warehouse.analysis.targets import Target, speaking
from perflake.warehouse.catalog.op import TARGET
from perflake.warehouse.catalog.relations.estimates import BACKTEST_LOG, BACKTESTS
from perflake.warehouse.releases import manifests
from perflake.warehouse.releases.connect import connect
from perflake.warehouse.releases.contents import Contents
from perflake.warehouse.storage import journal
from perflake.warehouse.storage.lake import Lake

GROUP = "estimates"


class BacktestConfig(dg.Config):
    only: str = Field(default="", description="A part of `op hardware/framework/version` to match.")


def new_backtests(lake: Lake, only: str = "") -> Iterator[list[dict[str, Any]]]:
    """The journal's rows for each table that can be estimated and has not been tested as it is."""
    from perflake.warehouse.models.kernels.estimator import Estimator
    from perflake.warehouse.models.kernels.recipes import RECIPES

    contents = Contents.of(lake, manifests.newest(lake))
    with connect(lake) as connection:
        done = {
            *connection.sql(
                "select model, dataset_id, fingerprint from journal.backtests"
            ).fetchall()
        }
    tables = speaking(contents).select("op", *TARGET).unique().sort("op", *TARGET)
    for op, *target in tables.rows():
        if op in RECIPES and only in f"{op} {Target(*target)}":
            estimator = Estimator.of(lake, contents, op, Target(*target))
            pieces = estimator.pieces.select("op", *TARGET, "dataset_id", "fingerprint").to_dicts()
            due = [
                p for p in pieces if (estimator.key, p["dataset_id"], p["fingerprint"]) not in done
            ]
            if due and (model := estimator.model):
                scores = model.parameters.backtest
                yield [
                    piece | score | {"model": estimator.key} for piece in due for score in scores
                ]


@specs.derived(BACKTESTS, GROUP, "kernels.datasets")
def backtests(
    context: dg.AssetExecutionContext, config: BacktestConfig, ingestion: Run
) -> dg.MaterializeResult[None]:
    tested = 0
    for rows in new_backtests(ingestion.lake, config.only):
        journal.append(ingestion.lake, BACKTEST_LOG, rows, context.run_id)
        context.log.info(" ".join(str(rows[0][key]) for key in ("op", *TARGET)))
        tested += 1
    return dg.MaterializeResult(metadata={"tables_tested": tested})
