"""One file, from its bytes to harmonised rows. Nothing here touches the lake."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from perflake.assets.fetch.fetched import RawFile
from perflake.assets.read import recognise
from perflake.assets.read.prose.above import with_what_is_above
from perflake.assets.stage import kernels, serving
from perflake.assets.stage.names import Names
from perflake.validations.problems import NO_PROBLEMS, gather
from perflake.warehouse.catalog.names import Catalog
from perflake.warehouse.catalog.op import Op
from perflake.warehouse.catalog.ops import op_of
from perflake.warehouse.catalog.relations.serving import CLAIMS
from perflake.warehouse.catalog.relations.tables import FINDINGS, QUARANTINE
from perflake.warehouse.labels import LABEL
from perflake.warehouse.storage.content import open_content

VERSION = 2
"""Raise it when a step that every file takes gives other rows: decoding, names or this module."""


@dataclass(frozen=True)
class ParsedFile:
    format: str
    rows_in: int
    kernels: list[tuple[Op, pl.DataFrame]]
    pieces: list[dict[str, Any]]
    tables: dict[str, pl.DataFrame]
    """Rows for the other tables. Those for the quarantine are problems, without their raw rows."""
    names_used: list[str]
    licence: str | None
    credit: str | None


def parse(file: RawFile, data: bytes, catalog: Catalog) -> ParsedFile:
    content, names = open_content(data), Names(catalog)
    form, reading = recognise(content, file.path, file.mapped or {})
    if publisher := reading.publisher:
        file = replace(file, inferred={})
        reading = replace(reading, credit=publisher.credit, licence=publisher.licence)
    else:
        reading = replace(reading, runs=with_what_is_above(content, reading.runs))
    harmonised = [kernels.harmonise(kernel, file, names) for kernel in reading.kernels]

    tables = {name: _with_canonical_target(rows, names) for name, rows in reading.records.items()}
    harmoniser = serving.Harmoniser(file, names)
    of_runs = harmoniser.runs(reading.runs) if reading.runs else {}
    tables |= of_runs
    if reading.claims:
        tables[CLAIMS.name] = harmoniser.claims(reading.claims)
    failed = of_runs.get(QUARANTINE.name, NO_PROBLEMS)
    tables[QUARANTINE.name] = pl.concat([reading.rejected, failed], how="diagonal")
    tables[FINDINGS.name] = gather(
        reading.findings,
        of_runs.get(FINDINGS.name, NO_PROBLEMS),
        *(one.findings for one in harmonised),
        names.findings(),
    )
    file_id = pl.lit(file.file_id).alias("file_id")
    return ParsedFile(
        form.name,
        reading.rows_in,
        [
            (op, rows.with_columns(file_id.cast(LABEL)))
            for op, rows in _one_frame_per_op(harmonised)
        ],
        [piece | {"file_id": file.file_id} for one in harmonised for piece in one.pieces],
        {name: rows.with_columns(file_id) for name, rows in tables.items() if rows.height},
        sorted(names.used),
        file.licence or reading.licence,
        file.credit or reading.credit,
    )


def _one_frame_per_op(harmonised: list[kernels.Harmonised]) -> Iterator[tuple[Op, pl.DataFrame]]:
    """A file may stack several tables of one op. The rows of each dataset are kept together."""
    for name in dict.fromkeys(one.op.name for one in harmonised if one.rows.height):
        tables = [one for one in harmonised if one.op.name == name and one.rows.height]
        rows = pl.concat((one.rows for one in tables), how="diagonal_relaxed")
        if sum(len(one.pieces) for one in tables) > 1:
            rows = rows.sort("dataset_id", "source_row")
        yield op_of(name, rows.columns), rows


def _with_canonical_target(rows: pl.DataFrame, names: Names) -> pl.DataFrame:
    return rows.with_columns(
        pl.Series(
            kind, [names.canonical(kind, name, report=False) for name in rows[kind]], pl.String
        )
        for kind in ("hardware", "framework")
        if kind in rows.columns
    )
