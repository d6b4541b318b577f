"""Priors by name, and offsets."""

import numpy as np
import pandas as pd
import pytest
import tensorflow_probability as tfp
from helpers import assert_same_moments, assert_within, chain_moments, grid_moments
from numpy.testing import assert_allclose
from scipy import special, stats

import bayes_estimators as be
from bayes_estimators.diagnostics.convergence import convergence

tfd = tfp.distributions
LITERAL = {"prior_scale": 0.5, "autoscale": False, "fit_intercept": False, "random_state": 0}


def test_a_named_prior_gives_its_column_a_mean_and_a_sign(rng):
    X = pd.DataFrame(rng.normal(size=(6, 2)), columns=["price", "size"])
    y, negative = rng.normal(0.3 * X["price"]), tfd.TruncatedNormal(-1.0, 0.5, -np.inf, 0.0)
    model = be.BayesianTruncatedRegressor(noise_scale=1, **LITERAL)
    model.set_params(feature_priors={"price": negative}).fit(X, y)

    def log_density(log_size, other):
        price = -np.exp(log_size)
        prior = stats.norm.logpdf(price, -1, 0.5) + log_size + stats.norm.logpdf(other, 0, 0.5)
        line = price * X["price"].to_numpy() + other * X["size"].to_numpy()
        return prior[..., 0] + stats.norm.logpdf(y, line).sum(axis=-1)

    draws = model.coef_samples_
    assert (draws[:, 0] < 0).all()
    found = chain_moments(np.c_[np.log(-draws[:, 0]), draws[:, 1]], 8)
    assert_same_moments(found, grid_moments(log_density, (-18, 2), (-4, 4), n=201))
    table = be.summary(model)
    assert table.index.tolist() == ["coef[price]", "coef[size]"]
    assert_allclose(table["ess_bulk"], convergence(draws, 8)[1])
    assert_allclose(model.posterior_["coef"], draws)


def test_an_offset_is_added_to_the_logit(rng):
    X = np.c_[rng.normal(size=15), rng.normal(1, 2, 15)]
    y = rng.logistic(X.sum(axis=1)) > 0
    model = be.BayesianLogisticClassifier(offset_column=1, **LITERAL).fit(X, y)

    def log_density(w):
        margins = (2 * y - 1) * (w * X[:, 0] + X[:, 1])
        return stats.norm.logpdf(w[..., 0], 0, 0.5) + special.log_expit(margins).sum(axis=-1)

    found = chain_moments(model.coef_samples_[:, 0, 0], 8)
    assert_same_moments(found, grid_moments(log_density, (-4, 4)))
    assert model.coef_[0, 1] == 1
    expected = special.expit(model.coef_samples_[:, 0] @ X.T).mean(axis=0)
    assert_allclose(model.predict_proba(X)[:, 1], expected)


def test_a_far_offset_moves_the_intercept_alone(rng):
    X = rng.normal(size=(200, 2))
    y = rng.logistic(X.sum(axis=1)) > 0
    model = be.BayesianLogisticClassifier(offset_column=1, random_state=0)
    near, far = (be.summary(model.fit(X + np.array([0, shift]), y)) for shift in (0, 1000))
    assert_within(far["mean"], near["mean"] - [0, 1000], np.hypot(near["mcse"], far["mcse"]))


@pytest.mark.parametrize("kind", [be.BayesianTruncatedRegressor, be.BayesianCensoredRegressor])
def test_a_regressors_offset_moves_the_line_and_not_the_bounds(kind, rng):
    x, offset = rng.normal(size=400), 1e6 + rng.normal(0, 3, 400)
    y = rng.normal(2 * x + offset - 1e6)
    kept = (y > 0) | (kind is be.BayesianCensoredRegressor)
    X, y = np.c_[x, offset][kept], y[kept].clip(0)
    model = kind(lower=0, offset_column=1, random_state=0).fit(X, y)
    table = be.summary(model)
    assert_within(table["mean"], [2, -1e6, 1], table["sd"], limit=4)
    assert_allclose(model.predict(X, latent=True), X @ model.coef_ + model.intercept_, atol=1e-6)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"feature_priors": {"Prise": tfd.Normal(0.0, 1.0)}}, "Did you mean 'price'"),
        ({"feature_priors": {"price": 1.0}}, "must map columns to TensorFlow"),
        (
            {"feature_priors": {"price": tfd.Normal([0.0, 1.0], 1.0)}},
            r"\['price'\] must be a scalar",
        ),
        ({"feature_priors": {"shop": tfd.Normal(-1.0, 1.0)}}, "weight for each"),
        ({"feature_priors": {"price": tfd.HalfNormal(1.0)}}, "weight for each class"),
        ({"feature_priors": {"shop": tfd.Normal(0.0, 1.0)}, "group_columns": "shop"}, "no weight"),
        ({"offset_column": "price"}, "single predictor"),
        ({"offset_column": "price", "group_columns": "price"}, "named twice"),
        ({"offset_column": ["price", "shop"]}, "several columns"),
        ({"smooth_columns": "shop"}, "'shop', which is categorical"),
        ({"smooth_columns": "price", "smooth_prior_scale": 0}, "smooth_prior_scale must be"),
        ({"smooth_columns": "price", "prediction": "map"}, "joint mode"),
        ({"group_slopes": ["shop"]}, "must map each group column"),
        ({"group_slopes": {"shop": ["shop"]}}, "no weight"),
        ({"categorical_features": None}, "'shop' of X holds 'a'.*categorical_features"),
    ],
)
def test_a_contradiction_is_named(params, message):
    X = pd.DataFrame({"price": np.arange(12.0), "shop": list("ab") * 6})
    with pytest.raises(ValueError, match=message):
        be.BayesianLogisticClassifier(**params).fit(X, np.arange(12) % 3)
