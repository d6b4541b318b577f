"""The centres and scales from which the priors take their units."""

from typing import Any

import numpy as np
from scipy import sparse

from bayes_estimators.arrays import Array, chunks


def centres_and_scales(columns: Any, weight: Array, centred: bool) -> tuple[Array, Array]:
    """Describe each variable of `columns`, ``(p, n)``, an array or a CSR matrix.

    The scale is the weighted standard deviation; the distance between the values if there are
    two; and 1 for a constant. If not `centred`, the centre is 0 and the scale the root mean square.
    """
    share = weight / weight.sum()
    if sparse.issparse(columns):
        low, high, mean, spread, two_valued = _describe_sparse(columns, share)
    else:
        parts = [_describe_dense(columns[chunk], share) for chunk in chunks(*columns.shape)]
        empty = np.empty((5, 0))
        low, high, mean, spread, two_valued = np.concatenate([empty, *parts], axis=1)
    mean = np.where(low == high, low, mean)
    if centred:
        centre, scale = mean, np.where(two_valued, high - low, spread)
    else:
        centre, scale = np.zeros_like(mean), np.hypot(mean, spread)
    return centre, np.where(scale > 0, scale, 1.0)


def _describe_dense(columns: Array, share: Array) -> Array:
    low, high = columns.min(axis=1), columns.max(axis=1)
    mean = columns @ share
    span = np.where(high > low, high - low, 1.0)  # dividing by it keeps the squares in range
    deviation = (columns - mean[:, None]) / span[:, None]
    spread = span * np.sqrt((deviation * deviation) @ share)
    two_valued = ((columns == low[:, None]) | (columns == high[:, None])).all(axis=1)
    return np.stack([low, high, mean, spread, two_valued])


def _describe_sparse(columns: Any, share: Array) -> tuple[Array, ...]:
    p, n = columns.shape
    low, high = (np.ravel(end.toarray()) for end in (columns.min(axis=1), columns.max(axis=1)))
    mean = columns @ share
    counts = np.diff(columns.indptr)
    owner, values = np.repeat(np.arange(p), counts), columns.data
    stored_share = share[columns.indices]
    zero_share = np.where(counts < n, 1 - np.bincount(owner, stored_share, p), 0).clip(0)
    variance = np.bincount(owner, stored_share * (values - mean[owner]) ** 2, p)
    between = np.bincount(owner, (values != low[owner]) & (values != high[owner]), p)
    two_valued = (between == 0) & ((counts == n) | (low == 0) | (high == 0))
    return low, high, mean, np.sqrt(variance + zero_share * mean**2), two_valued
