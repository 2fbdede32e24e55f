"""A soft roofline whose rates are fitted to a table, so that it needs no data sheet.

time = overhead + (a^p + b^p)^(1/p) + the other terms, where each term is work over a rate.
Its parameters are the logarithms of the overhead, of each time per unit of work, and of p - 1.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

Array = NDArray[np.float64]

_MOST_POINTS = 2000
_SHARPNESS = (-3, 2)
# Enough to hold a parameter that the data say nothing about, and too little to move any other.
_PULL_TO_START = 0.003


def log_ms(parameters: Array, work: Array) -> Array:
    """`parameters` is one row, or one for each row of `work`."""
    terms = np.log(work) + parameters[..., 1:-1]
    power = 1 + np.exp(np.clip(parameters[..., -1], *_SHARPNESS))
    overlapped = np.logaddexp(power * terms[:, 0], power * terms[:, 1]) / power
    total = np.exp(parameters[..., 0]) + np.exp(overlapped) + np.exp(terms[:, 2:]).sum(axis=1)
    return np.asarray(np.log(total))


def fit(work: Array, log_latency: Array) -> Array:
    chosen = np.random.default_rng(0).permutation(len(work))[:_MOST_POINTS]
    work, log_latency = work[chosen], log_latency[chosen]
    best_rates = np.quantile(log_latency[:, None] - np.log(work), 0.02, axis=0)
    start = np.r_[np.quantile(log_latency, 0.02), best_rates[:2], best_rates[2:] - 1, 0]

    def misfit(parameters: Array) -> Array:
        errors = log_ms(parameters, work) - log_latency
        return np.concatenate([errors, _PULL_TO_START * (parameters - start)])

    return np.asarray(least_squares(misfit, start, loss="soft_l1", f_scale=0.1, max_nfev=40).x)
