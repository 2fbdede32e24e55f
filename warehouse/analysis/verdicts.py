"""From the ratios of paired shapes to a verdict. docs/compare.md explains the statistics."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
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
