"""Every prediction method against SciPy, applied to the stored draws."""

import copy
import functools

import numpy as np
import pandas as pd
import pytest
import sklearn
from helpers import assert_within
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

from bayes_estimators import (
    BayesianCensoredRegressor,
    BayesianLogisticClassifier,
    BayesianTruncatedRegressor,
)
from bayes_estimators.families.smooth_mean import smooth_mean
from bayes_estimators.families.truncated import Truncated
from benchmarks.validation.stated_model import StatedModel

INF = np.inf
N_SHOWN = 6  # rows on which the predictions are compared
LABELS = np.array(["ash", "elm", "oak"])
# Of the columns of `table`, 0 and 1 are features, 2 holds groups, and 3 and 4 hold bounds.
REGRESSORS = {
    "unbounded": (BayesianTruncatedRegressor, 2, {"noise_scale": 1.3, "fit_intercept": False}),
    "one bound": (BayesianTruncatedRegressor, 2, {"upper": 1.5}),
    "two bounds": (BayesianTruncatedRegressor, 2, {"lower": -1.0, "upper": 2.0}),
    "censored": (BayesianCensoredRegressor, 2, {"lower": -1.0, "upper": 2.0}),
    "every kind of column": (
        BayesianTruncatedRegressor,
        5,
        {"noise_columns": [1], "group_columns": [2], "lower_column": 3, "upper_column": 4},
    ),
}


def table(rng, n=100):
    bounds = [np.resize(values, n) for values in ([-1, -INF, 0], [2, INF])]
    return np.column_stack([rng.normal(0.5, 1, (n, 2)), np.arange(n) % 5, *bounds])


def bounds_of(model, X):
    lower = model.lower if model.lower_column is None else X[:, model.lower_column]
    upper = model.upper if model.upper_column is None else X[:, model.upper_column]
    return np.broadcast_to(lower, len(X)), np.broadcast_to(upper, len(X))


def simulate(model, X, rng):
    mean, (lower, upper) = X[:, :2] @ [1, -0.5], bounds_of(model, X)
    if isinstance(model, BayesianCensoredRegressor):
        return np.clip(rng.normal(mean), lower, upper)
    return stats.truncnorm.rvs(lower - mean, upper - mean, mean, random_state=rng)


@functools.cache
def fitted_regressor(name):
    (kind, n_columns, settings), rng = REGRESSORS[name], np.random.default_rng(0)
    model, X = kind(random_state=0, **settings), table(rng)[:, :n_columns]
    y = simulate(model, X, rng)
    return model.fit(X, y), X, y


@functools.cache
def fitted_classifier(n_classes):
    rng = np.random.default_rng(0)
    X = table(rng)[:, :2]
    y = (X @ rng.normal(size=(2, n_classes)) + rng.gumbel(size=(len(X), n_classes))).argmax(axis=1)
    return BayesianLogisticClassifier(random_state=0).fit(X, LABELS[y]), X, y


def select(model, stated, mode):
    """Put a copy of the model in this mode, and return it with the draws that it should use."""
    model, draws = copy.deepcopy(model), stated.stored(model)
    if mode == "average":
        return model, draws
    if mode == "20 draws":
        index = np.linspace(0, len(draws["coef"]) - 1, 20).round().astype(int)
        return model.set_params(n_prediction_draws=20), {key: draws[key][index] for key in draws}
    model.set_params(prediction=mode)
    return model, {
        key: np.reshape(getattr(model, f"{key}_"), (1, *draws[key].shape[1:])) for key in draws
    }


class Mixture:
    """A regressor, its first rows, and SciPy's ``(draws, rows)`` distributions for them."""

    def __init__(self, name, mode):
        model, X, y = fitted_regressor(name)
        stated = StatedModel(model, X, y=y)
        self.model, draws = select(model, stated, mode)
        self.X, self.y = X[:N_SHOWN], y[:N_SHOWN]
        self.mean, self.sigma = (part[:, :N_SHOWN] for part in stated.latent(draws))
        self.lower, self.upper = bounds_of(model, self.X)
        self.censored = isinstance(model, BayesianCensoredRegressor)
        self.latent = stats.norm(self.mean, self.sigma)
        self.mass = 1.0
        if not self.censored:
            self.mass = self.latent.cdf(self.upper) - self.latent.cdf(self.lower)

    def below(self, y, inclusive=True):
        """Return each row's P(Y <= y), or P(Y < y)."""
        cdf = self.latent.cdf(np.clip(y, self.lower, self.upper))
        if not self.censored:
            return np.mean((cdf - self.latent.cdf(self.lower)) / self.mass, axis=0)
        reaches = np.greater_equal if inclusive else np.greater
        return np.where(reaches(y, self.upper), 1, cdf.mean(axis=0) * reaches(y, self.lower))

    def moment(self, k):
        """Integrate y^k for each draw and row."""
        low = np.maximum(self.lower, self.mean - 9 * self.sigma)
        high = np.minimum(self.upper, self.mean + 9 * self.sigma)
        total = 0.0
        for node, weight in zip(*special.roots_sh_legendre(48), strict=True):
            y = low + node * (high - low)
            total += weight * (high - low) * y**k * self.latent.pdf(y) / self.mass
        if self.censored:
            total += self.lower**k * self.latent.cdf(self.lower)
            total += self.upper**k * self.latent.sf(self.upper)
        return total


