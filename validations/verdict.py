"""The outcome of validating some rows."""

from dataclasses import dataclass

import polars as pl

from perflake.validations.problems import gather

ROW = ("file_id", "source_row")


@dataclass(frozen=True)
class Verdict:
    rows: pl.DataFrame
    """The rows that load, with their flags."""
    rejected: pl.DataFrame
    findings: pl.DataFrame


def with_flags(
    rows: pl.DataFrame, findings: pl.DataFrame, id_column: str
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Put each finding on a row into that row's `flags`, and give the finding the row's id.

    A finding on a row that was quarantined is dropped, and so is one on another table's row.
    """
    on_rows = findings.filter(pl.col("source_row").is_not_null())
    suspects = rows.with_row_index("row").select("row", id_column, *ROW)
    suspects = suspects.filter(pl.col("source_row").is_in(on_rows["source_row"].implode()))
    placed = on_rows.drop(id_column).join(suspects, on=ROW, maintain_order="left")
    per_row = placed.group_by("row").agg(pl.col("check").unique().sort())

    lists = pl.concat([pl.Series([[]], dtype=pl.List(pl.String)), per_row["check"]])
    which = pl.zeros(rows.height, pl.UInt32, eager=True)
    which.scatter(per_row["row"], pl.int_range(1, len(lists), dtype=pl.UInt32, eager=True))
    return (
        rows.with_columns(flags=lists.gather(which)),
        gather(findings.filter(pl.col("source_row").is_null()), placed.select(findings.columns)),
    )
