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

from bayes_estimators.arrays import Array

_NODES = chebyshev.chebpts1(15)  # in the location, and in the log scale
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, len(_NODES) - 1))
_TO_POWERS = np.linalg.solve(np.vander(_NODES, increasing=True), np.linalg.inv(_TO_SERIES))
_DEGREES = np.indices(_TO_SERIES.shape)
_IS_KEPT = _DEGREES.sum(axis=0) <= 17  # high degrees in both variables add nothing
_IS_LAST = ~_IS_KEPT | (_DEGREES.max(axis=0) == len(_NODES) - 1)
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
    series = _TO_SERIES @ (values - origin) @ _TO_SERIES.T
    error = np.abs(series[:, _IS_LAST]).sum(axis=1)[:, None, None]
    if not (error < tolerance).any():
        return np.full(error.shape, np.nan)
    terms = _TO_POWERS @ (series * _IS_KEPT)
    mean, power = terms[:, 0] @ basis.sum(axis=1), x.copy()
    for degree in range(1, len(_NODES)):
        width = _IS_KEPT[degree].sum()
        mean += np.einsum("rk,rk->r", terms[:, degree, :width], power @ basis[:width].T)
        power *= x
    return np.where(error < tolerance, origin + mean[:, None, None], np.nan)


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
