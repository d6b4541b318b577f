"""Normal coefficients in consecutive blocks, each with a learned scale."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bayes_estimators.arrays import Array, Ops, Tensor
from bayes_estimators.priors.base import TfpForm, log_half_normal
from bayes_estimators.priors.learned import likeliest_scale
from bayes_estimators.priors.normal import Normal


@dataclass(frozen=True)
class Blockwise(Normal):
    """Each block's scale is half-normal, and `hyper` leads with their logarithms.

    Several vectors of coefficients, one for each class, share the scales.
    """

    sizes: tuple[int, ...]
    hyperprior_scales: Array
    names: tuple[str, ...]
    n_vectors: int = 1

    def repeated(self, n_vectors: int) -> Self:
        return replace(self, n_vectors=n_vectors)

    @property
    def scale_names(self) -> tuple[str, ...]:
        return self.names

    @property
    def n_fitted(self) -> int:
        return len(self.sizes)

    @property
    def _membership(self) -> Array:
        """``(blocks, coefficients)``."""
        return np.tile(np.repeat(np.eye(len(self.sizes)), self.sizes, axis=1), self.n_vectors)

    def initial_hyper(self, n_coefficients: int) -> Array:
        return self._padded(np.log(0.4 * self.hyperprior_scales))

    def hyper_for(self, u: Array) -> Array:
        pairs = zip(self._membership > 0, self.hyperprior_scales, strict=True)
        return self._padded(np.log([likeliest_scale(u[block], scale) for block, scale in pairs]))

    def _padded(self, log_scales: Array) -> Array:
        return np.pad(log_scales, (0, self.n_fitted - len(log_scales)))

    def precision[T: Tensor](self, xp: Ops[T], hyper: T) -> T:
        return (xp.exp(-2 * hyper[..., None, : len(self.sizes)]) @ self._membership)[..., 0, :]

    def log_hyperprior[T: Tensor](self, xp: Ops[T], hyper: T) -> T:
        return log_half_normal(xp, hyper, self.hyperprior_scales)

    def log_top_level(self, u: Array, hyper: Array) -> Array:
        return -0.5 * np.sum((np.exp(hyper) / self.hyperprior_scales) ** 2, axis=1)

    def tfp_form(self, tfp: Any, shape: tuple[int, ...]) -> TfpForm:
        hyperpriors = {self.names[0]: tfp.distributions.HalfNormal(self.hyperprior_scales)}
        return super().tfp_form(tfp, shape)._replace(hyperpriors=hyperpriors)
