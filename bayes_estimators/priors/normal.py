"""The normal prior."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_estimators.arrays import Array, Ops, Tensor
from bayes_estimators.priors.base import Prior, TfpForm
from bayes_estimators.saving import saved_as


@saved_as("normal")
@dataclass(frozen=True)
class Normal(Prior):
    """N(0, 1)."""

    def log_density[T: Tensor](self, xp: Ops[T], u: T) -> T:
        return -0.5 * u * u

    @property
    def is_spherical(self) -> bool:
        return True

    @property
    def is_log_concave(self) -> bool:
        return not self.scale_names

    def derivatives(self, u: Array) -> tuple[Array, Array]:
        return -u, np.ones_like(u)

    def tfp_form(self, tfp: Any, shape: tuple[int, ...]) -> TfpForm:
        return TfpForm(lambda scale: tfp.distributions.Normal(0.0, scale), {})
