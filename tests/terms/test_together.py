"""Every term at once, through everything that reads a fit."""

import pickle
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import tensorflow_probability as tfp
from helpers import assert_within
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bayes_estimators as be

pytestmark = pytest.mark.slow

tfd = tfp.distributions
TERMS = {"smooth_columns": ["age"], "group_slopes": {"shop": ["price", "paid"]}, "random_state": 0}
SINGLE = {"offset_column": "base", "feature_priors": {"price": tfd.Normal(-1.0, 0.5)}}


def simulate():
    rng, n = np.random.default_rng(0), 240
    X = pd.DataFrame(
        {
            "price": rng.normal(3, 1, n),
            "age": rng.uniform(20, 70, n),
            "region": rng.choice(["east", "north", "south"], n),
            "paid": rng.choice(["no", "yes"], n),
            "shop": np.arange(n) % 12,
            "base": rng.normal(size=n),
            "junk": rng.normal(size=n),
        }
    )
    own = rng.normal(0, 0.4, (2, 12))[:, X["shop"]]
    line = (own[1] - 1) * (X["price"] - 3) + own[0] + np.sin(X["age"] / 8) + X["base"]
    return X, rng.normal(line + (X["region"] == "east") + (X["paid"] == "yes"), 0.7)


X, LATENT = simulate()
MODELS = {
    "censored": (
        be.BayesianCensoredRegressor(lower=0, noise_columns="region", **TERMS, **SINGLE),
        LATENT.clip(0),
    ),
    "binary": (
        be.BayesianLogisticClassifier(prior="horseshoe", **TERMS, **SINGLE),
        1 * (LATENT > 1),
    ),
    "three classes": (
        be.BayesianLogisticClassifier(prior_scale="learn", **TERMS),
        np.digitize(LATENT, [0, 1.5]),
    ),
}


@pytest.fixture(scope="module", params=MODELS)
def fit(request):
    model, y = MODELS[request.param]
    return clone(model).fit(X, y), y


def expected(model, rows, weight=None):
    """Return the mean over rows, ``(draws, outputs)``."""
    draws = np.average(model.predict_draws(rows), axis=1, weights=weight).reshape(4000, -1)
    return draws[:, 1:] if draws.shape[1] == 2 else draws


def test_tables_and_arviz_name_every_parameter(fit):
    model, y = fit
    table, tree = be.summary(model, group_levels=True), be.to_arviz(model, X, y)
    assert table.index.tolist() == model.diagnostics_.parameter_names
    assert table.index.is_unique
    means = [
        tree.posterior[name].mean(["chain", "draw"]).values.ravel() for name in model.posterior_
    ]
    assert_allclose(np.concatenate(means), table["mean"], atol=1e-12)
    assert be.prior_sensitivity(model).index.equals(be.summary(model).index)
    assert model.coef_.shape[-1] == len(model.prior_scale_) == X.shape[1]
    if hasattr(model, "classes_"):
        assert be.summary(model, odds_ratios=True).index.str.startswith("odds_ratio_region").any()


def test_loo_is_below_the_training_density(fit):
    model, y = fit
    with warnings.catch_warnings(action="ignore"):
        result = be.loo(model, X, y)
    assert result.elpd + result.p_loo == pytest.approx(model.log_predictive_density(X, y).sum())
    assert 5 < result.p_loo < 60


def test_the_joint_distribution_has_the_same_likelihood(fit):
    model, y = fit
    joint = be.joint_distribution(model, X)
    values = {name: value.numpy() for name, value in joint.sample(seed=(0, 0)).items()}
    parts = joint.log_prob_parts(values)
    assert np.isfinite(list(parts.values())).all()
    stored = {key: draws[0] for key, draws in model.posterior_.draws.items()}
    named = {"w": stored["coef"], "b": stored["intercept"], "sigma": stored.get("noise_scale")}
    if model.feature_priors:
        named |= {"w_0": stored["coef"][:, 0], "w": stored["coef"][:, 1:]}
    for name in values.keys() & (named | stored).keys() - {"group_scale_0", "group_correlation_0"}:
        values[name] = (stored | named)[name].reshape(values[name].shape)
    found = joint.log_prob_parts(values | {"y": y.astype(values["y"].dtype)})["y"]
    assert_allclose(found, be.to_arviz(model, X, y).log_likelihood["y"][0, 0].sum())


