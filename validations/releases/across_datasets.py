"""Findings that need more than one dataset. They are made anew for each candidate release."""

import polars as pl

from perflake.validations.problems import flag, gather
from perflake.warehouse.analysis.targets import NAMED
from perflake.warehouse.catalog.relations.tables import COLLECTIONS, FINDINGS, PIECES
from perflake.warehouse.releases.contents import Contents
from perflake.warehouse.releases.precedence import held_back

CHECKS = ("same_rows_other_label", "incomplete_collection")

# Fewer equal timings than this could be chance, with a coarse timer.
_FEWEST_ROWS = 5


def with_findings(contents: Contents) -> Contents:
    """What is retracted gives no finding on anything else."""
    others = contents[FINDINGS].filter(~pl.col("check").is_in(CHECKS))
    pieces = contents[PIECES].filter(pl.col("status") != "retracted").sort("file_id", "dataset_id")
    notes = contents[COLLECTIONS].filter(~held_back(contents, COLLECTIONS))
    found = gather(others, _relabelled(pieces), _incomplete(pieces, notes))
    return contents.replace(FINDINGS, found)


def _relabelled(pieces: pl.DataFrame) -> pl.DataFrame:
    labelled = pieces.filter(pl.col("row_count") >= _FEWEST_ROWS).with_columns(target=NAMED)
    groups = labelled.group_by("op", "rows_hash").agg(targets=pl.col("target").unique().sort())
    shared = labelled.join(groups, on=("op", "rows_hash"), maintain_order="left")
    others = pl.col("targets").list.set_difference(pl.concat_list("target")).list.sort()
    words = pl.format(
        "These {} rows are also filed under {}. They are one measurement, so comparing those "
        "targets shows nothing.",
        "row_count",
        others.list.join(", "),
    )
    return flag(shared.filter(pl.col("targets").list.len() > 1), CHECKS[0], "warning", words)


def _incomplete(pieces: pl.DataFrame, notes: pl.DataFrame) -> pl.DataFrame:
    key = ("op", "hardware", "framework", "framework_version")
    notes = notes.filter(pl.col("status") != "complete")
    notes = notes.group_by(key).agg(upstream=pl.col("status").min())
    words = pl.format(
        "Upstream marks this table's collection as {}; see upstream.collections.", "upstream"
    )
    return flag(pieces.join(notes, on=key, maintain_order="left"), CHECKS[1], "info", words)
