"""The half-normal prior of the noise scale."""

from dataclasses import dataclass

import numpy as np

from bayes_estimators.arrays import Array, Ops, Tensor
from bayes_estimators.priors.base import Prior, log_half_normal


@dataclass(frozen=True)
class Noise(Prior):
    """The coefficient is log(sigma), where sigma - floor ~ HalfNormal(scale).

    The floor stands for the rounding of y. Without it an exact fit has no posterior: the
    likelihood grows without limit as sigma shrinks.
    """

    scale: float
    floor: float

    def log_density(self, xp: Ops, u: Tensor) -> Tensor:
        return log_half_normal(xp, u, self.scale)

    @property
    def is_transformed(self) -> bool:
        return True

    def value(self, xp: Ops, u: Tensor) -> Tensor:
        return xp.log(self.floor + xp.exp(u))

    def coordinate(self, value: Array) -> Array:
        return np.log(np.maximum(np.exp(value) - self.floor, self.floor))

    def log_jacobian(self, xp: Ops, u: Tensor) -> Tensor:
        return u
