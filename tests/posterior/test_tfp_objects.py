"""`predict_distribution` and `joint_distribution`."""

import copy
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from workflow_cases import CASES, CLASSIFIERS, REGRESSORS, fitted

from bayes_estimators import joint_distribution
from bayes_estimators.arrays import NUMPY
from bayes_estimators.families.truncated import Truncated
from bayes_estimators.runtime.probability import tf, tfp
from benchmarks.validation.stated_model import StatedModel, robust_centre_and_scale

pytestmark = pytest.mark.slow

SEED = (0, 0)


def new_rows(name):
    """Some training rows, one of them from a new group, and two far outside the training range."""
    X = fitted(name).X.iloc[:8].copy()
    X.iloc[:2, X.columns.get_loc("age")] = [-3000.0, 3000.0]
    if "site" in X:
        X.iloc[2, X.columns.get_loc("site")] = "new"
    return X


@pytest.mark.parametrize("name", REGRESSORS)
def test_predictive_distribution_agrees_with_the_numpy_methods(name):
    model, X, y = fitted(name).model, new_rows(name), fitted(name).y[:8]
    distribution = model.predict_distribution(X)
    assert distribution.batch_shape == [8]
    assert distribution.event_shape == []
    mean, std = model.predict(X, return_std=True)
    assert_allclose(distribution.mean(), mean, rtol=1e-10)
    assert_allclose(distribution.stddev(), std, rtol=1e-10)
    assert_allclose(distribution.log_prob(y), model.log_predictive_density(X, y), rtol=1e-10)
    levels = np.array([0.05, 0.5, 0.99])
    quantiles = model.predict_quantiles(X, levels)
    assert_allclose(distribution.quantile(levels[:, None]), quantiles.T, rtol=1e-10)
    own = np.arange(8) % 3
    assert_allclose(distribution.quantile(levels[own]), quantiles[np.arange(8), own], rtol=1e-10)
    below = model.predict_proba(X, [-np.inf, y[3]])[:, 0]
    assert_allclose(distribution.cdf(y[3]), below, rtol=1e-10)


@pytest.mark.parametrize("name", REGRESSORS)
def test_predictive_samples_follow_the_cdf(name):
    distribution, n = fitted(name).model.predict_distribution(new_rows(name)), 4000
    sample = distribution.sample(n, seed=SEED).numpy()
    assert sample.shape == (n, 8)
    assert_array_equal(distribution.sample(n, seed=SEED), sample)
    assert np.isfinite(distribution.log_prob(sample[:20])).all()
    for point in distribution.quantile(np.array([[0.1], [0.5], [0.9]])).numpy():
        share = distribution.cdf(point).numpy()
        error = np.sqrt(share * (1 - share) / n)
        assert (np.abs((sample <= point).mean(axis=0) - share) <= 4.5 * error + 1e-12).all()


def test_predictive_distribution_composes_slices_and_runs_in_a_graph():
    model, X, y, _ = fitted("horseshoe")
    distribution = model.predict_distribution(X)
    scaled = tfp.bijectors.Scale(np.float64(100))(distribution)
    density = model.log_predictive_density(X, y)
    assert_allclose(tf.function(scaled.log_prob)(100 * y), density - np.log(100))
    assert_allclose(scaled.mean(), 100 * model.predict(X))
    assert_allclose(scaled.quantile(0.3), 100 * model.predict_quantiles(X, 0.3))
    sample = tf.function(lambda: scaled.sample((2, 3), seed=SEED))()
    assert sample.shape == (2, 3, len(y))
    assert sample.numpy().min() >= 500
    assert_allclose(tfp.distributions.Independent(distribution, 1).log_prob(y), density.sum())
    assert distribution[4].batch_shape == []
    assert distribution[4].sample(seed=SEED).shape == []
    assert_allclose(distribution[4].log_prob(y[4]), density[4])
    assert_allclose(distribution[2:5].mean(), model.predict(X)[2:5])
    assert_array_equal(distribution[4].log_prob([4.0, np.inf]), [-np.inf, -np.inf])
    assert_allclose(distribution[4].quantile([-0.1, 0, 1, np.nan]), [np.nan, 5, np.inf, np.nan])
    assert np.isnan(distribution[4].quantile(2.0))


