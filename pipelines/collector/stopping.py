"""When to stop sampling. The rule follows nvbench's."""

import time
from collections.abc import Callable
from statistics import fmean, pstdev

FEWEST_SAMPLES = 10
# Even the slowest kernel gets this many, so that its median is not one disturbed sample.
FEWEST_AT_TIME_LIMIT = 3
MOST_SAMPLES = 200
QUIET = 0.005
# A noisy kernel is done when its noise has moved by less than this over the last 20 samples.
SETTLED, SETTLED_OVER = 0.05, 20


def spread(samples: list[float]) -> float:
    """The standard deviation, relative to the mean."""
    return pstdev(samples) / (fmean(samples) or 1)


def sample(
    take: Callable[[], float], seconds: float, clock: Callable[[], float] = time.monotonic
) -> tuple[list[float], str]:
    """The samples, all of them, and why there are no more."""
    deadline = clock() + seconds
    samples: list[float] = []
    noise: list[float] = []
    while len(samples) < MOST_SAMPLES:
        samples.append(take())
        if len(samples) >= FEWEST_SAMPLES:
            noise.append(spread(samples))
            if noise[-1] < QUIET:
                return samples, "quiet"
            if len(noise) >= SETTLED_OVER and spread(noise[-SETTLED_OVER:]) < SETTLED:
                return samples, "settled"
        if len(samples) >= FEWEST_AT_TIME_LIMIT and clock() > deadline:
            return samples, "time_limit"
    return samples, "sample_limit"
