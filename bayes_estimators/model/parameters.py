"""The flat vector that is sampled, its meaning and its prior.

The vector holds a coordinate for each coefficient, in the likelihood's order, and then the
logarithms of the hierarchical priors' scales.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from bayes_estimators.arrays import NUMPY, Array, Mask, Ops, Tensor, cut
from bayes_estimators.model.constraints import Constraints
from bayes_estimators.priors.base import Prior


class PseudoLikelihood(NamedTuple):
    """A normal stand-in for each coefficient's likelihood: exp(shift u - precision u^2 / 2).

    It widens with the noise of the rows that inform it. `noise_means`, ``(variables of the log
    scale, coefficients or 1)``, averages those variables over those rows.
    """

    precision: Array
    shift: Array
    noise_means: Array | None = None


@dataclass(frozen=True)
class Segment:
    """Coefficients that share a prior.

    Under partial `centring` (Papaspiliopoulos, Roberts and Sköld 2007), what is sampled is each
    coordinate's distance from where the pseudo-likelihood and the prior would put it, in their
    standard deviations. That is the centred form where the data dominate and the non-centred form
    where the prior does, so neither funnel forms. A poor stand-in costs time, never accuracy.
    """

    shape: tuple[int, int]  # (n_vectors, variables)
    prior: Prior
    n_hyper: int
    centring: PseudoLikelihood | None
    has_weights: bool
    is_constant: bool

    @classmethod
    def of(
        cls,
        shape: tuple[int, int],
        prior: Prior,
        has_funnel: bool = False,
        has_weights: bool = False,
        is_constant: bool = False,
    ) -> Segment:
        """Start non-centred, if asked or if the prior is hierarchical."""
        n_hyper, blank = len(prior.initial_hyper(math.prod(shape))), np.zeros(math.prod(shape))
        is_partial = (has_funnel or n_hyper > 0) and not prior.is_transformed
        centring = PseudoLikelihood(blank, blank) if is_partial else None
        return cls(shape, prior, n_hyper, centring, has_weights, is_constant)

    def given_noise(self, sigma: Any) -> Segment:
        """Return the segment whose prior is conditional on sigma."""
        return replace(self, prior=self.prior.given_noise(sigma))

    def conditional[T: Tensor](
        self, xp: Ops[T], hyper: T, drift: T | None = None
    ) -> tuple[Any, T, T]:
        """Return the prior's precision, and the mean and variance under the pseudo-likelihood.

        `drift` is how far the log scale's coefficients have moved since that was fitted.
        """
        assert self.centring is not None
        sharpness: Any = 1.0
        if drift is not None:
            sharpness = xp.exp(-2 * xp.sum(drift[..., None] * self.centring.noise_means, axis=1))
        precision = self.prior.precision(xp, hyper)
        variance = 1 / (sharpness * self.centring.precision + precision)
        return precision, sharpness * self.centring.shift * variance, variance

    def unpack[T: Tensor](self, xp: Ops[T], sampled: T, hyper: T, drift: T | None) -> tuple[T, T]:
        """Return the prior's coordinates, and the log prior density of what was sampled."""
        if self.centring is None:
            return sampled, xp.sum(self.prior.log_density(xp, sampled), axis=-1)
        precision, mean, variance = self.conditional(xp, hyper, drift)
        u = mean + sampled * xp.sqrt(variance)
        log_density = self.prior.log_density(xp, u * precision**0.5)
        total = xp.sum(log_density + 0.5 * xp.log(precision * variance), axis=-1)
        if self.n_hyper:
            total = total + xp.sum(self.prior.log_hyperprior(xp, hyper), axis=-1)
        return u, total


class Unpacked[T: Tensor](NamedTuple):
    """A batch of vectors as each segment's coordinates and `hyper`, with their log prior."""

    coordinates: list[T]
    hypers: list[T]
    log_prior: T


