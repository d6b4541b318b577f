"""Pareto-smoothed importance sampling (Vehtari et al. 2024), for many rows at once.

The tests hold this to `arviz-stats`, whose loop over rows takes longer and stops at
a row whose largest ratios are equal.
"""

import numpy as np
from scipy import special

from bayes_estimators.arrays import Array, chunks

MIN_DRAWS = 25  # a fifth of them make the shortest tail that can be fitted


def tail_length(n_draws: int, efficiency: float) -> int:
    """Return how many ratios to smooth; `efficiency` is the effective size per draw."""
    return int(min(n_draws / 5, 3 * np.sqrt(n_draws / efficiency)))


def reliable_k(n_draws: int) -> float:
    """Return the largest Pareto k at which this many draws give a usable estimate."""
    return float(min(1 - 1 / np.log10(n_draws), 0.7))


def smooth_tail(log_ratios: Array) -> tuple[Array, Array]:
    """Replace the largest ratios by the quantiles of a generalised Pareto fitted to them.

    Each row of `log_ratios` falls from 0 and ends with the largest value outside the tail. Return
    the tail's new log ratios, one column fewer, and each row's shape k.
    """
    raw, cutoff = log_ratios[:, :-1], np.exp(log_ratios[:, -1:])
    n = raw.shape[1]
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        k, scale = _fit_pareto(np.exp(raw) - cutoff)
        exponential = -np.log((np.arange(n) + 0.5) / n)
        smoothed = np.log(cutoff + scale * exponential * special.exprel(k * exponential))
    is_flat = log_ratios[:, -1:] > -1e-10  # equal but for rounding: there is no tail to fear
    fitted = np.isfinite(k) & (scale > 0) & ~is_flat
    k = np.where(fitted, k, np.where(is_flat, 0.0, np.inf))
    return np.where(fitted, np.minimum(smoothed, 0), raw), k[:, 0]


def _fit_pareto(excess: Array) -> tuple[Array, Array]:
    """Estimate shape and scale from falling rows, as Zhang and Stephens (2009) do.

    They average theta = k / scale over a grid, weighted by its profile likelihood.
    """
    n = excess.shape[1]
    n_grid = 30 + int(np.sqrt(n))
    quartile = excess[:, -int(n / 4 + 0.5), None]
    grid = (np.sqrt(n_grid / (np.arange(n_grid) + 0.5)) - 1) / (3 * quartile) - 1 / excess[:, :1]
    shapes = np.empty_like(grid)
    for rows in chunks(len(grid), n_grid * n, 2**15):
        terms = grid[rows, :, None] * excess[rows, None]
        shapes[rows] = np.log1p(terms, out=terms).mean(axis=-1)
    weights = special.softmax(n * (np.log(grid / shapes) - shapes), axis=1)
    theta = np.sum(weights * grid, axis=1, keepdims=True)
    k = np.log1p(theta * excess).mean(axis=1, keepdims=True)
    return (n * k + 10 * 0.5) / (n + 10), k / theta  # ten imagined points pull k towards 0.5
