"""One file, from its bytes to harmonised rows. Nothing here touches the lake."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from perflake.assets.fetch.fetched import RawFile
from perflake.assets.read import recognise
from perflake.assets.read.reading import Reading
from perflake.assets.stage import kernels, serving
from perflake.assets.stage.names import Names
from perflake.validations.problems import NO_PROBLEMS, gather, note
from perflake.warehouse.catalog.names import Catalog
from perflake.warehouse.catalog.op import Op
from perflake.warehouse.catalog.ops import op_of
from perflake.warehouse.catalog.relations.serving import CLAIMS
from perflake.warehouse.catalog.relations.tables import FINDINGS, QUARANTINE
from perflake.warehouse.catalog.setup import SETUP_COLUMNS, Setup
from perflake.warehouse.labels import LABEL
from perflake.warehouse.storage.content import open_content

VERSION = 1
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
    form, reading = recognise(open_content(data), file.path)
    names, supplied = Names(catalog), file.supplied
    harmonised = [kernels.harmonise(k, file.source, supplied, names) for k in reading.kernels]

    tables = {name: _with_canonical_target(rows, names) for name, rows in reading.records.items()}
    harmoniser = serving.Harmoniser(file.source, file.name, Setup.of(supplied), names)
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
        _overruled(reading, supplied, names),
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


def _overruled(reading: Reading, supplied: Mapping[str, Any], names: Names) -> pl.DataFrame:
    """Supplied context only fills gaps. Say so when the file states something else."""
    findings = NO_PROBLEMS
    # These look-ups count for the recipe, but a name that loses is not reported as unknown.
    quietly = Names(names.catalog, names.used)
    for key, value in supplied.items():
        stated = {run.setup.stated.get(key) for run in reading.runs}
        for kernel in reading.kernels:
            column = kernel.rows[key].unique() if key in kernel.rows.columns else ()
            stated.update([kernel.folder[key]] if key in kernel.folder else column)
        if others := sorted(str(v) for v in stated if _differs(key, v, value, quietly)):
            words = f"{key}={value} was supplied, but the file says {others[0]}, and the file wins."
            findings = gather(findings, note("supplied_value_ignored", "warning", words))
    return findings


def _differs(key: str, stated: Any, supplied: Any, names: Names) -> bool:
    def canonical(value: Any) -> Any:
        if key == "model":
            return names.canonical("model", value)
        if key not in SETUP_COLUMNS:
            return value
        return serving.canonical_setup(Setup.of({key: value}), names).stated.get(key)

    return stated is not None and canonical(stated) not in (None, canonical(supplied))
