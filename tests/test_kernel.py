"""The kernel on targets with known moments, at steps too coarse to hide a bias."""

from unittest import mock

import numpy as np
import pytest
from helpers import Moments, assert_same_moments, chain_moments
from scipy import special

from bayes_estimators.diagnostics.convergence import convergence
from bayes_estimators.sampler import kernel
from bayes_estimators.sampler.integrator import Phase, integrate
from bayes_estimators.sampler.selection import Halves, Sample
from bayes_estimators.runtime.tensorflow import tf

N_CHAINS, N_DRAWS, BURN_IN = 64, 2000, 50
SHAPES = np.array([0.5, 1.0, 3.0])
LOG_GAMMA = Moments(special.digamma(SHAPES), np.sqrt(special.polygamma(1, SHAPES)))


def log_gamma(z):
    return tf.reduce_sum(SHAPES * z - tf.exp(z), -1), SHAPES - tf.exp(z)


def normal(z):
    return -0.5 * tf.reduce_sum(z * z, -1), -z


def any_force(z):
    """Not even a gradient: the walls need only be a function of the position."""
    return -tf.nn.softplus(tf.roll(z, 1, -1))


def with_less_of_it(density, factor):
    return lambda z: (None, density(z)[1] - (1 - factor) * any_force(z))


any_force.n_substeps, any_force.scaled_in = 3, with_less_of_it


def draws(density, step, stride, frequency=1.0, walls=None, size=3):
    rng, total = np.random.default_rng(0), N_DRAWS + BURN_IN
    state = kernel.initial_state(np.zeros((N_CHAINS, size)), np.full(N_CHAINS, step), total, 10)
    momenta = rng.normal(size=(total + 1, N_CHAINS, size))

    @tf.function(jit_compile=True, autograph=False)
    def advance(momenta, uniforms, state):
        numbers = (tf.constant(value, tf.float64) for value in (frequency, 2, 0.8))
        limits, gains = (total, 2000, 10, stride), np.zeros(total + 1)
        settings = kernel.Settings(*limits, *numbers, gains, momenta, uniforms, walls)
        return kernel.advance(density, settings, state)

    while np.min(state.count) < total:
        state = advance(momenta, rng.random((2000, kernel.N_UNIFORMS, N_CHAINS)), state)
    return state.record.z.numpy()[BURN_IN:total].swapaxes(0, 1).reshape(-1, size)


@pytest.mark.parametrize(
    ("step", "stride", "frequency", "walls"),
    [
        (0.7, 1, 0.0, None),
        (0.6, 1, 1.0, None),
        (0.6, 3, 1.0, None),
        (0.45, 2, 1.0, any_force),
        (0.4, 6, 0.0, None),
        (0.4, 7, 1.0, any_force),
    ],
)
def test_draws_of_a_skewed_target_are_exact(step, stride, frequency, walls):
    found = chain_moments(draws(log_gamma, step, stride, frequency, walls), N_CHAINS)
    assert_same_moments(found, LOG_GAMMA, limit=4)


def test_they_are_not_if_the_choice_of_half_ignores_the_weights():
    def pick(halves, home, uniform):
        return right(halves, 1e-9 * home, uniform)

    right = Halves.pick
    with mock.patch.object(Halves, "pick", pick):
        found = chain_moments(draws(log_gamma, 0.7, 1, 0.0), N_CHAINS)
    with pytest.raises(AssertionError, match="standard errors"):
        assert_same_moments(found, LOG_GAMMA)


@pytest.mark.parametrize("order", [1, -1])
def test_as_much_flows_between_two_halves_one_way_as_the_other(order):
    """Two trees lie side by side; each row is a tree's far half and then its near half."""
    shares, n = np.array([[0.1, 0.9], [0.7, 0.3]])[:, ::order], 1000
    uniforms, flows = (np.arange(n) + 0.5) / n, []
    near, far = (Sample(*[tf.fill([n], side)] * 3) for side in (1.0, 0.0))
    for old, new in (shares, shares[::-1]):
        halves = Halves(near, far, *tf.constant(5 * new[::-1]))
        homes = tf.constant(old * [-1, 1])
        to_near = np.array([np.mean(halves.pick(home, uniforms).z) for home in homes])
        flows.append(old[:, None] * np.c_[1 - to_near, to_near])
    np.testing.assert_allclose(flows[0], flows[1].T, atol=1 / n)
    assert flows[0][0, 1] == pytest.approx(min(shares[0, 0], shares[1, 1]), abs=1 / n)


@pytest.mark.parametrize(("step", "stride"), [(0.42, 1), (0.37, 5), (1.7, 1)])
def test_draws_of_a_normal_are_nearly_independent_in_the_tails(step, stride):
    result = convergence(draws(normal, step, stride), N_CHAINS)
    assert result.ess_tail.min() > 0.8 * N_CHAINS * N_DRAWS


@pytest.mark.parametrize("frequency", [0.0, 1.0])
@pytest.mark.parametrize("walls", [None, any_force])
def test_the_integrator_is_reversible_and_of_second_order(rng, walls, frequency):
    def move(start, n_steps):
        step = tf.fill([2], np.float64(1 / n_steps))
        return integrate(log_gamma, walls, np.float64(frequency), step, n_steps, start)

    z, momentum = tf.constant(rng.normal(size=(2, 2, 3)))
    log_density, gradient = log_gamma(z)
    start, errors = Phase(z, momentum, gradient), []
    for n_steps in (40, 80):
        end, last = move(start, n_steps)
        errors.append(log_density - last + 0.5 * np.sum(end.momentum**2 - momentum**2, -1))
        back, _ = move(end._replace(momentum=-end.momentum), n_steps)
        np.testing.assert_allclose([back.z, -back.momentum], [z, momentum], atol=1e-12)
    np.testing.assert_allclose(errors[0] / errors[1], 4, rtol=0.02)


@pytest.mark.parametrize("n_steps", [6, 12])
def test_a_long_stride_sums_a_weak_force_far_better_than_the_trapezoid_rule(n_steps):
    """At unit speed from 0 to 1, the force 1e-6 exp(z) adds 1e-6 (e - 1) to the momentum."""

    def weak(z):
        return 1e-6 * tf.exp(z[:, 0]), 1e-6 * tf.exp(z)

    z, step = tf.zeros((1, 1), tf.float64), tf.fill([1], np.float64(1 / n_steps))
    end, _ = integrate(weak, None, np.float64(0), step, n_steps, Phase(z, z + 1, weak(z)[1]))
    trapezoid = np.trapezoid(np.exp(np.linspace(0, 1, n_steps + 1)), dx=1 / n_steps)
    found = 1e6 * (end.momentum.numpy().item() - 1)
    assert abs(found - (np.e - 1)) < 0.1 * abs(trapezoid - (np.e - 1))