@dataclass(frozen=True)
class Parameters:
    """The segments of the location, then those of the log scale.

    If it `follows_noise`, the pseudo-likelihoods narrow as the noise falls from `fitted_log_scale`,
    the coefficients at which they were fitted. That removes the funnel between noise and weights.
    """

    location: tuple[Segment, ...]
    scale: tuple[Segment, ...] = ()
    follows_noise: bool = False
    fitted_log_scale: Array | None = None
    constraints: Constraints | None = None

    @property
    def segments(self) -> tuple[Segment, ...]:
        """Every segment."""
        return self.location + self.scale

    @property
    def n_coefficients(self) -> int:
        """The length of the vector without the hierarchical scales."""
        return sum(math.prod(segment.shape) for segment in self.segments)

    @property
    def size(self) -> int:
        """The length of the vector."""
        return self.n_coefficients + sum(segment.n_hyper for segment in self.segments)

    @property
    def is_hierarchical(self) -> bool:
        """Whether any prior has a scale that is sampled."""
        return self.size > self.n_coefficients

    @property
    def infers_noise(self) -> bool:
        """Whether sigma is sampled. It then follows the location's coefficients."""
        return bool(self.scale) and self.scale[0].is_constant

    def location_mask(self, is_wanted: Callable[[Segment], bool]) -> Mask:
        """Mark the coefficients of some of the location's segments, among all coefficients."""
        marks = [is_wanted(segment) for segment in self.location] + [False] * len(self.scale)
        pairs = zip(self.segments, marks, strict=True)
        return self.join([np.full((1, math.prod(s.shape)), mark) for s, mark in pairs])[0]

    def noise[T: Tensor](self, xp: Ops[T], parts: list[T]) -> T | float:
        """Return sigma, ``(batch, 1)``, from each segment's coordinates; 1 if it isn't inferred."""
        return xp.exp(self._log_scale(xp, parts)[:, :1]) if self.infers_noise else 1.0

    def noise_at(self, u: Array) -> float:
        """Return the sigma in one vector of coordinates."""
        return np.asarray(self.noise(NUMPY, self.split(NUMPY, u[None])[0])).item()

    def given_noise(self, u: Array) -> list[Segment]:
        """Return the segments, conditional on the sigma in one vector of coordinates."""
        sigma = self.noise_at(u)
        return [segment.given_noise(sigma) for segment in self.segments]

    def split[T: Tensor](self, xp: Ops[T], vectors: T) -> tuple[list[T], list[T]]:
        """Cut ``(batch, size)`` into each segment's coefficients and each one's `hyper`."""
        n_vectors = self.location[0].shape[0]
        widths = [segment.shape[1] for segment in self.location]
        end = n_vectors * sum(widths)
        matrix = xp.reshape(vectors[:, :end], (-1, n_vectors, sum(widths)))
        parts = [xp.reshape(part, (vectors.shape[0], -1)) for part in cut(matrix, widths)]
        parts += cut(vectors, [segment.shape[1] for segment in self.scale], end)
        hypers = cut(vectors, [segment.n_hyper for segment in self.segments], self.n_coefficients)
        return parts, list(hypers)

    def stack[T: Tensor](self, xp: Ops[T], parts: list[T]) -> tuple[T, T | None]:
        """Arrange the coefficients as ``(batch, vectors, variables)``, for both designs."""
        blocks = [
            xp.reshape(part, (part.shape[0], *segment.shape))
            for segment, part in zip(self.segments, parts, strict=True)
        ]
        location, scale = blocks[: len(self.location)], blocks[len(self.location) :]
        return xp.concat(location, axis=-1), xp.concat(scale, axis=-1) if scale else None

    def join(self, parts: list[Array], hypers: list[Array] | None = None) -> Array:
        """Undo `split`."""
        blocks = [block for block in self.stack(NUMPY, parts) if block is not None]
        return np.hstack([block.reshape(len(block), -1) for block in blocks] + (hypers or []))

    def unpack[T: Tensor](self, xp: Ops[T], vectors: T) -> Unpacked[T]:
        """Interpret a batch of sampled vectors."""
        log_jacobians = []
        if self.constraints:
            vectors, log_jacobian = self.constraints.apply(xp, vectors)
            log_jacobians.append(log_jacobian)
        parts, hypers = self.split(xp, vectors)
        drift, sigma = self._drift(xp, parts), self.noise(xp, parts)
        coordinates, log_priors = zip(
            *(
                segment.given_noise(sigma).unpack(xp, part, hyper, drift)
                for segment, part, hyper in zip(self.segments, parts, hypers, strict=True)
            ),
            strict=True,
        )
        return Unpacked(
            list(coordinates), hypers, sum([*log_priors[1:], *log_jacobians], log_priors[0])
        )

    def pack(self, coordinates: list[Array], hypers: list[Array]) -> Array:
        """Undo `unpack`, where there are no constraints."""
        drift = self._drift(NUMPY, coordinates)
        parts = []
        for segment, u, hyper in zip(self.segments, coordinates, hypers, strict=True):
            if segment.centring is not None:
                _, mean, variance = segment.conditional(NUMPY, hyper, drift)
                u = (u - mean) / np.sqrt(variance)
            parts.append(u)
        return self.join(parts, hypers)

    def values[T: Tensor](self, xp: Ops[T], coordinates: list[T]) -> list[T]:
        """Map each segment's coordinates to its coefficients."""
        return [part.prior.value(xp, u) for part, u in zip(self.segments, coordinates, strict=True)]

    def centred(
        self, point: Array, gradient: Array, curvature: Array, noise_means: Array | None
    ) -> Parameters:
        """Fit the pseudo-likelihoods to the log likelihood's slope and curvature at a point."""
        curvature = np.maximum(curvature, 0)
        parts, _ = self.split(NUMPY, np.stack([point, curvature, curvature * point + gradient]))
        widths = [segment.shape[1] for segment in self.location]
        means: list[Array | None] = [np.ones((1, 1)) if self.follows_noise else None] * len(widths)
        if noise_means is not None:
            means = list(cut(noise_means, widths))
        segments = tuple(
            replace(segment, centring=segment.centring and PseudoLikelihood(part[1], part[2], mean))
            for segment, part, mean in zip(self.location, parts, means, strict=False)
        )
        log_scale = self._log_scale(NUMPY, parts)[:1] if self.follows_noise else None
        return replace(self, location=segments, fitted_log_scale=log_scale)

    def _log_scale[T: Tensor](self, xp: Ops[T], parts: list[T]) -> T:
        pairs = zip(self.scale, parts[len(self.location) :], strict=True)
        return xp.concat([segment.prior.value(xp, part) for segment, part in pairs], axis=-1)

    def _drift[T: Tensor](self, xp: Ops[T], parts: list[T]) -> T | None:
        if self.fitted_log_scale is None:
            return None
        return self._log_scale(xp, parts) - self.fitted_log_scale
