"""The outcome of validating some rows."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa

ROW = ("file_id", "source_row")


@dataclass(frozen=True)
class Verdict:
    rows: pl.DataFrame
    """The rows that load, with their flags."""
    rejected: pl.DataFrame
    findings: pl.DataFrame


def located(rows: pl.DataFrame, findings: pl.DataFrame, id_column: str) -> pl.DataFrame:
    """The findings that are on one of these rows, with that row's id and, as `row`, its index."""
    if findings["source_row"].null_count() == findings.height:
        return findings.clear().with_columns(row=pl.lit(0, pl.UInt32))
    suspects = (
        rows.select(id_column, *ROW)
        .with_row_index("row")
        .filter(pl.col("source_row").is_in(findings["source_row"].implode()))
        .cast({id_column: pl.String, "file_id": pl.String})
    )
    return findings.drop(id_column).join(suspects, on=ROW, maintain_order="left")


def with_flags(rows: pl.DataFrame, findings: pl.DataFrame) -> pl.DataFrame:
    """Fill `flags` from findings that have been `located`."""
    flags = findings.select("row", "check").unique().sort("row", "check")
    counts = np.bincount(flags["row"].to_numpy(), minlength=rows.height)
    offsets = np.concatenate([[0], counts.cumsum()])
    lists = pa.LargeListArray.from_arrays(offsets, flags["check"].to_arrow())
    return rows.with_columns(pl.Series("flags", lists))
