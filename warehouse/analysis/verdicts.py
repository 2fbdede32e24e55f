"""From ratios to verdicts. docs/compare.md explains the statistics."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import bdtr

THRESHOLD = 0.05
CONFIDENCE = 0.95

Verdict = Literal["faster", "slower", "same", "unclear"]


@dataclass(frozen=True)
class Judgement:
    shapes: int
    median_ratio: float
    ratio_low: float | None
    ratio_high: float | None
    verdict: Verdict


def judge(ratios: NDArray[np.float64], threshold: float = THRESHOLD) -> Judgement:
    """A verdict needs the median's whole confidence interval on one side of the threshold."""
    ordered, count = np.sort(ratios), len(ratios)
    # The sign test's interval, which assumes nothing about the ratios' distribution.
    rank = int((bdtr(np.arange(count // 2 + 1), count, 0.5) <= (1 - CONFIDENCE) / 2).sum())
    median = float(np.median(ordered))
    if rank == 0:  # There are fewer than six shapes.
        return Judgement(count, median, None, None, "unclear")
    low, high = float(ordered[rank - 1]), float(ordered[-rank])
    verdict: Verdict = "unclear"
    if low > 1 + threshold:
        verdict = "slower"
    elif high < 1 - threshold:
        verdict = "faster"
    elif low >= 1 - threshold and high <= 1 + threshold:
        verdict = "same"
    return Judgement(count, median, low, high, verdict)


def discovery_bound(p_values: pl.Series, tests: int, false_share: float) -> float:
    """The highest p-value that counts among so many tests, after Benjamini and Hochberg.

    Tests whose p-value is above `false_share` need not be listed.
    """
    bounds = pl.int_range(1, len(p_values) + 1, eager=True) * false_share / max(tests, 1)
    return max(bounds.filter(p_values.sort() <= bounds), default=0.0)
