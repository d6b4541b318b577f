"""Chains end in the mode that holds the mass, and mixtures work as priors."""

import numpy as np
import pytest
import tensorflow_probability as tfp
from helpers import assert_same_moments, chain_moments, grid_moments, weighted_moments
from scipy import special, stats
from sklearn.exceptions import ConvergenceWarning

from bayes_estimators import BayesianLogisticClassifier, BayesianTruncatedRegressor

pytestmark = pytest.mark.slow

tfd = tfp.distributions


def slope_moments(x, y, sigma, log_prior, grid):
    """Integrate one slope, with no intercept and known noise, on an uneven grid."""
    log_likelihood = -0.5 * (x @ x) * ((grid - x @ y / (x @ x)) / sigma) ** 2
    return weighted_moments(grid, log_likelihood + log_prior(grid) + np.log(np.gradient(grid)))


@pytest.mark.parametrize("prior_scale", ["auto", 2.5])
def test_the_horseshoe_finds_a_curve_in_raw_years(prior_scale, rng):
    year = rng.uniform(1990, 2020, 300)
    X, y = np.c_[year, year**2], rng.normal(0.01 * (year - 2005) ** 2, 0.3)
    model = BayesianTruncatedRegressor(prior="horseshoe", prior_scale=prior_scale, random_state=0)
    assert model.fit(X, y).score(X, y) > 0.8
    assert 0.26 < model.noise_scale_ < 0.34


@pytest.mark.parametrize("size", [1, 1000])
@pytest.mark.parametrize(
    "prior",
    [{"prior": tfd.Cauchy(0.0, 2.5)}, {"prior": "student_t", "prior_df": 1, "prior_scale": 2.5}],
    ids=["TFP", "named"],
)
def test_a_cauchy_prior_lets_a_huge_slope_go(prior, size, rng):
    x = rng.normal(size=100)
    y = size * rng.normal(30_000 * x, 20_000)
    model = BayesianTruncatedRegressor(
        autoscale=False, fit_intercept=False, random_state=0, **prior
    )
    model.fit(x[:, None], y)

    def log_density(w, sigma):
        own = stats.cauchy.logpdf(w, scale=2.5) - 0.5 * (sigma / model.noise_prior_scale_) ** 2
        return own[..., 0] + stats.norm.logpdf(y, w * x, sigma).sum(axis=-1)

    exact = grid_moments(log_density, size * np.array([1e4, 5e4]), size * np.array([1e4, 4e4]))
    assert_same_moments(
        chain_moments(np.c_[model.coef_samples_, model.noise_scale_samples_], 8), exact
    )


def test_a_learned_scale_rises_for_a_contrast_of_close_columns(rng):
    X, d = rng.normal(size=(200, 10)), rng.normal(size=200)
    X[:, 1] = X[:, 0] + 0.01 * d
    model = BayesianTruncatedRegressor(prior_scale="learn", random_state=0)
    model.fit(X, rng.normal(d, 0.5))
    assert 12 < model.prior_scale_samples_.mean() < 20
    assert 0.45 < model.noise_scale_ < 0.6


@pytest.mark.parametrize(("slope", "noise", "is_freed"), [(20, 0.2, True), (40, 8, False)])
def test_a_narrow_normal_prior_ends_where_the_mass_is(slope, noise, is_freed, rng):
    """It costs slope^2 / 2 to free the weight, which gains 100 log(sd(y) / noise)."""
    X = rng.normal(size=(100, 1))
    model = BayesianTruncatedRegressor(prior_scale=1, autoscale=False, random_state=0)
    assert (model.fit(X, rng.normal(slope * X[:, 0], noise)).coef_[0] > slope / 2) == is_freed


def test_two_modes_that_both_matter_are_sampled_or_reported(rng):
    x = rng.normal(size=100)
    y = 7 * x / np.linalg.norm(x)  # seven standard errors from zero
    scale = 2.5e-10  # which gives the spike about half the mass
    log_prior = stats.cauchy(scale=scale).logpdf
    grid = scale * np.sinh(np.linspace(-24, 24, 20_001))
    assert 0.2 < slope_moments(x, y, 1, log_prior, grid).mean / (x @ y / (x @ x)) < 0.8
    model = BayesianTruncatedRegressor(
        prior=tfd.Cauchy(0.0, scale), noise_scale=1, fit_intercept=False, random_state=0
    )
    with pytest.warns(ConvergenceWarning, match="second mode"):
        model.fit(x[:, None], y)
    assert not model.diagnostics_.converged


def test_the_horseshoes_global_scale_follows_sigma(rng):
    """With no signal among a few columns the data say little of it, so it tracks its prior."""
    X, noise = rng.normal(size=(200, 2)), rng.normal(size=200)
    scales = [
        BayesianTruncatedRegressor(
            prior="horseshoe", prior_scale=1, autoscale=False, random_state=0
        )
        .fit(X, size * noise)
        .global_scale_samples_
        for size in (1e-2, 1e-5)
    ]
    logs = [np.log(scale / size)[:, None] for scale, size in zip(scales, (1e-2, 1e-5), strict=True)]
    assert_same_moments(*(chain_moments(part, 8) for part in logs))


SPIKE_AND_SLAB = tfd.MixtureSameFamily(
    tfd.Categorical(probs=[0.7, 0.3]), tfd.Normal(0.0, [0.01, 3.0])
)


@pytest.mark.parametrize("z", [0, 2.5, 8])
def test_spike_and_slab_against_quadrature(z, rng):
    x = rng.normal(size=100)
    y = z * x / np.linalg.norm(x)
    model = BayesianTruncatedRegressor(
        prior=SPIKE_AND_SLAB, noise_scale=1, fit_intercept=False, n_draws=3000, random_state=0
    )

    def log_prior(w):
        return np.log(0.7 * stats.norm.pdf(w, 0, 0.01) + 0.3 * stats.norm.pdf(w, 0, 3))

    exact = slope_moments(x, y, 1, log_prior, np.linspace(-2, 2, 4001))
    assert_same_moments(chain_moments(model.fit(x[:, None], y).coef_samples_, 8), exact)


@pytest.mark.parametrize("kind", [BayesianTruncatedRegressor, BayesianLogisticClassifier])
def test_spike_and_slab_selects(kind, rng):
    X = rng.normal(size=(300, 8))
    line = X[:, :2] @ [2, -1.5]
    y = (
        rng.normal(line)
        if kind is BayesianTruncatedRegressor
        else rng.random(300) < special.expit(line)
    )
    weights = kind(prior=SPIKE_AND_SLAB, random_state=0).fit(X, y).coef_.ravel()
    assert np.abs(weights[2:]).max() < 0.15 < 1 < np.abs(weights[:2]).min()


@pytest.mark.parametrize("sign", [1, -1])
def test_a_normal_prior_truncated_on_one_side(sign, rng):
    x = rng.normal(size=50)
    y = rng.normal(0.1 * x)
    prior = tfd.TruncatedNormal(0, 5, *sorted([0, sign * np.inf]))
    model = BayesianTruncatedRegressor(
        prior=prior, noise_scale=1, fit_intercept=False, random_state=0
    )
    grid = np.sort(sign * np.linspace(5e-5, 2, 20_000))
    exact = slope_moments(x, y, 1, stats.norm(0, 5).logpdf, grid)
    assert_same_moments(chain_moments(model.fit(x[:, None], y).coef_samples_, 8), exact)
