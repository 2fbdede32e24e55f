"""How to weigh the members and how wide to make the interval, learnt by hiding parts of a table.

No member is best at every kind of gap, so each kind has its own weights. Half of what is hidden
sets them, and the other half is the backtest.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from perflake.warehouse.models.kernels import kriging
from perflake.warehouse.models.kernels.baseline import Array
from perflake.warehouse.models.kernels.members import MEMBERS, Evidence, Opinions

HOLES, BEYOND = "scattered holes", "beyond the grid"
COVERAGE = 0.9

Mask = NDArray[np.bool_]

_MOST_HIDDEN = 6000
_KERNEL_POINTS = 1000
_FEWEST_HIDDEN = 20
_LARGE = 40_000  # In a table of more shapes than this, one turn hides enough of them.
_WEIGHTS = np.array([w for w in product(range(11), repeat=len(MEMBERS)) if sum(w) == 10]) / 10
# Hidden gaps are wider than real ones, so the very best weights for them would be overfitted. All
# weights whose error is within about this share of the least are averaged.
_AS_GOOD = 0.02


@dataclass(frozen=True)
class Blend:
    weights: list[float]
    width: list[float]
    """Coefficients of the uncertainty, and a constant, for the log of the interval's half-width."""

    def offset(self, opinions: Opinions) -> Array:
        return np.asarray(opinions.offsets @ self.weights)

    def half_width(self, opinions: Opinions) -> Array:
        return np.asarray(np.exp(opinions.uncertainty @ np.array(self.width[:-1]) + self.width[-1]))


def gaps(evidence: Evidence, sizes: list[str], axis: str) -> Iterator[tuple[str, list[Mask]]]:
    """Each kind of gap, with the parts of the table to hide in turn to make one."""
    count = len(evidence.points)
    turns = np.random.default_rng(0).permutation(count) % 8
    yield HOLES, [turns == turn for turn in range(8 if count < 3000 else 1)]
    for name, column in zip(sizes, evidence.points.sizes.T, strict=True):
        values, rank = np.unique(column, return_inverse=True)
        is_inner = (rank > 0) & (rank < len(values) - 1)
        if len(values) > 4:
            yield (
                name,
                [is_inner & (rank % 3 == turn) for turn in ((1,) if count > _LARGE else (1, 2, 0))],
            )
        if name == axis and len(values) > 4:
            yield BEYOND, [column > max(values[-1] - 1.6, values[2])]


def fit_kernel(evidence: Evidence, hidden: Mapping[str, list[Mask]]) -> Array:
    rng, parts = np.random.default_rng(0), []
    masks = [mask for kind, its in hidden.items() if kind != BEYOND for mask in its[:1]]
    for mask in [masks[0], *masks]:
        rows = rng.permutation(np.flatnonzero(mask))[: _KERNEL_POINTS // (1 + len(masks))]
        rest = Evidence(evidence.points[~mask], evidence.offsets[~mask])
        features, nearest = rest.neighbourhoods(evidence.points[rows])
        parts.append((features, rest.offsets[nearest], evidence.offsets[rows]))
    count = min(values.shape[1] for _, values, _ in parts)
    trimmed = (
        (features[:, : count + 1], values[:, :count], truth) for features, values, truth in parts
    )
    return kriging.fit(*map(np.concatenate, zip(*trimmed, strict=True)))


def learn(
    evidence: Evidence, kernel: Array, masks: list[Mask]
) -> tuple[Blend, dict[str, Any]] | None:
    """The blend for one kind of gap, and its backtest. None if too little can be hidden."""
    rng, found, truths = np.random.default_rng(0), [], []
    for mask in masks:
        rest = Evidence(evidence.points[~mask], evidence.offsets[~mask])
        can_be_asked = mask & np.isin(evidence.points.group, rest.points.group)
        rows = rng.permutation(np.flatnonzero(can_be_asked))[: _MOST_HIDDEN // len(masks)]
        if len(rows):
            found.append(rest.opinions(evidence.points[rows], kernel, rest.grow_trees()))
            truths.append(evidence.offsets[rows])
    if sum(map(len, truths)) < _FEWEST_HIDDEN:
        return None
    truth = np.concatenate(truths)
    opinions = Opinions.joined(found)
    tuning, testing = opinions[::2], opinions[1::2]
    blend = _fitted(tuning, truth[::2])
    missed = blend.offset(testing) - truth[1::2]
    errors = 100 * np.abs(np.expm1(missed))
    return blend, {
        "shapes": len(errors),
        "median_error_pct": float(np.median(errors)),
        "mean_error_pct": float(errors.mean()),
        "p95_error_pct": float(np.quantile(errors, 0.95)),
        "coverage_pct": float(100 * (np.abs(missed) <= blend.half_width(testing)).mean()),
    }


def _fitted(opinions: Opinions, truth: Array) -> Blend:
    errors = np.abs(opinions.offsets @ _WEIGHTS.T - truth[:, None]).mean(axis=0) + 1e-9
    tolerance = _AS_GOOD + 1 / np.sqrt(len(truth)) / 3
    weights = np.average(_WEIGHTS, axis=0, weights=np.exp((1 - errors / errors.min()) / tolerance))
    missed = np.log(np.abs(opinions.offsets @ weights - truth) + 0.002)
    centred = opinions.uncertainty - opinions.uncertainty.mean(axis=0)
    ridge = 10 * np.eye(centred.shape[1])
    slopes = np.linalg.solve(centred.T @ centred + ridge, centred.T @ missed).clip(0, 1)
    # The conformal quantile: with few shapes it errs on the wide side.
    level = min(1, COVERAGE * (1 + 1 / len(truth)))
    constant = np.quantile(missed - opinions.uncertainty @ slopes, level, method="higher")
    return Blend(weights.tolist(), [*slopes.tolist(), float(constant)])
