"""The half-normal prior of the noise scale."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_estimators.arrays import Array, Ops, Tensor
from bayes_estimators.priors.base import Prior, TfpForm, log_half_normal


@dataclass(frozen=True)
class Noise(Prior):
    """The coefficient is log(sigma), where sigma - floor ~ HalfNormal(scale).

    The floor stands for the rounding of y. Without it an exact fit has no posterior: the
    likelihood grows without limit as sigma shrinks.
    """

    scale: float
    floor: float

    def log_density[T: Tensor](self, xp: Ops[T], u: T) -> T:
        return log_half_normal(xp, u, self.scale)

    @property
    def is_transformed(self) -> bool:
        return True

    def value[T: Tensor](self, xp: Ops[T], u: T) -> T:
        return xp.log(self.floor + xp.exp(u))

    def coordinate(self, value: Array) -> Array:
        return np.log(np.maximum(np.exp(value) - self.floor, self.floor))

    def log_jacobian[T: Tensor](self, xp: Ops[T], u: T) -> T:
        return u

    def tfp_form(self, tfp: Any, shape: tuple[int, ...]) -> TfpForm:
        """Describe sigma itself, with no floor."""
        return TfpForm(lambda scale: tfp.distributions.HalfNormal(self.scale * scale), {})
