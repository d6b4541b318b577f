"""A run of coefficients that share a prior, and their partial centring."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from bayes_estimators.arrays import NUMPY, Array, Ops, Tensor
from bayes_estimators.priors.base import Prior


class PseudoLikelihood(NamedTuple):
    """A normal stand-in for each coefficient's likelihood: exp(shift u - precision u^2 / 2).

    It widens with the noise of the rows that inform it. `noise_means`, ``(variables of the log
    scale, coefficients or 1)``, averages those variables over those rows.
    """

    precision: Array
    shift: Array
    noise_means: Array | None = None


class Conditions[T: Tensor](NamedTuple):
    """The other parameters that a pseudo-likelihood may follow."""

    drift: T | None = None  # how far the log scale's coefficients have moved since it was fitted
    fixed: T | None = None  # the coefficients of the dense variables, (batch, vectors, variables)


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
    ) -> Self:
        """Start non-centred, if asked or if the prior is hierarchical."""
        n_hyper, blank = len(prior.initial_hyper(math.prod(shape))), np.zeros(math.prod(shape))
        is_partial = (has_funnel or n_hyper > 0) and not prior.is_transformed
        centring = PseudoLikelihood(blank, blank) if is_partial else None
        return cls(shape, prior.repeated(shape[0]), n_hyper, centring, has_weights, is_constant)

    def given_noise(self, sigma: Any) -> Self:
        """Return the segment whose prior is conditional on sigma."""
        return replace(self, prior=self.prior.given_noise(sigma))

    def sharpness[T: Tensor](self, xp: Ops[T], drift: T | None) -> Any:
        """Return the factor by which the noise has changed the pseudo-likelihood's precision."""
        assert self.centring is not None
        if drift is None:
            return 1.0
        return xp.exp(-2 * xp.sum(drift[..., None] * self.centring.noise_means, axis=1))

    def conditional[T: Tensor](
        self, xp: Ops[T], hyper: T, drift: T | None = None
    ) -> tuple[Any, T, T]:
        """Return the prior's precision, and the mean and variance under the pseudo-likelihood."""
        assert self.centring is not None
        sharpness, precision = self.sharpness(xp, drift), self.prior.precision(xp, hyper)
        variance = 1 / (sharpness * self.centring.precision + precision)
        return precision, sharpness * self.centring.shift * variance, variance

    def unpack[T: Tensor](
        self, xp: Ops[T], sampled: T, hyper: T, given: Conditions[T]
    ) -> tuple[T, T]:
        """Return the prior's coordinates, and the log prior density of what was sampled."""
        if self.centring is None:
            return sampled, xp.sum(self.prior.log_density(xp, sampled), axis=-1)
        precision, mean, variance = self.conditional(xp, hyper, given.drift)
        u = mean + sampled * xp.sqrt(variance)
        log_density = self.prior.log_density(xp, u * precision**0.5)
        total = xp.sum(log_density + 0.5 * xp.log(precision * variance), axis=-1)
        if self.n_hyper:
            total = total + xp.sum(self.prior.log_hyperprior(xp, hyper), axis=-1)
        return u, total

    def pack(self, u: Array, hyper: Array, given: Conditions[Array]) -> Array:
        """Undo `unpack`."""
        if self.centring is None:
            return u
        _, mean, variance = self.conditional(NUMPY, hyper, given.drift)
        return (u - mean) / np.sqrt(variance)

    def reach(self, hyper: Array) -> Array | float:
        """Return how far each coordinate moves for a unit of what is sampled."""
        return self.conditional(NUMPY, hyper)[2] ** 0.5 if self.centring else 1.0

    def log_marginal(self, hypers: Array) -> Array:
        """Integrate the pseudo-likelihood over the coefficients, under each row of `hypers`."""
        assert self.centring is not None
        precision, mean, variance = self.conditional(NUMPY, hypers)
        return (np.log(precision * variance) + mean * self.centring.shift).sum(axis=1) / 2
