"""Findings on the serving runs that a backtest found far faster than their kernels."""

import polars as pl

from perflake.validations.problems import flag, gather
from perflake.warehouse.catalog.relations.serving import RUNS
from perflake.warehouse.catalog.relations.tables import (
    DATASETS,
    FINDINGS,
    TOO_FAST,
    TOO_FAST_CHECK,
)
from perflake.warehouse.ids import is_among
from perflake.warehouse.releases.contents import Contents


def with_findings(contents: Contents) -> Contents:
    """A finding lasts while its run, and the kernel tables that it rests on, stay as they were."""
    missing = pl.col("rests_on").list.set_difference(contents[DATASETS]["fingerprint"].implode())
    standing = contents[TOO_FAST].filter(missing.list.len().fill_null(0) == 0)
    runs = contents[RUNS].join(standing, on=("run_id", "fingerprint")).sort("run_id")
    found = flag(runs, TOO_FAST_CHECK, "warning", pl.col("explanation"))

    others = pl.col("flags").list.filter(pl.element() != TOO_FAST_CHECK)
    flags = (
        pl.when(is_among("run_id", runs["run_id"]))
        .then(others.list.concat(pl.lit([TOO_FAST_CHECK])).list.sort())
        .otherwise(others)
    )
    findings = gather(contents[FINDINGS].filter(pl.col("check") != TOO_FAST_CHECK), found)
    flagged = contents.replace(RUNS, contents[RUNS].with_columns(flags=flags))
    return flagged.replace(FINDINGS, findings)
