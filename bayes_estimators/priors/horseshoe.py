"""The regularised horseshoe of Piironen and Vehtari (2017)."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayes_estimators.arrays import Array, Ops, Tensor
from bayes_estimators.priors.base import TfpForm
from bayes_estimators.priors.normal import Normal
from bayes_estimators.saving import saved_as


@saved_as("horseshoe", "df", "global_scale", "follows_noise")
@dataclass(frozen=True)
class Horseshoe(Normal):
    """Normal with precision 1 / (tau lambda_j)^2 + 1 / c^2; `hyper` is log(tau, c, lambda).

    tau ~ HalfCauchy(global_scale), lambda_j ~ HalfCauchy(1) and c^2 ~ InvGamma(df / 2, df / 2),
    so that a coefficient which escapes the shrinkage has a Student-t prior of unit scale. In a
    regression `global_scale` is proportional to sigma, if it `follows_noise`.
    """

    df: float
    global_scale: float
    follows_noise: bool = True

    @classmethod
    def for_rows(cls, df: float, n_rows: float) -> Horseshoe:
        """Scale tau by 1 / sqrt(n), which holds the expected share of signals near a tenth."""
        return cls(df, 0.2 / n_rows**0.5)

    @property
    def is_spherical(self) -> bool:
        return False

    @property
    def scale_names(self) -> tuple[str, ...]:
        return ("global_scale", "slab_scale")

    def initial_hyper(self, n_coefficients: int) -> Array:
        return np.r_[np.log(self.global_scale), np.zeros(1 + n_coefficients)]

    def hyper_for(self, u: Array) -> Array:
        local = np.maximum(1, np.abs(u) / self.global_scale)
        slab = np.sqrt((self.df + u @ u) / (self.df + np.sum(local > 1)))
        return np.log(np.r_[self.global_scale, slab, local])

    @property
    def noise_scaled(self) -> tuple[str, ...]:
        return ("global_scale",) if self.follows_noise else ()

    def given_noise(self, sigma: Any) -> Horseshoe:
        return replace(self, global_scale=self.global_scale * sigma) if self.follows_noise else self

    def precision[T: Tensor](self, xp: Ops[T], hyper: T) -> T:
        return xp.exp(-2 * (hyper[..., :1] + hyper[..., 2:])) + xp.exp(-2 * hyper[..., 1:2])

    def log_hyperprior[T: Tensor](self, xp: Ops[T], hyper: T) -> T:
        log_slab = hyper[..., 1:2]
        parts = [
            _log_half_cauchy(xp, hyper[..., :1] - xp.log(self.global_scale)),
            -self.df * (log_slab + 0.5 * xp.exp(-2 * log_slab)),
            _log_half_cauchy(xp, hyper[..., 2:]),
        ]
        return xp.concat(parts, axis=-1)

    def tfp_form(self, tfp: Any, shape: tuple[int, ...]) -> TfpForm:
        tfd, half_df = tfp.distributions, np.float64(self.df / 2)
        hyperpriors = {
            "global_scale": tfd.HalfCauchy(np.float64(0), self.global_scale),
            "slab_scale": tfp.bijectors.Invert(tfp.bijectors.Square())(
                tfd.InverseGamma(half_df, half_df)
            ),
            "local_scale": tfd.HalfCauchy(0.0, np.ones(shape)),
        }
        return super().tfp_form(tfp, shape)._replace(hyperpriors=hyperpriors)


def _log_half_cauchy[T: Tensor](xp: Ops[T], log_value: T) -> T:
    """Return the log density of the logarithm of a standard half-Cauchy variable."""
    size = xp.abs(log_value)
    return -size - xp.log(1 + xp.exp(-2 * size))
