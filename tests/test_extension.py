"""A family and a term that the package knows nothing of work with all of it."""

import pickle
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from helpers import assert_within
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from sklearn.base import RegressorMixin
from sklearn.model_selection import cross_val_score

import bayes_estimators as be
from bayes_estimators.estimators.base import BayesianLinearModel
from bayes_estimators.estimators.reading import read_rows
from bayes_estimators.families.base import Family, Pointwise
from bayes_estimators.saving import saved_as
from bayes_estimators.terms.base import Term


@saved_as("test_exponential")
@dataclass(frozen=True)
class Exponential(Family):
    """A waiting time whose log mean is the location."""

    def pointwise(self, xp, location, log_scale, response):
        ratio = response.y * xp.exp(-location)
        return Pointwise(-location - ratio, ratio - 1)

    def expectation(self, chunk):
        return np.exp(chunk.location)

    def simulate(self, chunk, uniforms):
        return (-np.log(uniforms) * self.expectation(chunk))[:, 0]

    def bin_probabilities(self, chunk, edges):
        return -np.diff(np.exp(-edges[:, None].clip(0) / self.expectation(chunk)), axis=1)

    def tfp_form(self, tfp, location, scale, lower, upper):
        return tfp.distributions.Exponential(np.e ** -location[..., 0])


@saved_as("test_season", "columns", "scale", "centre")
class Season(Term):
    """A yearly wave in a column of months."""

    key, size = "season", 2

    def axes(self, names):
        return {"wave": ["sin", "cos"]}

    def design(self, values):
        return np.hstack([np.sin(np.pi * values / 6), np.cos(np.pi * values / 6)])


class WaitingTimes(RegressorMixin, BayesianLinearModel):
    _likelihood = Exponential
    prior_df, autoscale, fit_intercept = 4, True, True
    prior_scale = intercept_scale = group_prior_scale = kde_bandwidth = n_warmup = "auto"
    n_chains, n_draws, target_accept, max_tree_depth, verbose = 8, 500, 0.8, 10, 0
    n_prediction_draws = n_jobs = feature_priors = categorical_features = group_slopes = None
    smooth_prior_scale = "auto"

    def __init__(self, *, prior="normal", prediction="average", group_columns=None, random_state=0):
        self._store(locals())

    def _specify(self, source, family, total_weight):
        spec = super()._specify(source, family, total_weight)
        return spec.with_terms(*spec.terms, Season(columns=[source.names.index("month")]))

    def predict(self, X):
        rows, mean = read_rows(self, X), self.posterior_.description.family.expectation
        return self._predictor(rows).map(rows, lambda chunk: mean(chunk).mean(axis=(1, 2)))


@pytest.fixture(scope="module")
def fit():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"load": rng.normal(5, 2, 600), "month": rng.uniform(0, 36, 600)})
    y = rng.exponential(np.exp(0.3 * X["load"] + 0.8 * np.sin(np.pi * X["month"] / 6) - 1))
    return WaitingTimes().fit(X, y), X, y


def means(model, X):
    """Write the model out by hand: ``(draws, rows)``."""
    draws, angle = model.posterior_, np.pi * X["month"].to_numpy() / 6
    waves = draws["season"] @ [np.sin(angle), np.cos(angle)]
    return np.exp(draws["intercept"][:, None] + draws["coef"] @ X.to_numpy().T + waves)


def test_it_recovers_the_truth(fit):
    table = be.summary(fit[0])
    names = ["coef[load]", "coef[month]", "intercept", "season[sin]", "season[cos]"]
    assert table.index.tolist() == fit[0].diagnostics_.parameter_names == names
    assert_within(table["mean"], [0.3, 0, -1, 0.8, 0], table["sd"], limit=4)
    assert_allclose(fit[0].coef_, table["mean"][:2])
    assert be.to_arviz(fit[0]).posterior["season"].dims[-1] == "wave"


def test_it_predicts_and_simulates(fit):
    model, X, y = fit
    mean = means(model, X)
    assert_allclose(model.predict(X), mean.mean(axis=0))
    density = special.logsumexp(stats.expon.logpdf(y, scale=mean), axis=0) - np.log(len(mean))
    assert_allclose(model.log_predictive_density(X, y), density)
    assert_allclose(model.predict_distribution(X[:5]).log_prob(y[:5]), density[:5])
    simulated = model.sample_y(X[:5], 4000, random_state=0)
    assert_within(simulated.mean(axis=1), mean.mean(axis=0)[:5], stats.sem(simulated, axis=1))


def test_an_effect_counts_every_term_of_its_column(fit):
    model, X, _ = fit
    above, below = (means(model, X.assign(month=X["month"] + h)).mean() for h in (1e-4, -1e-4))
    found = be.marginal_effects(model, X).loc["month", "mean"]
    assert found == pytest.approx((above - below) / 2e-4, rel=1e-3)


def test_it_has_a_joint_distribution(fit):
    model, X, y = fit
    values = {"w": "coef", "b": "intercept", "season": "season"}
    values = {symbol: model.posterior_[name][0] for symbol, name in values.items()}
    parts = be.joint_distribution(model, X).log_prob_parts({**values, "y": y})
    assert_allclose(parts["y"], stats.expon.logpdf(y, scale=means(model, X)[0]).sum())


def test_it_cross_validates(fit):
    model, X, y = fit
    scores = cross_val_score(model, X, y, scoring=be.log_density_scorer, cv=5)
    result = be.loo(model, X, y)
    assert abs(scores.mean() * len(y) - result.elpd) < 0.5 * result.se


def test_it_is_saved_by_its_schema(fit):
    model, X, _ = fit
    saved = pickle.dumps(model)
    assert b"Season" not in saved
    assert_array_equal(pickle.loads(saved).predict(X), model.predict(X))


def test_it_combines_with_groups(fit):
    _, X, y = fit
    shop = np.arange(len(y)) % 12
    effects = np.linspace(-1, 1, 12)
    model = WaitingTimes(group_columns="shop").fit(X.assign(shop=shop), y * np.exp(effects[shop]))
    draws = model.posterior_["group_intercept_shop"]
    assert_within(draws.mean(axis=0), effects, draws.std(axis=0), limit=4)
