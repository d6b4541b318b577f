"""The few rows whose likelihood is a steep wall, so that the integrator can take them finely.

A row that is nearly alone in using some feature is fitted almost perfectly, and its predictor
swings widely. The posterior is then flat up to the point where the row would be missed, and falls
steeply there. Such rows set the step for all the others, though their own force costs little.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayes_estimators.arrays import Array, Tensor
from bayes_estimators.families.base import Family, Response
from bayes_estimators.model.build import Model
from bayes_estimators.sampler.metric import Dense, Metric
from bayes_estimators.tensors import TENSORFLOW, project, tf

_N_PROBES = 48
_STEEP = 2.0  # a force that varies less than this is no wall; a standard normal's varies by 1
_PROMINENCE = 4.0  # walls pay if the steepest row is this many times as steep as any left out
_SUBSTEPS = (3, 16)  # the fewest and the most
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
    steepness = _steepness(model, metric)
    order = np.argsort(-steepness)
    steepest, rest = steepness[order[[0, count]]]
    if not (always or steepest > max(_STEEP, _PROMINENCE * rest)):
        return metric, None
    rows = order[:count]
    slopes = np.kron(likelihood.mixing, likelihood.location.rows(rows))
    centre, matrix = slopes @ metric.centre, metric.pull_back(slopes, np.inner).T
    if isinstance(metric, Dense) and len(slopes) < size:
        axes, triangle = np.linalg.qr(matrix, "complete")
        metric, matrix = Dense(metric.centre, axes.T @ metric.factor), triangle[: len(slopes)]
    return metric, Walls(
        likelihood.family,
        rows,
        centre.reshape(-1, count),
        np.ascontiguousarray(matrix),
        likelihood.response.take((None, rows)),
        likelihood.weight[None, rows],
        np.array(np.clip(steepest / max(1, rest) / 2, *_SUBSTEPS), np.int32),
    )


def _steepness(model: Model, metric: Metric) -> Array:
    """Measure how much each row's force in z varies, over draws from the metric's normal."""
    likelihood = model.likelihood
    probes = np.random.default_rng(0).standard_normal((_N_PROBES, model.parameters.size))
    centre = likelihood.channels(metric.centre)
    at_centre = likelihood.evaluate(centre)[1]
    swing, change = np.zeros((2, len(likelihood.weight)))
    for theta in metric.unwhiten(probes):
        channels = likelihood.channels(theta)
        swing += np.square(channels - centre).sum(axis=0)
        change += np.square(likelihood.evaluate(channels)[1] - at_centre).sum(axis=0)
    return np.sqrt(swing * change) / _N_PROBES
