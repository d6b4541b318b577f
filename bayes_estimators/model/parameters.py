"""The flat vector that is sampled, its meaning and its prior.

The vector holds a coordinate for each coefficient, in the likelihood's order, and then the
logarithms of the hierarchical priors' scales.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from bayes_estimators.arrays import NUMPY, Array, Mask, Ops, Tensor, cut
from bayes_estimators.model.constraints import Constraints
from bayes_estimators.model.segment import Conditions, PseudoLikelihood, Segment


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
    Those of varying slopes also follow the coefficients of the first `n_fixed` segments.
    """

    location: tuple[Segment, ...]
    scale: tuple[Segment, ...] = ()
    follows_noise: bool = False
    n_fixed: int = 0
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
        if not self.infers_noise:
            return 1.0
        return xp.exp(self.scale[0].prior.value(xp, parts[len(self.location)]))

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
        coordinates, log_priors, sigma = list(parts), list(parts), self.noise(xp, parts)
        for positions, given in self._stages(xp, coordinates):
            for at in positions:
                segment = self.segments[at].given_noise(sigma)
                coordinates[at], log_priors[at] = segment.unpack(xp, parts[at], hypers[at], given)
        return Unpacked(coordinates, hypers, sum([*log_priors[1:], *log_jacobians], log_priors[0]))

    def pack(self, coordinates: list[Array], hypers: list[Array]) -> Array:
        """Undo `unpack`, where there are no constraints."""
        parts = list(coordinates)
        for positions, given in self._stages(NUMPY, coordinates):
            for at in positions:
                parts[at] = self.segments[at].pack(coordinates[at], hypers[at], given)
        return self.join(parts, hypers)

    def _stages[T: Tensor](
        self, xp: Ops[T], coordinates: list[T]
    ) -> Iterator[tuple[range, Conditions[T]]]:
        """Yield some segments, with conditions that read only the coordinates of earlier ones."""
        yield range(len(self.location), len(self.segments)), Conditions()
        drift = self._drift(xp, coordinates)
        yield range(self.n_fixed), Conditions(drift)
        yield (
            range(self.n_fixed, len(self.location)),
            Conditions(drift, self.fixed(xp, coordinates)),
        )

    def fixed[T: Tensor](self, xp: Ops[T], coordinates: list[T]) -> T | None:
        """Return the coefficients of the first segments, ``(batch, vectors, variables)``."""
        pairs = zip(self.location[: self.n_fixed], coordinates, strict=False)
        parts = [xp.reshape(part.prior.value(xp, u), (-1, *part.shape)) for part, u in pairs]
        return xp.concat(parts, axis=-1) if parts else None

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
            for segment, part, mean in zip_longest(self.segments, parts, means)
        )
        log_scale = self._log_scale(NUMPY, parts)[:1] if self.follows_noise else None
        location, scale = segments[: len(widths)], segments[len(widths) :]
        return replace(self, location=location, scale=scale, fitted_log_scale=log_scale)

    def _log_scale[T: Tensor](self, xp: Ops[T], parts: list[T]) -> T:
        pairs = zip(self.scale, parts[len(self.location) :], strict=True)
        return xp.concat([segment.prior.value(xp, part) for segment, part in pairs], axis=-1)

    def _drift[T: Tensor](self, xp: Ops[T], parts: list[T]) -> T | None:
        if self.fitted_log_scale is None:
            return None
        return self._log_scale(xp, parts) - self.fitted_log_scale
