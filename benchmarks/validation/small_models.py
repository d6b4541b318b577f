"""Small models that between them use every family, prior and kind of column.

Their rows are few, so that the prior matters and the posterior is far from normal. No scale is
"auto", and the regressors' are literal, as a prior that depends on y can't be simulated from.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats

from bayes_estimators import (
    BayesianCensoredRegressor,
    BayesianLogisticClassifier,
    BayesianTruncatedRegressor,
)
from benchmarks.validation.stated_model import StatedModel
from benchmarks.validation.stated_terms import StatedTerms


def _features(n_rows: int, n_features: int, *other_columns: Any) -> np.ndarray:
    """Uncentred columns of unequal spread, then the others, each repeated to length."""
    rng = np.random.default_rng(0)
    X = rng.normal(0.3, np.linspace(1, 0.5, n_features), (n_rows, n_features))
    return np.column_stack([X, *(np.resize(column, n_rows) for column in other_columns)])


def _classifier(X: np.ndarray, n_classes: int, twin: Any = None, **settings: Any) -> StatedModel:
    estimator = BayesianLogisticClassifier(
        **({"prior_scale": 1.0, "intercept_scale": 1.0} | settings)
    )
    return StatedModel(estimator, X, n_classes, twin)


def _regressor(kind: type, X: np.ndarray, twin: Any = None, **settings: Any) -> StatedModel:
    scales = {"prior_scale": 0.7, "intercept_scale": 0.8, "noise_prior_scale": 1.5}
    return StatedModel(kind(autoscale=False, **(scales | settings)), X, weight_prior=twin)


def _truncated(X: np.ndarray, twin: Any = None, **settings: Any) -> StatedModel:
    return _regressor(BayesianTruncatedRegressor, X, twin, **settings)


def _censored(X: np.ndarray, twin: Any = None, **settings: Any) -> StatedModel:
    return _regressor(BayesianCensoredRegressor, X, twin, **settings)


def _terms(
    kind: type, X: np.ndarray, n_classes: int = 0, named: Any = None, **settings: Any
) -> StatedModel:
    scales = {"prior_scale": 0.7, "intercept_scale": 0.8, "autoscale": False}
    scales |= {"group_prior_scale": 1.0, "smooth_prior_scale": 1.5}
    scales |= {} if n_classes else {"noise_prior_scale": 1.5}
    return StatedTerms(kind(**(scales | settings)), X, n_classes, named)


def _tfp() -> Any:
    import tensorflow_probability

    return tensorflow_probability


SMALL_MODELS: dict[str, Callable[[], StatedModel]] = {
    "binary, nearly separable": lambda: _classifier(_features(12, 1), 2, prior_scale=20.0),
    "binary, TFP HalfNormal": lambda: _classifier(
        _features(12, 2), 2, stats.halfnorm(scale=1.5), prior=_tfp().distributions.HalfNormal(1.5)
    ),
    "binary, groups": lambda: _classifier(
        _features(16, 1, range(4)), 2, group_columns=[1], group_prior_scale=1.5
    ),
    "multinomial, learned scale": lambda: _classifier(_features(12, 2), 3, prior_scale="learn"),
    "multinomial, Laplace": lambda: _classifier(_features(12, 1), 3, prior="laplace"),
    "unbounded, more features than rows": lambda: _truncated(
        _features(5, 30), prior_scale=0.15, noise_scale=1.0
    ),
    "unbounded, three rows": lambda: _truncated(_features(3, 1)),
    "truncated below, horseshoe": lambda: _truncated(
        _features(8, 3), prior="horseshoe", prior_scale=4.0, lower=-0.5
    ),
    "truncated by row, Student-t": lambda: _truncated(
        _features(9, 1, [-1.0, 0.0, -np.inf], [1.0, np.inf, 0.5, 2.0]),
        lower_column=1,
        upper_column=2,
        prior="student_t",
        prior_df=5,
    ),
    "truncated twice, TFP Scale(Beta)": lambda: _truncated(
        _features(8, 2),
        stats.beta(2, 3, scale=2),
        prior=_tfp().bijectors.Scale(2.0)(_tfp().distributions.Beta(2.0, 3.0)),
        lower=-1.0,
        upper=2.0,
        noise_scale=0.8,
    ),
    "censored twice, normal": lambda: _censored(_features(10, 1), lower=-0.5, upper=1.0),
    "censored below, noise column": lambda: _censored(
        _features(10, 1), lower=-1.0, noise_columns=[0]
    ),
    "multinomial, category, learned scale": lambda: _terms(
        BayesianLogisticClassifier,
        _features(15, 1, [0, 0, 0, 1, 2]),
        3,
        categorical_features=[1],
        prior_scale="learn",
    ),
    "binary, named prior, offset": lambda: _terms(
        BayesianLogisticClassifier,
        _features(12, 3),
        2,
        {0: stats.gamma(3, scale=0.5)},
        feature_priors={0: _tfp().distributions.Gamma(3.0, 2.0)},
        offset_column=2,
    ),
    "censored below, varying slopes": lambda: _terms(
        BayesianCensoredRegressor,
        _features(16, 1, range(4)) + np.array([2, 0]),
        group_slopes={1: [0]},
        lower=-2.0,
    ),
    "truncated below, two smooths, offset": lambda: _terms(
        BayesianTruncatedRegressor,
        _features(20, 3),
        smooth_columns=[0, 1],
        offset_column=2,
        lower=-2.0,
    ),
}
