"""Rows that disagree with their repeats or their neighbours, and holes in a table's grid."""

from collections.abc import Sequence

import polars as pl

from perflake.validations.problems import NO_PROBLEMS, figure, flag, gather
from perflake.warehouse.analysis import grid
from perflake.warehouse.catalog.op import Op
from perflake.warehouse.ids import row_hashes

# Repeat noise is 5% at p95, and tile and wave effects stay under 2x.
SPIKE = 3
# A size of 1 often takes a kernel of its own, which can be several times slower on every GPU.
SPIKE_AT_START = 8
DISAGREEMENT = 2

_PLACE = ("dataset_id", "file_id")
_LATENCY = pl.col("latency_ms")


def check(
    rows: pl.DataFrame, op: Op, key: Sequence[str], impossible: pl.Series
) -> tuple[pl.DataFrame, pl.Series]:
    """Findings, and a number for each row's shape. An `impossible` row is nobody's neighbour."""
    columns = grid.series_columns(op, key)
    points = (
        rows.select(
            "latency_ms",
            series=row_hashes(rows, (*_PLACE, *columns)),
            x=pl.col(op.axis) if op.axis else pl.lit(0),
            usable=~impossible & (_LATENCY > 0),
        )
        .with_row_index("row")
        .sort("series", "x")
        .with_columns(shape=(_differs("series") | _differs("x")).cum_sum())
    )
    usable = points.filter("usable")
    findings = [_disagreeing_repeats(rows, usable)]
    if op.axis:
        findings += [_spikes(rows, usable, op.axis), _holes(rows, points, op, columns)]
    return gather(*findings), points["shape"].clone().scatter(points["row"], points["shape"])


def _differs(column: str, offset: int = 1) -> pl.Expr:
    return pl.col(column).ne_missing(pl.col(column).shift(offset))


def _placed(rows: pl.DataFrame, points: pl.DataFrame) -> pl.DataFrame:
    return points.hstack(rows.select(*_PLACE, "source_row")[points["row"]])


_FIRST_OF_SHAPE = _differs("shape")
_REPEATED = ~_FIRST_OF_SHAPE | ~_differs("shape", -1)


def _disagreeing_repeats(rows: pl.DataFrame, points: pl.DataFrame) -> pl.DataFrame:
    repeats = points.filter(_REPEATED).with_columns(
        low=_LATENCY.min().over("shape"),
        high=_LATENCY.max().over("shape"),
        times=pl.len().over("shape"),
    )
    words = pl.format(
        "This shape was measured {} times, from {} to {} ms ({}x apart). Analyses use the median; "
        "measure it again to know which is right.",
        "times",
        figure("low"),
        figure("high"),
        figure(pl.col("high") / pl.col("low"), 2),
    )
    apart = repeats.filter(pl.col("high") > DISAGREEMENT * pl.col("low"))
    return flag(_placed(rows, apart), "repeats_disagree", "warning", words)


def _spikes(rows: pl.DataFrame, points: pl.DataFrame, axis: str) -> pl.DataFrame:
    shapes = points
    if points.select(_REPEATED.any()).item():
        shapes = points.with_columns(_LATENCY.median().over("shape")).filter(_FIRST_OF_SHAPE)

    def neighbour(column: str, offset: int) -> pl.Expr:
        same_series = pl.col("series") == pl.col("series").shift(-offset)
        return pl.when(same_series).then(pl.col(column).shift(-offset))

    # The smallest shape of a series has no neighbour below, but it has little reason to be
    # slower than the next two. The largest has, so it is not judged.
    is_first = neighbour("x", -1).is_null()
    sides = {
        f"{column}_{side}": pl.when(is_first)
        .then(neighbour(column, first))
        .otherwise(neighbour(column, inner))
        for column in ("x", "latency_ms")
        for side, first, inner in (("a", 1, -1), ("b", 2, 1))
    }
    around = shapes.select(**sides, factor=pl.when(is_first).then(SPIKE_AT_START).otherwise(SPIKE))
    if shapes.height < points.height:
        around = around[points.select(_FIRST_OF_SHAPE.cum_sum() - 1).to_series()]
    a, b = pl.col("latency_ms_a"), pl.col("latency_ms_b")
    spikes = points.hstack(around).filter(
        _LATENCY / a > pl.col("factor"), _LATENCY / b > pl.col("factor")
    )
    words = pl.format(
        "{} ms at {} {} is {}x its neighbours: {} ms at {} and {} ms at {}. A disturbed timing "
        "or a poor choice of kernel; measure it again.",
        figure(_LATENCY),
        pl.lit(axis),
        "x",
        figure(_LATENCY / pl.max_horizontal(a, b), 2),
        figure(a),
        "x_a",
        figure(b),
        "x_b",
    )
    return flag(_placed(rows, spikes), "spike", "warning", words)


def _holes(rows: pl.DataFrame, points: pl.DataFrame, op: Op, columns: list[str]) -> pl.DataFrame:
    """One finding for each series. No row is at fault, so none is flagged."""
    grids = rows.select((_differs("dataset_id") | _differs("file_id")).cum_sum()).to_series()
    shapes = points.filter(_FIRST_OF_SHAPE).select("row", "series", "x")
    found = grid.holes(shapes.with_columns(grid=grids.gather(shapes["row"])))
    if found.is_empty():
        return NO_PROBLEMS
    series = found.group_by("series").agg(pl.col("row").min(), pl.col("missing").sort()).sort("row")
    named = [name for name in columns if name not in ("op_name", "kernel_source")] or columns
    words = pl.format(
        "No row has {} {} for {}, though the rest of the table does.",
        pl.lit(op.axis),
        pl.col("missing").cast(pl.List(pl.String)).list.join(", "),
        pl.concat_str(
            (pl.format("{} {}", pl.lit(name), pl.col(name)) for name in named),
            separator=", ",
            ignore_nulls=True,
        ),
    )
    described = rows.select(*_PLACE, *columns)[series["row"]].with_columns(series["missing"])
    return flag(described, "grid_hole", "info", words)