def test_the_joint_distribution_covers_new_levels(fit):
    rows = X[:3].assign(region="west", shop=[0, 98, 99])
    shapes = be.joint_distribution(fit[0], rows).event_shape
    assert (shapes["category_2"][-1], *shapes["group_effect_0"][-2:]) == (4, 3, 14)


def test_effects_are_differences_of_predictions(fit):
    model, rows, weight = fit[0], X[:40], np.arange(40) % 3
    table = be.marginal_effects(model, rows, by="paid", sample_weight=weight)
    for paid in ("no", "yes"):
        own = weight * (rows["paid"] == paid)

        def change(low, high, own=own):
            ends = (expected(model, rows.assign(**end), own) for end in (high, low))
            return np.subtract(*ends).mean(axis=0)

        found = table.loc[paid, "mean"].groupby("feature").agg(list)
        for name in ("price", "age", "base"):
            slope = change({name: rows[name] - 1e-4}, {name: rows[name] + 1e-4}) / 2e-4
            assert_allclose(found[name], slope, rtol=1e-3, atol=1e-6)
        assert_allclose(found["region[south]"], change({"region": "east"}, {"region": "south"}))
        assert_allclose(found["paid"], change({"paid": "no"}, {"paid": "yes"}))
        assert "shop" not in found
    chosen = be.marginal_effects(model, rows, features="age", by=rows["paid"].to_numpy())
    assert set(chosen.index.get_level_values("feature")) == {"age"}


def test_it_is_saved_whole(fit):
    model, rows = fit[0], X[:4].assign(region=["east", "west"] * 2, shop=[0, 0, 99, 99])
    loaded = pickle.loads(pickle.dumps(model))
    assert_array_equal(loaded.predict_draws(rows), model.predict_draws(rows))
    assert_array_equal(loaded.sample_y(rows, 5, 0), model.sample_y(rows, 5, 0))
    assert np.isfinite(loaded.set_params(prediction="kde_map").predict_proba(rows)).all()


def test_displays_draw_smooths_categories_and_groups(fit):
    model, y = fit
    kind = be.ProbabilityDisplay if hasattr(model, "classes_") else be.RegressionDisplay
    display = kind.from_estimator(model, X, y, feature="region")
    labels = [label.get_text() for label in display.ax_.get_xticklabels()]
    assert labels == display.grid.tolist() == ["east", "north", "south"]
    display = kind.from_estimator(model, X, y, feature="age")
    held = {name: np.sort(X[name])[120] for name in ("price", "base", "junk")}
    rows = X[:200].assign(age=display.grid, shop=99, **held, **X[["region", "paid"]].mode().loc[0])
    if hasattr(model, "classes_"):
        assert_allclose(display.probabilities, model.predict_proba(rows))
    else:
        assert_allclose(display.mean, model.predict(rows))
    groups = be.GroupDisplay.from_estimator(model, max_levels=5)
    slopes = model.group_slope_samples_["shop"]["price"].mean(axis=0).reshape(-1, 12)
    assert_allclose(groups.mean[1::3], slopes[:, groups.levels])
    assert (np.diff(groups.mean[0]) < 0).all()
    assert len(groups.ax_) == len(groups.names) == 3 * len(slopes)
    assert any("region[" in name for name in be.CoefficientDisplay.from_estimator(model).names)
    plt.close("all")


def test_a_pipeline_with_frames_is_searched_and_explained():
    scaler = make_column_transformer(
        (StandardScaler(), ["age"]), remainder="passthrough", verbose_feature_names_out=False
    )
    model = be.BayesianTruncatedRegressor(
        smooth_columns="age", offset_column="base", random_state=0
    )
    pipe = make_pipeline(scaler, model).set_output(transform="pandas")
    priors = [{"price": tfd.Normal(mean, 0.1)} for mean in (1.0, -1.0)]
    search = GridSearchCV(pipe, {"bayesiantruncatedregressor__feature_priors": priors}, cv=2)
    assert search.fit(X, LATENT).best_index_ == 1
    effect = be.marginal_effects(search, X, by=X["age"] > 12 * np.pi).loc[(False, "age")]
    truth = np.cos(X["age"][X["age"] < 12 * np.pi] / 8).mean() / 8
    assert_within(effect["mean"], truth, effect["sd"], limit=4)


def test_a_selector_ranks_every_kind_of_column():
    model = be.BayesianTruncatedRegressor(
        offset_column="base", group_columns="shop", random_state=0
    )
    selector = SelectFromModel(model, threshold=0.2).set_output(transform="pandas")
    assert list(selector.fit_transform(X, LATENT)) == ["price", "region", "paid", "shop", "base"]