@pytest.fixture(
    scope="module",
    params=[(name, "average") for name in REGRESSORS]
    + [(name, mode) for name in ("two bounds", "censored") for mode in ("kde_map", "map")]
    + [("every kind of column", "20 draws")],
    ids=", ".join,
)
def mixture(request):
    return Mixture(*request.param)


def assert_frequencies(events, probability):
    """Compare counts over the last axis with the binomial distribution."""
    binomial, counts = stats.binom(events.shape[-1], np.clip(probability, 0, 1)), events.sum(-1)
    assert np.minimum(binomial.cdf(counts), binomial.sf(counts - 1)).min() > 1e-7


class TestRegressors:
    @pytest.mark.slow
    def test_mean_and_standard_deviation(self, mixture):
        first, second = (mixture.moment(k).mean(axis=0) for k in (1, 2))
        assert_allclose(mixture.model.predict(mixture.X), first, atol=1e-8)
        found = mixture.model.predict(mixture.X, return_std=True)
        assert_allclose(found, [first, np.sqrt(second - first**2)], atol=1e-8)

    def test_latent_line(self, mixture):
        variance = mixture.mean.var(axis=0) + np.mean(mixture.sigma**2, axis=0)
        found = mixture.model.predict(mixture.X, return_std=True, latent=True)
        assert_allclose(found, [mixture.mean.mean(axis=0), np.sqrt(variance)])

    def test_quantiles_and_interval(self, mixture):
        levels = [0.001, 0.1, 0.5, 0.9, 0.999]
        quantiles = mixture.model.predict_quantiles(mixture.X, levels)
        for level, y in zip(levels, quantiles.T, strict=True):
            assert np.all(mixture.below(y, inclusive=False) < level + 1e-8)
            assert np.all(mixture.below(y) > level - 1e-8)
        assert_allclose(mixture.model.predict_interval(mixture.X, 0.8), quantiles[:, [1, 3]])
        assert_allclose(mixture.model.predict_quantiles(mixture.X, 0.5), quantiles[:, 2])
        ends = mixture.model.predict_quantiles(mixture.X, [0, 1])
        assert_array_equal(ends.T, [mixture.lower, mixture.upper])

    @pytest.mark.parametrize("bins", [None, [-INF, -1, 0.3, 2, 7], [-0.5, 0.5]], ids=str)
    def test_bin_probabilities(self, mixture, bins):
        edges = mixture.model.bin_edges_ if bins is None else bins
        cdfs = [mixture.below(edge, inclusive=edge == edges[-1]) for edge in edges]
        found = mixture.model.predict_proba(mixture.X, bins)
        assert_allclose(found, np.diff(cdfs, axis=0).T, atol=1e-10)
        if bins is None:
            assert_allclose(found.sum(axis=1), 1)

    def test_log_predictive_density(self, mixture):
        y = np.clip([-3, 3, 0.1, 0.5, 1, 1.4], mixture.lower, mixture.upper)
        density = mixture.latent.pdf(y) / mixture.mass
        if mixture.censored:
            density[:, :2] = np.c_[mixture.latent.cdf(y)[:, 0], mixture.latent.sf(y)[:, 1]]
        score = functools.partial(mixture.model.log_predictive_density, mixture.X)
        assert_allclose(score(y), np.log(density.mean(axis=0)))
        assert_array_equal(score(np.full(N_SHOWN, 2.5)) == -INF, mixture.upper < 2.5)

    def test_simulated_outcomes(self, mixture):
        y = mixture.model.sample_y(mixture.X, 20_000, random_state=0)
        assert_array_equal(y, mixture.model.sample_y(mixture.X, 20_000, random_state=0))
        assert np.all((mixture.lower <= y.T) & (mixture.upper >= y.T))
        for point in (-1, 0, 0.7, 1.9):
            assert_frequencies(y <= point, mixture.below(point))

    def test_score_is_r_squared(self, mixture):
        residuals = mixture.y - mixture.moment(1).mean(axis=0)
        expected = 1 - np.mean(residuals**2) / mixture.y.var()
        assert mixture.model.score(mixture.X, mixture.y) == pytest.approx(expected, abs=1e-6)

    @pytest.mark.parametrize("name", REGRESSORS)
    def test_draws_whatever_the_mode(self, name):
        mixture = Mixture(name, "20 draws")
        model = mixture.model.set_params(prediction="kde_map")
        assert_allclose(model.predict_draws(mixture.X), mixture.moment(1), atol=1e-8)
        assert_allclose(model.predict_draws(mixture.X, latent=True), mixture.mean)

    def test_rows_of_a_simulated_data_set_share_a_draw(self):
        model = fitted_regressor("unbounded")[0]
        y = model.sample_y([[1e4, 0], [2e4, 0]], 200, random_state=0)
        assert np.corrcoef(y)[0, 1] > 0.999

    def test_default_bins_are_the_deciles(self):
        model, _, y = fitted_regressor("two bounds")
        assert_array_equal(model.bin_edges_[[0, -1]], [-1, 2])
        assert_allclose(np.histogram(y, model.bin_edges_)[0], len(y) / 10, atol=1)

    def test_small_working_memory_changes_nothing(self):
        model, X, y = fitted_regressor("every kind of column")

        def predictions():
            scores = model.log_predictive_density(X, y)
            return np.c_[model.predict(X), model.predict_interval(X), scores]

        with sklearn.config_context(working_memory=1):
            row_by_row = predictions()
        assert_allclose(row_by_row, predictions(), atol=1e-9)


