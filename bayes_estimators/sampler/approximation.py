"""A normal approximation to the posterior, which gives the sampler its first coordinates."""

import math
from dataclasses import replace

import numpy as np
from scipy import linalg, special

from bayes_estimators.arrays import NUMPY, Array
from bayes_estimators.model.build import Model
from bayes_estimators.model.parameters import Parameters, Term
from bayes_estimators.sampler.metric import Dense, LowRank, Metric
from bayes_estimators.sampler.mode import Objective, Point, climb, inverse_root

_COSTLY_MATRIX = 100  # parameters; with more, far from the mode, conjugate gradients are quicker


def find_start(model: Model) -> Point:
    """Find a typical point, fitting the coefficients and the hierarchical scales in turn."""
    parameters = model.parameters
    hypers = [term.prior.initial_hyper(math.prod(term.shape)) for term in parameters.terms]
    objective, u = Objective(model, hypers, True), np.zeros(parameters.n_coefficients)
    # Other priors may have several modes, and rough steps can lead to a lower one.
    is_normal = all(term.prior.is_spherical for term in parameters.location)
    if is_normal and objective.is_dense and parameters.size > _COSTLY_MATRIX:
        u = climb(replace(objective, rough=True), u).u
    point = climb(objective, u)
    for _ in range(2 * parameters.is_hierarchical):
        terms = zip(_anchor(point).terms, hypers, strict=True)
        hypers = [_fit_shared_scale(term, hyper)[0] for term, hyper in terms]
        point = climb(Objective(model, hypers, True), point.u)
    return point


def find_mode(start: Point) -> Array:
    """Return the coordinates of the posterior mode in the user's units."""
    return climb(replace(start.objective, typical=False), start.u, start).u


def mean_point(model: Model, vectors: Array) -> Point:
    """Return the point at the mean of these sampled vectors."""
    coordinates, hypers, _ = model.parameters.unpack(NUMPY, vectors)
    u = model.parameters.join(coordinates).mean(axis=0)
    return Point(Objective(model, [hyper.mean(axis=0) for hyper in hypers], True), u)


def approximate(point: Point) -> tuple[Model, Metric]:
    """Anchor the model at a point, and whiten it by the curvature there."""
    parameters, hypers = _anchor(point), point.objective.hypers
    coordinates = parameters.split(NUMPY, point.u[None])[0]
    centre = parameters.pack(coordinates, [hyper[None] for hyper in hypers])[0]
    pairs = list(zip(parameters.terms, hypers, coordinates, strict=True))
    # How far each coordinate moves for a unit of what is sampled, and each scale's own spread.
    reach = parameters.join(
        [
            np.ones_like(u) * (term.frame(NUMPY, hyper, 1.0)[2] ** 0.5 if term.anchor else 1)
            for term, hyper, u in pairs
        ]
    )[0]
    spreads = np.concatenate([_fit_shared_scale(term, hyper)[1] for term, hyper, _ in pairs])
    model = replace(point.objective.model, parameters=parameters)
    if point.objective.is_dense:
        factor = linalg.block_diag(inverse_root(point.matrix()) / reach, np.diag(spreads))
        return model, Dense(centre, factor)

    def dot(direction: Array) -> Array:
        coefficients, scales = np.split(direction, [len(reach)])
        return np.r_[reach * point.dot(reach * coefficients), scales / spreads**2]

    diagonal = np.r_[point.diagonal() * reach**2, spreads**-2]
    rank = 32 if model.likelihood.work > 256 * len(centre) else 8
    return model, LowRank.from_curvature(centre, diagonal, dot, rank)


def _anchor(point: Point) -> Parameters:
    parameters = point.objective.model.parameters
    if not any(term.anchor for term in parameters.terms):
        return parameters
    return parameters.anchored(point.u, point.expansion.gradient, point.likelihood_diagonal())


def _fit_shared_scale(term: Term, hyper: Array) -> tuple[Array, Array]:
    """Refit the first scale with the coefficients integrated out under the anchor.

    Returns the new `hyper` and a guess at each element's posterior standard deviation.
    """
    hyper, spreads = hyper.copy(), np.ones_like(hyper)
    if term.anchor is None or not term.n_hyper:
        return hyper, spreads
    for half_width in (12.0, 3.0, 0.5):
        grid = np.tile(hyper, (49, 1))
        grid[:, 0] += np.linspace(-half_width, half_width, len(grid))
        precision, centre, variance = term.frame(NUMPY, grid, 1.0)
        marginal = 0.5 * (np.log(precision * variance) + centre * term.anchor.pull).sum(axis=1)
        share = special.softmax(marginal + term.prior.log_hyperprior(NUMPY, grid)[:, 0])
        hyper[0] = share @ grid[:, 0]
        spacing = grid[1, 0] - grid[0, 0]
        spreads[0] = np.sqrt(share @ (grid[:, 0] - hyper[0]) ** 2 + spacing**2 / 12)
        if spreads[0] > spacing:
            break
    return hyper, np.minimum(spreads, 1.0)
