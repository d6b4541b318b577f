"""Each rule of warm-up alone, and the sampler on a target that is no model of this package."""

from dataclasses import dataclass, replace
from unittest import mock

import numpy as np
import pytest
from helpers import Moments, assert_same_moments, chain_moments
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.datasets import load_breast_cancer

from bayes_estimators import BayesianLogisticClassifier, to_arviz
from bayes_estimators.runtime.tensorflow import tf
from bayes_estimators.sampler import constants, run
from bayes_estimators.sampler.adaptation import stages, warmup
from bayes_estimators.sampler.adaptation.metric import Dense, LowRank
from bayes_estimators.sampler.chains import Chains, State
from bayes_estimators.sampler.group import Plan, Window
from bayes_estimators.sampler.nuts.kernel import STATISTICS
from bayes_estimators.sampler.options import Options
from bayes_estimators.sampler.progress import Tracker

MEAN, SD = np.array([3.0, -1.0, 0.5]), np.array([0.2, 1.0, 5.0])
IDENTITY = Dense(np.zeros(3), np.eye(3))
OPTIONS = Options(8, 500, None, 0.8, 10, None, 0)


@dataclass(frozen=True)
class Independent:
    """Independent normals, as both a target and its density."""

    mean: np.ndarray
    sd: np.ndarray
    dtype: type = np.float32
    work, is_hierarchical = 100, False

    def __call__(self, vectors):
        z = (vectors - self.mean) / self.sd
        return tf.cast(-0.5 * tf.reduce_sum(z * z, -1), tf.float64), -z / self.sd

    def density(self):
        return self

    def log_density(self, vectors):
        return -0.5 * np.sum(((vectors - self.mean) / self.sd) ** 2, -1)

    def in_float64(self):
        return replace(self, dtype=np.float64)

    def recentred(self, draws, positions):
        """Measure from the draws' mean."""
        shift = draws.mean(axis=0)
        return replace(self, mean=self.mean - shift), IDENTITY, positions - shift

    def report(self, vectors, rng):
        return {"x": vectors}, np.zeros(len(vectors))

    def reported_names(self):
        return list("abc")


TARGET = Independent(MEAN, SD)


def exact_window(rng, n_draws, metric=IDENTITY):
    """Return a state and a window of independent draws."""
    vectors = rng.normal(MEAN, SD, (8 * n_draws, 3))
    z, gradient = metric.whiten(vectors), metric.pull_back((MEAN - vectors) / SD**2, np.inner)
    z, gradient = z.reshape(8, n_draws, 3), gradient.reshape(8, n_draws, 3)
    last = TARGET.log_density(metric.unwhiten(z[:, -1]))
    statistics = np.ones((8, n_draws, len(STATISTICS)))
    window = Window(z, gradient, statistics, z[:, -1], gradient[:, -1], last)
    return State(TARGET, metric, z[:, -1], 1.0), window


def test_the_step_is_the_median_chains_over_the_second_half(rng):
    state, window = exact_window(rng, 4)
    window.statistic("step_size")[:] = [9, 9, 0.25, 1]
    window.statistic("step_size")[0] = 1e-9
    assert stages.adapt_step(state, window).step == pytest.approx(0.5)


@pytest.mark.parametrize("is_dense", [True, False])
def test_the_metric_learns_a_normal_and_moves_no_chain(rng, is_dense):
    ones = np.ones(3)
    metric = IDENTITY if is_dense else LowRank(0 * ones, ones, np.eye(3)[:1], ones[:1], ones)
    state, window = exact_window(rng, 50, metric)
    before = window.z.copy()
    adapted = stages.adapt_metric(state, window)
    assert_allclose(adapted.metric.centre, MEAN, atol=1e-3)
    root = adapted.metric.unwhiten(np.eye(3)) - adapted.metric.centre
    assert_allclose(root.T @ root / np.outer(SD, SD), np.eye(3), atol=1e-3)
    assert_allclose(adapted.metric.unwhiten(adapted.z), metric.unwhiten(state.z))
    assert_allclose(window.z, before, rtol=0)


def test_the_metric_ignores_a_window_that_is_short_or_overflowed(rng):
    state, window = exact_window(rng, 3)
    assert stages.adapt_metric(state, window) is state
    state, window = exact_window(rng, 50)
    window.gradient[0, -1] = np.inf
    assert stages.adapt_metric(state, window) is state


def test_a_low_rank_metric_finds_the_direction_that_the_diagonal_misses():
    precision = np.eye(40) + 0.5 * np.ones((40, 40))
    metric = LowRank.from_curvature(np.zeros(40), np.diag(precision), precision.__matmul__, 8)
    root = metric.unwhiten(np.eye(40))
    assert np.linalg.cond(root @ precision @ root.T) < 2  # 21 with the diagonal alone


