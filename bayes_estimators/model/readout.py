"""From the sampler's unit-scale coefficients to parameters in the user's units, and back."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayes_estimators.arrays import NUMPY, Array, cut
from bayes_estimators.model.correlated import CorrelatedSegment
from bayes_estimators.model.description import Description
from bayes_estimators.model.parameters import Parameters, Unpacked
from bayes_estimators.model.segment import Segment
from bayes_estimators.priors.base import Prior
from bayes_estimators.priors.correlated import Correlated
from bayes_estimators.terms.base import Draws, Term


class Span(NamedTuple):
    """The terms that one segment of the vector stands for: one, or some that share a prior."""

    terms: tuple[Term, ...]
    prior: Prior
    axes: Array | None  # (variables, components), if they are rotated

    def segment(self, n_vectors: int, has_funnel: bool = False) -> Segment:
        """Return that segment."""
        last = self.terms[-1]
        size = sum(term.size for term in self.terms) if self.axes is None else self.axes.shape[1]
        kind = CorrelatedSegment if isinstance(self.prior, Correlated) else Segment
        return kind.of(
            (n_vectors, size), self.prior, has_funnel, last.has_weights, last.is_constant
        )


@dataclass(frozen=True)
class Readout:
    """Everything that the model did to the data, to be undone for the draws."""

    description: Description
    basis: Array  # (outputs, n_vectors), from the family
    spans: tuple[Span, ...]  # one for each segment

    def named(
        self, parameters: Parameters, unpacked: Unpacked[Array], rng: np.random.Generator | None
    ) -> tuple[Draws, Array]:
        """Return the parameters by key, and the log density of their top-level priors.

        Weights in directions that no row reaches have their prior as posterior. They are drawn
        from it here, or left at its mode if there is no `rng`.
        """
        description, log_prior = self.description, np.zeros(len(unpacked.log_prior))
        sigma, draws = parameters.noise(NUMPY, unpacked.coordinates), {}
        for span, segment, u, hyper in zip(
            self.spans, parameters.segments, unpacked.coordinates, unpacked.hypers, strict=True
        ):
            if span.axes is not None:
                u = _rotate_back(segment, span.axes, u, hyper, rng)
            log_prior += segment.prior.given_noise(sigma).log_top_level(u, hyper)
            sampled = segment.prior.value(NUMPY, u).reshape(len(u), segment.shape[0], -1)
            last = span.terms[-1]
            sampled = sampled if last.on_log_scale else self.basis @ sampled
            parts = cut(sampled, [term.size for term in span.terms])
            for term, part in zip(span.terms, parts, strict=True):
                draws[term.key] = term.from_sampled(part, description.y_scale)
            draws |= last.scales_from(hyper)
        draws = self._shifted(draws, 1)
        return {key: draws[key] for key in description.stored_keys()}, log_prior

    def coordinates(self, parameters: Parameters, draws: Draws) -> Array:
        """Undo `named` for the coefficients of one draw."""
        draws, y_scale, parts = self._shifted(draws, -1), self.description.y_scale, []
        for span in self.spans:
            sampled = np.hstack([t.to_sampled(draws[t.key][0], y_scale) for t in span.terms])
            if span.axes is not None:
                sampled = sampled @ span.axes
            if not span.terms[-1].on_log_scale:
                sampled = self.basis.T @ sampled  # its columns are orthonormal, or it only centres
            parts.append(span.prior.coordinate(sampled.reshape(1, -1)))
        return parameters.join(parts)[0]

    def _shifted(self, draws: Draws, sign: int) -> Draws:
        """Add the mean of its prior to the intercept, or take it away."""
        if (intercept := self.description.constant()) is None:
            return draws
        mean = np.expand_dims(self.description.intercept_mean(NUMPY, draws), -1)
        return draws | {intercept.key: draws[intercept.key] + sign * mean}


def _rotate_back(
    segment: Segment, axes: Array, u: Array, hyper: Array, rng: np.random.Generator | None
) -> Array:
    n_variables, n_axes = axes.shape
    along = u.reshape(-1, n_axes)
    if rng is None or n_axes == n_variables:
        return (along @ axes.T).reshape(len(u), -1)
    free = rng.standard_normal((len(u), segment.shape[0] * n_variables))
    free /= segment.prior.precision(NUMPY, hyper) ** 0.5
    free = free.reshape(-1, n_variables)
    free += (along - free @ axes) @ axes.T
    return free.reshape(len(u), -1)
