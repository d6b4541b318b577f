"""Comparisons in Monte Carlo standard errors, which arviz-stats estimates."""

import importlib
import inspect
import pkgutil
from typing import NamedTuple

import numpy as np
from arviz_stats.base import array_stats
from scipy import linalg, special, stats

from bayes_estimators.arrays import NUMPY

# The suite makes thousands of comparisons. A right one strays this far once in two million.
LIMIT = 5.0


class Moments(NamedTuple):
    """Each quantity's mean and standard deviation, and their standard errors."""

    mean: np.ndarray
    sd: np.ndarray
    mean_error: np.ndarray = 0.0
    sd_error: np.ndarray = 0.0


def chain_moments(draws, n_chains):
    """Summarise ``(draws, ...)``, stored chain after chain."""
    series = draws.reshape(len(draws), -1).T.reshape(-1, n_chains, len(draws) // n_chains)
    mean, sd = series.mean(axis=(1, 2)), series.std(axis=(1, 2))
    z = (series - mean[:, None, None]) / sd[:, None, None]
    # NUTS draws can alternate about the mean, so their squares need an effective size of their own.
    return Moments(mean, sd, sd * array_stats.mcse(z), sd * array_stats.mcse(z**2) / 2)


def weighted_moments(points, log_weights):
    share = special.softmax(log_weights)
    mean = share @ points
    return Moments(mean, np.sqrt(share @ (points - mean) ** 2))


def grid_moments(log_density, *ranges, n=61):
    """Integrate over a box by the trapezoid rule, which converges fast if its faces are empty."""
    lines = map(np.linspace, *np.transpose(ranges), np.broadcast_to(n, len(ranges)), strict=False)
    axes = np.meshgrid(*lines, indexing="ij")
    values = log_density(*(axis[..., None] for axis in axes))
    inner = values[(slice(1, -1),) * len(ranges)]
    assert special.logsumexp(values) - special.logsumexp(inner) < 1e-5
    return weighted_moments(np.stack(axes, -1).reshape(-1, len(ranges)), values.ravel())


def normal_linear_moments(design, y, settings):
    """Mix conjugate posteriors over a grid of (log weight, prior sds, sigma, *values to report).

    Returns the moments of the coefficients, followed by those of the reported values.
    """
    gram, pull = design.T @ design, design.T @ y
    log_weights, means, variances = [], [], []
    for log_weight, prior_sd, sigma, *reported in settings:
        factor = linalg.cho_factor(gram / sigma**2 + np.diag(prior_sd**-2.0))
        mean = linalg.cho_solve(factor, pull / sigma**2)
        covariance = linalg.cho_solve(factor, np.eye(len(mean)))
        log_volume = -np.log(np.diag(factor[0]) * prior_sd).sum() - len(y) * np.log(sigma)
        misfit = 0.5 * np.sum(np.r_[(y - design @ mean) / sigma, mean / prior_sd] ** 2)
        log_weights.append(log_weight + log_volume - misfit)
        means.append(np.r_[mean, reported])
        variances.append(np.r_[np.diag(covariance), np.zeros(len(reported))])
    between = weighted_moments(np.array(means), log_weights)
    within = special.softmax(log_weights) @ variances
    return Moments(between.mean, np.sqrt(between.sd**2 + within))


def half_normal_grid(scale, low, high, n=50):
    """Return (log weight, value) at points evenly spaced in the logarithm."""
    values = np.geomspace(low, high, n)
    return list(zip(stats.halfnorm.logpdf(values, 0, scale) + np.log(values), values, strict=True))


def as_columns(*parts):
    """Put arrays with a leading axis of draws side by side."""
    return np.hstack([part.reshape(len(part), -1) for part in parts])


def fitted_moments(model):
    """Summarise the weights, then the intercept and sigma if the model infers them."""
    parts = [model.coef_samples_]
    if model.fit_intercept:
        parts.append(model.intercept_samples_)
    if getattr(model, "noise_scale", "absent") is None:
        parts.append(model.noise_scale_samples_)
    return chain_moments(as_columns(*parts), model.n_chains)


def prediction_moments(model, X):
    """Summarise each draw's predictions."""
    return chain_moments(model.predict_draws(X), model.n_chains)


def assert_within(found, expected, error, limit=LIMIT, what="values"):
    """Require every difference to be under `limit` times its `error`."""
    distance = (np.asarray(found) - expected) / error
    assert np.all(np.abs(distance) < limit), (
        f"The {what} are off by {np.round(distance, 1)} standard errors (limit {limit}).\n"
        f"found:    {found}\nexpected: {expected}"
    )


def assert_same_moments(found, expected, limit=LIMIT):
    mean_error = np.hypot(found.mean_error, expected.mean_error)
    assert_within(found.mean, expected.mean, mean_error, limit, "means")
    sd_error = np.hypot(found.sd_error, expected.sd_error)
    assert_within(found.sd, expected.sd, sd_error, limit, "standard deviations")


def backend(name):
    """Return the array operations of "numpy" or "tensorflow"."""
    if name == "numpy":
        return NUMPY
    from bayes_estimators.runtime.tensorflow import TENSORFLOW

    return TENSORFLOW


def public_subclasses(package, base):
    """Find every concrete subclass of `base` in a package's files."""
    found = set()
    for file in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        for name, kind in inspect.getmembers(importlib.import_module(file.name), inspect.isclass):
            if issubclass(kind, base) and not (inspect.isabstract(kind) or name.startswith("_")):
                found.add(kind)
    return sorted(found, key=lambda kind: kind.__name__)
