"""Predictions beside measured serving runs, and findings on the runs that beat them by far."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import polars as pl

from perflake.assets.release.publish import publish
from perflake.assets.step import Step
from perflake.validations.problems import figure
from perflake.warehouse.catalog.op import TARGET
from perflake.warehouse.catalog.relations.estimates import PREDICTION_LOG, PREDICTIONS
from perflake.warehouse.catalog.relations.serving import RUNS
from perflake.warehouse.catalog.relations.tables import DATASETS, TOO_FAST
from perflake.warehouse.ids import is_among
from perflake.warehouse.releases.commit import writing
from perflake.warehouse.releases.contents import Contents
from perflake.warehouse.releases.derive import Change
from perflake.warehouse.releases.manifests import Release
from perflake.warehouse.snapshot import Snapshot
from perflake.warehouse.storage import journal

# Engines fuse kernels, and tables are of other versions, but neither halves a step.
_FAR_BETTER = 0.5
_MOST_BY_ROOFLINE = 0.5

_KEY = ("run_id", "fingerprint", "predicted_ttft_ms", "predicted_tpot_ms")
_KNOWN = f"""
    select {", ".join(_KEY)} from journal.predictions
    qualify row_number() over (partition by run_id order by logged_at desc) = 1
"""


@dataclass(frozen=True)
class TooFast(Change):
    rows: pl.DataFrame

    def apply(self, before: Contents, number: int) -> Contents:
        return before.replace(TOO_FAST, self.rows)

    def message(self, before: Contents, after: Contents) -> str:
        return f"Check serving runs against their kernels: {self.rows.height:,} flagged"


def predict(step: Step) -> Release | None:
    """Journal the predictions that have changed, and publish the findings if those have."""
    from perflake.warehouse.models.serving.predictions import breakdowns  # It imports LightGBM.

    snapshot, rows, datasets = Snapshot.newest(step.lake), [], {}
    for run, one in breakdowns(snapshot):
        step_ms = one.kernels_ms("decode")
        datasets[run["run_id"]] = {op["dataset_id"] for op in one.ops if op["dataset_id"]}
        rows.append(
            {
                "run_id": run["run_id"],
                "fingerprint": run["fingerprint"],
                "release": snapshot.release.number,
                "predicted_ttft_ms": one.total_ms("prefill"),
                "predicted_tpot_ms": one.total_ms("decode"),
                "step_kernels_ms": step_ms,
                "roofline_share": one.kernels_ms("decode", "roofline") / step_ms,
                "is_moe": bool(one.deployment.model.experts),
            }
        )
    known = {*snapshot.frame(_KNOWN).rows()}
    new = [row for row in rows if tuple(map(row.get, _KEY)) not in known]
    journal.append(step.lake, PREDICTION_LOG, new, step.dagster_run_id)

    change = TooFast(_too_fast(snapshot, datasets))
    with writing(step.lake) as writer:
        return publish(writer, change, step.dagster_run_id).release


def _too_fast(snapshot: Snapshot, datasets: Mapping[str, Collection[str]]) -> pl.DataFrame:
    """`datasets` has the ids of those that priced each run that could be predicted."""
    runs = snapshot.frame(f"from {PREDICTIONS.name}").filter(
        is_among("run_id", datasets.keys()),
        pl.col("measured_tpot_ms") < _FAR_BETTER * pl.col("step_kernels_ms"),
        pl.col("roofline_share") < _MOST_BY_ROOFLINE,
    )
    words = pl.format(
        "Its TPOT is {} ms, but one decode step's kernels alone are estimated at {} ms. It may "
        "have used speculation, fewer bits or fewer requests than it states, or faster kernels.",
        figure("measured_tpot_ms"),
        figure("step_kernels_ms"),
    )
    flagged = runs.with_columns(explanation=words).select("run_id", "explanation")
    flagged = flagged.join(snapshot[RUNS].select("run_id", "fingerprint"), on="run_id")

    def rests_on(run_id: str) -> list[str]:
        """The datasets of one op and target are pooled, so a price rests on all of them."""
        pooled = is_among("dataset_id", datasets[run_id]).any().over("op", *TARGET)
        return sorted(snapshot[DATASETS].filter(pooled)["fingerprint"])

    return TOO_FAST.frame(
        row | {"rests_on": rests_on(row["run_id"])} for row in flagged.sort("run_id").to_dicts()
    )
