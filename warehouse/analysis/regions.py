"""The regions of shape space where a comparison comes out differently from the whole.

A shallow decision tree sorts the shapes into faster, same and slower. Each leaf is then judged
like any other set of shapes, so a region that is only noise is not reported.

The tree is grown here because no dependency has one that fits. LightGBM grows a tree for each
class and bins the sizes, and scikit-learn would be a large dependency for `_best_split` alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from perflake.warehouse.analysis.verdicts import Judgement, judge

# Three conditions still read as a sentence, and are enough to corner large m, n and k.
_DEPTH = 3
_SMALLEST_SHARE = 0.01
_FEWEST_SHAPES = 20

Bounds = dict[str, tuple[int | None, int | None]]


@dataclass(frozen=True)
class Region:
    bounds: Bounds
    """Column -> its least and greatest value, where limited."""
    judgement: Judgement

    def __str__(self) -> str:
        """As an SQL condition."""
        return " and ".join(_condition(name, *limits) for name, limits in self.bounds.items())


def _condition(name: str, low: int | None, high: int | None) -> str:
    if low is None or high is None:
        return f"{name} >= {low}" if high is None else f"{name} <= {high}"
    return f"{name} = {low}" if low == high else f"{name} between {low} and {high}"


def regions(pairs: pl.DataFrame, columns: Sequence[str], threshold: float) -> list[Region]:
    """`pairs` has the shape columns and `ratio`. The largest region comes first."""
    sizes = [c for c in columns if pairs[c].dtype.is_integer() and not pairs[c].has_nulls()]
    fewest = max(_FEWEST_SHAPES, int(_SMALLEST_SHARE * pairs.height))

    def leaves(rows: pl.DataFrame, bounds: Bounds, depth: int) -> list[Region]:
        whole = Region(bounds, judge(rows["ratio"].to_numpy(), threshold))
        if depth == _DEPTH or not (split := _best_split(rows, sizes, threshold, fewest)):
            return [whole]
        name, below, above = split
        low, high = bounds.get(name, (None, None))
        found = [
            *leaves(rows.filter(pl.col(name) <= below), bounds | {name: (low, below)}, depth + 1),
            *leaves(rows.filter(pl.col(name) >= above), bounds | {name: (above, high)}, depth + 1),
        ]
        verdicts = {region.judgement.verdict for region in found} - {"unclear"}
        return [whole] if verdicts <= {whole.judgement.verdict} else found

    overall = judge(pairs["ratio"].to_numpy(), threshold).verdict
    differing = [r for r in leaves(pairs, {}, 0) if r.judgement.verdict not in (overall, "unclear")]
    return sorted(differing, key=lambda region: -region.judgement.shapes)


def _best_split(
    rows: pl.DataFrame, columns: Sequence[str], threshold: float, fewest: int
) -> tuple[str, int, int] | None:
    """The column, and the values on either side of the cut, that give the purest halves (Gini)."""
    outcome = np.digitize(rows["ratio"].to_numpy(), [1 - threshold, 1 + threshold])
    best, best_purity = None, (np.bincount(outcome) ** 2).sum() / rows.height * (1 + 1e-9)
    for name in columns:
        values, position = np.unique(rows[name].to_numpy(), return_inverse=True)
        counts = np.bincount(position * 3 + outcome, minlength=3 * len(values)).reshape(-1, 3)
        left = counts.cumsum(axis=0)[:-1]
        sides = (left, counts.sum(axis=0) - left)
        purity = sum((side**2).sum(axis=1) / side.sum(axis=1) for side in sides)
        purity *= np.minimum(*(side.sum(axis=1) for side in sides)) >= fewest
        if len(left) and purity[cut := int(np.argmax(purity))] > best_purity:
            best, best_purity = (name, int(values[cut]), int(values[cut + 1])), purity[cut]
    return best
