"""Robust units, against a plain implementation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from bayes_estimators.data.scaling import robust_units
from benchmarks.validation.stated_model import robust_centre_and_scale


class TestRobustUnits:
    @pytest.fixture
    def columns(self, rng):
        n, x = 200, rng.normal(size=200)
        rare, counts = rng.random(n) < 0.05, rng.poisson(0.7, n)
        return np.array([x, np.exp(3 * x), rare * x, 7 * rare, counts, -counts, 3 + (x > 0)])

    @pytest.mark.parametrize("centred", [True, False])
    @pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
    @pytest.mark.parametrize("most", [1, 4])
    def test_weights_are_repeated_rows(self, columns, centred, storage, most, rng):
        weight = rng.integers(1, most + 1, 200)
        found = robust_units(storage(columns), weight.astype(float), centred)
        expected = [robust_centre_and_scale(np.repeat(x, weight), centred) for x in columns]
        assert_allclose(np.transpose(found[:2]), expected, atol=1e-12)

    def test_rounding_errors_are_no_spread(self):
        column = np.r_[np.full(50, 0.3), np.full(30, 0.1 + 0.2), 1.3, 1.3, 1.3]
        assert_allclose(robust_units(column[None], np.ones(83), True).scales, 1.4826)
