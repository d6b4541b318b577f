"""Multivariate normal effects, correlated as in Lewandowski, Kurowicka and Joe (2009)."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_estimators.arrays import NUMPY, Array, Ops, Tensor
from bayes_estimators.priors.base import TfpForm
from bayes_estimators.priors.blockwise import Blockwise

CONCENTRATION = 2.0  # the density of a correlation matrix is its determinant to one power less


@dataclass(frozen=True)
class Correlated(Blockwise):
    """Each block is one effect of every level, and a level's effects are correlated.

    After the scales, `hyper` has the inverse hyperbolic tangents of the canonical partial
    correlations. `precision` is that of each coefficient alone.
    """

    mixing: Array | None = None  # upper triangular; `tfp_form` applies it to a level's effects

    @property
    def n_fitted(self) -> int:
        return math.comb(len(self.sizes) + 1, 2)

    def root[T: Tensor](self, xp: Ops[T], hyper: T) -> T:
        """Return the covariance's Cholesky factor, ``(batch, effects, effects)``."""
        n = len(self.sizes)
        places = np.eye(n * n)[np.ravel_multi_index(np.tril_indices(n, -1), (n, n))]
        angles = xp.reshape(hyper[:, n:] @ places, (-1, n))
        log_sech = _log_sech(xp, angles)
        partial = xp.reshape(xp.exp(angles + log_sech) - 1, (-1, n, n)) + np.eye(n)
        unexplained = xp.reshape(log_sech @ np.tri(n, k=-1).T, (-1, n, n))
        return partial * xp.exp(unexplained + hyper[:, :n, None])

    def log_hyperprior[T: Tensor](self, xp: Ops[T], hyper: T) -> T:
        n = len(self.sizes)
        powers = 2 * CONCENTRATION + n - 2 - np.tril_indices(n, -1)[1]
        scales = super().log_hyperprior(xp, hyper[..., :n])
        return xp.concat([scales, _log_sech(xp, hyper[..., n:]) * powers], axis=-1)

    def log_top_level(self, u: Array, hyper: Array) -> Array:
        n = len(self.sizes)
        log_determinant = 2 * _log_sech(NUMPY, hyper[:, n:]).sum(axis=1)
        return super().log_top_level(u, hyper[:, :n]) + (CONCENTRATION - 1) * log_determinant

    def tfp_form(self, tfp: Any, shape: tuple[int, ...]) -> TfpForm:
        tfd, (*outputs, n, n_levels) = tfp.distributions, shape

        def given(scales: Tensor, root: Tensor) -> Any:
            one = tfd.MultivariateNormalTriL(scale_tril=scales[:, None] * root)
            if self.mixing is not None:
                one = tfp.bijectors.ScaleMatvecTriL(self.mixing.T, adjoint=True)(one)
            swap = tfp.bijectors.Transpose(rightmost_transposed_ndims=2)
            return swap(tfd.Sample(one, (*outputs, n_levels)))

        scaled, hyperpriors, _ = super().tfp_form(tfp, shape)
        root = tfd.CholeskyLKJ(n, np.float64(CONCENTRATION))
        return TfpForm(scaled, hyperpriors | {self.names[1]: root}, given)


def _log_sech[T: Tensor](xp: Ops[T], x: T) -> T:
    return math.log(2) - xp.abs(x) - xp.log1p(xp.exp(-2 * xp.abs(x)))
