"""exp(x^2) erfc(x) for x >= 0, the costliest step of every bounded likelihood.

Both versions interpolate SciPy's in u = k / (x + k), in which erfcx(x) / u is smooth right up to
infinity. Neither branches, so both vectorise.
"""

import functools
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev
from scipy import special

_PIVOT = 2.5
_PIECES = 4096


def _smooth(u: Any) -> Any:
    return special.erfcx(_PIVOT / u - _PIVOT) / u


@functools.cache
def _polynomial(degree: int) -> list[float]:
    series = chebyshev.chebinterpolate(lambda t: _smooth((1 - t) / 2), degree)
    return chebyshev.cheb2poly(series)[::-1].tolist()


def by_polynomial(x: Any) -> Any:
    """Evaluate one polynomial to the precision of a tensor, which suits a compiler."""
    u = _PIVOT / (x + _PIVOT)
    t = 1 - 2 * u
    leading, *others = _polynomial(10 if x.dtype.size == 4 else 24)
    return functools.reduce(lambda total, term: total * t + term, others, leading) * u


@functools.cache
def _table() -> Any:
    nodes = (1 + chebyshev.chebpts1(4)) / 2
    values = _smooth((np.arange(_PIECES + 1) + nodes[:, None]) / _PIECES) / _PIECES
    return np.linalg.solve(np.vander(nodes), values)


def by_table(x: Any) -> Any:
    """Look up short cubics: as accurate as SciPy, in a few passes that take less time."""
    position = (_PIVOT * _PIECES) / (x + _PIVOT)
    start = np.fmax(np.floor(position), 0)  # NaN reads the first piece, and stays NaN
    index, offset = start.astype(np.intp), position - start
    leading, *others = _table()
    total = leading.take(index, mode="clip")
    for terms in others:
        total *= offset
        total += terms.take(index, mode="clip")
    total *= position
    return total
