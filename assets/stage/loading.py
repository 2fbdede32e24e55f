"""Validating parsed files: their rows become Parquet parts, findings and quarantined rows."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from itertools import pairwise
from typing import Any

import polars as pl

from perflake.assets.fetch.fetched import RawFile
from perflake.assets.stage.parsing import ParsedFile
from perflake.assets.stage.recipe import recipe
from perflake.assets.stage.workers import in_threads
from perflake.validations.problems import NO_PROBLEMS, gather
from perflake.validations.rows import kernels, serving
from perflake.validations.rows.verdict import ROW
from perflake.warehouse import ids
from perflake.warehouse.catalog.names import Catalog
from perflake.warehouse.catalog.op import TARGET, Op
from perflake.warehouse.catalog.relations.serving import RUN_METRICS, RUNS
from perflake.warehouse.catalog.relations.tables import FILES, FINDINGS, PIECES, QUARANTINE, TABLES
from perflake.warehouse.releases.contents import Contents, rows_per_file
from perflake.warehouse.storage.content import open_content

_PIECE = ("file_id", "dataset_id")
_REPORTED = ("reported_hardware", "reported_framework", "reported_version")
_ON_A_ROW = pl.col("source_row").is_not_null()
_LONGEST_ROW = 2**16  # one line of JSON can be a whole file, which the lake keeps anyway

# Small files are validated together, which is much faster. This many rows take about 200 MB.
BATCH_ROWS = 300_000

Batch = list[tuple[Op, pl.DataFrame, pl.DataFrame]]
"""Kernel rows of one op and schema, each file's with the findings that reading made on them."""


def load(
    parsed_files: Iterable[tuple[RawFile, ParsedFile]],
    catalog: Catalog,
    read_raw: Callable[[str], bytes],
    write_part: Callable[[str, pl.DataFrame], str],
) -> Contents:
    """All that some files add to a lake. Only a few batches of kernel rows are ever in memory."""
    described, labels, tables = [], [], defaultdict(list)

    def kernel_rows() -> Iterator[tuple[Op, pl.DataFrame, pl.DataFrame]]:
        for file, parsed in parsed_files:
            described.append(_describe(file, parsed, catalog))
            labels.extend(parsed.pieces)
            for name, rows in parsed.tables.items():
                tables[name].append(rows)
            noted = parsed.tables.get(FINDINGS.name, NO_PROBLEMS)
            yield from ((op, rows, noted) for op, rows in parsed.kernels)

    def validate(batch: Batch) -> tuple[list[dict[str, Any]], pl.DataFrame, pl.DataFrame]:
        op = batch[0][0]
        rows = pl.concat((rows for _, rows, _ in batch), how="diagonal").rechunk()
        noted = FINDINGS.conform(gather(*(noted for _, _, noted in batch))).filter(_ON_A_ROW)
        batch.clear()
        checked = kernels.validate(op, rows, noted, catalog.devices)
        return [*_write_pieces(op, checked.rows, write_part)], checked.rejected, checked.findings

    counted, rejected, findings = [], [], []
    for pieces, invalid, found in in_threads(validate, _batches(kernel_rows())):
        counted += pieces
        rejected.append(invalid)
        findings.append(found)

    read = Contents(
        {
            name: TABLES[name].conform(pl.concat(frames, how="diagonal"))
            for name, frames in tables.items()
        }
    )
    on_rows = read[FINDINGS].filter(_ON_A_ROW)
    verdict, metrics = serving.validate(read[RUNS], read[RUN_METRICS], on_rows, catalog.devices)
    rejected = [*tables[QUARANTINE.name], verdict.rejected, *rejected]
    findings = [read[FINDINGS].filter(~_ON_A_ROW), verdict.findings, *findings]

    files = FILES.frame(described)
    loaded = (
        read.replace(RUNS, verdict.rows)
        .replace(RUN_METRICS, metrics)
        .replace(PIECES, _pieces(labels, counted))
        .replace(FINDINGS, gather(*findings).unique(maintain_order=True))
        .replace(QUARANTINE, _quarantine(rejected, files, read_raw))
        .replace(FILES, files)
    )
    counts = rows_per_file(loaded)
    return loaded.replace(
        FILES, files.drop("rows_loaded", "rows_quarantined").join(counts, on="file_id")
    )


