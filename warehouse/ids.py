"""Identifiers and fingerprints. They derive from content or key, so they survive a new fetch.

Lakes store them: changing how any is computed changes the lake's format.
"""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray


def digest(*parts: Any) -> str:
    encoded = json.dumps(parts, sort_keys=True, default=str).encode()
    return hashlib.sha256(encoded).hexdigest()[:16]


def file_id(source: str, name: str, sha256: str) -> str:
    return "f" + digest(source, name, sha256)


def dataset_id(source: str, op: str, *target_and_method: str | None) -> str:
    return "d" + digest(source, op, *target_and_method)


def run_id(source: str, name: str, reported: Any, occurrence: int) -> str:
    return "r" + digest(source, name, reported, occurrence)


def _word(*parts: Any) -> int:
    return int(digest(*parts), 16)


def _mix(words: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """The finaliser of SplitMix64. Polars' own hash may change between its versions."""
    words = (words ^ (words >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ (words >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return words ^ (words >> np.uint64(31))


def _words(column: pl.Series) -> NDArray[np.uint64]:
    if column.dtype == pl.String:
        known = {value: _word(value) for value in column.drop_nulls().unique()}
        return column.replace_strict(known, default=0, return_dtype=pl.UInt64).to_numpy()
    if column.dtype == pl.Float64:
        # Single precision: a spreadsheet keeps 15 digits, and its copy is still the same table.
        single = column.fill_null(0).cast(pl.Float32).to_numpy()
        return single.view(np.uint32).astype(np.uint64)
    return column.cast(pl.Int64).fill_null(0).to_numpy().view(np.uint64)


def row_hashes(rows: pl.DataFrame, columns: Sequence[str]) -> pl.Series:
    """A hash of each row that ignores the order of columns, and columns that are NULL."""
    total = np.zeros(rows.height, np.uint64)
    for name in columns:
        column = rows[name]
        if column.null_count() < rows.height:
            mixed = _mix(_words(column) + np.uint64(_word(name)))
            total += mixed * column.is_not_null().to_numpy() if column.has_nulls() else mixed
    return pl.Series(_mix(total))


def rows_fingerprint(hashes: pl.Series) -> str:
    """One hash for a table's rows, in any order."""
    return digest(len(hashes), int(hashes.to_numpy().sum(dtype=np.uint64)))
