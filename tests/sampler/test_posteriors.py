"""Fitted posteriors against quadrature, closed forms and TensorFlow Probability's own NUTS."""

import functools
import itertools
import re
import warnings
from contextlib import contextmanager
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_probability as tfp
from helpers import (
    Moments,
    as_columns,
    assert_same_moments,
    assert_within,
    chain_moments,
    fitted_moments,
    grid_moments,
    half_normal_grid,
    normal_linear_moments,
)
from scipy import optimize, sparse, special, stats
from scipy.stats import qmc
from sklearn.exceptions import ConvergenceWarning

from bayes_estimators import (
    BayesianCensoredRegressor,
    BayesianLogisticClassifier,
    BayesianTruncatedRegressor,
)
from bayes_estimators.families.logistic import Categorical
from bayes_estimators.model import build, target
from bayes_estimators.sampler import constants
from benchmarks.validation.planted import BUGS, planted
from benchmarks.validation.small_models import SMALL_MODELS
from benchmarks.validation.stated_model import StatedModel, as_scalars, robust_centre_and_scale

tfd = tfp.distributions
LONG_RUN = {"n_draws": 2000, "random_state": 0}
LITERAL = {"autoscale": False, "prior_scale": 2.5, "intercept_scale": 5, "noise_prior_scale": 2.5}


@contextmanager
def forced(dtype):
    """Take the choice of precision away from the warm-up."""
    with (
        mock.patch.object(constants, "FLOAT32_TOLERANCE", np.inf),
        mock.patch.object(target, "_FLOAT32_PRECISION", np.inf),
        mock.patch.object(constants, "FLOAT32_CHAINS", (1 if dtype == "float32" else np.inf, 8)),
    ):
        yield


@functools.cache
def separable_logistic():
    x = np.array([-2.0, -1.2, -0.7, -0.3, 0.4, 0.6, 1.5, 2.5])
    settings = {"autoscale": False, "prior_scale": 3.0, "intercept_scale": 2.0}

    def log_density(w, b):
        prior = stats.norm.logpdf(w, 0, 3) + stats.norm.logpdf(b, 0, 2)
        return prior[..., 0] + special.log_expit(np.sign(x) * (w * x + b)).sum(-1)

    exact = grid_moments(log_density, (-3, 20), (-10, 10), n=201)
    return BayesianLogisticClassifier(**settings, **LONG_RUN), x[:, None], x > 0, exact