def test_predictive_log_prob_has_a_gradient():
    model, X, *_ = fitted("censored")
    distribution, y = model.predict_distribution(X[:5]), np.linspace(-0.5, 3, 5)
    _, slope = tfp.math.value_and_gradient(distribution.log_prob, tf.constant(y))
    above, below = (model.log_predictive_density(X[:5], y + step) for step in (1e-5, -1e-5))
    assert_allclose(slope, (above - below) / 2e-5, rtol=1e-6)


def test_predictive_distribution_keeps_the_mode_and_rows_that_it_was_made_with():
    model, X, *_ = fitted("truncated")
    model, X = copy.copy(model).set_params(prediction="map"), X.copy()
    expected, distribution = model.predict(X), model.predict_distribution(X)
    model.set_params(prediction="average")
    X.iloc[:, 0] = 0.0
    assert_allclose(distribution[:].mean(), expected, rtol=1e-12)


def test_predictive_distribution_never_holds_rows_times_draws():
    model, X, y, _ = fitted("horseshoe")
    index = np.arange(3000) % len(y)
    tracemalloc.start()
    distribution = model.predict_distribution(X.iloc[index])
    distribution.log_prob(y[index]), distribution.sample(2, seed=SEED), distribution.mean()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.3 * 8 * 3000 * 4000


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_class_distribution_is_over_positions(name):
    model, X, *_ = fitted(name)
    X = X[:8] if name == "sparse" else new_rows(name)
    distribution = model.predict_distribution(X)
    assert distribution.batch_shape == [8]
    positions = np.arange(len(model.classes_))[:, None]
    assert_allclose(distribution.log_prob(positions), model.predict_log_proba(X).T, atol=1e-10)
    assert_array_equal(model.classes_[distribution.mode()], model.predict(X))


@pytest.mark.parametrize("upper", [None, np.array([np.inf])])
def test_outcome_has_the_right_gradient_with_its_mean_on_the_only_bound(upper):
    def log_prob(location, scale):
        return Truncated().tfp_form(tfp, location, scale, np.zeros(1), upper).log_prob(0.5)

    point = [tf.zeros((1, 1), tf.float64), tf.ones((), tf.float64)]
    _, (d_location, d_scale) = tfp.math.value_and_gradient(log_prob, point)
    assert_allclose([d_location[0, 0], d_scale], [0.5 - np.sqrt(2 / np.pi), -0.75])


def test_outcome_is_right_in_far_tails():
    location, lower, upper = np.array([[-1, 14.91, 20.06], [-9, 0, np.inf], [-1000, 0, 1]]).T
    outcome = Truncated().tfp_form(tfp, location[:, None], 1.0, lower, upper)
    assert_allclose(outcome.log_prob(17.0)[0], -32.66509, rtol=1e-6)
    assert outcome.log_prob(17.0)[2] == -np.inf
    assert_allclose(outcome.quantile(0.5)[1], 0.075787, rtol=1e-5)
    assert_allclose(outcome.cdf(0.075787)[1], 0.5, rtol=1e-5)
    assert_allclose(outcome.mean()[1:], [0.10852, 1e-3], rtol=5e-5)
    assert_allclose(outcome.variance()[2], 1e-6, rtol=5e-5)


def user_values(sampled, vectors):
    """Map the sampler's vectors to the variables of the joint distribution."""
    parameters, readout = sampled.parameters, sampled.readout
    n_outputs, n_vectors = readout.basis.shape
    if n_outputs == n_vectors:  # every class is sampled, so keep their mean
        readout = replace(readout, basis=np.eye(n_outputs))
    unpacked = parameters.unpack(NUMPY, vectors)
    values = readout.named(parameters, unpacked, None)[0]
    for block in readout.description.blocks():
        values[block.key] = values[block.key].reshape(len(vectors), *block.shape)
    for segment, hyper in zip(parameters.segments, unpacked.hypers, strict=True):
        if segment.n_hyper > len(segment.prior.scale_names):
            values["local_scale"] = np.exp(hyper[:, len(segment.prior.scale_names) :])
    names = {"coef": "w", "intercept": "b", "noise_scale": "sigma"}
    return {names.get(key, key): value for key, value in values.items()}


