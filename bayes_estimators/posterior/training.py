"""What a fit remembers of its outcomes and weights, which is no row of them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_estimators.arrays import Array
from bayes_estimators.saving import saved_as

_TOLERANCE = 1e-6  # lets a round trip through float32 pass


@saved_as("training", "summary", "logit_shift", "class_weight")
@dataclass(frozen=True)
class Training:
    """`summary` is from `summarise`, or its first element alone."""

    summary: Array
    logit_shift: Array | None = None  # (predictors,), which the class weights add when predicting
    class_weight: Any = None  # the parameter, if it multiplied the rows' weights instead

    def mismatch(self, y: Array, weight: Array) -> str | None:
        """Say how these encoded outcomes and weights differ from the fit's, if they do."""
        own, found = self.summary, summarise(y, weight)
        if abs(found[0] - own[0]) > _TOLERANCE * own[0]:
            return f"The weights total {found[0]:.7g}, and those of the fit totalled {own[0]:.7g}"
        if len(own) > 1:
            size = abs(own[1]) / 8 + own[2]  # the unit of y's rounding
            allowed = _TOLERANCE * np.r_[size, size, [size / own[2] if own[2] else 1] * 2]
            if (np.abs(found - own)[1:] > allowed).any():
                return "The outcomes, or their weights, are not those of the fit"
        return None


def summarise(y: Array, weight: Array) -> Array:
    """Return the total weight, y's mean and mean deviation, and two measures of its shape.

    None changes if the rows are shuffled, or repeated in place of a weight.
    """
    y, share = y[weight > 0], weight[weight > 0] / weight.sum()
    mean = np.clip(y @ share, y.min(), y.max())
    spread = np.abs(y - mean) @ share
    z = (y - mean) / (spread or 1.0)
    return np.array([weight.sum(), mean, spread, np.cos(z) @ share, np.sin(z) @ share])
