"""What the model and the predictions ask of a likelihood.

Predictors have shape ``(..., n_predictors, n)`` and everything else broadcasts against them. The
last axis holds rows while fitting and draws while predicting.
"""

import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

import numpy as np

from bayes_estimators.arrays import Array, Ops, Tensor, chunks
from bayes_estimators.families.smooth_mean import MIN_DRAWS, smooth_mean


class Response(NamedTuple):
    """Outcomes (class numbers for a classifier) and their bounds; None if no row has one."""

    y: Tensor
    lower: Tensor = None
    upper: Tensor = None

    def take(self, index: Any) -> Response:
        """Index every part alike."""
        return Response(*(None if part is None else part[index] for part in self))

    def standardised(self, centre: float, scale: float) -> Response:
        """Measure every part in these units."""
        return Response(*(None if part is None else (part - centre) / scale for part in self))


class Pointwise(NamedTuple):
    """Each row's log density, ``(..., 1, n)``, and its derivatives in the predictors."""

    log_density: Tensor
    d_location: Tensor
    d_log_scale: Tensor = None


class Family(ABC):
    """A likelihood. Subclasses are frozen dataclasses."""

    # The noise variance at which a normal outcome tells as much as this one does at its best.
    pseudo_variance: ClassVar[float] = 1.0

    @abstractmethod
    def pointwise(
        self, xp: Ops, location: Tensor, log_scale: Tensor, response: Response
    ) -> Pointwise:
        """Evaluate the log density and its derivatives in one pass."""

    def margins(self, row: Response, n_predictors: int) -> tuple[Array, Array]:
        """Return C and d if all that a row says is that ``C @ predictors + d`` is positive."""
        return np.empty((0, n_predictors)), np.empty(0)

    @abstractmethod
    def tfp_form(self, tfp: Any, location: Tensor, scale: Tensor, lower: Any, upper: Any) -> Any:
        """Return the distribution of n outcomes; `location` is ``(n, n_predictors)``."""


class Outcome(ABC):
    """A real outcome's distribution for each row (first axis) and draw (last axis)."""

    def __init__(
        self, location: Array, scale: Array, lower: Array | None, upper: Array | None
    ) -> None:
        self.location, self.scale, self.lower, self.upper = location, scale, lower, upper
        self.limits = (-math.inf if lower is None else lower, math.inf if upper is None else upper)

    @abstractmethod
    def mean(self) -> Array:
        """Return each draw's mean."""

    @abstractmethod
    def variance(self) -> Array:
        """Return each draw's variance."""

    @abstractmethod
    def cdf(self, y: Tensor, inclusive: bool = True) -> Array:
        """Return P(Y <= y) for each draw, or P(Y < y) if not `inclusive`."""

    @abstractmethod
    def ppf(self, probability: Tensor) -> Array:
        """Return each draw's quantile."""

    @abstractmethod
    def mixture_quantile(self, probability: float) -> Array:
        """Return the quantile of the mixture over draws, keeping that axis with length 1."""

    def mixture_mean(self) -> Array:
        """Return the mixture's mean, keeping the axis of draws with length 1."""
        if self.lower is None and self.upper is None:
            return self.mean().mean(-1, keepdims=True)
        kind, bounds = type(self), (self.lower, self.upper)
        is_shared = self.scale.ndim == 1
        if is_shared and len(self.scale) >= MIN_DRAWS:
            mean = smooth_mean(
                lambda location, scale: kind(location, scale, *bounds).mean(),
                self.location,
                self.scale,
                1e-9 * np.minimum(self.scale.min(), self.limits[1] - self.limits[0]),
            )
        else:
            mean = np.full((len(self.location), 1, 1), np.nan)
        rough = np.flatnonzero(np.isnan(mean))
        for chunk in chunks(len(rough), self.location.shape[-1]):
            rows = rough[chunk]
            scale = self.scale if is_shared else self.scale[rows]
            own = (None if b is None else np.broadcast_to(b, mean.shape)[rows] for b in bounds)
            mean[rows] = kind(self.location[rows], scale, *own).mean().mean(-1, keepdims=True)
        return np.clip(mean, *self.limits)

    def mixture_moments(self) -> tuple[Array, Array]:
        """Return the mixture's mean and variance, keeping the axis of draws with length 1."""
        variance = self.variance().mean(-1, keepdims=True) + self.mean().var(-1, keepdims=True)
        return self.mixture_mean(), variance


class RegressionFamily(Family):
    """A likelihood for a real outcome with a location, a scale and bounds."""

    # How many times wider than the observed y the latent one is believed, on y's shape alone.
    max_widening: ClassVar[float]

    @abstractmethod
    def outcome(
        self, location: Array, scale: Array, lower: Array | None, upper: Array | None
    ) -> Outcome:
        """Return the outcome's distribution, for prediction."""

    def tfp_form(self, tfp: Any, location: Tensor, scale: Tensor, lower: Any, upper: Any) -> Any:
        from bayes_estimators.families.tfp_outcome import OutcomeDistribution

        return OutcomeDistribution(self, location[..., 0], scale, lower, upper)
