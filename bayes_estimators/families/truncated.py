"""A normal outcome that is recorded only when it falls between two bounds."""

import functools
from dataclasses import dataclass

import numpy as np
from scipy import special

from bayes_estimators.arrays import NUMPY, Array, Ops, Tensor
from bayes_estimators.families.base import Outcome, Pointwise, RegressionFamily, Response
from bayes_estimators.families.normal_tail import (
    LOG_ROOT_TWO_PI,
    OUT_OF_REACH,
    ROOT_TWO_PI,
    own_decay,
    scaled_tail,
)


class Window:
    """The bounds as an interval [a, b] of a standard normal, mirrored so that b >= |a|.

    Tails and masses are multiplied by exp(c^2 / 2), where c = max(a, 0) is the point of the
    interval nearest the mean, so they stay near 1 however far out it lies. `sign` is -1 where
    the interval was mirrored, and `near` is the bound that became a. One bound may be None.
    """

    def __init__(
        self, xp: Ops, location: Tensor, inverse_scale: Tensor, lower: Tensor, upper: Tensor
    ) -> None:
        self.xp, self.location, self.inverse_scale = xp, location, inverse_scale
        two_sided = lower is not None and upper is not None
        if two_sided:
            keep = lower - location >= location - upper
            self.sign = xp.where(keep, xp.zeros_like(location) + 1, -1.0)
            self.near = xp.where(keep, lower, upper)
        else:
            self.sign, self.near = (1.0, lower) if upper is None else (-1.0, upper)
        self.a = xp.maximum(self.standardise(self.near), -OUT_OF_REACH)
        self.c = xp.maximum(self.a, 0.0)
        decay = own_decay(xp, self.a)
        self.near_tail = scaled_tail(xp, self.a, decay)
        self.far_tail, self.mass = 0.0, self.near_tail
        self._first, self._second = decay, self.a * decay
        if two_sided:
            excess = xp.minimum(self.excess(xp.where(keep, upper, lower)), OUT_OF_REACH)
            self.far_tail, decay = self.tail(excess)
            self.mass = self.near_tail - self.far_tail
            self._first = self._first - decay
            self._second = self._second - (self.c + excess) * decay

    def standardise(self, y: Tensor) -> Tensor:
        """Return t, the point of the mirrored standard normal that `y` stands for."""
        return (y - self.location) * (self.sign * self.inverse_scale)

    def excess(self, y: Tensor) -> Tensor:
        """Return t - c, measured from the bound when both are large."""
        origin = self.xp.where(self.a > 0, self.near, self.location)
        return (y - origin) * (self.sign * self.inverse_scale)

    def tail(self, excess: Tensor) -> tuple[Tensor, Tensor]:
        """Return the scaled tail beyond t = c + excess, and exp((c^2 - t^2) / 2)."""
        decay = self.xp.exp(-excess * (self.c + 0.5 * excess))
        return scaled_tail(self.xp, self.c + excess, decay), decay

    def moments(self) -> tuple[Tensor, Tensor]:
        """Return E[t] and E[t^2] - 1."""
        normaliser = (1 / ROOT_TWO_PI) / self.mass
        return self._first * normaliser, self._second * normaliser


@dataclass(frozen=True)
class Truncated(RegressionFamily):
    """The truncated normal likelihood; the plain normal one if there are no bounds."""

    def pointwise(
        self, xp: Ops, location: Tensor, log_scale: Tensor, response: Response
    ) -> Pointwise:
        y, lower, upper = response
        inverse_scale = xp.exp(-log_scale)
        residual = (y - location) * inverse_scale
        square = residual * residual
        constant = -log_scale - LOG_ROOT_TWO_PI
        if lower is None and upper is None:
            return Pointwise(constant - 0.5 * square, residual * inverse_scale, square - 1)
        window = Window(xp, location, inverse_scale, lower, upper)
        excess = window.excess(y)
        mean, extra_square = window.moments()
        return Pointwise(
            constant - excess * (window.c + 0.5 * excess) - xp.log(window.mass),
            (residual - window.sign * mean) * inverse_scale,
            square - 1 - extra_square,
        )

    def outcome(
        self, location: Array, scale: Array, lower: Array | None, upper: Array | None
    ) -> Outcome:
        return TruncatedOutcome(location, scale, lower, upper)


