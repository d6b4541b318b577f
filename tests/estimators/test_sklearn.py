"""scikit-learn's own estimator checks, for every estimator and every prior."""

from unittest import mock

import numpy as np
import pytest
import tensorflow_probability as tfp
from sklearn.base import is_regressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from bayes_estimators import (
    BayesianCensoredRegressor,
    BayesianLogisticClassifier,
    BayesianTruncatedRegressor,
)
from bayes_estimators.sampler import run
from bayes_estimators.sampler.chains import State
from bayes_estimators.sampler.group import Window
from bayes_estimators.sampler.nuts.kernel import STATISTICS

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

SHORT_RUN = {"n_chains": 2, "n_draws": 25, "max_tree_depth": 5}
# Each entry compiles a program for every feature count in the checks, so some do double duty.
ESTIMATORS = [
    BayesianLogisticClassifier(**SHORT_RUN),
    BayesianTruncatedRegressor(**SHORT_RUN),
    BayesianCensoredRegressor(lower=-1e4, prior="student_t", **SHORT_RUN),
    BayesianTruncatedRegressor(prior="laplace", prior_scale="learn", **SHORT_RUN),
    BayesianTruncatedRegressor(prior="horseshoe", **SHORT_RUN),
    BayesianTruncatedRegressor(prior=tfp.distributions.Normal(0.0, 10.0), **SHORT_RUN),
]


def expected_failures(estimator):
    reason = "predict_proba gives the probabilities of intervals of y"
    failures = {"check_regressors_no_decision_function": reason} if is_regressor(estimator) else {}
    if estimator.offset_column is not None:
        failures["check_regressors_train"] = "its y doesn't depend on the offset's column"
    return failures


@parametrize_with_checks(ESTIMATORS[:2], expected_failed_checks=expected_failures)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.slow
@parametrize_with_checks(ESTIMATORS[2:], expected_failed_checks=expected_failures)
def test_estimator_checks_under_other_priors(estimator, check):
    check(estimator)


def normal_approximation(target, metric, options, seed, listeners):
    z = np.random.default_rng(seed).normal(0, 0.3, (2, 20, len(metric.centre)))
    window, chains = (
        Window(z, z, np.zeros((2, 20, len(STATISTICS))), z, z, z),
        mock.Mock(n_threads=1, n_gradients=0),
    )
    return run._judge(chains, State(target, metric, z, 1.0), window, 1, 0, np.random.default_rng(0))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks(
    [
        BayesianLogisticClassifier(smooth_columns=[0]),
        BayesianLogisticClassifier(categorical_features=[0]),
        BayesianTruncatedRegressor(group_slopes={0: [1]}),
        BayesianTruncatedRegressor(offset_column=0),
        BayesianTruncatedRegressor(feature_priors={0: tfp.distributions.Normal(0.0, 3.0)}),
    ],
    expected_failed_checks=expected_failures,
)
def test_estimator_checks_with_terms(estimator, check, monkeypatch):
    """Each check's levels and knots would need a compilation, so these run all but the sampler."""
    monkeypatch.setattr(run, "sample", normal_approximation)
    check(estimator)