@pytest.mark.parametrize("bounds", [(0, INF), (-1, 2)], ids=str)
@pytest.mark.slow
def test_intervals_cover_at_their_rates(bounds, rng):
    """Averaged over truths from the prior, coverage is exact however few the training rows."""
    scales = {"prior_scale": 1, "intercept_scale": 1, "noise_prior_scale": 1}
    model = BayesianTruncatedRegressor(lower=bounds[0], upper=bounds[1], autoscale=False, **scales)
    rates = []
    for seed in range(30):
        X = rng.normal(size=(230, 2))
        mean, sigma = X @ rng.normal(size=2) + rng.normal(), abs(rng.normal())
        a, b = ((bound - mean) / sigma for bound in bounds)
        y = stats.truncnorm.rvs(a, b, mean, sigma, random_state=rng)
        model.set_params(random_state=seed, n_prediction_draws=200).fit(X[:30], y[:30])
        ends = np.array([model.predict_interval(X[30:], coverage) for coverage in (0.5, 0.9)])
        rates.append(np.mean((ends[..., 0] <= y[30:]) & (y[30:] <= ends[..., 1]), axis=1))
    assert_within(np.mean(rates, axis=0), [0.5, 0.9], stats.sem(rates), limit=4)


@pytest.mark.parametrize("n_classes", [2, 3])
class TestClassifier:
    def case(self, n_classes, mode, stretch=1):
        """Return the model, some rows and their ``(draws, rows, classes)`` log probabilities."""
        model, X, _ = fitted_classifier(n_classes)
        stated = StatedModel(model, stretch * X[:N_SHOWN], n_classes)
        model, draws = select(model, stated, mode)
        return model, stated.X, stated.class_log_probabilities(draws).swapaxes(1, 2)

    @pytest.mark.parametrize("stretch", [1, 1e4])
    @pytest.mark.parametrize("mode", ["average", "20 draws", "kde_map", "map"])
    def test_probabilities_and_what_follows_from_them(self, n_classes, mode, stretch):
        model, X, each = self.case(n_classes, mode, stretch)
        expected = special.logsumexp(each, axis=0) - np.log(len(each))
        close = functools.partial(assert_allclose, rtol=1e-8, atol=1e-12)
        close(model.predict_proba(X), np.exp(expected))
        close(model.predict_log_proba(X), expected)
        close(model.decision_function(X), expected @ [-1, 1] if n_classes == 2 else expected)
        assert_array_equal(model.predict(X), LABELS[expected.argmax(axis=1)])
        y = np.arange(N_SHOWN) % n_classes
        close(model.log_predictive_density(X, LABELS[y]), expected[np.arange(N_SHOWN), y])

    def test_draws_and_intervals_whatever_the_mode(self, n_classes):
        model, X, each = self.case(n_classes, "average")
        model.set_params(prediction="map")
        assert_allclose(model.predict_draws(X), np.exp(each))
        ends = np.quantile(np.exp(each), [0.1, 0.9], axis=0)
        assert_allclose(model.predict_interval(X, 0.8), np.moveaxis(ends, 0, -1))

    def test_simulated_labels(self, n_classes):
        model, X, each = self.case(n_classes, "average")
        labels = model.sample_y(X, 20_000, random_state=0)
        assert_frequencies(labels[:, None] == LABELS[:n_classes, None], np.exp(each).mean(axis=0))

    def test_point_estimates_follow_the_mode_without_a_refit(self, n_classes):
        model, X, _ = self.case(n_classes, "average")
        draws, before = model.coef_samples_, model.predict_proba(X)
        assert_allclose(model.coef_, draws.mean(axis=0))
        for mode in ("kde_map", "map"):
            model.set_params(prediction=mode)
            assert_within(model.coef_, draws.mean(axis=0), draws.std(axis=0), limit=0.6)
            assert not np.allclose(model.coef_, draws.mean(axis=0))
            assert not np.allclose(model.predict_proba(X), before)
        assert_array_equal(model.set_params(prediction="average").predict_proba(X), before)


