"""The posterior's curvature in the coordinates that are sampled for varying slopes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg, sparse

from bayes_estimators.arrays import NUMPY, Array, Indices
from bayes_estimators.model.correlated import CorrelatedSegment
from bayes_estimators.model.mode import Point
from bayes_estimators.model.parameters import Parameters


@dataclass(frozen=True)
class Conditioned:
    """A point's curvature with the correlations put in, and the slopes' centring applied.

    It has the methods of `Point` that a metric needs. The matrices are sparse.
    """

    point: Point
    jacobian: Any  # of the point's coordinates in the sampled ones
    extra: Any  # the precision that the correlations add
    fixed: Indices  # the coordinates that the slopes follow
    whitened: Indices  # the slopes' own

    @classmethod
    def of(cls, point: Point, parameters: Parameters) -> Conditioned | None:
        """Return None if the model has no varying slopes."""
        if not any(isinstance(segment, CorrelatedSegment) for segment in parameters.location):
            return None
        point, size = Point(point.objective, point.u), len(point.u)  # with no borrowed curvature
        pick, places = sparse.eye_array(size, format="csr"), np.arange(float(size))[None]
        parts = [part[0].astype(int) for part in parameters.split(NUMPY, places)[0]]
        n_vectors = parameters.location[0].shape[0]
        first = [part.reshape(n_vectors, -1) for part in parts[: parameters.n_fixed]]
        fixed = np.hstack([np.empty((n_vectors, 0), int), *first]).ravel()
        jacobian, extra, whitened = pick, 0 * pick, np.empty(0, int)
        for segment, own, hyper in zip(
            parameters.location, parts, point.objective.hypers, strict=False
        ):
            if not isinstance(segment, CorrelatedSegment):
                continue
            (root, precision), rows = segment.linearised(hyper), pick[own]
            jacobian = jacobian - rows.T @ rows + rows.T @ root @ rows
            extra, whitened = extra + rows.T @ precision @ rows, np.r_[whitened, own]
            if segment.coupling is not None:
                crossed = linalg.block_diag(*segment.coupling.matrix).T * point.slope[fixed]
                jacobian -= rows.T @ sparse.csr_array(root @ (root.T @ crossed)) @ pick[fixed]
        return cls(point, jacobian, extra, fixed, whitened)

    def matrix(self) -> Array:
        """Return the curvature matrix."""
        return self.jacobian.T @ (self.jacobian.T @ (self.point.matrix() + self.extra)).T

    def dot(self, direction: Array) -> Array:
        """Return ``matrix() @ direction`` without forming the matrix."""
        move = self.jacobian @ direction
        return self.jacobian.T @ (self.point.dot(move) + self.extra @ move)

    def diagonal(self) -> Array:
        """Return the diagonal of `matrix`."""
        result = self.point.diagonal()
        result[self.whitened] = 1
        for at in self.fixed:
            result[at] = abs(self.dot(np.eye(1, len(result), at)[0])[at])
        return result
