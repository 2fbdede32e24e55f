"""Identifiers and fingerprints. They derive from content or key, so they survive a new fetch.

Lakes store them: changing how any is computed changes the lake's format.
"""

import hashlib
import json
from collections.abc import Collection, Sequence
from datetime import date
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from perflake.warehouse.labels import LABEL, distinct, looked_up


def digest(*parts: Any) -> str:
    encoded = json.dumps(parts, sort_keys=True, default=str).encode()
    return hashlib.sha256(encoded).hexdigest()[:16]


def file_id(source: str, name: str, sha256: str) -> str:
    return "f" + digest(source, name, sha256)


def dataset_id(source: str, op: str, *target_and_method: str | None) -> str:
    return "d" + digest(source, op, *target_and_method)


def run_id(source: str, name: str, reported: Any, occurrence: int) -> str:
    return "r" + digest(source, name, reported, occurrence)


def claim_id(source: str, name: str, quoted: Any, occurrence: int) -> str:
    return "c" + digest(source, name, quoted, occurrence)


def change_id(series_id: str, changed_on: date, verdict: str) -> str:
    return "x" + digest(series_id, changed_on, verdict)


def is_among(column: str, values: pl.Series | Collection[str]) -> pl.Expr:
    """Like `is_in`, but false and not NULL for a NULL."""
    listed = values if isinstance(values, pl.Series) else pl.Series(list(values), dtype=pl.String)
    return pl.col(column).is_in(listed.implode()).fill_null(False)


def _word(*parts: Any) -> int:
    return int(digest(*parts), 16)


def _mix(words: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """The finaliser of SplitMix64. Polars' own hash may change between its versions."""
    words = (words ^ (words >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ (words >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return words ^ (words >> np.uint64(31))


def _words(column: pl.Series) -> NDArray[np.uint64]:
    """A number for each value, which is 0 for NULL and for nothing else."""
    if column.dtype in (pl.String, LABEL):
        numbers = looked_up(
            column, {value: _word(value) for value in distinct(column)}, pl.UInt64()
        )
    elif column.dtype == pl.Float64:
        # Single precision: a spreadsheet keeps 15 digits, and its copy is still the same table.
        bits = column.cast(pl.Float32).fill_null(0).to_numpy().view(np.uint32)
        return np.where(column.is_null().to_numpy(), 0, bits + np.uint64(1)).astype(np.uint64)
    else:
        numbers = column.cast(pl.Int64).reinterpret(signed=False) * 2 + 1
    return (numbers.fill_null(0) if numbers.has_nulls() else numbers).to_numpy()


def row_hashes(rows: pl.DataFrame, columns: Sequence[str]) -> pl.Series:
    """A hash of each row that ignores the order of columns, and columns that are NULL."""
    total = np.zeros(rows.height, np.uint64)
    for name in columns:
        if rows[name].null_count() < rows.height:
            total += _words(rows[name]) * np.uint64(_word(name) | 1)
    return pl.Series(_mix(total))


def rows_fingerprint(hashes: pl.Series) -> str:
    """One hash for a table's rows, in any order."""
    return digest(len(hashes), int(hashes.to_numpy().sum(dtype=np.uint64)))
