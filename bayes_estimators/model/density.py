"""The log density and its gradient, as TensorFlow operations."""

from dataclasses import dataclass
from typing import Any

from bayes_estimators.arrays import Array, Tensor
from bayes_estimators.data.design import linear_predictor, shift_intercept
from bayes_estimators.model.layout import Gather, Layout
from bayes_estimators.model.parameters import Parameters
from bayes_estimators.runtime.tensorflow import TENSORFLOW, materialise, project, tf


@dataclass(frozen=True)
class Density:
    """Everything that the kernel needs to know of a model."""

    data: Layout
    parameters: Parameters

    def __call__(self, theta: Tensor) -> tuple[Tensor, Tensor]:
        """Return each chain's log density, in float64, and its gradient.

        The priors are differentiated automatically; the families give their own derivatives,
        so the data are read once.
        """
        data, parameters = self.data, self.parameters
        with tf.GradientTape() as tape:
            tape.watch(theta)
            coordinates, _, log_prior = parameters.unpack(TENSORFLOW, theta)
            location, scale = parameters.stack(
                TENSORFLOW, parameters.values(TENSORFLOW, coordinates)
            )
            location = shift_intercept(TENSORFLOW, location, data.centre)
            if data.shared is not None:
                shared = TENSORFLOW.sum(data.shared * location, axis=-2, keepdims=True)
                location = location[:, -data.n_predictors :] + shared
        coefficients = [location] if scale is None else [location, scale]
        log_likelihood, *scores = _sum_blocks(data, coefficients)
        seeds = [tf.ones_like(log_prior), *scores]
        gradient = tape.gradient([log_prior, *coefficients], theta, seeds)
        return log_likelihood + tf.cast(log_prior, tf.float64), gradient


def _sum_blocks(data: Layout, coefficients: list[Tensor]) -> list[Tensor]:
    if data.dense.shape[0] == 1:
        return _block(data, 0, *coefficients)

    def add_block(index: Tensor, totals: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        parts = _block(data, index, *coefficients)
        return index + 1, [total + part for total, part in zip(totals, parts, strict=True)]

    zeros = [tf.zeros(coefficients[0].shape[0], tf.float64), *map(tf.zeros_like, coefficients)]
    return tf.while_loop(lambda index, _: index < data.n_blocks, add_block, (0, zeros))[1]


def _block(data: Layout, index: Any, location: Tensor, scale: Tensor | None = None) -> list[Tensor]:
    """Return one block's log likelihood, and its derivatives in `location` and `scale`."""
    dense, weight = data.dense[index], data.weight[index]
    n_chains, n_predictors, n_variables = location.shape
    n_dense, n_rows = dense.shape
    parts: list[tuple[int, Array | Gather]] = [(n_dense, dense)]
    if data.sparse:
        parts.append((n_variables - n_dense, data.sparse[0]))
    predictors = linear_predictor(tf.reshape(location, (-1, n_variables)), parts, _multiply)
    if data.offset is not None:
        predictors += data.offset[index]
    noise = None if data.noise is None else data.noise[index]
    log_scale = tf.zeros((), dense.dtype) if scale is None else scale
    if noise is not None:
        log_scale = linear_predictor(log_scale[:, 0], [(noise.shape[0], noise)], _multiply)[:, None]
    response: Any = data.response.take(index)
    log_density, d_location, d_log_scale = data.family.pointwise(
        TENSORFLOW,
        tf.reshape(predictors, (n_chains, n_predictors, n_rows)),
        log_scale,
        response,
    )
    scores = tf.reshape(d_location * weight, (-1, n_rows))
    gradient = project(scores, dense)
    if data.sparse:
        gradient = tf.concat([gradient, _multiply(scores, data.sparse[1])], axis=1)
    total = tf.reduce_sum(tf.cast(log_density * weight, tf.float64), axis=(1, 2))
    results = [total, tf.reshape(gradient, location.shape)]
    if noise is not None:
        results.append(project((d_log_scale * weight)[:, 0], noise)[:, None])
    elif scale is not None:
        results.append(tf.reduce_sum(d_log_scale * weight, axis=-1, keepdims=True))
    return results


def _multiply(vectors: Tensor, matrix: Array | Gather) -> Tensor:
    """Multiply each row of `vectors` by a matrix; a sparse one is stored transposed."""
    if not isinstance(matrix, Gather):
        return vectors @ matrix
    columns = materialise(tf.transpose(materialise(vectors)))
    places = zip(tf.unstack(matrix.index), tf.unstack(matrix.value), strict=True)
    sums = tf.add_n([tf.gather(columns, index) * value[:, None] for index, value in places])
    if matrix.owner is not None:
        sums = tf.math.unsorted_segment_sum(sums, matrix.owner, matrix.n_rows)
    return materialise(tf.transpose(materialise(sums)))  # fused transposes defeat vectorising
