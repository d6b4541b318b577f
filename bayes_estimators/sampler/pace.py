"""From a tuned step to the step and the stride that the chains take.

NUTS computes about twice as much of a trajectory as a draw moves along. It wastes least when the
first stride is long enough to be the whole move, so the tree's points are set a quarter period
apart, with as many steps between them as the posterior needs.
"""

import math
from typing import NamedTuple

from bayes_estimators.sampler.group import LONGEST_STEP

NORMAL_STEP = 1.6  # from this one up, a stride is a single step
_SPAN = 1.85  # of a stride: a quarter period, and a margin for the longer periods of skewed tails
_MARGIN = 0.9  # a stride's end is taken or refused alone, so it needs more accuracy
# Each of these rises in energy, met while tuning, adds a step to the stride. They come from steep
# regions too rarely visited to move the mean acceptance, in which a longer run would diverge.
_WARNINGS = (8.0, 200.0, 5000.0)


class Pace(NamedTuple):
    """The integrator's step, and how many of them lie between the tree's points."""

    step: float
    stride: int


def safe_step(tuned: float, worst_error: float) -> float:
    """Shorten a tuned step for use in strides."""
    if tuned >= NORMAL_STEP:
        return tuned
    return _SPAN / (_SPAN / (_MARGIN * tuned) + sum(worst_error > rise for rise in _WARNINGS))


def whole_stride(step: float, longest_stride: int) -> Pace:
    """Round a step down, so that a whole number of them spans a stride, or a half of one, ..."""
    if step >= NORMAL_STEP:
        return Pace(LONGEST_STEP, 1)
    span = _SPAN
    while span > step * longest_stride:
        span /= 2
    stride = math.ceil(span / step)
    return Pace(span / stride, stride)
