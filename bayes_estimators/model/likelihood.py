"""The weighted log likelihood in float64, with the derivatives that Newton's method needs."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayes_estimators.arrays import NUMPY, Array, chunks
from bayes_estimators.data.design import Design
from bayes_estimators.families.base import Family, Pointwise, Response
from bayes_estimators.runtime.threads import map_in_threads


@dataclass(frozen=True)
class Likelihood:
    """A family on linear predictors.

    The coefficients are flat: each vector for the location in turn, then the one for the log
    scale if there is one. Each vector times its design is a *channel*, and `mixing` combines the
    location's channels into the family's predictors.
    """

    family: Family
    location: Design
    scale: Design | None
    mixing: Array  # (n_predictors, n_vectors): the identity's last rows, each plus `shared`
    response: Response[Array]
    weight: Array
    offset: Array | None = None  # of the only predictor

    @property
    def n_vectors(self) -> int:
        """The number of coefficient vectors for the location."""
        return self.mixing.shape[1]

    @property
    def shared(self) -> Array:
        """The combination of the vectors that every predictor adds to its own."""
        return self.mixing[-1] - np.eye(self.n_vectors)[-1]

    @property
    def designs(self) -> list[Design]:
        """The design of each channel."""
        return [self.location] * self.n_vectors + ([self.scale] if self.scale else [])

    @property
    def work(self) -> int:
        """One evaluation's cost in multiplications; a row's density costs about 30."""
        return sum(design.work + 30 * len(self.weight) for design in self.designs)

    def channels(self, coefficients: Array) -> Array:
        """Return the channels, ``(n_channels, n)``."""
        split = self.n_vectors * self.location.size
        location = self.location.predict(coefficients[:split].reshape(self.n_vectors, -1))
        if self.scale is None:
            return location
        return np.vstack([location, self.scale.predict(coefficients[None, split:])])

    def project(self, scores: Array) -> Array:
        """Map derivatives in the channels to derivatives in the coefficients."""
        location = self.location.project(scores[: self.n_vectors]).ravel()
        return np.append(location, self.scale.project(scores[-1:])) if self.scale else location

    def curvature(self, bends: Callable[[int], Array], n_threads: int = 1) -> Array:
        """Map each channel's second derivatives with all channels to those in the coefficients."""
        designs = self.designs
        edges = np.cumsum([0] + [design.size for design in designs])
        result = np.zeros((edges[-1], edges[-1]))

        def fill(i: int) -> None:
            bend = bends(i)
            for j in range(i, len(designs)):
                block = designs[i].gram(bend[j], designs[j])
                result[edges[i] : edges[i + 1], edges[j] : edges[j + 1]] = block
                result[edges[j] : edges[j + 1], edges[i] : edges[i + 1]] = block.T

        map_in_threads(fill, range(len(designs)), n_threads)
        return result

    def evaluate(self, channels: Array) -> tuple[float, Array]:
        """Return the log likelihood, and its derivatives in the channels."""
        total, scores = 0.0, np.empty_like(channels)
        for rows in chunks(len(self.weight), len(channels), 2**14):
            log_density, d_location, d_log_scale = self._pointwise(channels[:, rows], rows)
            total += log_density[0] @ self.weight[rows]
            scores[: self.n_vectors, rows] = np.dot(self.mixing.T, d_location)
            if self.scale:
                scores[-1:, rows] = d_log_scale
        return total, scores * self.weight

    def _pointwise(self, channels: Array, rows: slice) -> Pointwise[Array]:
        predictors = np.dot(self.mixing, channels[: self.n_vectors])
        return self.family.pointwise(
            NUMPY,
            predictors if self.offset is None else predictors + self.offset[rows],
            channels[-1:] if self.scale else 0.0,
            self.response.take(rows),
        )


class Expansion:
    """The log likelihood near a point. Curvatures are those of its negative."""

    def __init__(self, likelihood: Likelihood, coefficients: Array) -> None:
        self.likelihood = likelihood
        self.channels = likelihood.channels(coefficients)
        self.value, self._scores = likelihood.evaluate(self.channels)

    @functools.cached_property
    def gradient(self) -> Array:
        """The derivatives in the coefficients."""
        return self.likelihood.project(self._scores)

    @functools.cached_property
    def matrix(self) -> Array:
        """The curvature matrix."""
        units = np.eye(len(self.channels))[..., None]
        return self.likelihood.curvature(lambda i: self._bend(units[i]))

    @functools.cached_property
    def diagonal(self) -> Array:
        """The diagonal of `matrix`, without forming it."""
        designs = self.likelihood.designs
        unit = np.eye(len(designs))[..., None]
        return np.concatenate(
            [design.gram_diagonal(self._bend(unit[i])[i]) for i, design in enumerate(designs)]
        )

    @functools.cached_property
    def information(self) -> float:
        """The Fisher information on a predictor, in rows of an unbounded or even outcome."""
        likelihood, rows = self.likelihood, self._row_curvatures().mean(axis=0)
        variance = np.exp(2 * self.channels[-1]) if likelihood.scale else 1.0
        return float(likelihood.family.pseudo_variance * np.sum(rows * variance))

    def noise_means(self) -> Array:
        """Average the log scale's variables over the rows, by what each tells of each weight."""
        location, scale = self.likelihood.location, self.likelihood.scale
        assert scale is not None
        rows = np.abs(self._bend(np.array([[1.0], [0.0]]))[0])
        totals = np.maximum(location.gram_diagonal(rows), np.finfo(float).tiny)
        return np.array([location.gram_diagonal(rows * z) for z in scale.dense]) / totals

    def by_level(self, start: int, axes: tuple[int, int, int], n_fixed: int) -> tuple[Array, Array]:
        """Return the curvature within each level of a grouping, and with the first variables.

        The grouping's variables begin at `start`, and `axes` counts its vectors, effects and
        levels. The results are ``(vectors, effects, effects, levels)`` and ``(vectors, n_fixed,
        effects * levels)``.
        """
        location, (_, n, n_levels) = self.likelihood.location, axes
        own = location.sparse[start - len(location.dense) :][: n * n_levels]
        effects = [own[k * n_levels : (k + 1) * n_levels] for k in range(n)]
        rows = np.abs(self._row_curvatures())
        blocks = np.array([[(one * other) @ rows.T for one in effects] for other in effects])
        crossed = [(own @ (location.dense[:n_fixed] * each).T).T for each in rows]
        return np.moveaxis(blocks, -1, 0), np.array(crossed)

    def dot(self, direction: Array) -> Array:
        """Return ``matrix @ direction``, without forming the matrix."""
        return self.likelihood.project(self._bend(self.likelihood.channels(direction)))

    def _row_curvatures(self) -> Array:
        """Return each row's curvature in each channel of the location."""
        unit = np.eye(len(self.channels))[..., None]
        return np.array([self._bend(unit[i])[i] for i in range(self.likelihood.n_vectors)])

    def _bend(self, move: Array) -> Array:
        """Differentiate the scores along `move`, by a step that is small in each row's scale."""
        size = np.abs(move[: self.likelihood.n_vectors]).max(axis=0)
        if self.likelihood.scale:
            size = np.maximum(size * np.exp(-self.channels[-1]), np.abs(move[-1]))
        step = 1e-3 / np.maximum(size, 1e-100)
        return (self._scores - self.likelihood.evaluate(self.channels + step * move)[1]) / step
