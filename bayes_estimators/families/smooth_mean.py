"""The mean over many draws of a smooth function of location and scale, from a few of its values.

Over one row's draws the function is a low-degree polynomial to nine digits or more. So it is
interpolated on a Chebyshev grid, and the polynomial averaged through the draws' moments, which
cost one multiplication each. The coefficients that come last, or are left out, show row by row
whether that held.
"""

import functools
from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev

from bayes_estimators.arrays import CACHE_CELLS, Array

_NODES = chebyshev.chebpts1(15)  # in the location, and in the log scale
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, len(_NODES) - 1))
_TO_POWERS = np.linalg.solve(np.vander(_NODES, increasing=True), np.linalg.inv(_TO_SERIES))
_DEGREES = np.indices(_TO_SERIES.shape)
_IS_KEPT = _DEGREES.sum(axis=0) <= 17  # high degrees in both variables add nothing
_IS_LAST = ~_IS_KEPT | (_DEGREES.max(axis=0) == len(_NODES) - 1)
_WIDTHS = _IS_KEPT.sum(axis=1).tolist()
# Later powers of the location have terms small enough for float32. This one is even, so its mean
# bounds theirs.
_LAST_DOUBLE = 4
_ROUNDING = 4 * np.finfo(np.float32).eps
CELLS = 4 * CACHE_CELLS  # in a chunk; its many short passes gain more from length than from cache
MIN_DRAWS = 8 * len(_NODES) ** 2


def smooth_mean(
    function: Callable[[Array, Array], Array], location: Array, scale: Array, tolerance: Array
) -> Array:
    """Average ``function(location, scale)`` over the last axis; NaN for rows beyond `tolerance`.

    `location` is ``(rows, 1, draws)`` and `scale` is ``(draws,)``.
    """
    x, x_nodes = _to_unit_interval(location[:, 0])
    basis, scale_nodes = _scale_basis(scale.astype(np.float64).tobytes())
    values = function(np.repeat(x_nodes[..., None], len(_NODES), axis=-1), scale_nodes)
    origin = values[:, :1, :1]
    series = _TO_SERIES @ ((values - origin) / tolerance) @ _TO_SERIES.T
    error = np.abs(series[:, _IS_LAST]).sum(axis=1)[:, None, None]
    if not (error < 1).any():
        return np.full(error.shape, np.nan)
    terms = _TO_POWERS @ np.where(_IS_KEPT & (error < 1), series, 0)
    mean, rounding = (part[:, None, None] for part in _average(terms, x, basis))
    return np.where(error + rounding < 1, origin + tolerance * mean, np.nan)


def _average(terms: Array, x: Array, basis: Array) -> tuple[Array, Array]:
    """Sum ``terms[r, i, j] * x[r, n]**i * basis[j, n]`` for each r, and estimate its rounding."""
    mean, power = terms[:, 0] @ basis.sum(axis=1), x.copy()
    for degree, width in enumerate(_WIDTHS[1:], 1):
        if degree > 1:
            power *= x
        mean += np.vecdot(terms[:, degree, :width] @ basis[:width], power)
        if degree == _LAST_DOUBLE:
            terms, x, basis, power = (part.astype(np.float32) for part in (terms, x, basis, power))
            size = np.abs(terms[:, degree + 1 :]).sum(axis=(1, 2)) * power.mean(axis=1)
    return mean, _ROUNDING * size


@functools.lru_cache(1)
def _scale_basis(scale: bytes) -> tuple[Array, Array]:
    """Return each polynomial's share at each draw, and the nodes; every chunk of rows asks."""
    t, t_nodes = _to_unit_interval(np.log(np.frombuffer(scale)))
    return chebyshev.chebvander(t, len(_NODES) - 1).T / len(t), np.exp(t_nodes)


def _to_unit_interval(values: Array) -> tuple[Array, Array]:
    """Map the last axis onto [-1, 1], and the nodes the other way."""
    low, high = values.min(axis=-1, keepdims=True), values.max(axis=-1, keepdims=True)
    middle, half = (high + low) / 2, (high - low) / 2
    unit = values - middle
    unit *= 1 / np.maximum(half, 1e-300)
    return unit, middle + half * _NODES
