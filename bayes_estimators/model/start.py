"""A typical point of the posterior, from which sampling can start."""

import math
from dataclasses import replace

import numpy as np
from scipy import special

from bayes_estimators.arrays import NUMPY, Array
from bayes_estimators.model.build import Model
from bayes_estimators.model.mode import Objective, Point, climb
from bayes_estimators.model.parameters import Parameters, Term, Unpacked

_COSTLY_MATRIX = 100  # parameters; with more, far from the mode, conjugate gradients are quicker


def find_start(model: Model, values: dict[str, Array] | None = None) -> Point:
    """Climb from the priors' centres, or from named `values` of the parameters."""
    parameters = model.parameters
    if values is not None:
        return climb_from(model, model.readout.coordinates(parameters, values))
    hypers = [term.prior.initial_hyper(math.prod(term.shape)) for term in parameters.terms]
    objective, u = Objective(model, hypers, True), np.zeros(parameters.n_coefficients)
    # Other priors may have several modes, and rough steps can lead to a lower one.
    is_normal = all(term.prior.is_spherical for term in parameters.location)
    if is_normal and objective.is_dense and parameters.size > _COSTLY_MATRIX:
        u = climb(replace(objective, rough=True), u).u
    return _alternate(objective, u)


def climb_from(model: Model, u: Array) -> Point:
    """Climb from these coordinates, under hierarchical scales that leave them room."""
    parts = zip(model.parameters.terms, model.parameters.split(NUMPY, u[None])[0], strict=True)
    return _alternate(Objective(model, [term.prior.hyper_for(p[0]) for term, p in parts], True), u)


def _alternate(objective: Objective, u: Array) -> Point:
    """Fit the coefficients and the hierarchical scales in turn."""
    point = climb(objective, u)
    for _ in range(2 * objective.model.parameters.is_hierarchical):
        terms = zip(anchored_at(point).given_noise(point.u), point.objective.hypers, strict=True)
        hypers = [fit_shared_scale(term, hyper)[0] for term, hyper in terms]
        point = climb(replace(objective, hypers=hypers), point.u)
    return point


def named_values(point: Point) -> dict[str, Array]:
    """Return the parameters at a point, in the user's units, as a single draw."""
    model = point.objective.model
    coordinates = model.parameters.split(NUMPY, point.u[None])[0]
    unpacked = Unpacked(coordinates, [hyper[None] for hyper in point.objective.hypers], [0.0])
    return model.readout.named(model.parameters, unpacked, None)[0]


def anchored_at(point: Point) -> Parameters:
    """Return the model's parameters with their anchors taken at this point."""
    parameters = point.objective.model.parameters
    if not any(term.anchor for term in parameters.terms):
        return parameters
    varies = parameters.sharpens and parameters.mask("noise_coef").any()
    means = point.expansion.noise_means() if varies else None
    return parameters.anchored(
        point.u, point.expansion.gradient, point.likelihood_diagonal(), means
    )


def fit_shared_scale(term: Term, hyper: Array) -> tuple[Array, Array]:
    """Refit the first scale with the coefficients integrated out under the anchor.

    Returns the new `hyper` and a guess at each element's posterior standard deviation.
    """
    hyper, spreads = hyper.copy(), np.ones_like(hyper)
    if term.anchor is None or not term.n_hyper:
        return hyper, spreads
    for half_width in (12.0, 3.0, 0.5):
        grid = np.tile(hyper, (49, 1))
        grid[:, 0] += np.linspace(-half_width, half_width, len(grid))
        precision, centre, variance = term.frame(NUMPY, grid)
        marginal = 0.5 * (np.log(precision * variance) + centre * term.anchor.pull).sum(axis=1)
        share = special.softmax(marginal + term.prior.log_hyperprior(NUMPY, grid)[:, 0])
        hyper[0] = share @ grid[:, 0]
        spacing = grid[1, 0] - grid[0, 0]
        spreads[0] = np.sqrt(share @ (grid[:, 0] - hyper[0]) ** 2 + spacing**2 / 12)
        if spreads[0] > spacing:
            break
    return hyper, np.minimum(spreads, 1.0)
