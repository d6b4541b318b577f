"""The flat vector that is sampled, its meaning and its prior.

The vector holds a coordinate for each coefficient, in the likelihood's order, and then the
logarithms of the hierarchical priors' scales.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bayes_estimators.arrays import NUMPY, Array, Ops, Tensor
from bayes_estimators.model.constraints import Constraints
from bayes_estimators.priors.base import Prior


class Anchor(NamedTuple):
    """A normal stand-in for each coefficient's likelihood: exp(pull u - precision u^2 / 2).

    It widens with the noise of the rows that inform it. `noise_means`, ``(variables of the log
    scale, coefficients or 1)``, averages those variables over those rows.
    """

    precision: Tensor
    pull: Tensor
    noise_means: Tensor = None


@dataclass(frozen=True)
class Term:
    """Coefficients that share a prior.

    With an `anchor`, what is sampled is each coordinate's distance from where the anchor and the
    prior would put it, in their standard deviations. That is the centred form where the data
    dominate and the non-centred form where the prior does, so neither funnel forms. It is a
    change of variables: a poor anchor costs time, never accuracy.
    """

    name: str
    shape: tuple[int, int]  # (n_vectors, variables)
    prior: Prior
    n_hyper: int = 0
    anchor: Anchor | None = None

    @classmethod
    def of(cls, name: str, shape: tuple[int, int], prior: Prior, anchored: bool = False) -> Term:
        """Make a term, with a blank anchor if asked or if the prior is hierarchical."""
        n_hyper = len(prior.initial_hyper(math.prod(shape)))
        anchored = (anchored or n_hyper > 0) and not prior.is_transformed
        blank = np.zeros(math.prod(shape))
        return cls(name, shape, prior, n_hyper, Anchor(blank, blank) if anchored else None)

    def given_noise(self, sigma: Tensor) -> Term:
        """Return the term whose prior is conditional on sigma."""
        return replace(self, prior=self.prior.given_noise(sigma))

    def frame(self, xp: Ops, hyper: Tensor, drift: Tensor = None) -> tuple[Tensor, Tensor, Tensor]:
        """Return the prior's precision, and the centre and variance that go with the anchor.

        `drift` is how far the log scale's coefficients have moved since the anchor was taken.
        """
        assert self.anchor is not None
        sharpness = 1.0
        if drift is not None:
            sharpness = xp.exp(-2 * xp.sum(drift[..., None] * self.anchor.noise_means, axis=1))
        precision = self.prior.precision(xp, hyper)
        variance = 1 / (sharpness * self.anchor.precision + precision)
        return precision, sharpness * self.anchor.pull * variance, variance

    def unpack(
        self, xp: Ops, sampled: Tensor, hyper: Tensor, drift: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the prior's coordinates, and the log prior density of what was sampled."""
        if self.anchor is None:
            return sampled, xp.sum(self.prior.log_density(xp, sampled), axis=-1)
        precision, centre, variance = self.frame(xp, hyper, drift)
        u = centre + sampled * xp.sqrt(variance)
        log_density = self.prior.log_density(xp, u * precision**0.5)
        total = xp.sum(log_density + 0.5 * xp.log(precision * variance), axis=-1)
        if self.n_hyper:
            total = total + xp.sum(self.prior.log_hyperprior(xp, hyper), axis=-1)
        return u, total


class Unpacked(NamedTuple):
    """A batch of vectors as each term's coordinates and `hyper`, with their log prior density."""

    coordinates: list[Tensor]
    hypers: list[Tensor]
    log_prior: Tensor


