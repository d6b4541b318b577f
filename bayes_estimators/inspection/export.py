"""Hand a fit to ArviZ."""

from typing import Any

import numpy as np

from bayes_estimators.arrays import Array
from bayes_estimators.extras import import_extra
from bayes_estimators.inspection.wrappers import posterior_of, rows_of

_COUNTS = ("n_steps", "tree_depth")


def to_arviz(model: Any, X: Any = None, y: Any = None) -> Any:
    """Return the fit in ArviZ's format. Needs the ``arviz`` package.

    Parameters
    ----------
    model : estimator, Pipeline or search
        Fitted.
    X : array-like, data frame or sparse matrix of shape (n_samples, n_inputs), default=None
        With `y`, adds each row's unweighted log likelihood, which takes 8 bytes for each row and
        draw. `loo` needs no such array, and honours weights.
    y : array-like of shape (n_samples,), default=None
        The outcomes of those rows.

    Returns
    -------
    xarray.DataTree
        With the groups ``posterior``, ``sample_stats`` and ``log_prior`` and,
        given data, ``log_likelihood`` and ``observed_data``. Beside ``chain`` and ``draw``, the
        dimensions are labelled: ``feature``, ``class``, ``<column>_level``, ``row`` and so on.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from bayes_estimators import BayesianLogisticClassifier, to_arviz
    >>> X, y = load_iris(return_X_y=True)
    >>> model = BayesianLogisticClassifier(random_state=0).fit(X, y)
    >>> to_arviz(model).posterior["coef"].dims
    ('chain', 'draw', 'class', 'feature')
    """
    if (X is None) != (y is None):
        raise ValueError("The log likelihood needs both X and y. Pass both, or neither.")
    arviz = import_extra("arviz", "to_arviz", "arviz")
    posterior = posterior_of(model)
    n_chains = posterior.diagnostics.n_chains

    def by_chain(values: Array) -> Array:
        return values.reshape(n_chains, len(values) // n_chains, *values.shape[1:])

    groups: dict[str, dict[str, Array]] = {"posterior": {}, "sample_stats": {}}
    coords, dims = {}, {"y": ["row"]}
    for name, block in posterior.blocks.items():
        groups["posterior"][name], dims[name] = by_chain(posterior[name].copy()), list(block.axes)
        coords.update(block.axes)
    for name, values in posterior.statistics.items():
        groups["sample_stats"][name] = by_chain(
            values.astype(int if name in _COUNTS else values.dtype)
        )
    groups["log_prior"] = {"joint": groups["sample_stats"].pop("log_prior")}
    if X is not None:
        rows, y = rows_of(model, X), posterior.description.family.check(y)
        pointwise = posterior.draw_predictor(shifted=False).map_log_likelihood(
            rows, posterior.outcomes(y, rows), lambda values, _: values
        )
        groups["log_likelihood"] = {"y": by_chain(pointwise.T)}
        groups["observed_data"] = {"y": np.array(y)}
    return arviz.from_dict(groups, coords=coords, dims=dims)
