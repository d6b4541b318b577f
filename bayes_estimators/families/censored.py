"""A normal outcome that is recorded as a bound when it falls beyond it (Tobin 1958)."""

import functools
from dataclasses import dataclass

import numpy as np
from scipy import special

from bayes_estimators.arrays import Array, Ops, Tensor
from bayes_estimators.families.base import Pointwise, Response
from bayes_estimators.families.normal_tail import (
    OUT_OF_REACH,
    ROOT_TWO_PI,
    own_decay,
    scaled_tail,
)
from bayes_estimators.families.outcome import Outcome
from bayes_estimators.families.regression import RegressionFamily
from bayes_estimators.families.truncated import Truncated, TruncatedOutcome
from bayes_estimators.saving import saved_as


@saved_as("censored")
@dataclass(frozen=True)
class Censored(RegressionFamily):
    """The normal density between the bounds, and the tail's probability on one."""

    max_widening = 1000.0  # the count of rows on a bound vouches for the estimate

    def pointwise[T: Tensor](
        self, xp: Ops[T], location: T, log_scale: T | float, response: Response[T]
    ) -> Pointwise[T]:
        y, lower, upper = response
        exact = Truncated().pointwise(xp, location, log_scale, Response(y))
        side = xp.zeros_like(y)
        if lower is not None:
            side = xp.where(y <= lower, side - 1, side)
        if upper is not None:
            side = xp.where(y >= upper, side + 1, side)
        slope = side * xp.exp(-log_scale)
        t = (y - location) * slope
        decay = own_decay(xp, t)
        tail = scaled_tail(xp, t, decay)
        hazard = decay / (ROOT_TWO_PI * tail)
        positive = xp.maximum(t, 0.0)
        censored = (xp.log(tail) - 0.5 * positive * positive, hazard * slope, hazard * t)
        on_bound = xp.abs(side) > 0
        return Pointwise(*(xp.where(on_bound, *pair) for pair in zip(censored, exact, strict=True)))

    def margins(self, row: Response[Array], n_predictors: int) -> tuple[Array, Array]:
        sides = np.array([-1.0, 1.0])[[row.y == row.lower, row.y == row.upper]]
        return sides[:, None], -sides * row.y

    def outcome(
        self, location: Array, scale: Array, lower: Array | None, upper: Array | None
    ) -> Outcome:
        return CensoredOutcome(location, scale, lower, upper)


class CensoredOutcome(Outcome):
    """Moments and quantiles of normals clipped to the bounds."""

    def _clip(self, y: Array | float) -> Array:
        return np.clip(y, *self.limits)

    @functools.cached_property
    def _moments(self) -> tuple[Array, Array]:
        """Mix the point masses on the bounds with the truncated normal between them."""
        inside = TruncatedOutcome(self.location, self.scale, self.lower, self.upper)
        centre, shift, square, share = inside.mean(), 0.0, 0.0, 1.0
        for sign, bound in ((1, self.lower), (-1, self.upper)):
            if bound is not None:
                reach = np.clip(sign * (bound - self.location) / self.scale, -OUT_OF_REACH, None)
                mass = special.ndtr(reach)
                distance = np.where(np.isfinite(bound), bound - centre, 0)
                shift, square = shift + mass * distance, square + mass * distance**2
                share = share - mass
        variance = share * inside.variance() + square - shift**2
        return self._clip(centre + shift), np.maximum(variance, 0)

    def mean(self) -> Array:
        return self._moments[0]

    def variance(self) -> Array:
        return self._moments[1]

    def cdf(self, y: Array | float, inclusive: bool = True) -> Array:
        lower, upper = self.limits
        none, every = (y < lower, y >= upper) if inclusive else (y <= lower, y > upper)
        latent = special.ndtr((y - self.location) / self.scale)
        return np.where(none, 0.0, np.where(every, 1.0, latent))

    def ppf(self, probability: Array | float) -> Array:
        return self._clip(self.location + self.scale * special.ndtri(probability))

    def mixture_quantile(self, probability: float) -> Array:
        latent = TruncatedOutcome(self.location, self.scale, None, None)
        return self._clip(latent.mixture_quantile(probability))
