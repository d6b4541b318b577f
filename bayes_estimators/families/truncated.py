"""A normal outcome that is recorded only when it falls between two bounds."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from bayes_estimators.arrays import NUMPY, Array, Mask, Ops, Tensor
from bayes_estimators.families.base import Pointwise, Response
from bayes_estimators.families.normal_tail import (
    LOG_ROOT_TWO_PI,
    OUT_OF_REACH,
    ROOT_TWO_PI,
    own_decay,
    positive_tail,
    scaled_tail,
)
from bayes_estimators.families.outcome import Outcome
from bayes_estimators.families.regression import RegressionFamily
from bayes_estimators.saving import saved_as


class Window[T: Tensor]:
    """The bounds as an interval [a, b] of a standard normal, mirrored so that b >= |a|.

    Tails and masses are multiplied by exp(c^2 / 2), where c = max(a, 0) is the point of the
    interval nearest the mean, so they stay near 1 however far out it lies. One bound may be None.
    """

    def __init__(self, xp: Ops[T], location: T, inverse_scale: T, lower: Any, upper: Any) -> None:
        self.xp, self.location, self.inverse_scale = xp, location, inverse_scale
        self._lower, self._upper = lower, upper
        self._two_sided = lower is not None and upper is not None
        if self._two_sided:
            below, above = lower - location, location - upper
            self._keep, beyond = below >= above, xp.maximum(below, above)
        else:
            beyond = lower - location if upper is None else location - upper
        self.a = xp.maximum(beyond * inverse_scale, -OUT_OF_REACH)
        self._near_decay = own_decay(xp, self.a)
        self.c = xp.maximum(self.a, 0.0)
        self.mass = self.near_tail = scaled_tail(xp, self.a, self._near_decay)
        self.far_tail: T | float = 0.0
        if self._two_sided:
            reach = xp.minimum(upper - lower, -xp.minimum(below, above))
            excess = xp.minimum(reach * inverse_scale, OUT_OF_REACH)
            self._b, self._far_decay = self.c + excess, self._decay(excess)
            self.far_tail = positive_tail(xp, self._b, self._far_decay)
            self.mass = self.near_tail - self.far_tail

    @functools.cached_property
    def sign(self) -> T | float:
        """-1 where the interval was mirrored, else 1."""
        if self._two_sided:
            return 2 * self.xp.cast(self._keep, self.a.dtype) - 1
        return 1.0 if self._upper is None else -1.0

    @functools.cached_property
    def near(self) -> T:
        """The bound that became a."""
        if self._two_sided:
            return self.xp.where(self._keep, self._lower, self._upper)
        return self._lower if self._upper is None else self._upper

    def excess(self, y: T | float) -> T:
        """Return t - c for the point t that `y` stands for, from the bound when both are large."""
        origin = self.xp.where(self.a > 0, self.near, self.location)
        return (y - origin) * (self.sign * self.inverse_scale)

    def _decay(self, excess: T) -> T:
        return self.xp.exp(excess * (-0.5 * excess - self.c))

    def tail(self, excess: T) -> tuple[T, T]:
        """Return the scaled tail beyond t = c + excess, and exp((c^2 - t^2) / 2)."""
        decay = self._decay(excess)
        return scaled_tail(self.xp, self.c + excess, decay), decay

    def mean(self) -> T:
        """Return E[t]."""
        drop = self._near_decay - self._far_decay if self._two_sided else self._near_decay
        return drop / (ROOT_TWO_PI * self.mass)

    def extra_square(self) -> T:
        """Return E[t^2] - 1."""
        drop = self.a * self._near_decay
        if self._two_sided:
            drop = drop - self._b * self._far_decay
        return drop / (ROOT_TWO_PI * self.mass)


@saved_as("truncated")
@dataclass(frozen=True)
class Truncated(RegressionFamily):
    """The truncated normal likelihood; the plain normal one if there are no bounds."""

    max_widening = 4.0  # as when one row in a thousand is kept; skew alone would ask for any

    def pointwise[T: Tensor](
        self, xp: Ops[T], location: T, log_scale: T | float, response: Response[T]
    ) -> Pointwise[T]:
        y, lower, upper = response
        inverse_scale = xp.exp(-log_scale)
        residual = (y - location) * inverse_scale
        square = residual * residual
        constant = -log_scale - LOG_ROOT_TWO_PI
        if lower is None and upper is None:
            return Pointwise(constant - 0.5 * square, residual * inverse_scale, square - 1)
        window = Window(xp, location, inverse_scale, lower, upper)
        excess = window.excess(y)
        return Pointwise(
            constant - excess * (window.c + 0.5 * excess) - xp.log(window.mass),
            (residual - window.sign * window.mean()) * inverse_scale,
            square - 1 - window.extra_square(),
        )

    def outcome(
        self, location: Array, scale: Array, lower: Array | None, upper: Array | None
    ) -> Outcome:
        return TruncatedOutcome(location, scale, lower, upper)


class TruncatedOutcome(Outcome):
    """Moments and quantiles of truncated normals, accurate in any tail."""

    @functools.cached_property
    def _window(self) -> Window[Array]:
        unbounded = self.lower is None and self.upper is None
        lower = -np.inf if unbounded else self.lower
        return Window(NUMPY, self.location, 1 / self.scale, lower, self.upper)

    @functools.cached_property
    def _by_quadrature(self) -> tuple[Mask, Array, Array] | None:
        """Find the cells in which the closed forms cancel, and their means and variances."""
        window, width = self._window, (self.limits[1] - self.limits[0])
        if window.a.max() <= 20 and np.min(width) >= 0.05 * self.scale.max():
            return None
        cells = (window.a > 20) | (width < 0.05 * self.scale)
        a, width, near, step = (
            np.broadcast_to(part, cells.shape)[cells]
            for part in (window.a, width / self.scale, window.near, window.sign * self.scale)
        )
        offset, variance = _moments_by_quadrature(a, width)
        return cells, near + step * offset, variance * step**2

    def mean(self) -> Array:
        if self.lower is None and self.upper is None:
            return self.location
        with np.errstate(divide="ignore", invalid="ignore"):
            mean = self.location + self._window.sign * self.scale * self._window.mean()
        if self._by_quadrature:
            cells, mean[cells], _ = self._by_quadrature
        return mean

    def variance(self) -> Array:
        if self.lower is None and self.upper is None:
            return np.broadcast_to(self.scale**2, self.location.shape)
        with np.errstate(divide="ignore", invalid="ignore"):
            variance = (1 + self._window.extra_square() - self._window.mean() ** 2) * self.scale**2
        if self._by_quadrature:
            cells, _, variance[cells] = self._by_quadrature
        return variance

    def _cdf_and_density(self, y: Array | float) -> tuple[Array, Array]:
        window = self._window
        excess = np.clip(window.excess(np.clip(y, *self.limits)), -OUT_OF_REACH, OUT_OF_REACH)
        tail, decay = window.tail(excess)
        below = np.where(window.sign > 0, window.near_tail - tail, tail - window.far_tail)
        return np.clip(below / window.mass, 0, 1), decay / (ROOT_TWO_PI * self.scale * window.mass)

    def cdf(self, y: Array | float, inclusive: bool = True) -> Array:
        return self._cdf_and_density(y)[0]

    def ppf(self, probability: Array | float) -> Array:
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
