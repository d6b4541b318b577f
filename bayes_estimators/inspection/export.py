"""Hand a fit to ArviZ."""

from typing import Any

import numpy as np

from bayes_estimators.arrays import Array
from bayes_estimators.extras import import_extra
from bayes_estimators.inspection.pointwise import map_log_likelihood
from bayes_estimators.inspection.wrappers import labels_of, unwrap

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
        dimensions are ``feature``, ``class``, ``noise_column``, ``<group>_level`` and ``row``.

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
    estimator, X = unwrap(model, X)
    posterior, labels = estimator._fitted.posterior, labels_of(model)
    n_chains = estimator.diagnostics_.n_chains

    def by_chain(values: Array, *shape: int) -> Array:
        return values.reshape(n_chains, len(values) // n_chains, *shape)

    groups: dict[str, dict[str, Array]] = {"posterior": {}, "sample_stats": {}}
    coords, dims = {}, {"y": ["row"]}
    for key, values in posterior.draws.items():
        name, axes = labels.axes(key)
        if values.size:
            groups["posterior"][name] = by_chain(values.copy(), *map(len, axes.values()))
            dims[name] = list(axes)
            coords.update(axes)
    for name, values in posterior.statistics.items():
        groups["sample_stats"][name] = by_chain(
            values.astype(int if name in _COUNTS else values.dtype)
        )
    groups["log_prior"] = {"joint": groups["sample_stats"].pop("log_prior")}
    if X is not None:
        pointwise = map_log_likelihood(estimator, estimator._rows(X), y, lambda values, _: values)
        groups["log_likelihood"] = {"y": by_chain(pointwise.T, len(pointwise))}
        groups["observed_data"] = {"y": np.array(estimator._check_y(y))}
    return arviz.from_dict(groups, coords=coords, dims=dims)
