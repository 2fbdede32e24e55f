"""Steps in many histories of one length at once. It knows nothing of runs, days or metrics.

A history is a row of logarithms, higher where it is slower. ruptures proposes where its level
changes, and a t-test keeps the proposals that noise would not explain.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray
from ruptures import KernelCPD
from scipy.ndimage import median_filter
from scipy.special import stdtr, stdtrit

from perflake.warehouse.analysis.trends.rules import (
    FALSE_ALARMS,
    LEAST_DAYS,
    LEAST_HISTORY,
    LEAST_NOISE,
    LEAST_STEP,
    MEDIAN_GAP,
    SPIKE_SIGMAS,
)
from perflake.warehouse.analysis.verdicts import CONFIDENCE

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

# A point counts as no further from its level than this, so that one wild day hides no step.
_FARTHEST_SIGMAS = 8
_AGREEING_SIGMAS = 3
# Each spike needs this many other points, or it is the history's noise.
_POINTS_PER_SPIKE = 6
# What a step must save in squared error, in variances. It is low, since the test has the last word.
_PENALTY = 12
# Noise as wide as TTFT's has a long tail, and slow days in a row are common. So its spikes count as
# noise, and its steps must be this many times less likely.
_WIDE_NOISE = 0.035
_WIDE_CAUTION = 30
# A short history has few places for a step, but it is searched again each night as it grows.
_LEAST_TRIES = 20
_MOST_CORRELATION = 0.8
# A history that spreads further than this many times its noise from day to day is drifting.
_WIDEST_SPREAD = 3
_NEARBY = np.arange(-3, 4)


@dataclass(frozen=True)
class Found:
    steps: pl.DataFrame
    """`row`, `before` and `after` (the levels), `margin` (of their difference), `p_value`, and for
    each of the `places` at which the new level may begin, its chance in `chances`."""
    straying: NDArray[np.int64]
    """How many of each history's last points lie far above its present level."""
    last_excess: Floats
    """How far above it the last one lies."""


@dataclass(frozen=True)
class _Histories:
    raw: Floats
    calm: Floats
    """With each spike replaced by the median around it."""
    spikes: Mask
    noise: Floats
    searched: Floats

    def __getitem__(self, rows: NDArray[np.intp]) -> "_Histories":
        return _Histories(*(values[rows] for values in vars(self).values()))


def find(histories: Floats, searched: Floats) -> Found:
    """`searched` is for each row the number of histories that have one chance of a false alarm."""
    noise = _noise(histories)
    smooth = _running_median(histories)
    spikes = _spikes(np.abs(histories - smooth) / noise)
    calm = np.where(spikes, smooth, histories)
    starts = _proposed(calm / noise)

    is_wide, reach = noise > _WIDE_NOISE, _FARTHEST_SIGMAS * noise
    calm = np.where(is_wide, histories.clip(smooth - reach, smooth + reach), calm)
    caution = np.where(is_wide[:, 0], _WIDE_CAUTION, 1)
    tested = _Histories(histories, calm, spikes & ~is_wide, noise, searched * caution)
    # Dropping a step lengthens its neighbours' levels, so only a row's weakest goes in each round.
    rows = np.flatnonzero(starts[:, 1:].any(axis=1))
    while len(rows):
        row, place = _Levels(tested[rows], starts[rows]).weakest_failing()
        rows = rows[row]
        starts[rows, place] = False

    levels = _Levels(tested, starts)
    excess = histories - levels.of_points[:, -1:]
    above = excess > np.maximum(SPIKE_SIGMAS * noise, LEAST_STEP)
    return Found(levels.steps(), above[:, ::-1].cumprod(axis=1).sum(axis=1), excess[:, -1])


def _noise(histories: Floats) -> Floats:
    """A standard deviation from the gaps between neighbours. Steps and spikes barely move it."""
    gaps = np.abs(np.diff(histories))
    rough = np.maximum(np.median(gaps, axis=1, keepdims=True) / MEDIAN_GAP, LEAST_NOISE)
    variance = np.mean(gaps**2 / 2, axis=1, keepdims=True, where=gaps < SPIKE_SIGMAS * rough)
    return np.asarray(np.sqrt(variance).clip(LEAST_NOISE))


def _running_median(histories: Floats) -> Floats:
    """It keeps a level that lasts long enough, and no shorter one, even at either end."""
    half = LEAST_DAYS - 1
    whole_windows = median_filter(histories, size=(1, 2 * half + 1))[:, half:-half]
    return np.pad(whole_windows, ((0, 0), (half, half)), mode="edge")


def _spikes(sigmas: Floats) -> Mask:
    most = (sigmas.shape[1] - 1) // _POINTS_PER_SPIKE
    next_largest = np.sort(sigmas)[:, [-most - 1]]
    return sigmas > np.maximum(next_largest, SPIKE_SIGMAS)


def _proposed(scaled: Floats) -> Mask:
    """Whether each point begins a level."""
    starts = np.zeros(scaled.shape, bool)
    starts[:, 0] = True
    pelt = KernelCPD(kernel="linear", min_size=LEAST_DAYS)
    for row, history in enumerate(scaled - scaled[:, :1]):
        if places := pelt.fit(history).predict(pen=_PENALTY)[:-1]:
            starts[row, places] = True
    return starts


