"""Variance inflation factors."""

import numpy as np
from scipy import sparse

from bayes_estimators.arrays import Array, Matrix, chunks
from bayes_estimators.data.scaling import RobustUnits

_SINGULAR = 1e-13  # of the largest eigenvalue; a smaller one is an exact dependence, and rounding


def variance_inflation(
    variables: Matrix, units: RobustUnits, weight: Array, centred: bool
) -> Array:
    """Return each of ``(p, n)`` variables' variance over what regression on the others leaves.

    Exact dependences, such as a full set of dummies, don't count: no data could resolve them.
    """
    (p, n), share, scales = variables.shape, weight / weight.sum(), units.scales
    if sparse.issparse(variables):
        scaled = sparse.diags_array(1 / scales) @ variables
        mean, products = scaled @ share, ((scaled * share) @ scaled.T).toarray()
    else:
        mean, products = np.zeros(p), np.zeros((p, p))
        for rows in chunks(n, min(p, 128)):
            block = (variables[:, rows] - units.centres[:, None]) / scales[:, None]
            mean += block @ share[rows]
            block *= np.sqrt(share[rows])
            products += block @ block.T
    covariance = products - centred * np.outer(mean, mean)
    varies = np.diag(covariance) > _SINGULAR * np.diag(products)
    spread = np.sqrt(np.where(varies, np.diag(covariance), np.inf))
    values, vectors = np.linalg.eigh(covariance / np.outer(spread, spread))
    resolved = values > _SINGULAR * values[-1]
    return vectors[:, resolved] ** 2 @ (1 / values[resolved])
