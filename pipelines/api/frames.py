"""Taking a caller's table, whichever library made it."""

from typing import Any

import polars as pl

from perflake.warehouse.errors import UsageError


def as_frame(name: str, table: Any) -> pl.DataFrame:
    try:
        return table.collect() if isinstance(table, pl.LazyFrame) else pl.DataFrame(table)
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise UsageError(f"{name} is no path and no table: {error}") from None
