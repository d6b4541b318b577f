"""The few rows whose likelihood is a steep wall, so that the integrator can take them finely.

A row that is nearly alone in using some feature is fitted almost perfectly, and its predictor
swings widely. The posterior is then flat up to the point where the row would be missed, and falls
steeply there. Such rows set the step for all the others, though their own force costs little.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg import lapack

from bayes_estimators.arrays import Array, Tensor
from bayes_estimators.families.base import Family, Response
from bayes_estimators.model.build import Model
from bayes_estimators.sampler.metric import Dense, Metric
from bayes_estimators.tensors import TENSORFLOW, project, tf

_N_PROBES = 48
_STEEP = 2.0  # a force that varies less than this is no wall; a standard normal's varies by 1
_PROMINENCE = 4.0  # walls pay if the steepest row is this many times as steep as any left out
_SUBSTEPS = (3, 16)  # the fewest and the most
_SUBSTEP_SHARE = 0.65  # of the number that would make the steepest row as gentle as the rest
_COST_SHARE = 0.15  # of a whole gradient, for one substep
_FIXED_COST = 20_000  # of a substep, in multiplications


@dataclass(frozen=True)
class Walls:
    """Some rows' predictors, as a linear function of the leading elements of z."""

    family: Family
    rows: Array
    centre: Array  # (n_predictors, rows)
    matrix: Array  # (elements, n_predictors * rows)
    response: Response
    weight: Array
    n_substeps: Array

    def __call__(self, z: Tensor) -> Tensor:
        """Return these rows' part of the log density's gradient."""
        (n_chains, size), width = z.shape, self.matrix.shape[0]
        location = self.centre + tf.reshape(z[:, :width] @ self.matrix, (-1, *self.centre.shape))
        log_scale = tf.zeros((), z.dtype)
        scores = self.family.pointwise(TENSORFLOW, location, log_scale, self.response).d_location
        force = project(tf.reshape(scores * self.weight, (n_chains, -1)), self.matrix)
        return tf.pad(force, [[0, 0], [0, size - width]])

    def scaled_in(self, density: Any, factor: Tensor) -> Any:
        """Return the `Density` with these rows' weights multiplied."""
        weight = density.data.weight
        flat = tf.reshape(weight, [-1])
        flat = tf.tensor_scatter_nd_update(flat, self.rows[:, None], factor * self.weight[0])
        return replace(density, data=replace(density.data, weight=tf.reshape(flat, weight.shape)))


def find_walls(model: Model, metric: Metric, always: bool) -> tuple[Metric, Walls | None]:
    """Take as many of the steepest rows as cost little, and turn the metric's axes to suit them.

    Unless `always`, there are no walls if no row stands out.
    """
    likelihood, size = model.likelihood, model.parameters.size
    budget = _COST_SHARE * likelihood.work - _FIXED_COST
    most = min(budget / (len(likelihood.mixing) * (size + 30)), len(likelihood.weight) / 8)
    count = next((count for count in (256, 128, 64, 32, 16) if count <= most), 0)
    if not (count and model.is_linear):
        return metric, None
    swing, change = _variation(model, metric)
    steepness = swing * change
    steepest, rest = np.sort(steepness)[::-1][[0, count]]
    if not (always or steepest > max(_STEEP, _PROMINENCE * rest)):
        return metric, None
    # Of two rows whose forces vary alike, the one that swings further meets its wall more abruptly.
    rows = np.argsort(-steepness * swing)[:count]
    slopes = np.kron(likelihood.mixing, likelihood.location.rows(rows))
    centre, matrix = slopes @ metric.centre, metric.pull_back(slopes, np.inner).T
    if isinstance(metric, Dense) and len(slopes) < size:
        *reflectors, _ = lapack.dgeqrt(min(32, len(slopes)), matrix)
        turned = lapack.dgemqrt(*reflectors, metric.factor.T, side="R")[0].T
        metric, matrix = Dense(metric.centre, turned), np.triu(reflectors[0][: len(slopes)])
    return metric, Walls(
        likelihood.family,
        rows,
        centre.reshape(-1, count),
        np.ascontiguousarray(matrix),
        likelihood.response.take((None, rows)),
        likelihood.weight[None, rows],
        np.array(np.clip(_SUBSTEP_SHARE * steepest / max(1, rest), *_SUBSTEPS), np.int32),
    )


def _variation(model: Model, metric: Metric) -> tuple[Array, Array]:
    """Measure how much each row's predictors and scores vary, over draws from the metric's normal.

    The product of the two is how much the row's force in z varies.
    """
    likelihood = model.likelihood
    probes = np.random.default_rng(0).standard_normal((_N_PROBES, model.parameters.size))
    centre = likelihood.channels(metric.centre)
    at_centre = likelihood.evaluate(centre)[1]
    swing, change = np.zeros((2, len(likelihood.weight)))
    for theta in metric.unwhiten(probes):
        channels = likelihood.channels(theta)
        swing += np.square(channels - centre).sum(axis=0)
        change += np.square(likelihood.evaluate(channels)[1] - at_centre).sum(axis=0)
    return np.sqrt(swing / _N_PROBES), np.sqrt(change / _N_PROBES)
