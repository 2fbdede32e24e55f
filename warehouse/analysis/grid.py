"""A kernel table as a grid: series of shapes that differ only along the op's axis."""

from collections.abc import Sequence

import polars as pl

from perflake.warehouse.catalog.op import Op

# An axis value belongs to the grid when nearly every series that spans it has it. A few series
# prove nothing, since a collector may give each model sizes of its own.
GRID_SHARE = 0.9
GRID_SERIES = 5


def series_columns(op: Op, key: Sequence[str]) -> list[str]:
    return [name for name in key if name != op.axis and name not in op.tied_to_axis]


def holes(points: pl.DataFrame) -> pl.DataFrame:
    """The grid's values that a series skips between its own first and last.

    `points` has one row per shape, sorted by `series` and `x`; `grid` says which series share
    their values. The result is the point before each hole, with the value as `missing`. The ends
    of a series are no holes: that is where memory runs out.
    """
    values = (
        points.group_by("grid", "x").agg(have=pl.len()).sort("grid", "x").with_row_index("step")
    )
    steps = points.join(values.drop("have"), on=("grid", "x"), maintain_order="left")
    following = pl.col("step").shift(-1)
    skipped = (
        steps.with_columns(following=following)
        .filter(pl.col("series") == pl.col("series").shift(-1), following > pl.col("step") + 1)
        .with_columns(step=pl.int_ranges(pl.col("step") + 1, "following", dtype=pl.UInt32))
        .explode("step")
        .join(values.select("step", "have", missing="x"), on="step")
    )
    share = pl.col("have") / (pl.col("have") + pl.len().over("step"))
    return skipped.filter(share >= GRID_SHARE, pl.col("have") >= GRID_SERIES).select(
        *points.columns, "missing"
    )
