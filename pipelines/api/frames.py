"""Taking a caller's table, whichever library made it."""

from typing import Any

import polars as pl

from perflake.warehouse.errors import UsageError


def as_frame(name: str, table: Any) -> pl.DataFrame:
    try:
        if isinstance(table, pl.LazyFrame):
            return table.collect()
        return pl.DataFrame(table, infer_schema_length=None)
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise UsageError(f"{name} is no path and no table: {error}") from None
