"""A normal approximation to the posterior, which gives the sampler its first coordinates."""

from dataclasses import replace

import numpy as np
from scipy import linalg

from bayes_estimators.arrays import NUMPY, Array
from bayes_estimators.model.build import Model
from bayes_estimators.model.conditioning import Conditioned
from bayes_estimators.model.leverage import constrained
from bayes_estimators.model.mode import Objective, Point, inverse_root
from bayes_estimators.model.start import centred_at, fit_hyper
from bayes_estimators.sampler.adaptation.metric import Dense, LowRank, Metric


def mean_point(model: Model, vectors: Array) -> Point:
    """Return the point at the mean of these sampled vectors."""
    coordinates, hypers, _ = model.parameters.unpack(NUMPY, vectors)
    u = model.parameters.join(coordinates).mean(axis=0)
    return Point(Objective(model, [hyper.mean(axis=0) for hyper in hypers], True), u)


def approximate(point: Point) -> tuple[Model, Metric]:
    """Centre the model at a point, and whiten it by the curvature there."""
    if point.objective.is_dense and (transformed := constrained(point)):
        return transformed
    parameters, hypers = centred_at(point), point.objective.hypers
    coordinates = parameters.split(NUMPY, point.u[None])[0]
    centre = parameters.pack(coordinates, [hyper[None] for hyper in hypers])[0]
    pairs = list(zip(parameters.given_noise(point.u), hypers, coordinates, strict=True))
    # How far each coordinate moves for a unit of what is sampled, and each scale's own spread.
    reach = parameters.join([np.ones_like(u) * part.reach(hyper) for part, hyper, u in pairs])[0]
    spreads = np.concatenate([fit_hyper(segment, hyper)[1] for segment, hyper, _ in pairs])
    model = replace(point.objective.model, parameters=parameters)
    curvature = Conditioned.of(point, parameters) or point
    if point.objective.is_dense:
        factor = linalg.block_diag(inverse_root(curvature.matrix()) / reach, np.diag(spreads))
        return model, Dense(centre, factor)

    def dot(direction: Array) -> Array:
        coefficients, scales = np.split(direction, [len(reach)])
        return np.r_[reach * curvature.dot(reach * coefficients), scales / spreads**2]

    diagonal = np.r_[curvature.diagonal() * reach**2, spreads**-2]
    rank = 32 if model.likelihood.work > 256 * len(centre) else 8
    return model, LowRank.from_curvature(centre, diagonal, dot, rank)