@functools.cache
def heavily_truncated():
    """The bound removes five rows in six."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=180)
    y = rng.normal(0.7 * x - 1.2)
    x, y = x[y > 0], y[y > 0]
    scales = {"prior_scale": 1.0, "intercept_scale": 1.0, "noise_prior_scale": 1.0}

    def log_density(w, b, sigma):
        mean = w * x + b
        rows = stats.norm.logpdf(y, mean, sigma) - special.log_ndtr(mean / sigma)
        return rows.sum(-1) - 0.5 * (w**2 + b**2 + sigma**2)[..., 0]

    exact = grid_moments(log_density, (-4.5, 4), (-6, 3), (0.35, 3.8), n=71)
    model = BayesianTruncatedRegressor(lower=0, autoscale=False, **scales, **LONG_RUN)
    return model, x[:, None], y, exact


@functools.cache
def conjugate_normal():
    rng = np.random.default_rng(0)
    X = rng.normal(2, 1, (25, 3)) @ [[1, 0.9, 0], [0, 0.3, 0], [0, 0, 20]]
    y = rng.normal(X @ [1, -1, 0.05] + 3, 1.5)
    scales = np.array([0.5, 2, 0.03])
    exact = normal_linear_moments(np.c_[X, np.ones(25)], y, [(0, np.r_[scales, 5], 1.5)])
    settings = LITERAL | {"prior_scale": scales, "noise_scale": 1.5}
    return BayesianTruncatedRegressor(**settings, **LONG_RUN), X, y, exact


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("problem", [separable_logistic, heavily_truncated, conjugate_normal])
@pytest.mark.slow
def test_every_precision_is_exact(problem, dtype):
    model, X, y, exact = problem()
    with forced(dtype):
        assert model.fit(X, y).diagnostics_.precision == dtype
    assert_same_moments(fitted_moments(model), exact, limit=4)


@pytest.mark.parametrize("bug", BUGS)
@pytest.mark.slow
def test_quadrature_catches_a_planted_bug(bug):
    # Only the prior bounds a separable fit, so that is where its width shows.
    model, X, y, exact = separable_logistic() if "prior" in bug else heavily_truncated()
    with planted(bug), forced("float32"), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        model.fit(X, y)
    with pytest.raises(AssertionError, match="standard errors"):
        assert_same_moments(fitted_moments(model), exact)


def plain_nuts(parts, y, start):
    """Sample a named joint distribution with TFP's NUTS, and summarise the parts in `start`."""
    n_chains, n_warmup = 16, 300
    pinned = tfd.JointDistributionNamedAutoBatched(parts).experimental_pin(y=y)
    kernel = tfp.mcmc.TransformedTransitionKernel(
        tfp.mcmc.NoUTurnSampler(
            lambda *values: pinned.unnormalized_log_prob(**dict(zip(start, values, strict=True))),
            step_size=np.float64(0.05),
            max_tree_depth=6,
        ),
        [parts[name].experimental_default_event_space_bijector() for name in start],
    )
    kernel = tfp.mcmc.DualAveragingStepSizeAdaptation(kernel, n_warmup - 50, np.float64(0.9))
    state = [np.repeat([value], n_chains, axis=0) for value in start.values()]

    @tf.function(jit_compile=True, autograph=False)
    def sample():
        return tfp.mcmc.sample_chain(
            n_warmup + 700, state, kernel=kernel, trace_fn=None, seed=(0, 0)
        )

    chains = [np.swapaxes(part[n_warmup:], 0, 1) for part in sample()]
    return chain_moments(as_columns(*map(np.concatenate, chains)), n_chains)


@pytest.mark.parametrize("spherical", [True, False])
@pytest.mark.parametrize("n_classes", [3, 4, 26])
def test_class_vectors_carry_the_centred_prior_and_share_one_term(n_classes, spherical):
    family = Categorical(np.arange(n_classes))
    classes = family.basis(spherical)
    mixing = family.predictors(classes)
    np.testing.assert_allclose(classes @ classes.T, np.eye(n_classes) - 1 / n_classes, atol=1e-14)
    own = np.eye(mixing.shape[1])[1 - n_classes :]
    np.testing.assert_allclose(np.ptp(mixing - own, axis=0), 0, atol=1e-14)


@pytest.mark.slow
def test_multinomial_matches_tfps_nuts(rng):
    X = rng.normal(size=(40, 2))
    y = (X @ rng.normal(size=(2, 3)) + rng.gumbel(size=(40, 3))).argmax(axis=1)
    centre = np.eye(3) - 1 / 3
    parts = {
        "w": tfd.Normal(np.zeros((3, 2)), 1),
        "b": tfd.Normal(np.zeros(3), 1),
        "y": lambda w, b: tfd.Categorical(logits=tf.matmul(X, w, transpose_b=True) + b),
    }
    scales = {"autoscale": False, "prior_scale": 1, "intercept_scale": 1}
    model = BayesianLogisticClassifier(**scales, **LONG_RUN).fit(X, y)
    # The stored draws lack the mean over classes, which is independent of the data.
    lost = rng.normal(0, 3**-0.5, (len(model.coef_samples_), 1, 3))
    draws = np.dstack([model.coef_samples_, model.intercept_samples_])
    np.testing.assert_allclose(centre @ draws, draws, atol=1e-12)
    draws += lost
    found = chain_moments(as_columns(draws[..., :2], draws[..., 2]), model.n_chains)
    expected = plain_nuts(parts, y, {"w": np.zeros((3, 2)), "b": np.zeros(3)})
    assert_same_moments(found, expected, limit=4)


