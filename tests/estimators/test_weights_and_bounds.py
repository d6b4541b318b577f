"""Class weights invent no data, and weights or bounds that can't be meant are reported."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special
from sklearn.base import clone

import bayes_estimators as be

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("edges", [[2], [0, 2]])
@pytest.mark.slow
def test_class_weights_shift_the_logits_alone(edges, fit_intercept, rng):
    X = rng.normal(size=(300, 2))
    y = np.digitize(rng.logistic(X[:, 0]), edges)
    plain = be.BayesianLogisticClassifier(fit_intercept=fit_intercept, random_state=0).fit(X, y)
    weighted = clone(plain).set_params(class_weight="balanced").fit(X, y)
    assert_array_equal(weighted.coef_samples_, plain.coef_samples_)
    assert_array_equal(be.loo(weighted, X, y).pointwise, be.loo(plain, X, y).pointwise)
    joints = [be.joint_distribution(model, X) for model in (plain, weighted)]
    sample = joints[0].sample(seed=(0, 0))
    assert joints[0].log_prob(sample) == joints[1].log_prob(sample)

    def shifted(probabilities):
        return special.softmax(np.log(probabilities / np.bincount(y)), axis=-1)

    assert_allclose(weighted.predict_proba(X), shifted(plain.predict_draws(X)).mean(axis=0))
    for prediction in ("map", "kde_map"):
        found, unweighted = (model.set_params(prediction=prediction) for model in (weighted, plain))
        assert_allclose(found.predict_proba(X), shifted(unweighted.predict_proba(X)))


def test_weights_that_sum_to_one_warn(rng):
    X = rng.normal(size=(100, 1))
    with pytest.warns(UserWarning, match="sample_weight"):
        be.BayesianLogisticClassifier(random_state=0).fit(X, X[:, 0] > 0, np.full(100, 0.01))


def test_a_bound_that_no_row_is_on_warns(rng):
    X = rng.normal(size=(100, 1))
    with pytest.warns(UserWarning, match="lower"):
        be.BayesianCensoredRegressor(lower=0, random_state=0).fit(X, rng.normal(X[:, 0]).clip(0.1))


@pytest.mark.parametrize("bound", [0.1, 0.7])  # float32 rounds one up and the other down
def test_an_outcome_that_was_float32_stays_on_its_bound(bound, rng):
    X = rng.normal(size=(200, 1))
    y = rng.normal(X[:, 0]).clip(bound)
    model = be.BayesianCensoredRegressor(lower=bound, prediction="map", random_state=0)
    expected = model.fit(X, y).coef_
    assert_allclose(model.fit(X, y.astype("float32").astype(float)).coef_, expected, rtol=1e-4)
