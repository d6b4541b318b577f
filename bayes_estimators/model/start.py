"""A typical point of the posterior, from which sampling can start."""

import math
from dataclasses import replace

import numpy as np
from scipy import special

from bayes_estimators.arrays import NUMPY, Array
from bayes_estimators.model.build import Model
from bayes_estimators.model.correlated import CorrelatedSegment, Coupling
from bayes_estimators.model.mode import Objective, Point, climb
from bayes_estimators.model.parameters import Parameters, Unpacked
from bayes_estimators.model.segment import Segment
from bayes_estimators.terms.base import Draws


def find_start(model: Model, values: Draws | None = None) -> Point:
    """Climb from the priors' centres, or from named `values` of the parameters."""
    parameters = model.parameters
    if values is not None:
        return climb_from(model, model.readout.coordinates(parameters, values))
    hypers = [
        segment.prior.initial_hyper(math.prod(segment.shape)) for segment in parameters.segments
    ]
    return _alternate(Objective(model, hypers, True), np.zeros(parameters.n_coefficients))


def climb_from(model: Model, u: Array) -> Point:
    """Climb from these coordinates, under hierarchical scales that leave them room."""
    parts = zip(model.parameters.segments, model.parameters.split(NUMPY, u[None])[0], strict=True)
    hypers = [segment.prior.hyper_for(part[0]) for segment, part in parts]
    return _alternate(Objective(model, hypers, True), u)


def _alternate(objective: Objective, u: Array) -> Point:
    """Fit the coefficients and the hierarchical scales in turn."""
    point = climb(objective, u)
    for _ in range(2 * objective.model.parameters.is_hierarchical):
        segments = zip(centred_at(point).given_noise(point.u), point.objective.hypers, strict=True)
        hypers = [fit_hyper(segment, hyper)[0] for segment, hyper in segments]
        point = climb(replace(objective, hypers=hypers), point.u)
    return point


def named_values(point: Point) -> Draws:
    """Return the parameters at a point, in the user's units, as a single draw."""
    model = point.objective.model
    coordinates = model.parameters.split(NUMPY, point.u[None])[0]
    unpacked = Unpacked(coordinates, [hyper[None] for hyper in point.objective.hypers], np.zeros(1))
    return model.readout.named(model.parameters, unpacked, None)[0]


@np.errstate(all="ignore")  # trial steps may overflow; each is judged by its result
def named_mode(start: Point) -> Draws:
    """Return the mode, in the user's units, of the basin that holds `start`."""
    objective = replace(start.objective, typical=False, tolerance=1e-10)
    return named_values(climb(objective, start.u, start))


def centred_at(point: Point) -> Parameters:
    """Return the model's parameters partially centred at this point."""
    parameters = point.objective.model.parameters
    if not any(segment.centring for segment in parameters.segments):
        return parameters
    varies = parameters.follows_noise and not all(part.is_constant for part in parameters.scale)
    means = point.expansion.noise_means() if varies else None
    gradient = point.expansion.gradient
    parameters = parameters.centred(point.u, gradient, point.likelihood_diagonal(), means)
    parts, location = parameters.split(NUMPY, np.stack([point.u, gradient]))[0], []
    fixed, start = parameters.fixed(NUMPY, [part[:1] for part in parts]), 0
    for segment, (u, slope) in zip(parameters.location, parts, strict=False):
        if isinstance(segment, CorrelatedSegment):
            n_fixed = 0 if fixed is None else fixed.shape[-1]
            blocks, crossed = point.expansion.by_level(start, segment.axes, n_fixed)
            coupling = None if fixed is None else Coupling(crossed, fixed[0])
            segment = segment.fitted(u, slope, blocks, coupling)
        location.append(segment)
        start += segment.shape[1]
    return replace(parameters, location=tuple(location))


def fit_hyper(segment: Segment, hyper: Array) -> tuple[Array, Array]:
    """Refit the scales in turn, with the coefficients integrated out under their pseudo-likelihood.

    Returns the new `hyper` and a guess at each element's posterior standard deviation.
    """
    hyper, spreads = hyper.copy(), np.ones_like(hyper)
    for at in range(segment.prior.n_fitted):
        for half_width in (12.0, 3.0, 0.5):
            grid = np.tile(hyper, (49, 1))
            grid[:, at] += np.linspace(-half_width, half_width, len(grid))
            log_prior = segment.prior.log_hyperprior(NUMPY, grid)[:, at]
            share = special.softmax(segment.log_marginal(grid) + log_prior)
            hyper[at] = share @ grid[:, at]
            spacing = grid[1, at] - grid[0, at]
            spreads[at] = np.sqrt(share @ (grid[:, at] - hyper[at]) ** 2 + spacing**2 / 12)
            if spreads[at] > spacing:
                break
    return hyper, np.minimum(spreads, 1.0)
