"""On awkward data a fit is finite and right, or says that it isn't."""

import warnings

import numpy as np
import pytest
from helpers import assert_same_moments, fitted_moments, grid_moments
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import make_regression
from sklearn.exceptions import ConvergenceWarning

from bayes_estimators import (
    BayesianCensoredRegressor,
    BayesianLogisticClassifier,
    BayesianTruncatedRegressor,
)

pytestmark = pytest.mark.slow

seeded = settings(max_examples=30, derandomize=True, deadline=None, database=None)
scales = st.sampled_from([1e-9, 1e-3, 1.0, 1e5, 1e12])

COLUMNS = {
    "plain": lambda X: X[:, 2],
    "timestamp": lambda X: 1.7e9 + 1e4 * X[:, 2],
    "constant": lambda X: np.full(len(X), 0.1),
    "duplicate": lambda X: X[:, 0],
    "collinear": lambda X: X[:, 0] - 3 * X[:, 1],
    "outlier": lambda X: np.r_[1e6, X[1:, 2]],
}
WEIGHTS = {
    "none": lambda rng, n: None,
    "tiny": lambda rng, n: np.full(n, 1e-9),
    "huge": lambda rng, n: np.full(n, 1e9),
    "uneven": lambda rng, n: 10 ** rng.uniform(-6, 6, n),
}


@st.composite
def problems(draw):
    """Return X, a signal in it, noise and weights. Two rows leave more features than rows."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n = draw(st.sampled_from([2, 8, 60]))
    X = rng.normal(size=(n, 3))
    signal = X[:, 0] - X[:, 1]
    X[:, 2] = COLUMNS[draw(st.sampled_from(list(COLUMNS)))](X)
    X *= [draw(scales) for _ in range(3)]
    noise = draw(st.sampled_from([0, 1e-7, 1])) * rng.normal(size=n)
    return X, signal, noise, WEIGHTS[draw(st.sampled_from(list(WEIGHTS)))](rng, n)


def fit_or_warn(model, X, y, weight):
    """Fit with short trees, which bound the cost of a hopeless case, and check the verdict."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        warnings.filterwarnings("ignore", ".*look censored")
        model.set_params(random_state=0, max_tree_depth=5).fit(X, y, weight)
    warned = any(warning.category is ConvergenceWarning for warning in caught)
    assert warned != model.diagnostics_.converged
    assert np.isfinite(model.coef_samples_).all()
    assert np.isfinite(model.predict_proba(X)).all()
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1, atol=1e-6)
    return model


@seeded
@given(problems(), st.booleans())
def test_classifier(problem, lone_row):
    X, signal, noise, weight = problem
    y = (signal + noise > np.median(signal + noise)).astype(int)
    if lone_row:
        y[-1] = 2
    model = fit_or_warn(BayesianLogisticClassifier(), X, y, weight)
    if weight is None:
        assert model.diagnostics_.converged
        assert model.log_predictive_density(X, y).mean() > -np.log(len(model.classes_)) - 0.01


@seeded
@given(
    problems(),
    scales,
    st.sampled_from([BayesianTruncatedRegressor, BayesianCensoredRegressor]),
    st.sampled_from([0.0, 1e-9, 10.0]),
    st.booleans(),
)
def test_regressors(problem, scale, kind, margin, outlier):
    X, signal, noise, weight = problem
    y = scale * (signal + noise)
    y[0] += outlier * 1e6 * scale
    lower, upper = y.min() - margin * np.ptp(y), y.max() + margin * np.ptp(y)
    model = fit_or_warn(kind(lower=lower, upper=upper), X, y, weight)
    mean, std = model.predict(X, return_std=True)
    assert ((lower <= mean) & (mean <= upper) & np.isfinite(std)).all()
    if weight is None and len(y) == 60 and margin == 10 and not outlier:
        assert model.diagnostics_.converged
        assert np.std(mean / scale - signal) < noise.std() + 1e-8


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", range(4))
def test_a_sigma_at_which_the_truncated_mass_underflows_is_no_mode(seed):
    """Whether Newton's method steps there depends on rounding."""
    rng = np.random.default_rng(seed)
    X = [[-179998.502, 2.59615471e-3, -49536.7601], [55861.4707, 5.79545773e-4, -64351.4263]]
    X *= 1 + 1e-8 * rng.normal(size=(2, 3))
    y = np.array([-4.39613973, -0.02093107]) + np.array([-8.92568103e-8, 8.51627802e-8])
    y = 1e-9 * (y + 1e-8 * rng.normal(size=2)) + [1e-3, 0]
    model = BayesianTruncatedRegressor(lower=y.min(), upper=y.max(), random_state=0)
    model.set_params(n_draws=4, n_warmup=4, max_tree_depth=3).fit(X, y, np.full(2, 1e9))
    assert np.isfinite(model.coef_samples_).all()


def test_an_exact_fit_finds_the_weights():
    X, y, weights = make_regression(100, 3, coef=True, random_state=0)
    model = BayesianTruncatedRegressor(random_state=0).fit(X, y)
    np.testing.assert_allclose(model.coef_, weights, atol=1e-7)
    assert model.diagnostics_.precision == "float64"


@pytest.mark.parametrize("value", [0.0, 5.0, -1e12])
def test_a_constant_outcome_is_predicted(rng, value):
    X = rng.normal(size=(50, 3))
    model = BayesianTruncatedRegressor(random_state=0).fit(X, np.full(50, value))
    np.testing.assert_allclose(model.predict(X), value, rtol=1e-12, atol=1e-9)


def test_bounds_far_narrower_than_the_noise_leave_the_prior(rng):
    X, y = rng.normal(size=(50, 1)), 1 + 1e-9 * rng.random(50)
    scales = {"prior_scale": 2.5, "intercept_scale": 5, "noise_scale": 1}
    model = BayesianTruncatedRegressor(
        lower=1, upper=1 + 1e-9, autoscale=False, random_state=0, **scales
    ).fit(X, y)
    prior = grid_moments(
        lambda w, b: -0.5 * ((w / 2.5) ** 2 + (b / 5) ** 2)[..., 0], (-20, 20), (-40, 40)
    )
    assert_same_moments(fitted_moments(model), prior)


def test_a_table_of_group_labels_alone(rng):
    labels = np.arange(200) % 4
    y = 10.0 * labels + rng.normal(size=200)
    model = BayesianTruncatedRegressor(group_columns=0, random_state=0).fit(labels[:, None], y)
    np.testing.assert_allclose(model.predict([[0], [3]]), [0, 30], atol=4 / np.sqrt(50))
