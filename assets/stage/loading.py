"""The validate stage: staged rows become Parquet parts, findings and quarantined rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import polars as pl

from perflake.assets.intake import Intake
from perflake.assets.stage.workers import in_threads
from perflake.validations.problems import gather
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
_LONGEST_ROW = 2**16  # one line of JSON can be a whole file, which the lake keeps anyway

Batch = tuple[Op, Path]


def load(
    intake: Intake,
    catalog: Catalog,
    read_raw: Callable[[str], bytes],
    write_part: Callable[[str, pl.DataFrame], str],
    track: Callable[[Sequence[Batch]], Iterable[Batch]] = iter,
) -> Contents:
    """All that the files of an intake add to a lake."""
    staged = Contents(
        {
            name: TABLES[name].conform(pl.concat(frames, how="diagonal"))
            for name, frames in intake.tables.items()
        }
    )
    on_rows = staged[FINDINGS].filter(pl.col("source_row").is_not_null())
    verdict, metrics = serving.validate(staged[RUNS], staged[RUN_METRICS], on_rows, catalog.devices)
    rejected = [*intake.tables.get(QUARANTINE.name, ()), verdict.rejected]
    findings = [staged[FINDINGS].filter(pl.col("source_row").is_null()), verdict.findings]

    def validate(batch: Batch) -> tuple[list[dict[str, Any]], pl.DataFrame, pl.DataFrame]:
        op, path = batch
        checked = kernels.validate(
            op, pl.read_ipc(path.read_bytes()).rechunk(), on_rows, catalog.devices
        )
        path.unlink()
        return [*_write_pieces(op, checked.rows, write_part)], checked.rejected, checked.findings

    counted = []
    for pieces, invalid, found in in_threads(validate, track(intake.batches)):
        counted += pieces
        rejected.append(invalid)
        findings.append(found)

    files = FILES.frame(intake.files)
    loaded = (
        staged.replace(RUNS, verdict.rows)
        .replace(RUN_METRICS, metrics)
        .replace(PIECES, _pieces(intake.pieces, counted))
        .replace(FINDINGS, gather(*findings).unique(maintain_order=True))
        .replace(QUARANTINE, _quarantine(rejected, files, read_raw))
        .replace(FILES, files)
    )
    counts = rows_per_file(loaded)
    return loaded.replace(
        FILES, files.drop("rows_loaded", "rows_quarantined").join(counts, on="file_id")
    )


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
    described = PIECES.frame(labels).group_by(_PIECE).agg(pl.exclude(_REPORTED).first(), spellings)
    by_piece = {(row["file_id"], row["dataset_id"]): row for row in described.iter_rows(named=True)}
    return PIECES.frame(by_piece[row["file_id"], row["dataset_id"]] | row for row in counted)


def _quarantine(
    problems: list[pl.DataFrame], files: pl.DataFrame, read_raw: Callable[[str], bytes]
) -> pl.DataFrame:
    """One row for each input row, with all of its problems and its raw text."""
    rows = (
        pl.concat([QUARANTINE.frame(), *problems], how="diagonal")
        .group_by(*ROW, "run_id", maintain_order=True)
        .agg(pl.col("check", "severity", "raw_row").first(), pl.col("explanation").str.join(" "))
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
