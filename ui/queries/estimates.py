"""An estimator's curve through a shape."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from perflake.warehouse.models.kernels.estimator import Estimator
from perflake.warehouse.models.kernels.recipes import Recipe

_POINTS = 160
_BEYOND = 4  # The curve runs on to this many times the largest size that was measured.


def usual_shape(recipe: Recipe, timings: pl.DataFrame) -> dict[str, Any]:
    """A shape in the middle of the table that lies between two timings along the axis."""
    axis, shape = recipe.op.axis or "", {}
    for name in sorted(recipe.sizes, key=lambda name: name == axis):
        held = timings[name].unique().sort()
        shape[name] = held[0 if held[0] == 0 and name != axis else 2 * len(held) // 3]
        timings = timings.filter(pl.col(name) == shape[name])
    return shape | {axis: int(float(f"{1.2 * shape[axis] + 1:.2g}"))}


def along_axis(estimator: Estimator, shape: Mapping[str, Any]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Estimates, and measurements, that differ from a shape only along the op's axis."""
    axis = estimator.recipe.op.axis or ""
    others = {name: value for name, value in shape.items() if name != axis}
    measured, held = estimator.timings.filter(**others), estimator.timings[axis].to_numpy()
    ends = max(1, min(held.min(), shape[axis])), max(_BEYOND * held.max(), shape[axis])
    sizes = {
        *np.geomspace(*ends, _POINTS).round().astype(int).tolist(),
        *measured[axis],
        shape[axis],
    }
    line = estimator.estimate(pl.DataFrame([others | {axis: size} for size in sorted(sizes)]))
    return line.drop("nearest").drop_nulls("latency_ms"), measured


def nearest(estimator: Estimator, described: list[str]) -> pl.DataFrame:
    """The timings that an estimate names as its nearest."""
    return estimator.timings.filter(estimator.described.is_in(described))
