"""Validating serving runs. A run is loaded with all of its figures or not at all."""

import polars as pl

from perflake.validations import schemas
from perflake.validations.problems import gather, invalid
from perflake.validations.verdict import ROW, Verdict, located, with_flags
from perflake.warehouse.catalog.tables import FINDINGS, RUN_METRICS, RUNS
from perflake.warehouse.store.holdings import is_among


def validate(
    runs: pl.DataFrame, metrics: pl.DataFrame, noted: pl.DataFrame
) -> tuple[Verdict, pl.DataFrame]:
    """The verdict on the runs, and the figures of those that load."""
    _, bad_runs = schemas.validate(runs, RUNS.columns)
    _, bad_figures = schemas.validate(metrics, RUN_METRICS.columns)
    names = metrics.filter(~pl.col("value").is_between(0, float("inf"), closed="left"))
    names = names.group_by("run_id").agg(pl.col("reported_name").first())
    bad_figures = bad_figures.join(names, on="run_id", how="left").with_columns(
        pl.concat_str("reported_name", "explanation", separator=": ", ignore_nulls=True).alias(
            "explanation"
        )
    )
    measured = metrics.filter(pl.col("value") != 0)["run_id"]
    empty = invalid(
        runs.filter(~is_among("run_id", measured)),
        "no_figures",
        "The run has no figure, or only zeros, so it measured nothing.",
    )
    rejected = gather(bad_runs, bad_figures.drop("reported_name"), empty)

    loaded = runs.join(rejected, on=ROW, how="anti", maintain_order="left")
    findings = located(loaded, noted, "run_id")
    verdict = Verdict(with_flags(loaded, findings), rejected, FINDINGS.conform(findings))
    return verdict, metrics.filter(is_among("run_id", loaded["run_id"]))
