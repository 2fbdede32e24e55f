"""What is worth measuring again: flagged rows with their neighbours, and holes in a grid."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from perflake.warehouse import ids
from perflake.warehouse.analysis import grid
from perflake.warehouse.analysis.timings import Timings
from perflake.warehouse.catalog.op import TARGET, Op
from perflake.warehouse.catalog.relations.tables import FINDINGS
from perflake.warehouse.ids import is_among
from perflake.warehouse.snapshot import Snapshot

# The findings that a new measurement can confirm or refute.
SUSPECT_CHECKS = (
    "spike",
    "repeats_disagree",
    "zero_latency",
    "faster_than_peak",
    "faster_than_memory",
)


@dataclass(frozen=True)
class Remeasurement:
    shape: dict[str, Any]
    cause: dict[str, Any]
    """The columns of sweeps.evidence that tell of the finding and the original row."""

    @classmethod
    def of(
        cls, op: Op, check: str, role: str, flagged: dict[str, Any], row: dict[str, Any]
    ) -> "Remeasurement":
        """The cause's id is a hash of the dataset and shape, so it outlives a new fetch."""
        cause = {
            "cause_id": ids.digest(check, flagged["dataset_id"], op.shape_of(flagged)),
            "check": check,
            "role": role,
            "original_ms": row["latency_ms"],
            "finding_file_id": flagged["file_id"],
            "finding_source_row": flagged["source_row"],
            **{f"original_{name}": flagged[name] for name in ("dataset_id", *TARGET)},
        }
        return cls(op.shape_of(row), cause)


def suspects(snapshot: Snapshot, op: Op, pieces: pl.DataFrame) -> Iterator[Remeasurement]:
    """Each flagged row with its own latency, and the shapes beside it with their medians."""
    for timings, findings in _with_findings(snapshot, pieces, SUSPECT_CHECKS):
        rows, medians = _in_series(timings), timings.medians().collect()
        shapes = (
            rows.unique(("series", "x"), keep="first", maintain_order=True)
            .drop("latency_ms")
            .join(medians, on=timings.key, how="left", nulls_equal=True, maintain_order="left")
            .with_row_index("at")
        )
        flagged = rows.join(
            findings.select("source_row", "check"), on="source_row", maintain_order="left"
        ).join(shapes.select("series", "x", "at"), on=("series", "x"), maintain_order="left")
        for row in flagged.to_dicts():
            yield Remeasurement.of(op, row["check"], "flagged", row, row)
            for near in shapes[max(0, row["at"] - 1) : row["at"] + 2].to_dicts():
                if near["series"] == row["series"] and near["x"] != row["x"]:
                    yield Remeasurement.of(op, row["check"], "neighbour", row, near)


def gaps(snapshot: Snapshot, op: Op, pieces: pl.DataFrame) -> Iterator[Remeasurement]:
    for timings, _ in _with_findings(snapshot, pieces, ("grid_hole",)):
        shapes = _in_series(timings).unique(("series", "x"), maintain_order=True)
        for row in grid.holes(shapes.with_columns(grid=0)).sort("series", "missing").to_dicts():
            missing = row | {op.axis or "": row["missing"], "latency_ms": None, "source_row": None}
            yield Remeasurement.of(op, "grid_hole", "gap", missing, missing)


def _with_findings(
    snapshot: Snapshot, pieces: pl.DataFrame, checks: tuple[str, ...]
) -> Iterator[tuple[Timings, pl.DataFrame]]:
    """The timings of each piece that has findings of these checks, and those findings."""
    findings = snapshot[FINDINGS].filter(is_among("check", checks))
    for piece in pieces.sort("dataset_id", "file_id").iter_slices(1):
        if (its := findings.join(piece, on=("file_id", "dataset_id"), how="semi")).height:
            yield Timings.of(snapshot, piece), its


def _in_series(timings: Timings) -> pl.DataFrame:
    """The rows, sorted by their `series` and by `x`, which is their place along the op's axis."""
    columns = grid.series_columns(timings.op, timings.key)
    series = ids.row_hashes(timings.stored.select(columns).collect(), columns)
    rows = timings.rows.collect().with_columns(series=series, x=timings.op.axis)
    return rows.sort("series", "x", "source_row")
