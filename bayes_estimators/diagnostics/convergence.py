"""Rank-normalised split R-hat and effective sample sizes (Vehtari et al. 2021), vectorised."""

from typing import NamedTuple

import numpy as np
from scipy import fft, special

from bayes_estimators.arrays import Array, chunks, sorted_quantile
from bayes_estimators.runtime.threads import map_in_threads


class Convergence(NamedTuple):
    """One value for each parameter; NaN for one whose chains never moved."""

    rhat: Array
    ess_bulk: Array
    ess_tail: Array


def convergence(draws: Array, n_chains: int, n_threads: int = 1) -> Convergence:
    """Assess ``(draws, parameters)``, stored chain after chain."""
    total, n_parameters = draws.shape
    kept = 2 * n_chains * (total // n_chains // 2)
    # Tied draws share their mean rank, so ranks come in halves.
    scores = special.ndtri((np.arange(2 * kept - 1) / 2 + 1 - 3 / 8) / (kept + 1 / 4))

    def assess(chunk: slice) -> Array:
        series = np.ascontiguousarray(draws[:, chunk].T)
        return np.array(_assess(series, n_chains, scores.astype(np.float32)))

    is_large = draws.size > 2**20  # or threads cost more than they save
    pieces = list(chunks(n_parameters, total, 2**16 if is_large else 2**15))
    with np.errstate(divide="ignore", invalid="ignore"):
        results = map_in_threads(assess, pieces, n_threads if is_large else 1)
    return Convergence(*np.hstack([np.empty((3, 0)), *results]))


def split_chains(series: Array, n_chains: int) -> Array:
    """Reshape ``(parameters, draws)`` to ``(parameters, half chains, draws)``."""
    chains = series.reshape(len(series), n_chains, -1)
    half = chains.shape[-1] // 2
    if chains.shape[-1] % 2:
        chains = np.delete(chains, half, axis=-1)
    return chains.reshape(len(series), 2 * n_chains, half)


def _assess(series: Array, n_chains: int, scores: Array) -> tuple[Array, Array, Array]:
    halves = split_chains(series, n_chains)
    bulk, ordered = _normal_scores(halves, scores)
    folded, _ = _normal_scores(np.abs(halves - _quantile(ordered, 0.5)), scores)
    if halves.size < series.size:
        ordered = np.sort(series)
    tails = [halves <= _quantile(ordered, probability) for probability in (0.05, 0.95)]
    ess = effective_size(np.concatenate([bulk, *tails])).reshape(3, -1)
    return np.maximum(_rhat(bulk), _rhat(folded)), ess[0], np.minimum(ess[1], ess[2])


def _quantile(ordered: Array, probability: float) -> Array:
    return sorted_quantile(ordered, probability)[:, None, None]


def _normal_scores(halves: Array, scores: Array) -> tuple[Array, Array]:
    """Return the draws' normal scores, and each parameter's sorted draws."""
    values = halves.reshape(len(halves), -1)
    n = values.shape[1]
    order = (np.argsort(values) + n * np.arange(len(values))[:, None]).ravel()
    ordered = values.ravel()[order]
    is_new = np.ones(values.size + 1, bool)
    np.not_equal(ordered[1:], ordered[:-1], out=is_new[1:-1])
    is_new[::n] = True
    edges = np.flatnonzero(is_new)
    doubled_ranks = np.repeat(edges[:-1] + edges[1:] - 1, np.diff(edges)).reshape(values.shape)
    doubled_ranks -= 2 * n * np.arange(len(values))[:, None]
    result = np.empty(values.size, scores.dtype)
    result[order] = scores[doubled_ranks.ravel()]
    return result.reshape(halves.shape), ordered.reshape(values.shape)


def _rhat(halves: Array) -> Array:
    n = halves.shape[-1]
    within = halves.var(axis=-1, ddof=1).mean(axis=-1)
    return np.sqrt((n - 1) / n + halves.mean(axis=-1).var(axis=-1, ddof=1) / within)


def effective_size(halves: Array, max_pairs: int = 16) -> Array:
    """Estimate the effective size of ``(parameters, chains, draws)`` by Geyer's monotone sum.

    Most sums end within `max_pairs` pairs of lags, which need a transform of half the length. The
    others are done again with every lag.
    """
    n_series, n_chains, n = halves.shape
    all_pairs = max(1, (n - 1) // 2)
    n_pairs = min(max_pairs, all_pairs)
    means = halves.mean(axis=-1, keepdims=True)
    length = fft.next_fast_len(n + 2 * n_pairs, real=True)
    spectrum = fft.rfft(halves - means, length)
    parts = spectrum.view(spectrum.real.dtype)
    power = np.einsum("pcf,pcf->pf", parts, parts).astype(np.float64)
    covariance = fft.irfft(power[:, ::2] + power[:, 1::2], length) / (n * n_chains)
    within = covariance[:, :1] * n / (n - 1)
    pooled = covariance[:, :1] + means.var(axis=1, ddof=1)
    correlation = 1 - (within - covariance[:, : 2 * n_pairs]) / pooled
    correlation[:, 0] = 1
    even, pairs = correlation[:, ::2], correlation[:, ::2] + correlation[:, 1::2]
    ends = ~(pairs > 0)
    ends[:, -1] = True
    last, each = ends.argmax(axis=1), np.arange(n_series)
    summed = np.where(np.arange(n_pairs) < last[:, None], np.minimum.accumulate(pairs, axis=1), 0)
    final = np.where(pairs[each, last] >= 0, even[each, last], np.maximum(even[each, last], 0))
    time = np.maximum(2 * summed.sum(axis=1) - 1 + final, 1 / np.log10(n * n_chains))
    result = np.where(pooled[:, 0] > 0, n * n_chains / time, np.nan)
    if n_pairs < all_pairs and (cut := last == n_pairs - 1).any():
        result[cut] = effective_size(halves[cut], all_pairs)
    return result
