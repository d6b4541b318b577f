"""The KDE mode against scikit-learn's kernel density estimate."""

import numpy as np
import pytest
from helpers import as_columns
from numpy.testing import assert_allclose
from scipy import optimize
from sklearn.decomposition import PCA
from sklearn.neighbors import KernelDensity

from bayes_estimators import BayesianLogisticClassifier
from bayes_estimators.posterior.kde import auto_bandwidth, mode_weights


def kde_mode(draws, bandwidth="auto"):
    return mode_weights(draws, bandwidth) @ draws


def assert_is_maximum(point, draws, bandwidth):
    whitening = PCA(whiten=True, svd_solver="full").fit(draws)
    z, (start,) = whitening.transform(draws), whitening.transform(point[None])
    width = auto_bandwidth(z.shape[1]) if bandwidth == "auto" else bandwidth
    # With one leaf the estimate is the exact sum.
    estimate = KernelDensity(bandwidth=width, leaf_size=len(z)).fit(z)
    best = optimize.minimize(lambda at: -estimate.score(at[None]), start + 0.01, tol=1e-7)
    assert_allclose(start, best.x, atol=1e-3)
    assert estimate.score(start[None]) >= estimate.score_samples(z[::4]).max()


@pytest.mark.parametrize(
    ("n_dimensions", "bandwidth"), [(1, "auto"), (2, "auto"), (2, 0.3), (5, 1.0), (30, "auto")]
)
def test_mode_maximises_the_estimate(n_dimensions, bandwidth, rng):
    mixing = rng.normal(size=(n_dimensions, n_dimensions))
    draws = 100 + rng.gamma(3, size=(2000, n_dimensions)) @ mixing
    assert_is_maximum(kde_mode(draws, bandwidth), draws, bandwidth)


def test_estimator_uses_one_estimate_over_weights_and_intercept(rng):
    X = rng.normal(50, 3, (30, 2))
    model = BayesianLogisticClassifier(prediction="kde_map", random_state=0).fit(X, X[:, 0] > 51)
    draws = as_columns(model.coef_samples_, model.intercept_samples_)
    for bandwidth in ("auto", 0.8):
        model.set_params(kde_bandwidth=bandwidth)
        assert_is_maximum(np.append(model.coef_, model.intercept_), draws, bandwidth)


def test_finds_the_higher_of_two_peaks(rng):
    """The mean lies in the basin of the broad, lower peak."""
    draws = np.r_[rng.normal(0, 2, 2400), rng.normal(8, 0.2, 1600)][:, None]
    assert kde_mode(draws, 0.1) == pytest.approx([8], abs=0.1)


def test_follows_any_affine_change_of_units(rng):
    draws = rng.gamma(3, size=(2000, 3))
    matrix, shift = rng.normal(size=(3, 3)) * [1e-6, 1, 1e8], np.array([0, 1e4, -5])
    assert_allclose(kde_mode(draws @ matrix + shift), kde_mode(draws) @ matrix + shift, rtol=1e-5)


def test_ignores_constant_and_dependent_parameters(rng):
    draws = rng.gamma(3, size=(2000, 2))
    padded = np.c_[draws, -draws.sum(axis=1), np.full(len(draws), 0.1)]
    assert_allclose(kde_mode(padded)[:2], kde_mode(draws), rtol=1e-5)


@pytest.mark.parametrize("n_dimensions", [2, 30, 100])
def test_auto_bandwidth_weights_a_quarter_of_normal_draws(n_dimensions, rng):
    draws = rng.standard_normal((4000, n_dimensions))
    weights = mode_weights(draws, "auto")
    assert 1 / np.sum(weights**2) == pytest.approx(1000, rel=0.25)
    assert np.abs(weights @ draws).max() < 0.25


def test_finds_the_mode_of_a_skewed_distribution_and_not_its_mean(rng):
    assert 1.8 < kde_mode(rng.gamma(3, size=(4000, 1))).item() < 2.5
