"""Partial centring of effects that are correlated within each level."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

import numpy as np
from scipy import sparse

from bayes_estimators.arrays import NUMPY, Array, Ops, Tensor
from bayes_estimators.model.segment import Conditions, PseudoLikelihood, Segment
from bayes_estimators.priors.correlated import Correlated


class Coupling(NamedTuple):
    """The likelihood's curvature between the fixed coefficients and the levels' effects."""

    matrix: Array  # (vectors, fixed, effects * levels)
    fixed: Array  # (vectors, fixed), at which the pseudo-likelihood was fitted


class _Column[T: Tensor](NamedTuple):
    """One column of each level's Cholesky factor, and that element of the solved shift."""

    pivot: T
    below: T | None
    shift: T


@dataclass(frozen=True)
class CorrelatedSegment(Segment):
    """Its pseudo-likelihood has a matrix for each level, and follows the fixed coefficients.

    With u = L v for the prior's root L, a level's v has the precision I + L' H L = C C', where H is
    the pseudo-likelihood's. What is sampled is C' (v - mean). Under normal noise that is exactly
    standard normal whatever the other parameters are, as if the levels were integrated out.

    Arrays are ``(batch, vectors, effects, levels)``, and matrices have a second axis of effects.
    """

    coupling: Coupling | None = None

    @property
    def _prior(self) -> Correlated:
        return cast(Correlated, self.prior)

    @property
    def axes(self) -> tuple[int, int, int]:
        """The numbers of vectors, effects and levels."""
        return self.shape[0], len(self._prior.sizes), self._prior.sizes[0]

    def fitted(
        self, u: Array, gradient: Array, precision: Array, coupling: Coupling | None
    ) -> CorrelatedSegment:
        """Take the log likelihood's slope and curvature at `u`, after `Parameters.centred`."""
        assert self.centring is not None
        shift = np.einsum("vabl,vbl->val", precision, u.reshape(self.axes))
        means = self.centring.noise_means
        if means is not None and means.shape[1] > 1:  # a level's rows are those of its intercept
            means = means[:, : self.axes[2]]
        centring = PseudoLikelihood(precision, shift + gradient.reshape(self.axes), means)
        return replace(self, centring=centring, coupling=coupling)

    def _factorise[T: Tensor](self, xp: Ops[T], root: T, given: Conditions[T]) -> list[_Column[T]]:
        assert self.centring is not None
        n_vectors, n, n_levels = self.axes
        precision: Any = self.centring.precision
        shift: Any = self.centring.shift[None]
        if self.coupling is not None and given.fixed is not None:
            moved = given.fixed - self.coupling.fixed
            pulls = [moved[:, v] @ self.coupling.matrix[v] for v in range(n_vectors)]
            shift = shift - xp.reshape(xp.concat(pulls, axis=-1), (-1, *self.axes))
        half = _transposed_times(root, xp.reshape(precision, (1, -1, n, n_levels)))
        whole = _transposed_times(root, xp.reshape(half, (-1, n_vectors, n, n * n_levels)))
        matrix = xp.reshape(whole, (-1, n_vectors, n, n, n_levels))
        shift = _transposed_times(root, shift)
        if given.drift is not None:
            sharpness = self.sharpness(xp, given.drift)[:, None, None]
            matrix, shift = matrix * sharpness[:, None], shift * sharpness
        columns = []
        for remaining in reversed(range(n)):
            pivot = xp.sqrt(1 + xp.maximum(matrix[:, :, 0, :1], 0.0))  # rounding may go below
            below = matrix[:, :, 0, 1:] / pivot if remaining else None
            columns.append(_Column(pivot, below, shift[:, :, :1] / pivot))
            if below is not None:
                shift = shift[:, :, 1:] - below * columns[-1].shift
                matrix = matrix[:, :, 1:, 1:] - below[:, :, None] * below[:, :, :, None]
        return columns

    def unpack[T: Tensor](
        self, xp: Ops[T], sampled: T, hyper: T, given: Conditions[T]
    ) -> tuple[T, T]:
        root, z = self._prior.root(xp, hyper), xp.reshape(sampled, (-1, *self.axes))
        columns = self._factorise(xp, root, given)
        v = _solve(xp, columns, [c.shift + z[:, :, k : k + 1] for k, c in enumerate(columns)])
        pivots = xp.concat([column.pivot for column in columns], axis=2)
        log_density = xp.reshape(-0.5 * v * v - xp.log(pivots), sampled.shape)
        hyperprior = xp.sum(self.prior.log_hyperprior(xp, hyper), axis=-1)
        return xp.reshape(_times(root, v), sampled.shape), xp.sum(log_density, axis=-1) + hyperprior

    def pack(self, u: Array, hyper: Array, given: Conditions[Array]) -> Array:
        root = self._prior.root(NUMPY, hyper)
        v, parts = _times(np.linalg.inv(root), u.reshape(-1, *self.axes)), []
        for k, (pivot, below, shift) in enumerate(self._factorise(NUMPY, root, given)):
            column = pivot if below is None else np.concatenate([pivot, below], axis=2)
            parts.append(np.sum(column * v[:, :, k:], axis=2, keepdims=True) - shift)
        return np.concatenate(parts, axis=2).reshape(u.shape)

    def reach(self, hyper: Array) -> float:
        """Leave that to `linearised`."""
        return 1.0

    def log_marginal(self, hypers: Array) -> Array:
        columns = self._factorise(NUMPY, self._prior.root(NUMPY, hypers), Conditions())
        return np.sum([c.shift**2 / 2 - np.log(c.pivot) for c in columns], axis=(0, 2, 3, 4))

    def linearised(self, hyper: Array) -> tuple[Any, Any]:
        """Return two sparse matrices over the coefficients.

        One has their derivatives in what is sampled, and the other what the correlations add to
        the prior's precision.
        """
        (n_vectors, n, n_levels), root = self.axes, self._prior.root(NUMPY, hyper[None])
        columns = self._factorise(NUMPY, root, Conditions())
        units = np.eye(n)[..., None, None, None] * np.ones((n_vectors, 1, n_levels))
        blocks = _times(root, _solve(NUMPY, columns, list(units)))  # (sampled, vectors, ...)
        index = np.arange(blocks[0].size).reshape(self.axes)
        rows, sampled = np.broadcast_arrays(index, index.swapaxes(0, 1)[:, :, None])
        inverse = np.linalg.inv(root[0])
        extra = inverse.T @ inverse - np.diag(np.exp(-2 * hyper[:n]))
        return (
            sparse.csr_array((blocks.ravel(), (rows.ravel(), sampled.ravel()))),
            sparse.kron(np.kron(np.eye(n_vectors), extra), sparse.eye_array(n_levels), "csr"),
        )


def _times[T: Tensor](matrix: T, x: T) -> T:
    """Multiply the third of four axes, as a sum of slices that XLA can fuse."""
    terms = [matrix[:, None, :, k, None] * x[:, :, k : k + 1] for k in range(matrix.shape[-1])]
    return sum(terms[1:], terms[0])


def _transposed_times[T: Tensor](matrix: T, x: T) -> T:
    terms = [matrix[:, None, k, :, None] * x[:, :, k : k + 1] for k in range(matrix.shape[-1])]
    return sum(terms[1:], terms[0])


def _solve[T: Tensor](xp: Ops[T], columns: list[_Column[T]], right: list[T]) -> T:
    """Divide by the transposed Cholesky factor."""
    result = right[-1] / columns[-1].pivot
    for column, value in zip(columns[-2::-1], right[-2::-1], strict=True):
        rest = xp.sum(result * column.below, axis=2, keepdims=True)
        result = xp.concat([(value - rest) / column.pivot, result], axis=2)
    return result