def log_jacobian(sampled, vector, step=1e-5):
    moves = step * np.eye(len(vector))
    above, below = (
        np.hstack([part.reshape(len(moves), -1) for part in user_values(sampled, points).values()])
        for points in (vector + moves, vector - moves)
    )
    return np.log(np.linalg.svd((above - below) / (2 * step), compute_uv=False)).sum()


def encoded(model, y):
    return np.searchsorted(model.classes_, y).astype(np.int32) if hasattr(model, "classes_") else y


@pytest.mark.parametrize("name", CASES)
def test_joint_log_density_is_the_samplers_up_to_a_constant(name, rng):
    model, X, y, sampled = fitted(name)
    vectors = 0.5 * rng.normal(size=(6, sampled.parameters.size))
    joint = joint_distribution(model, X)
    assert isinstance(joint, tfp.distributions.JointDistributionNamedAutoBatched)
    ours = joint.log_prob({**user_values(sampled, vectors), "y": encoded(model, y)}).numpy()
    ours += [log_jacobian(sampled, vector) for vector in vectors]
    assert np.ptp(ours) > 1
    assert np.ptp(ours - sampled.log_density(vectors)) < 1e-6


@pytest.mark.parametrize("name", CASES)
def test_joint_samples_lie_in_its_own_support(name):
    model, X, y, _ = fitted(name)
    joint = joint_distribution(model, X)
    sample = joint.sample(3, seed=SEED)
    assert sample["y"].shape == (3, len(y))
    assert sample["w"].dtype == tf.float64
    assert np.isfinite(joint.log_prob(sample)).all()


def test_prior_predictive_draws_follow_the_documented_priors():
    model, X, y, _ = fitted("truncated")
    sample = joint_distribution(model, X[:1]).sample(500, seed=SEED)
    w, b, sigma, outcome = (sample[key].numpy() for key in ("w", "b", "sigma", "y"))
    line = b + w @ X.iloc[0]
    bounds = ((bound - line) / sigma for bound in (5, 16))
    centres, scales = np.transpose([robust_centre_and_scale(X[name], True) for name in X])
    unit = StatedModel(model, X.to_numpy(), y=y).y_scale
    for uniforms in (
        stats.norm.cdf(w[:, 0], 0, 2.5 * unit / scales[0]),
        stats.norm.cdf(w[:, 2], 0, 2.5 * unit / 3),
        stats.norm.cdf(b + w @ centres, y.mean(), 5 * unit),
        stats.halfnorm.cdf(sigma, scale=model.noise_prior_scale_),
        stats.truncnorm.cdf(outcome[:, 0], *bounds, line, sigma),
    ):
        assert stats.kstest(uniforms, "uniform").pvalue > 1e-4


def test_joint_gives_each_new_level_one_intercept():
    model, X, *_ = fitted("censored")
    X = X.iloc[[0] * 4].assign(site=["z", "p", "new", "z"])
    joint = joint_distribution(model, X)
    value = joint.sample(seed=SEED)
    value["group_intercept_0"] = np.r_[np.zeros(8), 1.0, 2.0]
    location = joint.sample_distributions(value=value, seed=SEED)[0]["y"].parameters["location"]
    assert_allclose(location - location[1], [2, 0, 1, 2], atol=1e-9)


def test_pinned_joint_compiles_with_its_gradient():
    model, X, y, sampled = fitted("censored")
    pinned = joint_distribution(model, X).experimental_pin(y=y)
    values = user_values(sampled, np.zeros((1, sampled.parameters.size)))
    values = {key: value[0] for key, value in values.items()}

    def density(b):
        return pinned.unnormalized_log_prob({**values, "b": b})

    compiled = tf.function(lambda b: tfp.math.value_and_gradient(density, b), jit_compile=True)
    above, below = (compiled(tf.constant(values["b"] + step))[0] for step in (1e-5, -1e-5))
    assert_allclose(compiled(tf.constant(values["b"]))[1], (above - below) / 2e-5, rtol=1e-6)
