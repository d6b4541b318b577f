"""The log predictive density as a scikit-learn scorer."""

from typing import Any

import numpy as np
from sklearn.metrics._scorer import _BaseScorer

from bayes_estimators.checks import check_weights
from bayes_estimators.inspection.wrappers import unwrap


def _weighted_mean(y_true: Any, y_score: Any, sample_weight: Any = None) -> float:
    """Average the rows' scores. scikit-learn reads from this signature what to route."""
    weight = check_weights(sample_weight, len(y_score))
    return float(np.average(y_score[weight > 0], weights=weight[weight > 0]))


class _LogDensityScorer(_BaseScorer):
    """The mean log predictive density; pass `log_density_scorer` as ``scoring=``, or call it.

    It judges the whole predictive distribution, where R² and accuracy judge one point of it.
    It takes weights as scikit-learn's own scorers do, with or without metadata routing.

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

    def __call__(self, model: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        return self._score(None, model, X, y, sample_weight)

    def _score(self, cache: Any, model: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        estimator, X = unwrap(model, X)
        return _weighted_mean(y, estimator.log_predictive_density(X, y), sample_weight)

    def __repr__(self) -> str:
        return "log_density_scorer"


log_density_scorer = _LogDensityScorer(_weighted_mean, sign=1, kwargs={})