class TruncatedOutcome(Outcome):
    """Moments and quantiles of truncated normals, accurate in any tail."""

    @functools.cached_property
    def _window(self) -> Window:
        unbounded = self.lower is None and self.upper is None
        lower = -np.inf if unbounded else self.lower
        return Window(NUMPY, self.location, 1 / self.scale, lower, self.upper)

    @functools.cached_property
    def _moments(self) -> tuple[Array, Array]:
        if self.lower is None and self.upper is None:
            return self.location, np.broadcast_to(self.scale**2, self.location.shape)
        window = self._window
        width = (self.limits[1] - self.limits[0]) / self.scale
        with np.errstate(divide="ignore", invalid="ignore"):
            first, extra_square = window.moments()
        mean = self.location + window.sign * self.scale * first
        variance = 1 + extra_square - first * first
        cancels = (window.a > 20) | (width < 0.05)
        if cancels.any():
            a, width, near, step = (
                np.broadcast_to(part, cancels.shape)[cancels]
                for part in (window.a, width, window.near, window.sign * self.scale)
            )
            offset, variance[cancels] = _moments_by_quadrature(a, width)
            mean[cancels] = near + step * offset
        return mean, variance * self.scale**2

    def mean(self) -> Array:
        return self._moments[0]

    def variance(self) -> Array:
        return self._moments[1]

    def _cdf_and_density(self, y: Tensor) -> tuple[Array, Array]:
        window = self._window
        excess = np.clip(window.excess(np.clip(y, *self.limits)), -OUT_OF_REACH, OUT_OF_REACH)
        tail, decay = window.tail(excess)
        below = np.where(window.sign > 0, window.near_tail - tail, tail - window.far_tail)
        return np.clip(below / window.mass, 0, 1), decay / (ROOT_TWO_PI * self.scale * window.mass)

    def cdf(self, y: Tensor, inclusive: bool = True) -> Array:
        return self._cdf_and_density(y)[0]

    def ppf(self, probability: Tensor) -> Array:
        window = self._window
        beyond = np.where(window.sign > 0, 1 - probability, probability)
        with np.errstate(divide="ignore", invalid="ignore"):
            log_tail = np.log(window.far_tail + beyond * window.mass)
            t = -special.ndtri_exp(np.minimum(log_tail - 0.5 * window.c**2, 0))
            step = window.sign * self.scale
            y = self.location + step * t
            if (window.a > 30).any():
                # There t - a is lost to rounding. The log tail is nearly a parabola in it, so
                # each round of this gains a factor of a^2.
                a, offset = np.maximum(window.a, 30), 0.0
                for _ in range(4):
                    drop = np.log(0.5 * special.erfcx((a + offset) * 0.5**0.5)) - log_tail
                    offset = np.minimum(2 * drop / (a + np.sqrt(a * a + 2 * np.abs(drop))), 30)
                y = np.where(window.a > 30, window.near + step * offset, y)
        return np.clip(y, *self.limits)

    def mixture_quantile(self, probability: float) -> Array:
        """Solve by Newton's method, bisecting when it leaves the bracket (Cantelli's at first)."""
        centre = self.location.mean(-1, keepdims=True)
        spread = np.sqrt(
            self.location.var(-1, keepdims=True) + np.mean(self.scale**2, -1, keepdims=True)
        )
        y = TruncatedOutcome(centre, spread, self.lower, self.upper).ppf(probability)
        if probability in (0, 1):
            return np.full_like(y, self.limits[int(probability)])
        if self.location.shape[-1] == 1:
            return y
        mean, variance = self.mixture_moments()
        low = np.maximum(mean - np.sqrt(variance / probability), self.limits[0])
        high = np.minimum(mean + np.sqrt(variance / (1 - probability)), self.limits[1])
        y = np.clip(y, low, high)
        # Newton's last step squares the relative error that this allows.
        tolerance = 1e-5 * min(probability, 1 - probability)
        done = np.zeros(y.shape, bool)
        for _ in range(100):
            cdf, density = (part.mean(-1, keepdims=True) for part in self._cdf_and_density(y))
            error = cdf - probability
            low, high = np.where(error < 0, y, low), np.where(error < 0, high, y)
            newton = y - error / np.maximum(density, 1e-300)
            step = np.where((low <= newton) & (newton <= high), newton, 0.5 * (low + high))
            y, done = np.where(done, y, step), done | (np.abs(error) < tolerance) | (step == y)
            if done.all():
                break
        return y


_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(32)


def _moments_by_quadrature(a: Array, width: Array) -> tuple[Array, Array]:
    """Integrate E[t - a] and var(t) over the part of [a, a + width] that holds the mass."""
    span = np.minimum(width, 40 / np.maximum(a, 1))
    mass, first, second = np.zeros((3, len(a)))
    for node, weight in zip((_NODES + 1) / 2, _WEIGHTS, strict=True):
        density = weight * np.exp(-node * span * (a + 0.5 * node * span))
        mass += density
        first += node * density
        second += node**2 * density
    return span * first / mass, span**2 * (second / mass - (first / mass) ** 2)
