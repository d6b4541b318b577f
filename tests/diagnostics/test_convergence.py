"""R-hat and the effective sample sizes against arviz-stats, and the verdict made from them."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from numpy.testing import assert_allclose
from scipy import signal

from bayes_estimators import Diagnostics
from bayes_estimators.diagnostics.convergence import convergence


def autoregressive(noise, correlation):
    return signal.lfilter([1], [1, -correlation], noise)


def first_chain(series, change):
    return np.concatenate([change(series[:, :1]), series[:, 1:]], axis=1)


# Each turns standard normal ``(parameters, chains, draws)`` into a kind of chain.
KINDS = {
    "independent": lambda z: z,
    "sticky": lambda z: autoregressive(z, 0.95),
    "antithetic": lambda z: autoregressive(z, -0.7),
    "random walk": lambda z: z.cumsum(axis=-1),
    "heavy tails": lambda z: z / np.roll(z, 1, axis=0),
    "tiny spread": lambda z: 1 + 1e-12 * z,
    "ties": lambda z: np.round(3 * z),
    "rejections": lambda z: np.repeat(z, 3, axis=-1)[..., : z.shape[-1]],
    "one chain apart": lambda z: first_chain(z, lambda chain: chain + 1),
    "one chain wide": lambda z: first_chain(z, lambda chain: 3 * chain),
    "one chain frozen": lambda z: first_chain(z, np.zeros_like),
}


def assess(series):
    return convergence(series.reshape(len(series), -1).T, series.shape[1])


def verdict(series, n_divergences=0):
    names = [f"w{index}" for index in range(len(series))]
    return Diagnostics(
        series.shape[1],
        names,
        *assess(series),
        n_divergences=n_divergences,
        n_gradients=0,
        n_warmup=0,
        thinning=1,
        step_size=1.0,
        integrator="leapfrog",
        precision="float64",
    )


@pytest.mark.parametrize("shape", [(8, 500), (4, 333), (3, 50), (2, 31)], ids=str)
@pytest.mark.parametrize("kind", KINDS)
def test_matches_arviz(kind, shape, rng):
    series = KINDS[kind](rng.standard_normal((12, *shape)))
    found = assess(series)
    # The two middle draws are equally far from the median, and rounding may rank either first.
    assert_allclose(found.rhat, array_stats.rhat(series), rtol=0.2 / series[0].size)
    assert_allclose(found.ess_bulk, array_stats.ess(series), rtol=1e-4)
    assert_allclose(found.ess_tail, array_stats.ess(series, method="tail", prob=0.05), rtol=1e-4)


def test_one_chain_is_judged_by_its_halves(rng):
    series = rng.standard_normal((2, 1, 1000))
    series[1, :, 500:] += 1
    found = assess(series)
    assert_allclose(found.ess_bulk, array_stats.ess(series), rtol=1e-4)
    assert found.rhat[0] < 1.01 < 1.1 < found.rhat[1]


@pytest.mark.parametrize("positions", [np.zeros(8), np.arange(8)], ids=["together", "apart"])
def test_frozen_chains_fail_and_are_named(positions, rng):
    series = rng.standard_normal((3, 8, 500))
    series[1] = positions[:, None]
    diagnostics = verdict(series)
    assert not diagnostics.converged
    assert all("w1" in problem for problem in diagnostics.problems())
    assert np.all(diagnostics.rhat[[0, 2]] < 1.01)


@pytest.mark.parametrize(
    ("kind", "symptom"),
    [("one chain apart", "R-hat"), ("one chain wide", "R-hat"), ("sticky", "effective sample")],
)
def test_a_bad_parameter_is_named(kind, symptom, rng):
    series = rng.standard_normal((5, 8, 500))
    series[3:4] = KINDS[kind](series[3:4])
    assert any(symptom in text and "w3" in text for text in verdict(series).problems())


def test_one_divergence_fails_a_run_that_mixed(rng):
    series = rng.standard_normal((2, 8, 500))
    assert verdict(series).converged
    assert not verdict(series, n_divergences=1).converged


def test_hundreds_of_healthy_parameters_pass(rng):
    assert verdict(autoregressive(rng.standard_normal((600, 8, 500)), 0.3)).converged
