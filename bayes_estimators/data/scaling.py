"""The centres and scales from which the priors take their units."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bayes_estimators.arrays import Array, Mask, chunks

_MAD_TO_SD = 1.4826  # a normal's standard deviation over its median absolute deviation
_CLIP = 3.0  # in scales from the median
_DECADE, _TAIL = 10.0, 0.25  # outliers are under this share of distances, so far past their median
_ROUNDING = 1e-13  # of a column's largest value; a smaller distance counts as none
_TIE = 1e-9  # weights that split in half to this accuracy put the median between two values


class RobustUnits(NamedTuple):
    """Each column's centre and scale, and its variance in those units after clipping.

    `rival_scales` has the standard deviation of a column whose values span many decades. Its small
    values may be what matters, as under extreme skew, or mere tails, as those of a kernel are.
    `tail_scales` has it for every heavy-tailed column as well.
    """

    centres: Array
    scales: Array
    variances: Array
    rival_scales: Array
    tail_scales: Array

    @classmethod
    def fixed(cls, centres: Array, scales: Array) -> RobustUnits:
        """Return units that have no rivals, and that use none of the predictor's budget."""
        return cls(centres, scales, np.zeros_like(scales), scales, scales)

    def rescaled(self, scales: Array) -> RobustUnits:
        """Return the units in which some columns have their standard deviation as scale."""
        variances = np.where(scales == self.scales, self.variances, 1.0)
        return self._replace(scales=scales, variances=variances)


def robust_units(columns: Any, weight: Array, centred: bool) -> RobustUnits:
    """Describe each variable of `columns`, ``(p, n)``, an array or a CSR matrix.

    The scale is 1.4826 times the median of the non-zero distances from the median; the distance
    between the values if there are two; and 1 if there is no distance. The centre is the mean after
    clipping at three scales. If not `centred`, the centre is 0, and distances are taken from there.
    """
    share = weight / weight.sum()
    if sparse.issparse(columns):
        return RobustUnits(*_describe(_Sparse(columns, share), centred))
    parts = [_describe(_Dense(columns[chunk], share), centred) for chunk in chunks(*columns.shape)]
    return RobustUnits(*np.concatenate([np.empty((5, 0)), *parts], axis=1))


def _describe(table: _Dense | _Sparse, centred: bool) -> Array:
    values, each = table.values, table.each
    low, high = table.reduce(np.minimum, values), table.reduce(np.maximum, values)
    largest = np.maximum(-low, high)
    median = table.median(values, np.ones(values.shape, bool)) if centred else np.zeros_like(low)
    distance = values - each(median)
    size = np.abs(distance)
    counts = size > each(_ROUNDING * largest)
    typical = table.median(size, counts)
    scale = _MAD_TO_SD * typical
    two_valued = table.reduce(np.logical_and, (values == each(low)) | (values == each(high)))
    scale = np.where(two_valued & (scale > 0), high - low if centred else largest, scale)
    scale = np.where(scale > 0, scale, 1.0)
    clipped = np.clip(distance / each(scale), -_CLIP, _CLIP)
    shift = centred * table.mean(clipped)
    fades = table.mean(size > each(_DECADE * typical)) > (_TAIL + _TIE) * table.mean(counts)
    z = distance / each(np.where(largest > 0, largest, 1.0))
    spread = largest * np.sqrt(np.maximum(table.mean(z**2) - centred * table.mean(z) ** 2, 0))
    rivals = (np.where(used, spread, scale) for used in (fades, fades | (spread > _CLIP * scale)))
    return np.stack([median + shift * scale, scale, table.mean(clipped**2) - shift**2, *rivals])


class _Dense:
    """Variables as the rows of an array."""

    def __init__(self, values: Array, share: Array) -> None:
        self.values, self._share = values, share

    def each(self, by_variable: Array) -> Array:
        return by_variable[:, None]

    def reduce(self, operation: np.ufunc, values: Array | Mask) -> Any:
        return operation.reduce(values, axis=1)

    def mean(self, values: Array | Mask) -> Array:
        return values @ self._share

    def median(self, values: Array, used: Mask) -> Array:
        """Return the weighted medians of the values in use, or 0 where none is."""
        values, count = np.where(used, values, np.inf), used.sum(axis=1)
        variables = np.arange(len(values))
        if self._share.min() == self._share.max():  # sorting is several times faster than ranking
            values.sort(axis=1)
            middle = np.stack([count - 1, count]) // 2
        else:
            order = values.argsort(axis=1)
            total = self._share[order].cumsum(axis=1)
            half = total[variables, count - 1, None] / 2
            ranks = [(total < half * (1 + side)).sum(axis=1) for side in (-_TIE, _TIE)]
            middle = order[variables, ranks]
        return np.where(count > 0, values[variables, middle].mean(axis=0), 0.0)


class _Sparse:
    """Variables as runs of a flat array, where one entry stands for all of a variable's zeros."""

    def __init__(self, columns: Any, share: Array) -> None:
        counts = np.diff(columns.indptr)
        stored = np.repeat(np.arange(len(counts)), counts)
        with_zeros = np.flatnonzero(counts < len(share))
        rest = 1 - np.bincount(stored, share[columns.indices], len(counts))[with_zeros]
        places = columns.indptr[with_zeros]
        self.values = np.insert(columns.data, places, 0.0)
        self._share = np.insert(share[columns.indices], places, np.maximum(rest, share.min()))
        self._owner = np.insert(stored, places, with_zeros)
        self._starts = np.searchsorted(self._owner, np.arange(len(counts)))

    def each(self, by_variable: Array) -> Array:
        return by_variable[self._owner]

    def reduce(self, operation: np.ufunc, values: Array | Mask) -> Any:
        return operation.reduceat(values, self._starts)

    def mean(self, values: Array | Mask) -> Array:
        return self.reduce(np.add, values * self._share)

    def median(self, values: Array, used: Mask) -> Array:
        """Return the weighted medians of the values in use, or 0 where none is."""
        order, totals = np.lexsort((values, self._owner)), self.mean(used)
        is_used = totals > 0
        running = (self._share * used / self.each(np.where(is_used, totals, 1)))[order].cumsum()
        half = np.r_[0, running][self._starts] + 0.5
        middle = np.searchsorted(running, [half - _TIE, half + _TIE]).clip(max=len(order) - 1)
        return np.where(is_used, values[order[middle]].mean(axis=0), 0.0)


def noise_units(columns: Array, weight: Array) -> tuple[Array, Array]:
    """Return each noise column's mean and scale.

    The scale is the standard deviation, or if larger any row's distance times its leverage among
    these columns. Sigma is exponential in them, so in smaller units the prior would let it all but
    vanish at a row that stands alone, and pull the line through that row.
    """
    share = weight / weight.sum()
    means = np.clip(columns @ share, columns.min(axis=1), columns.max(axis=1))
    reach = np.abs(columns - means[:, None]).max(axis=1)
    varies = reach > _ROUNDING * np.abs(means)
    z = (columns - means[:, None]) / np.where(varies, reach, np.inf)[:, None]
    inverse = np.linalg.pinv((z * weight) @ z.T, 1e-10, hermitian=True)
    leverage = np.minimum((z * (inverse @ z)).sum(axis=0), 1)
    scales = np.maximum(np.sqrt(z**2 @ share), (np.abs(z) * leverage).max(axis=1))
    return means, np.where(varies, reach * scales, 1.0)
