"""Text columns of kernel rows. They repeat a few values millions of times, so on their way into
the lake they are categoricals, and all work on them is done once per distinct value.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import polars as pl

LABEL = pl.Categorical()


def distinct(column: pl.Series) -> list[Any]:
    """The values that are not NULL, sorted."""
    if column.dtype == LABEL and len(column) and not column.has_nulls():
        codes = column.to_physical().to_numpy()
        used = codes[:1] if (codes == codes[0]).all() else np.bincount(codes).nonzero()[0]
        return (
            sorted(pl.Series(used, dtype=pl.UInt32).cat.to(LABEL)) if len(used) > 1 else [column[0]]
        )
    return sorted(value for value in column.unique().to_list() if value is not None)


def relabelled(column: pl.Series, changes: Mapping[str, str | None]) -> pl.Series:
    """`changes` has every distinct value of the column."""
    if all(old == new for old, new in changes.items()):
        return column
    return looked_up(column, changes, LABEL)


def looked_up(column: pl.Series, values: Mapping[str, Any], dtype: pl.DataType) -> pl.Series:
    """The value for each row's label; NULL where there is none."""
    known = pl.Series([label for label in values if values[label] is not None], dtype=LABEL)
    table = pl.Series(column.name, [values[label] for label in known], dtype)
    column = column.cast(LABEL)
    codes, known_codes = column.to_physical(), known.to_physical().to_numpy()
    present = (codes.fill_null(0) if codes.has_nulls() else codes).to_numpy()
    positions = np.full(
        max(known_codes.max(initial=0), present.max(initial=0)) + 1, len(table), np.uint32
    )
    positions[known_codes] = np.arange(len(table))
    rows = positions.take(present)
    if codes.has_nulls():
        rows[codes.is_null().to_numpy()] = len(table)
    # A table without a NULL in it is several times quicker to gather from.
    return (table.extend_constant(None, 1) if rows.max(initial=0) == len(table) else table).gather(
        rows
    )


def number_for(column: str, numbers: Mapping[str, float | None]) -> pl.Expr:
    """`looked_up` as an expression."""
    look_up = partial(looked_up, values=numbers, dtype=pl.Float64())
    return pl.col(column).map_batches(look_up, pl.Float64)