class TestUnseenLevels:
    """The package stands 4,000 points in for the levels' distribution; that is the only error."""

    def test_regression_adds_the_groups_variance(self, rng):
        X = pd.DataFrame({"x": rng.normal(size=100), "site": np.arange(100) % 20})
        y = rng.normal(X["x"] + rng.normal(0, 2, 20)[X["site"]])
        model = BayesianTruncatedRegressor(group_columns="site", random_state=0).fit(X, y)
        line = model.intercept_samples_ + 0.5 * model.coef_samples_[:, 0]
        tau, sigma = model.group_scale_samples_["site"], model.noise_scale_samples_
        new = pd.DataFrame({"x": [0.5], "site": [99]})
        mean, std = model.predict(new, return_std=True)
        assert_within(mean, line.mean(), np.sqrt(np.mean(tau**2) / len(tau)))
        variance_error = np.sqrt(np.mean(2 * tau**4 + 4 * tau**2 * line.var()) / len(tau))
        assert_within(std**2, line.var() + np.mean(tau**2 + sigma**2), variance_error)

    @pytest.mark.parametrize("n_classes", [2, 3])
    def test_classifier_averages_over_new_intercepts(self, n_classes, rng):
        site = np.arange(120) % 12
        X = pd.DataFrame({"x": rng.normal(size=120), "site": [f"site {k}" for k in site]})
        logits = np.outer(X["x"], np.arange(n_classes)) + rng.normal(0, 1.5, (12, n_classes))[site]
        y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
        model = BayesianLogisticClassifier(group_columns="site", random_state=0).fit(X, y)
        lines = model.intercept_samples_ + 2 * model.coef_samples_[..., 0]
        tau = model.group_scale_samples_["site"][:, None]
        logits = lines + tau * rng.normal(size=(50, *lines.shape))
        if n_classes == 2:
            logits = np.dstack([0 * logits, logits])
        each = special.softmax(logits, axis=-1)
        found = model.predict_proba(pd.DataFrame({"x": [2.0], "site": ["elsewhere"]}))[0]
        assert_within(found, each.mean(axis=(0, 1)), each.std(axis=(0, 1)) / np.sqrt(len(lines)))


@pytest.mark.parametrize("kind", [BayesianTruncatedRegressor, BayesianCensoredRegressor])
@pytest.mark.parametrize("noise_scale", [None, 1.0])
@pytest.mark.slow
def test_the_mean_is_that_of_the_draws_near_the_data_and_far_from_it(rng, kind, noise_scale):
    """Near rows are averaged by interpolation, and far ones, whose draws spread widely, are not."""
    X = rng.normal(size=(3000, 1))
    y = X[:, 0] + rng.normal(size=3000)
    seen = np.abs(y) < 2
    model = kind(lower=-2, upper=2, noise_scale=noise_scale, random_state=0).fit(X[seen], y[seen])
    new = np.r_[0, np.geomspace(0.1, 1e4, 40), -np.geomspace(0.1, 1e4, 40)][:, None]
    exact = model.predict_draws(new).mean(axis=0)
    np.testing.assert_allclose(model.predict(new), exact, rtol=0, atol=1e-9)


@pytest.mark.parametrize("unit", [1e-60, 1.0, 1e60])
def test_interpolated_means_hold_their_tolerance_at_any_spread_and_unit(rng, unit):
    spreads = np.geomspace(1e-3, 1, 200)[:, None, None]
    location = unit * (rng.uniform(-3, 3, (200, 1, 1)) + spreads * rng.normal(size=4000))
    scale = unit * np.exp(0.03 * rng.normal(size=4000))

    def mean(location, scale):
        return Truncated().outcome(location, scale, -unit, 2 * unit).mean()

    found = smooth_mean(mean, location, scale, 1e-9 * unit).ravel()
    kept = ~np.isnan(found)
    assert 0.5 < kept.mean() < 1
    exact = mean(location, scale).mean(axis=-1).ravel()
    assert_allclose(found[kept], exact[kept], rtol=0, atol=1e-9 * unit)
