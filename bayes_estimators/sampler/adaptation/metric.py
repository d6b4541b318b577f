"""Metrics, as the change of coordinates that makes the posterior near a standard normal in z."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bayes_estimators.arrays import Array, Tensor
from bayes_estimators.sampler import constants

type Project[T] = Callable[[T, Array], T]  # rows @ matrix.T
_TINY = 1e-12  # the least variance, which keeps a chain that never moved from dividing by 0


def _inner[T: Tensor](rows: T, matrix: Array) -> T:
    return rows @ matrix.T


@dataclass(frozen=True)
class Dense:
    """theta = centre + z factor."""

    centre: Array
    factor: Array

    def unwhiten[T: Tensor](self, z: T, project: Project[T] = _inner) -> T:
        """Map rows of z to parameter vectors."""
        return z @ self.factor + self.centre

    def pull_back[T: Tensor](self, gradient: T, project: Project[T]) -> T:
        """Map rows of derivatives in the parameters to derivatives in z."""
        return project(gradient, self.factor)

    def whiten(self, theta: Array) -> Array:
        """Undo `unwhiten`."""
        return np.linalg.solve(self.factor.T, (theta - self.centre).T).T

    def refined(self, z: Array, gradients: Array) -> Dense:
        """Correct the metric from draws and the log density's gradients there.

        The new covariance is the geometric mean of cov(z) and the inverse of cov(gradients), as
        in nutpie. Both are shrunk towards their diagonals according to how few the draws are.
        """
        scale, shift = _diagonal_correction(z, gradients)
        n, size = z.shape
        pair = [np.atleast_2d(np.cov(part.T)) for part in (z / scale, gradients * scale)]
        trust = n / (n + constants.SHRINKAGE_DRAWS * size)
        spread, bend = (trust * c + (1 - trust) * np.diag(np.diag(c) + _TINY) for c in pair)
        lower = np.linalg.cholesky(spread)
        values, vectors = np.linalg.eigh(lower.T @ bend @ lower)
        correction = (lower @ vectors * np.maximum(values, _TINY) ** -0.25).T * scale
        return Dense(self.unwhiten(shift), correction @ self.factor)


@dataclass(frozen=True)
class LowRank:
    """Scale by `inner`, stretch along a few orthonormal `directions`, and scale by `outer`."""

    centre: Array
    outer: Array
    directions: Array  # (rank, size)
    stretch: Array
    inner: Array

    @classmethod
    def from_curvature(
        cls, centre: Array, diagonal: Array, dot: Callable[[Array], Array], rank: int
    ) -> LowRank:
        """Keep the diagonal, and the directions that it describes worst (by block Lanczos)."""
        size, outer = len(centre), diagonal**-0.5
        width = min(rank, constants.LANCZOS_SIZE)
        block = np.random.default_rng(0).standard_normal((width, size))
        basis, images = np.empty((2, 0, size))
        for _ in range(min(constants.LANCZOS_SIZE, size // width)):
            for _ in range(2):
                block = np.linalg.qr((block - block @ basis.T @ basis).T)[0].T
            basis = np.vstack([basis, block])
            block = np.array([outer * dot(outer * row) for row in block])
            images = np.vstack([images, block])
        projected = basis @ images.T
        values, vectors = np.linalg.eigh((projected + projected.T) / 2)
        stretch = np.maximum(np.abs(values), _TINY) ** -0.5
        worst = np.argsort(-np.abs(np.log(stretch)))[:rank]
        directions = vectors[:, worst].T @ basis
        return cls(centre, outer, directions, stretch[worst], np.ones(size))

    def unwhiten[T: Tensor](self, z: T, project: Project[T] = _inner) -> T:
        """Map rows of z to parameter vectors."""
        return self._stretch(z * self.inner, self.stretch, project) * self.outer + self.centre

    def pull_back[T: Tensor](self, gradient: T, project: Project[T]) -> T:
        """Map rows of derivatives in the parameters to derivatives in z."""
        return self._stretch(gradient * self.outer, self.stretch, project) * self.inner

    def _stretch[T: Tensor](self, rows: T, factors: Array, project: Project[T]) -> T:
        return rows + (project(rows, self.directions) * (factors - 1)) @ self.directions

    def whiten(self, theta: Array) -> Array:
        """Undo `unwhiten`."""
        z = (theta - self.centre) / self.outer
        return self._stretch(z, 1 / self.stretch, _inner) / self.inner

    def refined(self, z: Array, gradients: Array) -> LowRank:
        """Correct each coordinate's scale from draws and the log density's gradients there."""
        scale, shift = _diagonal_correction(z, gradients)
        return replace(self, centre=self.unwhiten(shift), inner=self.inner * scale)


type Metric = Dense | LowRank


def _diagonal_correction(z: Array, gradients: Array) -> tuple[Array, Array]:
    """Return each coordinate's scale and centre; for a normal both are exact from any two draws."""
    variance = (z.std(axis=0) + _TINY**0.5) / (gradients.std(axis=0) + _TINY**0.5)
    return np.sqrt(variance), z.mean(axis=0) + variance * gradients.mean(axis=0)
