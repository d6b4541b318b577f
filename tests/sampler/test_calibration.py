"""A short, seeded run of the simulation-based calibration, and proof that it can fail."""

import numpy as np
import pytest
from helpers import assert_within
from scipy import stats

from benchmarks.validation.calibration import LEVELS, N_RANKS, Result, calibrate, escape_probability
from benchmarks.validation.planted import BUGS

pytestmark = pytest.mark.slow

LIMIT = 1e-4  # the chance that a right sampler fails one test
N_REPLICATES = 80


@pytest.mark.parametrize("name", sorted({name for _, name in BUGS.values()}))
def test_ranks_are_uniform(name):
    result = calibrate(name, N_REPLICATES)
    assert result.p_value > LIMIT, result.worst


@pytest.mark.parametrize("bug", ["no truncation normaliser", "prior 1.2 times too wide"])
def test_planted_bug_is_caught(bug):
    """The other two need more replicates; test_posteriors.py catches all four."""
    assert calibrate(BUGS[bug][1], N_REPLICATES, bug).p_value < LIMIT


def test_band_is_left_as_often_as_it_claims(rng):
    n_trials, tail = 5000, 0.004
    ranks = rng.integers(N_RANKS, size=(100, n_trials))
    tails = Result("uniform", [], ranks, 0, 0.0).tails
    chance = escape_probability(100, tail)
    assert_within(np.mean(tails <= tail), chance, stats.bernoulli.std(chance) / n_trials**0.5)
    assert 2 * tail < chance < 2 * tail * len(LEVELS)