def _describe(file: RawFile, parsed: ParsedFile, catalog: Catalog) -> dict[str, Any]:
    """A file's row of lineage.files, as far as reading tells."""
    as_read = ("format", "rows_in", "names_used", "licence", "credit")
    return vars(file) | {
        "file_id": file.file_id,
        "fetched_at": datetime.now(UTC),
        "supplied": json.dumps(file.supplied, sort_keys=True),
        "supplied_by": json.dumps(file.supplied_by, sort_keys=True),
        **{
            name: json.dumps(told) if (told := getattr(file, name)) else None
            for name in ("overridden", "mapped", "inferred")
        },
        "recipe": recipe(parsed.format, parsed.names_used, file, catalog),
        **{name: getattr(parsed, name) for name in as_read},
    }


def _batches(tables: Iterable[tuple[Op, pl.DataFrame, pl.DataFrame]]) -> Iterator[Batch]:
    waiting: dict[object, Batch] = defaultdict(list)
    row_count = 0
    for op, rows, noted in tables:
        waiting[op.name, frozenset(rows.schema.items())].append((op, rows, noted))
        if (row_count := row_count + rows.height) >= BATCH_ROWS:
            yield from waiting.values()
            waiting, row_count = defaultdict(list), 0
    yield from waiting.values()


def _write_pieces(
    op: Op, rows: pl.DataFrame, write_part: Callable[[str, pl.DataFrame], str]
) -> Iterator[dict[str, Any]]:
    # Undeclared columns are left out: a copy with a column of notes is still the same table.
    content = ("op_name", "kernel_source", *op.upstream_columns, "latency_ms")
    rows = rows.with_columns(_hash=ids.row_hashes(rows, content))
    runs = rows.select(pl.any_horizontal(pl.col(_PIECE) != pl.col(_PIECE).shift(1)).arg_true())
    for start, end in pairwise([0, *runs.to_series(), rows.height] if rows.height else []):
        piece = rows[start:end]  # the rows of a piece are always together
        first, latency = piece.row(0, named=True), piece["latency_ms"]
        rows_hash = ids.rows_fingerprint(piece["_hash"])
        yield {
            **{key: first[key] for key in _PIECE},
            "row_count": piece.height,
            "flagged_rows": (piece["flags"].list.len() > 0).sum(),
            "error_rows": piece["_error"].sum(),
            "shape_count": piece["_shape"].n_unique(),
            "median_latency_ms": latency.filter(latency > 0).median(),
            "rows_hash": rows_hash,
            "fingerprint": ids.digest(op.name, *(first[key] for key in TARGET), rows_hash),
            "part": write_part(op.table, piece.drop("_hash", "_shape", "_error")),
        }


def _pieces(labels: list[dict[str, Any]], counted: list[dict[str, Any]]) -> pl.DataFrame:
    """One file may spell one dataset's labels in several ways."""
    spellings = pl.col(_REPORTED).drop_nulls().unique().sort().str.join(" | ").replace("", None)
    others = pl.exclude(*_REPORTED, "measured_on").first()
    described = PIECES.frame(labels).group_by(_PIECE).agg(others, spellings, pl.max("measured_on"))
    by_piece = {(row["file_id"], row["dataset_id"]): row for row in described.iter_rows(named=True)}
    return PIECES.frame(by_piece[row["file_id"], row["dataset_id"]] | row for row in counted)


def _quarantine(
    problems: list[pl.DataFrame], files: pl.DataFrame, read_raw: Callable[[str], bytes]
) -> pl.DataFrame:
    """One row for each input row, with all of its problems and its raw text."""
    rows = (
        pl.concat([QUARANTINE.frame(), *problems], how="diagonal")
        .group_by(*ROW, "run_id", maintain_order=True)
        .agg(
            pl.col("check", "severity", "raw_row", "setup").first(),
            pl.col("explanation").str.join(" "),
        )
    )
    hashes = dict(files.select("file_id", "sha256").iter_rows())
    with_text = []
    for (file_id,), of_file in rows.group_by("file_id"):
        numbers = of_file["source_row"].to_list()
        lines = [
            line[:_LONGEST_ROW] for line in open_content(read_raw(hashes[file_id])).rows(numbers)
        ]
        with_text.append(of_file.with_columns(pl.col("raw_row").fill_null(pl.Series(lines))))
    return pl.concat(with_text) if with_text else rows