class _Levels:
    """Histories cut into levels. A step is known by the number of the level that it begins."""

    def __init__(self, histories: _Histories, starts: Mask) -> None:
        raw, calm, spikes = histories.raw, histories.calm, histories.spikes
        self._raw, self._noise, self._length = raw, histories.noise, raw.shape[1]
        self._level = starts.ravel().cumsum() - 1
        self._first = np.append(np.flatnonzero(starts), starts.size)
        self._step = np.flatnonzero(self._first[:-1] % self._length)
        self.row, self.place = np.divmod(self._first[self._step], self._length)

        self._counts = np.maximum(self._sum(~spikes), 1)
        # A spike has no weight, unless its level has nothing else.
        weights = np.where(spikes, 1e-9, 1)
        self._means = self._sum(calm * weights) / self._sum(weights)
        self.of_points = self._means[self._level].reshape(raw.shape)
        self.before, self.after = self._means[self._step - 1], self._means[self._step]

        reach = _FARTHEST_SIGMAS * histories.noise[self.row]
        self._residuals = np.where(spikes, 0, calm - self.of_points)[self.row].clip(-reach, reach)
        self._steps_in_row = starts.sum(axis=1)[self.row] - 1
        self._freedom = (~spikes).sum(axis=1)[self.row] - self._steps_in_row - 1
        self._searched = histories.searched[self.row]

    def _sum(self, values: Floats | Mask) -> Floats:
        return np.bincount(self._level, values.ravel()).astype(float)

    @cached_property
    def _variance(self) -> Floats:
        return np.asarray((self._residuals**2).sum(axis=1) / self._freedom).clip(LEAST_NOISE**2)

    @cached_property
    def _error(self) -> Floats:
        """Of each step's size. Days that resemble the day before count for less."""
        lagged = (self._residuals[:, 1:] * self._residuals[:, :-1]).sum(axis=1) / self._freedom
        likeness = np.clip(lagged / self._variance, 0, _MOST_CORRELATION)
        shares = 1 / self._counts[self._step - 1] + 1 / self._counts[self._step]
        spread = np.sqrt(self._variance * (1 + likeness) / (1 - likeness))
        widest = _WIDEST_SPREAD * self._noise[self.row, 0]
        return np.asarray(np.minimum(spread, widest) * np.sqrt(shares))

    @cached_property
    def _p_values(self) -> Floats:
        """They allow for every place where a step, or a pair of steps, could have been found."""
        places = self._length - LEAST_HISTORY + 1
        tries = np.where(self._steps_in_row > 1, places**2 / 2, places).clip(_LEAST_TRIES)
        tries *= self._searched
        t = np.abs(self.after - self.before) / self._error
        return np.asarray(2 * stdtr(self._freedom, -t) * tries)

    def _holds(self) -> Mask:
        """Whether both levels have enough points on their own side, which two spikes have not.

        Once a level has ended, those points must also agree, which three spikes seldom do.
        """
        agrees = np.abs(self._raw - self.of_points) < _AGREEING_SIGMAS * self._noise
        counts = agrees.ravel() | (self._first[self._level + 1] % self._length == 0)
        holds = np.ones(len(self._step), bool)
        for level, sign in ((self._step - 1, -1), (self._step, 1)):
            middle, direction = np.zeros((2, len(self._means)))
            middle[level] = (self.before + self.after) / 2
            direction[level] = sign * (self.after - self.before)
            beyond = (self._raw.ravel() - middle[self._level]) * direction[self._level] > 0
            holds &= self._sum(beyond & counts)[level] >= LEAST_DAYS
        return holds

    def weakest_failing(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The row and the place of one step for each row that has any that fails."""
        is_large = np.abs(self.after - self.before) >= LEAST_STEP
        failing = np.flatnonzero(~(is_large & (self._p_values <= FALSE_ALARMS) & self._holds()))
        failing = failing[np.argsort(-self._p_values[failing], kind="stable")]
        rows, first = np.unique(self.row[failing], return_index=True)
        return rows, self.place[failing[first]]

    def _chances(self, places: NDArray[np.intp]) -> Floats:
        """That the new level begins at each of these places. A spike says nothing about it."""
        points = self._raw[self.row[:, None], places.clip(0, self._length - 1)]
        old, new = (
            np.minimum((points - level[:, None]) ** 2 / self._variance[:, None], SPIKE_SIGMAS**2)
            for level in (self.before, self.after)
        )
        misfit = (old - new).cumsum(axis=1) - (old - new)
        earliest, end = (self._first[self._step + n] - self.row * self._length for n in (-1, 1))
        misfit[(places < earliest[:, None] + 2) | (places > end[:, None] - 2)] = np.inf
        likelihood = np.exp((misfit.min(axis=1, keepdims=True) - misfit) / 2)
        return np.asarray(likelihood / likelihood.sum(axis=1, keepdims=True))

    def steps(self) -> pl.DataFrame:
        places = self.place[:, None] + _NEARBY
        return pl.DataFrame(
            {
                "row": self.row,
                "before": self.before,
                "after": self.after,
                "margin": stdtrit(self._freedom, (1 + CONFIDENCE) / 2) * self._error,
                "p_value": self._p_values,
                "places": places,
                "chances": self._chances(places),
            }
        )
