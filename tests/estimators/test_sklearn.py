"""scikit-learn's own estimator checks, for every estimator and every prior."""

import pytest
import tensorflow_probability as tfp
from sklearn.base import is_regressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from bayes_estimators import (
    BayesianCensoredRegressor,
    BayesianLogisticClassifier,
    BayesianTruncatedRegressor,
)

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
    return {"check_regressors_no_decision_function": reason} if is_regressor(estimator) else {}


@parametrize_with_checks(ESTIMATORS[:2], expected_failed_checks=expected_failures)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.slow
@parametrize_with_checks(ESTIMATORS[2:], expected_failed_checks=expected_failures)
def test_estimator_checks_under_other_priors(estimator, check):
    check(estimator)
