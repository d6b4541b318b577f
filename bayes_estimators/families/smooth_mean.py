"""The mean over many draws of a smooth function of location and scale, from a few of its values.

Over one row's draws the function is a low-degree polynomial to nine digits or more. So it is
interpolated on a Chebyshev grid, and the polynomial averaged through the draws' moments, which
cost one multiplication each. The last coefficients show, row by row, whether that held.
"""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev

from bayes_estimators.arrays import Array

_NODES = chebyshev.chebpts1(14)  # in the location, and in the log scale
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, len(_NODES) - 1))
_TO_POWERS = np.linalg.inv(np.vander(_NODES, increasing=True))
MIN_DRAWS = 8 * len(_NODES) ** 2


def smooth_mean(
    function: Callable[[Array, Array], Array], location: Array, scale: Array, tolerance: Array
) -> Array:
    """Average ``function(location, scale)`` over the last axis; NaN for rows beyond `tolerance`.

    `location` is ``(rows, 1, draws)`` and `scale` is ``(draws,)``.
    """
    x, x_nodes = _to_unit_interval(location[:, 0])
    t, t_nodes = _to_unit_interval(np.log(scale))
    values = function(np.repeat(x_nodes[..., None], len(_NODES), axis=-1), np.exp(t_nodes))
    origin = values[:, :1, :1]
    along_t = (values - origin) @ _TO_SERIES.T
    series = np.abs(_TO_SERIES @ along_t)
    error = series[:, -1:].sum(axis=2, keepdims=True) + series[..., -1:].sum(axis=1, keepdims=True)
    if not (error < tolerance).any():
        return np.full(error.shape, np.nan)
    basis = chebyshev.chebvander(t, len(_NODES) - 1) / len(t)
    power, moments = np.ones_like(x), []
    for _ in _NODES:
        moments.append(power @ basis)
        power *= x
    mean = np.einsum("rjk,jrk->r", _TO_POWERS @ along_t, moments)[:, None, None]
    return np.where(error < tolerance, origin + mean, np.nan)


def _to_unit_interval(values: Array) -> tuple[Array, Array]:
    """Map the last axis onto [-1, 1], and the nodes the other way."""
    low, high = values.min(axis=-1, keepdims=True), values.max(axis=-1, keepdims=True)
    middle, half = (high + low) / 2, (high - low) / 2
    unit = values - middle
    unit *= 1 / np.maximum(half, 1e-300)
    return unit, middle + half * _NODES
