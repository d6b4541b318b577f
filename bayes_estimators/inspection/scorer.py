"""The log predictive density as a scikit-learn scorer."""

from typing import Any

import numpy as np

from bayes_estimators.estimators.checks import check_weights
from bayes_estimators.inspection.wrappers import unwrap


def log_density_scorer(model: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
    """Return the mean log predictive density; pass this function as ``scoring=``.

    It judges the whole predictive distribution, where R² and accuracy judge one point of it.

    Parameters
    ----------
    model : estimator, Pipeline or search
        Fitted.
    X : array-like, data frame or sparse matrix of shape (n_samples, n_inputs)
        Held-out rows.
    y : array-like of shape (n_samples,)
        Their outcomes.
    sample_weight : array-like of shape (n_samples,), default=None
        How many times each row counts.

    Returns
    -------
    float
        In nats per row; larger is better. For the classifier it is minus the log loss.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from bayes_estimators import BayesianLogisticClassifier, log_density_scorer
    >>> X, y = load_iris(return_X_y=True)
    >>> model = BayesianLogisticClassifier(random_state=0).fit(X, y)
    >>> round(log_density_scorer(model, X, y), 1)
    -0.1
    """
    estimator, X = unwrap(model, X)
    density = estimator.log_predictive_density(X, y)
    weight = check_weights(sample_weight, len(density))
    return float(np.average(density[weight > 0], weights=weight[weight > 0]))
