"""The mode of the coefficients, given any hierarchical scales, by damped Newton steps."""

import functools
from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import LinearOperator, cg

from bayes_estimators.arrays import NUMPY, Array
from bayes_estimators.model.build import Model
from bayes_estimators.model.likelihood import Expansion
from bayes_estimators.model.segment import Segment
from bayes_estimators.priors.base import differences, magnitude

FAR = 30.0  # the remoteness from which a row needs special care
MAX_MATRIX = 1500  # parameters; with more, no matrix of curvatures is formed


@dataclass(frozen=True)
class Objective:
    """The log posterior of the priors' coordinates, with `hypers` held fixed.

    With `typical`, its mode is a place to start sampling: Jacobians count, kinks are smoothed, and
    sigma allows for the degrees of freedom that the weights use. Without, it is the mode in the
    user's units.
    """

    model: Model
    hypers: list[Array]
    typical: bool
    tolerance: float = 1e-2  # a climb ends when a step promises no more than this

    @property
    def is_dense(self) -> bool:
        """Whether a product with the curvature matrix costs no more than one with the data."""
        size = self.model.parameters.size
        return size <= 100 or size**2 <= min(2 * self.model.likelihood.work, MAX_MATRIX**2)


class Point:
    """The objective at one point, with its gradient and curvature (sign reversed)."""

    def __init__(self, objective: Objective, u: Array, curved: Expansion | None = None) -> None:
        """`curved` is a nearby expansion whose curvature may stand in for this point's."""
        self.objective, self.u = objective, u
        parameters, likelihood = objective.model.parameters, objective.model.likelihood
        parts = zip(
            parameters.segments, parameters.split(NUMPY, u[None])[0], objective.hypers, strict=True
        )
        elements = parameters.join([self._elementwise(*part) for part in parts])
        values, self.slope, self._second, log_prior, *self._prior, self._is_log = elements
        self.expansion = Expansion(likelihood, values)
        self._curved = curved or self.expansion
        self._lift = np.zeros_like(u)
        if objective.typical and parameters.infers_noise:
            n_weights = likelihood.location.size
            self._lift[n_weights] = min(n_weights, float(likelihood.weight.sum()))
        self.log_density = self.expansion.value + log_prior.sum()
        if not np.isfinite(self.log_density):  # a truncation's mass may underflow, and give +inf
            self.log_density = -np.inf
        self.value = self.log_density + self._lift @ values

    def _elementwise(self, segment: Segment, part: Array, hyper: Array) -> Array:
        """Stack the value and log prior of a segment's coordinates, each with two derivatives."""
        typical, u = self.objective.typical, part[0]
        prior = segment.prior.smoothed() if typical else segment.prior
        root = prior.precision(NUMPY, hyper) ** 0.5
        slope, curvature = prior.derivatives(u * root)
        result = np.zeros((7, len(u)))
        result[0], result[1] = prior.value(NUMPY, u), 1
        result[3:6] = prior.log_density(NUMPY, u * root), slope * root, curvature * root**2
        if prior.is_transformed:
            result[1:3], result[6] = differences(functools.partial(prior.value, NUMPY), u), 1
            if not typical:
                slope, second = differences(functools.partial(prior.log_jacobian, NUMPY), u)
                result[3:6] -= prior.log_jacobian(NUMPY, u), slope, -second
        return result

    @functools.cached_property
    def gradient(self) -> Array:
        """The derivatives in the coordinates."""
        return (self.expansion.gradient + self._lift) * self.slope + self._prior[0]

    @functools.cached_property
    def _own_curvature(self) -> Array:
        own = self._prior[1] - (self.expansion.gradient + self._lift) * self._second
        # A transformed coordinate's density can be a straight line; this keeps its step short.
        size = magnitude(self.u)
        least = np.maximum(1e-8 / size, 0.5 * self._is_log * np.abs(self.gradient)) / size
        return np.maximum(own, least)

    def matrix(self) -> Array:
        """Return the curvature matrix."""
        result = self._curved.matrix * self.slope
        result *= self.slope[:, None]
        result[np.diag_indices_from(result)] += self._own_curvature
        return result

    def likelihood_diagonal(self) -> Array:
        """Return the diagonal of the likelihood's curvature at this very point.

        With the gradient it locates each coefficient's peak. A borrowed one would miss the peak by
        a fixed distance, which is many standard deviations once sigma is small.
        """
        return np.abs(self.expansion.diagonal) * self.slope**2

    def diagonal(self) -> Array:
        """Return the diagonal of `matrix`."""
        return np.abs(self._curved.diagonal) * self.slope**2 + self._own_curvature

    def dot(self, direction: Array) -> Array:
        """Return ``matrix() @ direction`` without forming the matrix."""
        bend = self.slope * self._curved.dot(self.slope * direction)
        return bend + self._own_curvature * direction

    def newton_step(self) -> Array:
        """Solve for the step to the local parabola's top, or at least for one that climbs."""
        if self.objective.is_dense:
            return _solve(self.matrix(), self.gradient)
        scale = self.diagonal() ** -0.5
        operator = LinearOperator(
            (len(scale),) * 2, lambda v: scale * self.dot(scale * v), dtype=np.float64
        )
        step = scale * cg(operator, scale * self.gradient, rtol=0.01, maxiter=100)[0]
        return step if step @ self.gradient > 0 else scale**2 * self.gradient


def inverse_root(matrix: Array) -> Array:
    """Return R with R'R the inverse of `matrix`, after reflecting any negative eigenvalues."""
    scale = np.abs(np.diag(matrix)) ** -0.5
    matrix = matrix * np.outer(scale, scale)
    lower, failed = linalg.lapack.dpotrf(matrix, lower=True)
    if not failed:
        return linalg.lapack.dtrtri(lower, lower=True)[0] * scale
    values, vectors = np.linalg.eigh(matrix)
    return (vectors / np.sqrt(np.maximum(np.abs(values), 1e-14))).T * scale


def _solve(matrix: Array, vector: Array) -> Array:
    """Divide by `matrix`, after reflecting any negative eigenvalues."""
    _, solution, failed = linalg.lapack.dposv(matrix.T, vector, lower=True)
    if not failed:
        return solution
    root = inverse_root(matrix)
    return root.T @ (root @ vector)


def climb(objective: Objective, u: Array, near: Point | None = None) -> Point:
    """Climb from `u` to the mode, borrowing the curvature of `near` for as long as it is near."""
    # Until a far row is fitted, its curvature hides the others' pull, and changes with every step.
    steepness = max(1.0, float(objective.model.likelihood.location.remoteness.max()) / FAR)
    tolerance = max(objective.tolerance / steepness, 1e-12)
    point, drift = Point(objective, u, near._curved if near else None), 0.0
    for _ in range(200):
        step = point.newton_step()
        gain = step @ point.gradient
        if not gain > tolerance:
            break
        drift += float(np.sqrt(gain))  # in standard deviations, since the curvature was taken
        curved, drift = (point._curved, drift) if drift < 0.5 and steepness == 1 else (None, 0.0)
        for shrink in 0.5 ** np.arange(40):
            trial = Point(objective, point.u + shrink * step, curved)
            if trial.value > point.value + 1e-4 * shrink * gain or shrink * gain < tolerance:
                break
        if not trial.value > point.value:
            break
        point = trial
    return point
