"""The Laplace prior, whose mode is the lasso."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_estimators.arrays import Array, Ops, Tensor
from bayes_estimators.priors.base import Prior, TfpForm
from bayes_estimators.saving import saved_as


@saved_as("laplace")
@dataclass(frozen=True)
class Laplace(Prior):
    """Density proportional to exp(-|u|)."""

    def log_density[T: Tensor](self, xp: Ops[T], u: T) -> T:
        return -xp.abs(u)

    @property
    def is_log_concave(self) -> bool:
        return True

    def derivatives(self, u: Array) -> tuple[Array, Array]:
        # The bounding parabola's curvature turns Newton's method into reweighted ridge steps.
        curvature = 1 / np.maximum(np.abs(u), 1e-12)
        return -u * curvature, curvature

    def smoothed(self) -> Prior:
        return _Hyperbolic()

    def tfp_form(self, tfp: Any, shape: tuple[int, ...]) -> TfpForm:
        return TfpForm(lambda scale: tfp.distributions.Laplace(0.0, scale), {})


class _Hyperbolic(Prior):
    """Laplace's tails with a rounded peak."""

    def log_density[T: Tensor](self, xp: Ops[T], u: T) -> T:
        return -xp.sqrt(1 + u * u)

    def derivatives(self, u: Array) -> tuple[Array, Array]:
        curvature = 1 / np.sqrt(1 + u * u)
        return -u * curvature, curvature
