"""The distinct training rows, arranged and measured once for every model that is built on them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from bayes_estimators.arrays import Array, chunks
from bayes_estimators.families.base import Family, RegressionFamily, Response
from bayes_estimators.model.rows import Rows, distinct_rows
from bayes_estimators.model.scaling import RobustUnits, noise_units, outcome_units, robust_units


@dataclass(frozen=True)
class Table:
    """Values in the user's units, with the rows on the last axis."""

    features: Any  # (p, n), an array or a CSR matrix
    noise: Array  # (q, n)
    groups: Array  # (groupings, n)
    response: Response
    weight: Array
    feature_units: RobustUnits
    noise_centres: Array
    noise_scales: Array
    y_centre: float  # 0 and 1 for classes
    y_spread: float

    @classmethod
    def of(cls, family: Family, rows: Rows, y: Array, weight: Array, centred: bool) -> Table:
        """Merge identical rows, and find the units; `centred` says if there is an intercept."""
        kept, weight = distinct_rows(rows, y, weight)
        features = _transposed(rows.features, kept)
        noise, groups = (
            np.empty((0, len(kept))) if part is None else part[kept].T
            for part in (rows.noise, rows.groups)
        )
        response = Response(y, rows.lower, rows.upper).take(kept)
        y_units = 0.0, 1.0
        if isinstance(family, RegressionFamily):
            y_units = outcome_units(family, response, weight, centred)
        units = robust_units(features, weight, centred), *noise_units(noise, weight)
        return cls(features, noise, groups, response, weight, *units, *y_units)


def _transposed(features: Any, kept: Array) -> Any:
    """The values choose the storage, so an array and its sparse form give the same draws."""
    n, p = len(kept), features.shape[1]
    is_sparse = sparse.issparse(features)
    n_filled = features.count_nonzero() if is_sparse else np.count_nonzero(features)
    if n * p > 2**19 and 16 * n_filled < features.shape[0] * p:
        return sparse.csr_array(features, dtype=np.float64)[kept].T.tocsr()
    dense = np.empty((p, n))
    for chunk in chunks(n, p, 2**15):
        block = features[kept[chunk]]
        dense[:, chunk] = (block.toarray() if is_sparse else block).T
    return dense
