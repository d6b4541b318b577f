"""A constraining transform for the rows that act as hard constraints.

A class label or a censored outcome says only that a row's predictor is on one side of a value. If
the row is thousands of scales out in some column, the posterior ends there in a cliff that no step
size can follow. As for any bounded parameter, the sampler then moves in an unconstrained
coordinate. It is an exact change of variables.
"""

from dataclasses import dataclass

import numpy as np

from bayes_estimators.arrays import Array, Ops, Tensor


@dataclass(frozen=True)
class Constraints:
    """Margins ``normals @ vector + offsets``, which the likelihood keeps above about `-softness`.

    Each margin is in its posterior standard deviations, and each of `directions` moves one alone.
    """

    normals: Array  # (constraints, size)
    offsets: Array
    directions: Array  # (constraints, size)
    softness: Array

    def apply[T: Tensor](self, xp: Ops[T], vectors: T) -> tuple[T, T]:
        """Pass each margin through a leaky softplus; also return the log Jacobian."""
        free = xp.sum(vectors[:, None] * self.normals, axis=-1) + self.offsets
        positive = 0.5 * (free + xp.abs(free)) + xp.log1p(xp.exp(-xp.abs(free)))
        margin = positive + self.softness * (free - xp.log(self.softness))
        moved = vectors + xp.sum((margin - free)[..., None] * self.directions, axis=1)
        return moved, xp.sum(xp.log(xp.exp(free - positive) + self.softness), axis=-1)

    def inside(self, vector: Array, gradient: Array) -> Array:
        """Return a typical unconstrained vector, from a mode and the slope of the other rows."""
        margin = self.normals @ vector + self.offsets
        room = 1 / (1 + np.maximum(-self.directions @ gradient, 0))
        return vector + (np.log(np.expm1(np.maximum(margin, room))) - margin) @ self.directions
