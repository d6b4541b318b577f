"""The predictive distribution of a real outcome."""

import math
from abc import ABC, abstractmethod

import numpy as np

from bayes_estimators.arrays import Array, chunks
from bayes_estimators.families.smooth_mean import MIN_DRAWS, smooth_mean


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
    def cdf(self, y: Array | float, inclusive: bool = True) -> Array:
        """Return P(Y <= y) for each draw, or P(Y < y) if not `inclusive`."""

    @abstractmethod
    def ppf(self, probability: Array | float) -> Array:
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
