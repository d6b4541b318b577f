"""Any unit-scale prior, with its scale inferred."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayes_estimators.arrays import Array, Ops, Tensor
from bayes_estimators.priors.base import Prior, TfpForm, log_half_normal
from bayes_estimators.saving import saved_as


@saved_as("learned", "base", "hyperprior_scale", "name")
@dataclass(frozen=True)
class Learned(Prior):
    """`base` times a scale ~ HalfNormal(hyperprior_scale), whose logarithm leads `hyper`."""

    base: Prior
    hyperprior_scale: float
    name: str

    def log_density[T: Tensor](self, xp: Ops[T], u: T) -> T:
        return self.base.log_density(xp, u)

    @property
    def is_spherical(self) -> bool:
        return self.base.is_spherical

    def derivatives(self, u: Array) -> tuple[Array, Array]:
        return self.base.derivatives(u)

    def smoothed(self) -> Prior:
        return replace(self, base=self.base.smoothed())

    @property
    def scale_names(self) -> tuple[str, ...]:
        return (self.name, *self.base.scale_names)

    def initial_hyper(self, n_coefficients: int) -> Array:
        return np.r_[np.log(0.4 * self.hyperprior_scale), self.base.initial_hyper(n_coefficients)]

    def hyper_for(self, u: Array) -> Array:
        scale = likeliest_scale(u, self.hyperprior_scale)
        return np.r_[np.log(scale), self.base.hyper_for(u / scale)]

    @property
    def noise_scaled(self) -> tuple[str, ...]:
        return self.base.noise_scaled

    def given_noise(self, sigma: Any) -> Prior:
        return replace(self, base=self.base.given_noise(sigma))

    def precision[T: Tensor](self, xp: Ops[T], hyper: T) -> T:
        return xp.exp(-2 * hyper[..., :1]) * self.base.precision(xp, hyper[..., 1:])

    def log_hyperprior[T: Tensor](self, xp: Ops[T], hyper: T) -> T:
        own = log_half_normal(xp, hyper[..., :1], self.hyperprior_scale)
        return xp.concat([own, self.base.log_hyperprior(xp, hyper[..., 1:])], axis=-1)

    def tfp_form(self, tfp: Any, shape: tuple[int, ...]) -> TfpForm:
        scaled, hyperpriors, _ = self.base.tfp_form(tfp, shape)
        own = tfp.distributions.HalfNormal(np.float64(self.hyperprior_scale))
        return TfpForm(scaled, {self.name: own, **hyperpriors})


def likeliest_scale(u: Array, hyperprior_scale: float) -> float:
    """Return the mode of a half-normal scale's logarithm, given normal coefficients."""
    size, n = max(float(np.linalg.norm(u)), 1e-3 * hyperprior_scale), len(u) - 1
    return size * np.sqrt(2 / (n + np.hypot(n, 2 * size / hyperprior_scale)))  # a quadratic's root
