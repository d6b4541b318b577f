"""Choose between the modes that a sparse, heavy-tailed or narrow prior can make.

At one the prior holds some weights near zero, and the noise explains their effects; at another they
are where the data put them. Chains seldom cross, and those that start together agree.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from bayes_estimators.arrays import NUMPY, Array
from bayes_estimators.model.build import Model
from bayes_estimators.model.mode import MAX_MATRIX, Point, inverse_root
from bayes_estimators.model.start import climb_from, find_start, named_values
from bayes_estimators.terms.base import Draws

_CLEAR_SIGNALS = (2.0, 4.0)  # in standard errors; each start frees only the weights beyond one
_NEGLIGIBLE = 0.02  # a mode's share of the posterior
_APART = 3.0  # in posterior standard deviations
_VISITED = 0.1  # of its share, which Laplace's method gives only roughly


class Rival(NamedTuple):
    """A term's weights at another mode and at the chosen one, and the other's share of the mass."""

    key: str
    weights: Array
    chosen: Array
    share: float

    def was_missed(self, every: Draws) -> bool:
        """Tell whether, in some weight that sets the modes apart, the draws all but shun it."""
        draws = every[self.key].reshape(-1, len(self.weights))
        apart = np.abs(self.weights - self.chosen) > _APART * draws.std(axis=0)
        own, other = (np.abs(draws[:, apart] - mode[apart]) for mode in (self.chosen, self.weights))
        return bool(((other < own).mean(axis=0) < _VISITED * self.share).any())


def heaviest_mode(model: Model, weak: Draws) -> tuple[Point, list[Rival]]:
    """Climb from the prior's centre and from a `weak`-prior fit; also return the close seconds."""
    free = find_start(model, weak)
    points = [find_start(model), free]
    if not all(segment.prior.is_spherical for segment in model.parameters.location):
        is_weight, sizes = (
            model.parameters.location_mask(lambda part: part.has_weights),
            _sizes(free),
        )
        held = {(is_weight & (sizes < limit)).tobytes() for limit in _CLEAR_SIGNALS}
        for mask in (np.frombuffer(bits, bool) for bits in sorted(held)):
            if 0 < mask.sum() < is_weight.sum():
                points.append(climb_from(model, np.where(mask, 0.0, free.u)))
    masses = np.nan_to_num([log_mass(point) for point in points], nan=-np.inf)
    best = points[masses.argmax()]
    shares = special.expit(masses - masses.max())
    keys = [term.key for term in model.readout.description.terms if term.has_weights]
    chosen = named_values(best)
    seconds = [
        (named_values(point), float(share))
        for point, share in zip(points, shares, strict=True)
        if point is not best and share > _NEGLIGIBLE
    ]
    return best, [
        Rival(key, values[key].ravel(), chosen[key].ravel(), share)
        for key in keys
        for values, share in seconds
    ]


def log_mass(point: Point) -> float:
    """Integrate over the coefficients by Laplace's method, at the point's hierarchical scales."""
    total, parameters = point.log_density, point.objective.model.parameters
    for segment, hyper in zip(parameters.given_noise(point.u), point.objective.hypers, strict=True):
        precision = np.broadcast_to(segment.prior.precision(NUMPY, hyper), math.prod(segment.shape))
        total += 0.5 * np.log(precision).sum() + segment.prior.log_hyperprior(NUMPY, hyper).sum()
    if len(point.u) > MAX_MATRIX:
        return float(total - 0.5 * np.log(point.diagonal()).sum())
    return float(total - 0.5 * np.linalg.slogdet(point.matrix())[1])


def _sizes(point: Point) -> Array:
    """Return each coordinate's distance from the prior's centre, in standard errors."""
    if len(point.u) > MAX_MATRIX:
        return np.abs(point.u) * np.sqrt(point.diagonal())
    return np.abs(point.u) / np.linalg.norm(inverse_root(point.matrix()), axis=0)