@dataclass(frozen=True)
class Parameters:
    """The terms of the location, then those of the log scale.

    If `sharpens`, the anchors narrow as the noise falls from `anchor_log_scale`, the coefficients
    of the log scale at which they were taken. That removes the funnel between noise and weights.
    """

    location: tuple[Term, ...]
    scale: tuple[Term, ...] = ()
    sharpens: bool = False
    anchor_log_scale: Array | None = None
    constraints: Constraints | None = None

    @property
    def terms(self) -> tuple[Term, ...]:
        """Every term."""
        return self.location + self.scale

    @property
    def n_coefficients(self) -> int:
        """The length of the vector without the hierarchical scales."""
        return sum(math.prod(term.shape) for term in self.terms)

    @property
    def size(self) -> int:
        """The length of the vector."""
        return self.n_coefficients + sum(term.n_hyper for term in self.terms)

    @property
    def is_hierarchical(self) -> bool:
        """Whether any prior has a scale that is sampled."""
        return self.size > self.n_coefficients

    def mask(self, *names: str) -> Array:
        """Mark the coefficients of the terms with these names."""
        marks = [np.full((1, math.prod(term.shape)), term.name in names) for term in self.terms]
        return self.join(marks)[0]

    def noise(self, xp: Ops, parts: list[Tensor]) -> Tensor:
        """Return sigma, ``(batch, 1)``, from each term's coordinates; 1 if it isn't inferred."""
        is_inferred = self.scale and self.scale[0].name == "noise_scale"
        return xp.exp(self._log_scale(xp, parts)[:, :1]) if is_inferred else 1.0

    def given_noise(self, u: Array) -> list[Term]:
        """Return the terms, conditional on the sigma in one vector of coordinates."""
        sigma = np.asarray(self.noise(NUMPY, self.split(NUMPY, u[None])[0])).item()
        return [term.given_noise(sigma) for term in self.terms]

    def split(self, xp: Ops, vectors: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """Cut ``(batch, size)`` into each term's coefficients and each term's `hyper`."""
        n_vectors = self.location[0].shape[0]
        widths = [term.shape[1] for term in self.location]
        end = n_vectors * sum(widths)
        matrix = xp.reshape(vectors[:, :end], (-1, n_vectors, sum(widths)))
        parts = [xp.reshape(part, (vectors.shape[0], -1)) for part in _cut(matrix, widths)]
        parts += _cut(vectors, [term.shape[1] for term in self.scale], end)
        hypers = _cut(vectors, [term.n_hyper for term in self.terms], self.n_coefficients)
        return parts, list(hypers)

    def stack(self, xp: Ops, parts: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Arrange each term's coefficients as ``(batch, vectors, variables)``, for both designs."""
        blocks = [
            xp.reshape(part, (part.shape[0], *term.shape))
            for term, part in zip(self.terms, parts, strict=True)
        ]
        location, scale = blocks[: len(self.location)], blocks[len(self.location) :]
        return xp.concat(location, axis=-1), xp.concat(scale, axis=-1) if scale else None

    def join(self, parts: list[Array], hypers: list[Array] | None = None) -> Array:
        """Undo `split`."""
        blocks = [block for block in self.stack(NUMPY, parts) if block is not None]
        return np.hstack([block.reshape(len(block), -1) for block in blocks] + (hypers or []))

    def unpack(self, xp: Ops, vectors: Tensor) -> Unpacked:
        """Interpret a batch of sampled vectors."""
        log_jacobians: list[Tensor] = []
        if self.constraints:
            vectors, *log_jacobians = self.constraints.apply(xp, vectors)
        parts, hypers = self.split(xp, vectors)
        drift, sigma = self._drift(xp, parts), self.noise(xp, parts)
        coordinates, log_priors = zip(
            *(
                term.given_noise(sigma).unpack(xp, part, hyper, drift)
                for term, part, hyper in zip(self.terms, parts, hypers, strict=True)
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
        for term, u, hyper in zip(self.terms, coordinates, hypers, strict=True):
            if term.anchor is not None:
                _, centre, variance = term.frame(NUMPY, hyper, drift)
                u = (u - centre) / np.sqrt(variance)
            parts.append(u)
        return self.join(parts, hypers)

    def values(self, xp: Ops, coordinates: list[Tensor]) -> list[Tensor]:
        """Map each term's coordinates to its coefficients."""
        return [term.prior.value(xp, u) for term, u in zip(self.terms, coordinates, strict=True)]

    def anchored(
        self, point: Array, gradient: Array, curvature: Array, noise_means: Array | None
    ) -> Parameters:
        """Take new anchors from the log likelihood's slope and curvature at these coordinates."""
        curvature = np.maximum(curvature, 0)
        parts, _ = self.split(NUMPY, np.stack([point, curvature, curvature * point + gradient]))
        widths = [term.shape[1] for term in self.location]
        means: list[Array | None] = [np.ones((1, 1)) if self.sharpens else None] * len(widths)
        if noise_means is not None:
            means = list(_cut(noise_means, widths))
        terms = tuple(
            replace(term, anchor=term.anchor and Anchor(part[1], part[2], mean))
            for term, part, mean in zip(self.location, parts, means, strict=False)
        )
        log_scale = self._log_scale(NUMPY, parts)[:1] if self.sharpens else None
        return replace(self, location=terms, anchor_log_scale=log_scale)

    def _log_scale(self, xp: Ops, parts: list[Tensor]) -> Tensor:
        pairs = zip(self.scale, parts[len(self.location) :], strict=True)
        return xp.concat([term.prior.value(xp, part) for term, part in pairs], axis=-1)

    def _drift(self, xp: Ops, parts: list[Tensor]) -> Tensor:
        if self.anchor_log_scale is None:
            return None
        return self._log_scale(xp, parts) - self.anchor_log_scale


def _cut(array: Tensor, widths: list[int], start: int = 0) -> Iterator[Tensor]:
    for width in widths:
        yield array[..., start : start + width]
        start += width
