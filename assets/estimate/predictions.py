"""Predictions beside measured serving runs, and findings on the runs that beat them by far."""

import dagster as dg
import polars as pl

from perflake.assets import specs
from perflake.assets.estimates import GROUP
from perflake.assets.graph import Run
from perflake.validations.problems import figure, flag
from perflake.warehouse.catalog.relations.estimates import PREDICTION_LOG, PREDICTIONS
from perflake.warehouse.catalog.relations.serving import RUNS
from perflake.warehouse.catalog.relations.tables import FINDINGS
from perflake.warehouse.ids import is_among
from perflake.warehouse.releases import manifests
from perflake.warehouse.releases.commit import Writer, writing
from perflake.warehouse.releases.connect import connect_to
from perflake.warehouse.releases.contents import Contents
from perflake.warehouse.releases.derive import assemble
from perflake.warehouse.releases.manifests import Release
from perflake.warehouse.storage import journal
from perflake.warehouse.storage.lake import Lake

CHECK = "faster_than_kernels"

# Engines fuse kernels, and tables are of other versions, but neither halves a step.
_FAR_BETTER = 0.5
_MOST_BY_ROOFLINE = 0.5


def predict(lake: Lake, dagster_run_id: str | None = None) -> int:
    """Journal the predictions that are new or have changed, and count all."""
    from perflake.warehouse.models.serving.predictions import breakdowns

    release = manifests.newest(lake)
    rows = [
        {
            **{key: run[key] for key in ("run_id", "fingerprint")},
            "release": release.number,
            "predicted_ttft_ms": one.total_ms("prefill"),
            "predicted_tpot_ms": one.total_ms("decode"),
            "step_kernels_ms": one.kernels_ms("decode"),
            "roofline_share": one.kernels_ms("decode", "roofline") / one.kernels_ms("decode"),
            "is_moe": bool(one.deployment.model.experts),
        }
        for run, one in breakdowns(lake, Contents.of(lake, release))
    ]
    key = ("run_id", "fingerprint", "predicted_ttft_ms", "predicted_tpot_ms")
    latest = "qualify row_number() over (partition by run_id order by logged_at desc) = 1"
    with connect_to(lake, release) as connection:
        known = {
            *connection.sql(f"select {', '.join(key)} from journal.predictions {latest}").fetchall()
        }
    journal.append(
        lake,
        PREDICTION_LOG,
        [row for row in rows if tuple(map(row.get, key)) not in known],
        dagster_run_id,
    )
    return len(rows)


def publish_findings(writer: Writer, dagster_run_id: str | None = None) -> Release | None:
    """None if the findings are as they were."""
    lake, base = writer.lake, manifests.newest(writer.lake)
    with connect_to(lake, base) as connection:
        predicted = pl.DataFrame(connection.sql(f"from {PREDICTIONS.name}").pl())
    too_good = predicted.filter(
        pl.col("measured_tpot_ms") < _FAR_BETTER * pl.col("step_kernels_ms"),
        pl.col("roofline_share") < _MOST_BY_ROOFLINE,
    )
    words = pl.format(
        "Its TPOT is {} ms, but one decode step's kernels alone are estimated at {} ms. It may "
        "have used speculation, fewer bits or fewer requests than it states, or faster kernels.",
        figure("measured_tpot_ms"),
        figure("step_kernels_ms"),
    )
    contents = Contents.of(lake, base)
    found = flag(too_good.sort("run_id"), CHECK, "warning", words)
    if found.equals(contents[FINDINGS].filter(check=CHECK).sort("run_id")):
        return None
    flags = pl.col("flags").list.set_difference([CHECK]).list.sort()
    flags = (
        pl.when(is_among("run_id", too_good["run_id"]))
        .then(flags.list.concat(pl.lit([CHECK])).list.sort())
        .otherwise(flags)
    )
    contents = contents.replace(RUNS, contents[RUNS].with_columns(flags=flags))
    contents = contents.replace(
        FINDINGS, pl.concat([contents[FINDINGS].filter(pl.col("check") != CHECK), found])
    )
    message = f"Check serving runs against their kernels: {too_good.height:,} flagged"
    return writer.publish(assemble(lake, base, contents).tables, message, dagster_run_id)


@specs.derived(PREDICTIONS, GROUP, "kernels.datasets", "serving.results")
def serving(context: dg.AssetExecutionContext, ingestion: Run) -> dg.MaterializeResult[None]:
    runs = predict(ingestion.lake, context.run_id)
    # Not the run's own lock, which would keep ingests waiting while the other asset fits.
    with writing(ingestion.lake) as writer:
        release = publish_findings(writer, context.run_id)
    return dg.MaterializeResult(
        metadata={specs.ROW_COUNT: runs, "release": release.number if release else None}
    )
