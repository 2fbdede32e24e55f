"""Parts: the immutable Parquet files of a table, each named after its bytes.

A part means nothing until a release lists it, so writing one needs no care about readers.
"""

import base64
import io
from collections.abc import Iterable

import polars as pl

from perflake.warehouse.catalog.relation import Relation, SqlType, sql_type
from perflake.warehouse.storage import hashed
from perflake.warehouse.storage.lake import Lake


def encode(rows: pl.DataFrame) -> memoryview:
    buffer = io.BytesIO()
    # Labels are written as they are, which is quickest, but declared to readers as plain text.
    declared = rows.clear().cast({pl.Categorical: pl.String}).to_arrow().schema
    metadata = {"ARROW:schema": base64.b64encode(declared.serialize()).decode()}
    # Snappy, because timings hardly compress, and every engine reads it fast.
    rows.write_parquet(buffer, compression="snappy", metadata=metadata)
    return buffer.getbuffer()


def write(lake: Lake, table: str, rows: pl.DataFrame) -> str:
    data = encode(rows)
    name = f"{hashed.sha256(data)[:32]}.parquet"
    hashed.write(lake, hashed.part_key(table, name), data)
    return name


def read(lake: Lake, table: str, parts: Iterable[str]) -> pl.DataFrame:
    frames = [pl.read_parquet(path, glob=False) for path in hashed.of_table(lake, table, parts)]
    return pl.concat(frames, how="diagonal_relaxed") if frames else pl.DataFrame()


def scan(lake: Lake, relation: Relation, parts: Iterable[str]) -> pl.LazyFrame:
    """Some parts of one release's table, with today's columns."""
    if not (paths := hashed.of_table(lake, relation.name, parts)):
        return relation.frame().lazy()
    rows = pl.scan_parquet(paths, glob=False, hive_partitioning=False)
    return rows.select(relation.columns_from(rows.collect_schema().names()))


def describe(lake: Lake, table: str, part: str) -> tuple[dict[str, SqlType], int]:
    """A part's columns and row count, from its own footer."""
    import pyarrow.parquet as pq

    [path] = hashed.of_table(lake, table, [part])
    with path.open("rb") as file:
        footer = pq.ParquetFile(file)
        return columns_of(pl.Schema(footer.schema_arrow)), footer.metadata.num_rows


def columns_of(schema: pl.Schema) -> dict[str, SqlType]:
    return {name: sql_type(dtype) for name, dtype in schema.items()}