@pytest.mark.slow
def test_truncated_regression_matches_tfps_nuts(rng):
    X = rng.normal(size=(120, 2))
    y = rng.normal(X @ [0.8, -0.5])
    seen = (y > -0.5) & (y < 2.5)
    X, y, one = X[seen], y[seen], np.float64(1)
    parts = {
        "w": tfd.Normal(np.zeros(2), 1),
        "b": tfd.Normal(0 * one, 1),
        "sigma": tfd.HalfNormal(one),
        "y": lambda w, b, sigma: tfd.TruncatedNormal(tf.linalg.matvec(X, w) + b, sigma, -0.5, 2.5),
    }
    scales = {"prior_scale": 1, "intercept_scale": 1, "noise_prior_scale": 1}
    model = BayesianTruncatedRegressor(lower=-0.5, upper=2.5, autoscale=False, **scales, **LONG_RUN)
    expected = plain_nuts(parts, y, {"w": np.zeros(2), "b": 0.0, "sigma": 1.0})
    assert_same_moments(fitted_moments(model.fit(X, y)), expected, limit=4)


def sobol_moments(stated, y):
    """Integrate over the prior's quantiles at Sobol points.

    The errors are those that independent points would have, which these improve on.
    """
    points = qmc.Sobol(20, seed=0).random_base2(18) + 2.0**-31
    prior = stated.prior(iter(points.T))
    share = special.softmax(stated.log_likelihood(prior, y))
    assert 1 / (share @ share) > 1000
    values = np.column_stack(list(as_scalars(prior).values()))
    mean = share @ values
    squares = (values - mean) ** 2
    variance = share @ squares
    sd_error = np.sqrt(share**2 @ (squares - variance) ** 2 / (4 * variance))
    return Moments(mean, np.sqrt(variance), np.sqrt(share**2 @ squares), sd_error)


def assert_matches_quadrature(stated, y, sample_weight=None):
    model = stated.estimator.set_params(**LONG_RUN).fit(stated.X, y, sample_weight)
    draws = np.column_stack(list(as_scalars(stated.stored(model)).values()))
    assert_same_moments(chain_moments(draws, model.n_chains), sobol_moments(stated, y))


# Too few of the points fall where these posteriors are, so they are left to calibration.
TOO_WIDE = re.compile("more features|category|smooths")


@pytest.mark.parametrize("name", [name for name in SMALL_MODELS if not TOO_WIDE.search(name)])
@pytest.mark.slow
def test_small_model_matches_quadrature(name):
    stated, rng = SMALL_MODELS[name](), np.random.default_rng(0)
    upper_middle = stated.prior(rng.uniform(0.4, 0.8, 1) for _ in itertools.count())
    assert_matches_quadrature(stated, stated.simulate(upper_middle, rng))


def raw_rows():
    """Ten weighted rows: two features far from unit scale, a group label, and y."""
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(200, 30, 10), rng.choice([1.0, 1.01], 10), np.arange(10) % 3]
    y = rng.normal(0.5 * X[:, 0] + 5 * X[:, 2], 15)
    return X, y, rng.integers(1, 3, 10)


NARROW = {"prior_scale": 0.6, "intercept_scale": 0.7, "noise_prior_scale": 0.8}
# Each is the estimator, its settings and the columns of `raw_rows` that it gets.
AUTOSCALED = {
    "normal": (BayesianTruncatedRegressor, {"prior_scale": [0.5, 1.5], "lower": 50}, [0, 1]),
    "no intercept": (
        BayesianTruncatedRegressor,
        {"fit_intercept": False, "prior_scale": 1.2, "noise_prior_scale": 0.2},
        [0],
    ),
    "laplace": (BayesianCensoredRegressor, {"prior": "laplace", "upper": 115}, [0, 1]),
    "horseshoe": (BayesianTruncatedRegressor, {"prior": "horseshoe", "prior_scale": 2.5}, [0, 1]),
    "learned student_t": (
        BayesianTruncatedRegressor,
        {"prior": "student_t", "prior_df": 7, "prior_scale": "learn"},
        [0, 1],
    ),
    "groups": (
        BayesianTruncatedRegressor,
        {"group_columns": [1], "group_prior_scale": 0.5},
        [0, 2],
    ),
    "noise column": (BayesianTruncatedRegressor, {"noise_columns": [0], "lower": 50}, [0]),
}


