"""Rows that act as hard constraints."""

import numpy as np
from helpers import assert_same_moments, fitted_moments, grid_moments
from scipy import special

from bayes_estimators import BayesianLogisticClassifier
from bayes_estimators.arrays import NUMPY
from bayes_estimators.model.constraints import Constraints


def test_the_log_jacobian_is_that_of_the_transform(rng):
    normals = rng.normal(size=(2, 3))
    directions = np.linalg.pinv(normals).T
    constraints = Constraints(normals, rng.normal(size=2), directions, np.array([1e-3, 0.03]))
    for vector in 2 * rng.normal(size=(5, 3)):
        above, below = (constraints.apply(NUMPY, vector + s * np.eye(3))[0] for s in (1e-6, -1e-6))
        expected = np.linalg.slogdet((above - below) / 2e-6)[1]
        np.testing.assert_allclose(constraints.apply(NUMPY, vector[None])[1], expected, atol=1e-5)


def test_a_posterior_that_ends_in_a_cliff_is_exact(rng):
    """Three rows, all of one class, are alone in having the second feature."""
    X = np.c_[rng.normal(size=5000), np.r_[100.0, 150, 200, np.zeros(4997)]]
    y = (X[:, 0] > rng.logistic(size=5000)) | (X[:, 1] > 0)

    def log_density(first, second):
        rare = special.log_expit(first * X[:3, 0] + second * X[:3, 1]).sum(-1)
        others = special.log_expit(first[:, :1] * np.where(y, 1, -1)[3:] * X[3:, 0]).sum(-1)
        return rare + others - 0.5 * (first**2 + second**2)[..., 0]

    # The second weight's grid must resolve a cliff of width 0.005.
    exact = grid_moments(log_density, (0.7, 1.3), (-0.05, 4.6), n=(41, 4000))
    settings = {"autoscale": False, "fit_intercept": False, "n_draws": 2000, "random_state": 0}
    model = BayesianLogisticClassifier(prior_scale=1, **settings).fit(X, y)
    assert_same_moments(fitted_moments(model), exact, limit=4)
    assert model.diagnostics_.n_gradients < 10 * 8 * 2000  # in plain coordinates, hundreds a draw
