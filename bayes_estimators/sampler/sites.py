"""A linear model's posterior covariance, from fewer draws than it has parameters.

By Stein's identity, the inverse covariance is minus the slope of the gradient's regression on the
parameters. Each row's part of the gradient depends on that row's few predictors alone, so it is
regressed on just those. The slopes are the site precisions of expectation propagation (Minka 2001).
"""

import numpy as np

from bayes_estimators.arrays import NUMPY, Array, chunks
from bayes_estimators.model.build import Model
from bayes_estimators.model.likelihood import Likelihood
from bayes_estimators.model.mode import inverse_root
from bayes_estimators.sampler.metric import Dense
from bayes_estimators.threads import map_in_threads

_DRAWS_PER_PREDICTOR = 8  # with fewer, the slopes are too noisy
_LEAST_SLOPE = 0.5  # along the mean row, as a share of the sites' own; a lower one is noise
_MAX_CELLS = 2**26  # of all the sites, which hold the square of the predictors for each row


def draws_needed(model: Model) -> float:
    """Return how many draws `fit_sites` needs; infinity for a model that it can't serve."""
    n_predictors, n_rows = len(model.likelihood.mixing), len(model.likelihood.weight)
    serves = model.is_linear and n_predictors**2 * n_rows <= _MAX_CELLS
    return _DRAWS_PER_PREDICTOR * n_predictors if serves else np.inf


def fit_sites(model: Model, metric: Dense, z: Array, gradients: Array, n_threads: int) -> Dense:
    """Return a new metric, from draws and the log density's gradients in the old one."""
    likelihood, parameters, mixing = model.likelihood, model.parameters, model.likelihood.mixing
    some = slice(None, None, max(1, len(z) // max(128, 2 * int(draws_needed(model)))))
    draws, p = metric.unwhiten(z[some]), likelihood.location.size
    weights = (mixing @ draws.reshape(len(draws), -1, p)).T.reshape(p, -1)

    def fit_rows(rows: slice) -> Array:
        predictors = (likelihood.location.rows(rows) @ weights).reshape(-1, len(mixing), len(draws))
        response = likelihood.response.take((rows, None, None))
        scores = likelihood.family.pointwise(NUMPY, predictors, 0.0, response).d_location
        return mixing.T @ _slopes(predictors, scores) @ mixing

    pieces = list(chunks(len(likelihood.weight), max(weights.shape)))
    sites = np.concatenate(map_in_threads(fit_rows, pieces, n_threads))
    terms = zip(parameters.terms, parameters.split(NUMPY, draws)[0], strict=True)
    forces = parameters.join([term.prior.derivatives(u)[0] for term, u in terms])
    precision = likelihood.curvature(
        lambda i: np.multiply(sites.T[i], likelihood.weight, order="C"), min(n_threads, len(pieces))
    )
    precision += np.diag(_slopes(draws.T[:, None], forces.T[:, None]).ravel())
    slopes = np.linalg.solve(metric.factor, np.vstack([gradients.mean(axis=0), gradients[some]]).T)
    factor = _widened_root(likelihood, precision, draws, slopes.T[1:])
    # The mean gradient shows the error in the draws' mean, exactly so for a normal.
    return Dense(metric.unwhiten(z.mean(axis=0)) + factor @ slopes[:, 0] @ factor, factor)


def _widened_root(
    likelihood: Likelihood, precision: Array, draws: Array, gradients: Array
) -> Array:
    """Return the root of the covariance, widened along the mean row's predictors as the draws ask.

    A site misses how its row's score depends on other rows. Where classes are nearly separable,
    these small errors add up along what all rows share, and make the intercepts too narrow.
    """
    factor = inverse_root(precision)
    mean_row = np.kron(likelihood.mixing, likelihood.location.project(likelihood.weight[None]))
    axes = np.linalg.qr(factor @ mean_row.T)[0]
    moves = axes.T @ factor
    values, forces = draws @ (precision @ moves.T), gradients @ moves.T
    values -= values.mean(axis=0)
    spread = np.vdot(values, values)
    slope = -np.vdot(values, forces) / spread  # 1 if the sites are right
    slope += np.linalg.norm(values * (forces + slope * values)) / spread  # its standard error
    return factor + (np.fmax(np.fmin(slope, 1), _LEAST_SLOPE) ** -0.5 - 1) * axes @ moves


def _slopes(values: Array, forces: Array) -> Array:
    """Regress ``-forces`` on `values`, both ``(items, k, draws)``, and clip negative slopes."""
    values = values - values.mean(axis=-1, keepdims=True)
    spread = values @ values.mT
    spread += np.eye(spread.shape[-1]) * (1e-12 * spread.max(axis=(1, 2), keepdims=True) + 1e-200)
    slopes = np.linalg.solve(spread, values @ forces.mT)
    sizes, axes = np.linalg.eigh(-0.5 * (slopes + slopes.mT))
    return axes * np.maximum(sizes, 0)[:, None] @ axes.mT
