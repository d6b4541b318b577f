"""The kernel on targets with known moments, at steps too coarse to hide a bias."""

import numpy as np
import pytest
from helpers import Moments, assert_same_moments, chain_moments
from scipy import special

from bayes_estimators.diagnostics.convergence import convergence
from bayes_estimators.runtime.tensorflow import tf
from bayes_estimators.sampler.nuts import kernel
from bayes_estimators.sampler.nuts.integrator import Phase, integrate

N_CHAINS, N_DRAWS, BURN_IN = 64, 2000, 50
SHAPES = np.array([0.5, 1.0, 3.0])
LOG_GAMMA = Moments(special.digamma(SHAPES), np.sqrt(special.polygamma(1, SHAPES)))


def log_gamma(z):
    return tf.reduce_sum(SHAPES * z - tf.exp(z), -1), SHAPES - tf.exp(z)


def normal(z):
    return -0.5 * tf.reduce_sum(z * z, -1), -z


def uneven_normal(z):
    """Scales of 1/4, 1 and 4 make deep trees, whose subtrees can turn before the whole does."""
    precision = 16.0 ** -np.arange(-1, 2)
    return -0.5 * tf.reduce_sum(precision * z * z, -1), -precision * z


def record(density, step, stride, size=3):
    rng, total = np.random.default_rng(0), N_DRAWS + BURN_IN
    state = kernel.initial_state(np.zeros((N_CHAINS, size)), np.full(N_CHAINS, step), total, 10)
    momenta = rng.normal(size=(total + 1, N_CHAINS, size))

    @tf.function(jit_compile=True, autograph=False)
    def advance(momenta, uniforms, state):
        limits, gains = (total, 2000, 10, stride), np.zeros(total + 1)
        settings = kernel.Settings(*limits, tf.constant(0.8, tf.float64), gains, momenta, uniforms)
        return kernel.advance(density, settings, state)

    while np.min(state.n_recorded) < total:
        state = advance(momenta, rng.random((2000, kernel.N_UNIFORMS, N_CHAINS)), state)
    parts = (part.numpy()[BURN_IN:total].swapaxes(0, 1) for part in state.record)
    return [part.reshape(N_CHAINS * N_DRAWS, -1) for part in parts]


def draws(density, step, stride):
    return record(density, step, stride)[0]


@pytest.mark.parametrize(("step", "stride"), [(0.6, 1), (0.6, 3), (0.45, 2), (0.4, 7)])
def test_draws_of_a_skewed_target_are_exact(step, stride):
    found = chain_moments(draws(log_gamma, step, stride), N_CHAINS)
    assert_same_moments(found, LOG_GAMMA, limit=4)


def test_draws_from_deep_trees_are_exact():
    found = chain_moments(draws(uneven_normal, 0.35, 1), N_CHAINS)
    assert_same_moments(found, Moments(np.zeros(3), 4.0 ** np.arange(-1, 2)), limit=4)


@pytest.mark.parametrize(("step", "stride"), [(0.37, 5), (1.7, 1)])
def test_draws_of_a_normal_are_nearly_independent_in_the_tails(step, stride):
    result = convergence(draws(normal, step, stride), N_CHAINS)
    assert result.ess_tail.min() > 0.8 * N_CHAINS * N_DRAWS


def test_a_divergence_is_a_rise_in_energy_beyond_the_limit():
    statistics = dict(zip(kernel.STATISTICS, record(log_gamma, 1.5, 3)[2].T, strict=True))
    assert 0 < statistics["diverging"].mean() < 1
    np.testing.assert_array_equal(statistics["diverging"], statistics["max_energy_error"] > 1000)


def test_the_integrator_is_reversible_and_of_second_order(rng):
    def move(start, n_steps):
        return integrate(log_gamma, tf.fill([2], np.float64(1 / n_steps)), n_steps, start)

    z, momentum = tf.constant(rng.normal(size=(2, 2, 3)))
    log_density, gradient = log_gamma(z)
    start, errors = Phase(z, momentum, gradient), []
    for n_steps in (40, 80):
        end, last = move(start, n_steps)
        errors.append(log_density - last + 0.5 * np.sum(end.momentum**2 - momentum**2, -1))
        back, _ = move(end._replace(momentum=-end.momentum), n_steps)
        np.testing.assert_allclose([back.z, -back.momentum], [z, momentum], atol=1e-12)
    np.testing.assert_allclose(errors[0] / errors[1], 4, rtol=0.02)
