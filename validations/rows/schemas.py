"""Row validation with pandera. Every rule comes from a column's declaration in the catalog."""

import sys
from functools import cache

import pandera.polars as pa
import polars as pl

from perflake.validations.problems import NO_PROBLEMS, gather, invalid
from perflake.warehouse.catalog.kernel_columns import LARGEST_SIZE
from perflake.warehouse.catalog.relation import Column
from perflake.warehouse.labels import LABEL


def _checks(column: Column) -> list[pa.Check]:
    """Each check's `error` is the phrase that explains its failure."""
    checks = []
    if column.minimum is not None:
        # The upper bound also stops NaN and infinity, which pass every lower one.
        low, high = column.minimum, LARGEST_SIZE if column.type == "BIGINT" else sys.float_info.max
        within = (
            f"from {low} to {high}" if column.type == "BIGINT" else f"finite and at least {low}"
        )
        checks.append(pa.Check.in_range(low, high, error=f"must be {within}"))
    if column.choices:
        error = f"must be one of {', '.join(column.choices)}"
        checks.append(pa.Check.isin(column.choices, error=error))
    if limit_column := column.at_most:
        checks.append(
            pa.Check(
                lambda data: data.lazyframe.select(pl.col(data.key) <= pl.col(limit_column)),
                error=f"cannot exceed {limit_column}",
            )
        )
    return checks


@cache
def schema_for(columns: tuple[Column, ...], text: pl.DataType) -> pa.DataFrameSchema:
    return pa.DataFrameSchema(
        {
            c.name: pa.Column(
                text if c.type == "VARCHAR" else c.dtype, _checks(c), nullable=not c.required
            )
            for c in columns
        }
    )


def _may_fail(column: Column, rows: pl.DataFrame) -> bool:
    if column.name not in rows.columns or (column.at_most and column.at_most not in rows.columns):
        return False
    return column.required or column.minimum is not None or bool(column.choices)


def validate(rows: pl.DataFrame, columns: tuple[Column, ...]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The valid rows, and a problem for each rule that one of the others breaks."""
    ruled = tuple(column for column in columns if _may_fail(column, rows))
    text = LABEL if LABEL in rows.dtypes else pl.String()
    try:
        # It must be a DataFrame, because on a LazyFrame pandera checks the types and no data.
        schema_for(ruled, text).validate(rows.select(column.name for column in ruled), lazy=True)
    except pa.errors.SchemaErrors as errors:
        failures = errors.failure_cases
        if failures["index"].has_nulls():  # A wrong type is the reader's fault, not a row's.
            raise
    else:
        return rows, NO_PROBLEMS

    problems = []
    for (name, rule), cases in failures.group_by("column", "check", maintain_order=True):
        broken = rows[cases["index"]]
        if rule == "not_nullable":
            problems.append(invalid(broken, "missing_value", f"{name} is missing."))
        else:
            words = pl.format("{} is {}, but {}.", pl.lit(name), pl.col(name), pl.lit(rule))
            problems.append(invalid(broken, "out_of_range", words))
    is_valid = ~pl.int_range(pl.len()).is_in(failures["index"].cast(pl.Int64).implode())
    return rows.filter(is_valid), gather(*problems)
