"""The standard normal's upper tail, rescaled so that it never underflows."""

import math

from bayes_estimators.arrays import Ops, Tensor

ROOT_TWO_PI = math.sqrt(2 * math.pi)
LOG_ROOT_TWO_PI = math.log(ROOT_TWO_PI)
# This many standard deviations out, a bound changes no digit; stopping here keeps infinity out.
OUT_OF_REACH = 37.0


def positive_tail[T: Tensor](xp: Ops[T], t: T, decay: T) -> T:
    """Return P(Z > t) exp(c^2 / 2) for t >= 0, given decay = exp((c^2 - t^2) / 2)."""
    return 0.5 * xp.erfcx(t * math.sqrt(0.5)) * decay


def scaled_tail[T: Tensor](xp: Ops[T], t: T, decay: T) -> T:
    """Extend `positive_tail` to negative t, where c must be 0."""
    smaller = positive_tail(xp, xp.abs(t), decay)
    return xp.where(t > 0, smaller, 1 - smaller)


def own_decay[T: Tensor](xp: Ops[T], t: T) -> T:
    """Return the `decay` of `scaled_tail` for c = max(t, 0), the largest scaling allowed."""
    negative = xp.minimum(t, 0.0)
    return xp.exp(-0.5 * negative * negative)
