"""What is worth measuring again: flagged rows with their neighbours, and holes in a grid."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from perflake.warehouse import ids
from perflake.warehouse.analysis import grid
from perflake.warehouse.catalog.op import TARGET, Op
from perflake.warehouse.catalog.relations.tables import FINDINGS
from perflake.warehouse.ids import is_among
from perflake.warehouse.snapshot import Snapshot

# The findings that a new measurement can speak to.
SUSPECT_CHECKS = (
    "spike",
    "repeats_disagree",
    "zero_latency",
    "faster_than_peak",
    "faster_than_memory",
)


@dataclass(frozen=True)
class Doubt:
    shape: dict[str, Any]
    cause: dict[str, Any]
    """The columns of sweeps.evidence that tell of the finding and the original row."""


def _doubt(op: Op, check: str, role: str, flagged: dict[str, Any], row: dict[str, Any]) -> Doubt:
    """The id is of the dataset and shape, so it outlives a new fetch of the file."""
    cause = {
        "cause_id": ids.digest(check, flagged["dataset_id"], op.shape_of(flagged)),
        "check": check,
        "role": role,
        "original_ms": row["latency_ms"],
        "finding_file_id": flagged["file_id"],
        "finding_source_row": flagged["source_row"],
        **{f"original_{name}": flagged[name] for name in ("dataset_id", *TARGET)},
    }
    return Doubt(op.shape_of(row), cause)


def _with_findings(
    snapshot: Snapshot, op: Op, pieces: pl.DataFrame, checks: tuple[str, ...]
) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """The rows of each piece that has such findings, sorted into series, and those findings."""
    findings = snapshot[FINDINGS].filter(is_among("check", checks))
    for piece in pieces.sort("dataset_id", "file_id").iter_slices(1):
        its = findings.join(piece, on=("file_id", "dataset_id"), how="semi")
        if its.height:
            rows = snapshot.kernel_rows(piece).collect()
            series = ids.row_hashes(rows, grid.series_columns(op, op.key_of(rows.schema)))
            yield rows.with_columns(series=series, x=op.axis).sort("series", "x", "source_row"), its


def suspects(snapshot: Snapshot, op: Op, pieces: pl.DataFrame) -> Iterator[Doubt]:
    for rows, findings in _with_findings(snapshot, op, pieces, SUSPECT_CHECKS):
        shapes = rows.with_columns(pl.col("latency_ms").median().over("series", "x"))
        shapes = shapes.unique(("series", "x"), keep="first", maintain_order=True).with_row_index(
            "at"
        )
        flagged = rows.join(
            findings.select("source_row", "check"), on="source_row", maintain_order="left"
        )
        for row in flagged.join(
            shapes.select("series", "x", "at"), on=("series", "x"), maintain_order="left"
        ).to_dicts():
            yield _doubt(op, row["check"], "flagged", row, row)
            for near in shapes[max(0, row["at"] - 1) : row["at"] + 2].to_dicts():
                if near["series"] == row["series"] and near["x"] != row["x"]:
                    yield _doubt(op, row["check"], "neighbour", row, near)


def gaps(snapshot: Snapshot, op: Op, pieces: pl.DataFrame) -> Iterator[Doubt]:
    for rows, _ in _with_findings(snapshot, op, pieces, ("grid_hole",)):
        shapes = rows.unique(("series", "x"), maintain_order=True).with_columns(grid=0)
        for row in grid.holes(shapes).sort("series", "missing").to_dicts():
            missing = row | {op.axis or "": row["missing"], "latency_ms": None, "source_row": None}
            yield _doubt(op, "grid_hole", "gap", missing, missing)