@pytest.mark.parametrize("name", AUTOSCALED)
@pytest.mark.slow
def test_autoscaled_weighted_regression_matches_quadrature(name):
    (kind, settings, columns), (X, y, weight) = AUTOSCALED[name], raw_rows()
    estimator = kind(**(NARROW | settings))
    y = np.minimum(y, estimator.upper)
    stated = StatedModel(estimator, X[:, columns], y=y, sample_weight=weight)
    assert_matches_quadrature(stated, y, weight)


def test_tfp_prior_is_literal_under_autoscale():
    X, y, weight = raw_rows()
    estimator = BayesianTruncatedRegressor(prior=tfd.StudentT(7.0, 0.25, 0.125), **NARROW)
    stated = StatedModel(estimator, X[:, :1], 0, stats.t(7, 0.25, 0.125), y, weight)
    assert_matches_quadrature(stated, y, weight)


@pytest.mark.slow
def test_multinomial_with_crossed_groups_matches_quadrature():
    X = np.c_[np.linspace(-1, 2, 10), np.arange(10) % 2, np.arange(10) // 5]
    estimator = BayesianLogisticClassifier(
        group_columns=[1, 2], group_prior_scale=1, intercept_scale=1
    )
    y = np.array([0, 1, 0, 1, 0, 2, 2, 1, 2, 2])
    assert_matches_quadrature(StatedModel(estimator, X, 3), y)


def test_more_features_than_rows(rng):
    X = rng.normal(size=(12, 40))
    y = rng.normal(X @ rng.normal(0, 0.2, 40) + 1)
    prior_sd = np.r_[np.full(40, 0.2), 5]
    grid = [(log_w, prior_sd, sigma, sigma) for log_w, sigma in half_normal_grid(2.5, 1e-4, 12, 99)]
    model = BayesianTruncatedRegressor(**LITERAL | {"prior_scale": 0.2}, **LONG_RUN).fit(X, y)
    exact = normal_linear_moments(np.c_[X, np.ones(12)], y, grid)
    assert_same_moments(fitted_moments(model), exact)


@pytest.mark.parametrize("seed", range(20, 30))
def test_more_features_than_rows_leave_no_funnel_as_sigma_falls(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(12, 40))
    y = rng.normal(X @ rng.normal(0, 0.2, 40) + 1)
    model = BayesianTruncatedRegressor(**LITERAL | {"prior_scale": 0.2}, random_state=seed)
    assert model.fit(X, y).diagnostics_.n_gradients < 100_000  # a funnel takes ten times as many


def test_learned_scale_with_more_features_than_rows(rng):
    X = rng.normal(size=(25, 40))
    y = rng.normal(X @ rng.normal(0, 0.5, 40))
    grid = [
        (log_w, np.r_[np.full(40, scale), 5], 1.0, scale)
        for log_w, scale in half_normal_grid(2.5, 0.01, 5, 99)
    ]
    model = BayesianTruncatedRegressor(
        **LITERAL | {"prior_scale": "learn"}, noise_scale=1, **LONG_RUN
    ).fit(X, y)
    draws = as_columns(model.coef_samples_, model.intercept_samples_, model.prior_scale_samples_)
    exact = normal_linear_moments(np.c_[X, np.ones(25)], y, grid)
    assert_same_moments(chain_moments(draws, model.n_chains), exact)


def test_unequal_groups_with_unknown_noise(rng):
    group = np.repeat(np.arange(8), [1, 2, 3, 5, 5, 10, 20, 40])
    x = rng.normal(0.2 * group)
    y = rng.normal(x + rng.normal(0, 0.7, 8)[group])
    grid = [
        (log_tau + log_sigma, np.r_[2.5, 5, np.full(8, tau)], sigma, tau, sigma)
        for log_tau, tau in half_normal_grid(2.5, 1e-4, 10, 70)
        for log_sigma, sigma in half_normal_grid(2.5, 0.5, 2, 25)
    ]
    model = BayesianTruncatedRegressor(
        group_columns=[1], group_prior_scale=2.5, **LITERAL, **LONG_RUN
    )
    model.fit(np.c_[x, group], y)
    draws = as_columns(
        model.coef_samples_[:, 0],
        model.intercept_samples_,
        model.group_intercept_samples_["x1"],
        model.group_scale_samples_["x1"],
        model.noise_scale_samples_,
    )
    exact = normal_linear_moments(np.c_[x, np.ones(len(x)), np.eye(8)[group]], y, grid)
    assert_same_moments(chain_moments(draws, model.n_chains), exact)


def test_rows_in_several_blocks(rng):
    X = rng.normal(size=(5001, 3))
    y = rng.normal(X @ [1, 2, 3])
    prior_sd = np.r_[2.5, 2.5, 2.5, 5]
    grid = [(log_w, prior_sd, sigma, sigma) for log_w, sigma in half_normal_grid(2.5, 0.9, 1.1)]
    model = BayesianTruncatedRegressor(**LITERAL, random_state=0).fit(X, y)
    exact = normal_linear_moments(np.c_[X, np.ones(len(X))], y, grid)
    assert_same_moments(fitted_moments(model), exact)


def test_sparse_storage(rng):
    """With autoscale, whose centring the sparse path has to do without filling the matrix."""
    X = rng.uniform(1, 5, (4500, 120)) * (rng.random((4500, 120)) < 0.03)
    y = rng.normal(X @ rng.normal(0, 0.2, 120) + 10)
    model = BayesianTruncatedRegressor(
        prior_scale=0.03, intercept_scale=0.02, noise_scale=1, random_state=0
    )
    with mock.patch.object(build, "Design", wraps=build.Design) as design:
        model.fit(sparse.csr_array(X), y)
    assert design.call_args_list[0].args[1].shape == X.T.shape, "the features were made dense"
    centres, scales = np.transpose([robust_centre_and_scale(x, True) for x in X.T])
    prior_sd = y.std() * np.r_[0.03 / scales, 0.02]
    centred = np.c_[X - centres, np.ones(len(X))]
    exact = normal_linear_moments(centred, y - y.mean(), [(0, prior_sd, 1.0)])
    at_centres = model.intercept_samples_ + model.coef_samples_ @ centres - y.mean()
    found = chain_moments(as_columns(model.coef_samples_, at_centres), model.n_chains)
    assert_same_moments(found, exact)


@pytest.mark.parametrize(
    ("prior", "log_prior"),
    [
        ("normal", stats.norm(0, 0.25).logpdf),
        ("student_t", stats.t(4, 0, 0.25).logpdf),
        ("laplace", stats.laplace(0, 0.25).logpdf),
        (tfd.Gamma(3.0, 4.0), stats.gamma(3, scale=0.25).logpdf),
    ],
    ids=["normal", "student_t", "laplace", "Gamma"],
)
@pytest.mark.slow
def test_map_is_the_mode_in_the_users_units(prior, log_prior, rng):
    X = rng.normal(size=(30, 2))
    y = np.abs(rng.normal(X[:, 0] + 2))
    model = BayesianTruncatedRegressor(
        lower=0, prior=prior, prediction="map", random_state=0, **LITERAL | {"prior_scale": 0.25}
    ).fit(X, y)

    def loss(point):
        w, b, sigma = point[:2], point[2], np.exp(point[3])
        mean = X @ w + b
        rows = stats.truncnorm.logpdf(y, -mean / sigma, np.inf, mean, sigma)
        return 0.5 * ((b / 5) ** 2 + (sigma / 2.5) ** 2) - log_prior(w).sum() - rows.sum()

    found = np.r_[model.coef_, model.intercept_, np.log(model.noise_scale_)]
    best = optimize.minimize(loss, found + 0.05, method="Nelder-Mead", tol=1e-7)
    assert_within(found, best.x, fitted_moments(model).sd, limit=0.01)
