"""Parts: the immutable Parquet files of a table, each named after its bytes.

A part means nothing until a release lists it, so writing one needs no care about readers.
"""

import base64
import hashlib
import io
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from perflake.warehouse.catalog.relation import SqlType, sql_type
from perflake.warehouse.errors import PerflakeError
from perflake.warehouse.storage import atomic
from perflake.warehouse.storage.lake import Lake


def name_for(data: bytes | memoryview) -> str:
    return f"{hashlib.sha256(data).hexdigest()[:32]}.parquet"


def write(lake: Lake, table: str, rows: pl.DataFrame) -> str:
    buffer = io.BytesIO()
    # Labels are written as they are, which is quickest, but declared to readers as plain text.
    declared = rows.clear().cast({pl.Categorical: pl.String}).to_arrow().schema
    metadata = {"ARROW:schema": base64.b64encode(declared.serialize()).decode()}
    # Snappy, because timings hardly compress, and every engine reads it fast.
    rows.write_parquet(buffer, compression="snappy", metadata=metadata)
    name = name_for(buffer.getbuffer())
    atomic.write_once(lake.table(table) / name, buffer.getbuffer())
    return name


def existing(lake: Lake, table: str, part: str) -> Path:
    path = lake.table(table) / part
    if not path.is_file():
        raise PerflakeError(f"{path} is missing. Run `perflake verify`, and restore from a backup.")
    return path


def read(lake: Lake, table: str, parts: Iterable[str]) -> pl.DataFrame:
    frames = [pl.read_parquet(existing(lake, table, part), glob=False) for part in parts]
    return pl.concat(frames, how="diagonal_relaxed") if frames else pl.DataFrame()


def describe(lake: Lake, table: str, part: str) -> tuple[dict[str, SqlType], int]:
    """A part's columns and row count, from its own footer."""
    import pyarrow.parquet as pq

    with existing(lake, table, part).open("rb") as file:
        footer = pq.ParquetFile(file)
        return columns_of(pl.Schema(footer.schema_arrow)), footer.metadata.num_rows


def columns_of(schema: pl.Schema) -> dict[str, SqlType]:
    return {name: sql_type(dtype) for name, dtype in schema.items()}
