"""Which few shapes of a grid to measure, and when they are enough."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from perflake.warehouse.models.kernels.model import FEWEST_SHAPES, Model
from perflake.warehouse.models.kernels.recipes import Recipe

FIRST_ROUND = 48
_GROWTH = 1.5
# A shape that costs a thousand times as much must be this much farther from the others to be next.
_THRIFT = 2
_SET_UP_FLOPS = 1e10  # A shape with less work takes about as long as setting it up.
_CHANCE = 0.5  # Without some chance, the order would walk along the grid's edges.


def in_order(recipe: Recipe, shapes: pl.DataFrame, count: int) -> pl.DataFrame:
    """`count` of the shapes, each far from those before it. Any first part is well spread."""
    assert recipe.op.cost
    work = recipe.op.cost.flops
    flops = 0 if work is None else shapes.select(work).to_series().to_numpy()
    steps = (
        shapes.select(pl.col(name).rank("dense") for name in recipe.sizes)
        .to_numpy()
        .astype(np.float32)
    )
    group = shapes.select(pl.struct(recipe.groups).rank("dense")).to_series().to_numpy()
    luck = np.random.default_rng(0).uniform(1 - _CHANCE, 1, shapes.height)
    appeal = luck * _THRIFT ** (-np.log10(1 + flops / _SET_UP_FLOPS) / 3)

    apart, chosen = np.full(shapes.height, np.linalg.norm(np.ptp(steps, axis=0)) + 3), []
    for _ in range(min(count, shapes.height)):
        chosen.append(best := int(np.argmax(apart * appeal)))
        # Another dtype tells something of this shape, as a few steps along the grid would.
        apart = np.minimum(
            apart, np.linalg.norm(steps - steps[best], axis=1) + 3 * (group != group[best])
        )
    return shapes[chosen]


def rounds(count: int) -> Iterator[int]:
    """How many shapes have been measured after each round."""
    done = FIRST_ROUND
    while done < count:
        yield done
        done = round(done * _GROWTH)
    yield count


def validation_error_pct(
    recipe: Recipe, earlier: pl.DataFrame, latest: pl.DataFrame
) -> float | None:
    """The median error on the latest round, of a model that knows only the earlier ones."""
    latest = latest.join(earlier, on=recipe.groups, how="semi")
    if earlier.height < FEWEST_SHAPES or latest.height < FEWEST_SHAPES / 2:
        return None
    found = Model.fit(recipe, earlier).predict(latest)["latency_ms"]
    return float(100 * np.median((found / latest["latency_ms"] - 1).abs()))