def test_centring_takes_the_second_half_and_moves_no_chain(rng):
    state, window = exact_window(rng, 10)
    adapted = stages.adapt_centring(state, window)
    assert_allclose(adapted.target.mean, MEAN - window.z[:, 5:].mean(axis=(0, 1)))
    assert_allclose(adapted.target.log_density(adapted.z), window.last_log_density)


@pytest.mark.parametrize(("error", "dtype"), [(0.005, np.float32), (0.02, np.float64)])
def test_precision_rises_if_the_errors_vary(rng, error, dtype):
    state, window = exact_window(rng, 1)
    window.last_log_density[:] += 100 + error * np.resize([-1, 1], 8)
    assert stages.adapt_precision(state, window).target.dtype == dtype


def test_precision_rises_if_a_gradient_overflows(rng):
    state, window = exact_window(rng, 1)
    window.last_gradient[3, 1] = np.nan
    assert stages.adapt_precision(state, window).target.dtype == np.float64


def test_a_chain_with_no_gradient_stays_where_it_is(rng):
    target, z = Independent(MEAN, 0 * SD), rng.normal(size=(8, 3)).astype(np.float32)
    chains = Chains(target.work, 3, OPTIONS, np.random.SeedSequence(0), Tracker([], 1))
    state, _ = chains.run(State(target, IDENTITY, z, 1.0), Plan(2, 0.8, 5, stride=4))
    assert_allclose(state.z, z)


@given(st.integers(1, 5000))
def test_a_given_warm_up_is_shared_between_the_stages(n_warmup):
    schedule = warmup.PRECISION + warmup.SHORT + warmup.LONG
    total = sum(stage.n_draws for stage in warmup.scaled(schedule, n_warmup))
    assert n_warmup <= total <= n_warmup + len(schedule)


@given(st.floats(1e-4, constants.NORMAL_STEP, exclude_max=True), st.integers(2, 128))
def test_a_strided_step_is_no_coarser_than_asked_and_under_twice_as_fine(tuned, longest):
    step, stride = warmup.strided(tuned, longest)
    assert 0.5 <= step / (constants.STRIDE_MARGIN * tuned) <= 1 + 1e-12
    assert 1 <= stride <= longest


def sample(**options):
    return run.sample(TARGET, IDENTITY, replace(OPTIONS, **options), np.random.SeedSequence(0))


def test_any_target_is_sampled():
    result = sample()
    assert result.diagnostics.converged
    assert_same_moments(chain_moments(result.draws["x"], 8), Moments(MEAN, SD))


@pytest.mark.parametrize(
    ("statistic", "n_runs"),
    [("diverging", constants.MAX_FAILURES + 1), ("max_energy_error", 1)],
)
def test_trouble_that_never_ends_has_a_bounded_number_of_restarts(statistic, n_runs):
    real, lengths, steps = Chains.run, [], []

    def troubled(chains, state, plan):
        state, window = real(chains, state, plan)
        window.statistic(statistic)[:, :1] = 2 * constants.UNSTABLE_ENERGY
        if not plan.adapts:
            lengths.append(plan.n_draws)
            steps.append(state.step)
        return state, window

    with mock.patch.object(Chains, "run", troubled):
        result = sample(n_draws=60)
    assert lengths.count(50) == n_runs
    assert lengths.count(10) == (n_runs if n_runs > 1 else constants.MAX_EARLY_RESTARTS + 1)
    assert (np.diff(np.compress(np.equal(lengths, 10), steps)) < 0).all()
    assert bool(result.diagnostics.n_divergences) == (statistic == "diverging")


def test_float32_that_strays_in_the_last_allowed_run_is_still_replaced():
    real, runs = Chains.run, []

    def troubled(chains, state, plan):
        state, window = real(chains, state, plan)
        window.statistic("diverging")[:, :1] = 1
        if plan.n_draws == 50 and not plan.adapts:
            runs.append(state.target.dtype)
            window.last_log_density[0] += len(runs) > constants.MAX_FAILURES
        return state, window

    with mock.patch.object(Chains, "run", troubled):
        assert sample(n_draws=60).diagnostics.precision == "float64"
    assert runs == [np.float32] * (constants.MAX_FAILURES + 1) + [np.float64]


@pytest.mark.parametrize("depth", [4, 6])
def test_max_tree_depth_bounds_the_gradients_of_a_draw_in_strides(depth):
    model = BayesianLogisticClassifier(prior_scale=10, max_tree_depth=depth, random_state=0)
    statistics = to_arviz(model.fit(*load_breast_cancer(return_X_y=True))).sample_stats
    assert statistics["n_steps"].max() < 2**depth
    assert (statistics["n_steps"] >= 2 ** (statistics["tree_depth"] + 1) - 2).all()  # it strides
