"""Predictions as TensorFlow Probability distributions. Imports TensorFlow."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from bayes_estimators.arrays import Array, Indices, Tensor, chunks
from bayes_estimators.data.rows import Rows
from bayes_estimators.families.base import Chunk
from bayes_estimators.families.outcome import Outcome
from bayes_estimators.families.regression import RegressionFamily
from bayes_estimators.families.tfp_outcome import RealDistribution, from_numpy
from bayes_estimators.posterior.predictor import Predictor
from bayes_estimators.runtime.probability import tf, tfp


def predictive_distribution(predictor: Predictor, rows: Rows) -> Any:
    """Return the mixture over draws, with a member for each row."""
    family, members = predictor.description.family, np.arange(len(rows))
    if isinstance(family, RegressionFamily):
        # Indexing copies the rows, so that an edit of X doesn't change the result.
        return PredictiveDistribution(family, predictor, rows[members], members)
    chunk, tfd = predictor.chunk(rows, slice(None)), tfp.distributions
    each = family.tfp_form(tfp, chunk.location.mT, *chunk[2:])
    return tfd.MixtureSameFamily(tfd.Categorical(np.zeros(predictor.n_draws)), each)


class PredictiveDistribution(RealDistribution):
    """A regressor's mixture over draws, for the rows at the positions `members`.

    It keeps the rows and the draws rather than their product, and each method runs the family's
    NumPy code on a chunk of rows at a time. So it works in `tf.function` but not under XLA, and
    the only gradient is that of `log_prob` in its argument.
    """

    def __init__(
        self, family: RegressionFamily, predictor: Predictor, rows: Rows, members: Indices
    ) -> None:
        self._family, self._predictor, self._rows, self._members = family, predictor, rows, members
        super().__init__(
            {"family": family, "predictor": predictor, "rows": rows, "members": members}
        )

    @classmethod
    def _parameter_properties(cls, dtype: Any, num_classes: Any = None) -> dict[str, Any]:
        return {}

    def _batch_shape(self) -> Any:
        return tf.TensorShape(self._members.shape)

    def _batch_shape_tensor(self) -> Tensor:
        return tf.constant(self._members.shape, tf.int32)

    def __getitem__(self, slices: Any) -> PredictiveDistribution:
        return type(self)(
            self._family, self._predictor, self._rows, np.asarray(self._members[slices])
        )

    def _outcome(self, chunk: Chunk) -> Outcome:
        return self._family.outcome(*chunk[1:])

    def _pairs(
        self, function: Callable[[Chunk, Array], Array], members: Indices, values: Array
    ) -> Array:
        """Evaluate ``function(chunk, values)``, one number a row, on flat members and values."""
        result = np.empty(len(members))
        for block in chunks(len(members), 1, 2**12):

            def apply(chunk: Chunk, own: Array = values[block]) -> Array:
                return function(chunk, own[chunk.rows]).ravel()

            result[block] = self._predictor.map(self._rows[members[block]], apply)
        return result

    def _broadcast(self, function: Callable[[Indices, Array], Array], value: Tensor) -> Tensor:
        """Apply a function of flat members and values to their broadcast shape."""
        value = value + tf.zeros(self._members.shape, tf.float64)

        def apply(values: Array) -> Array:
            return function(
                np.broadcast_to(self._members, np.shape(values)).ravel(), np.ravel(values)
            )

        return from_numpy(apply, [value], tf.shape(value))

    def _log_prob(self, y: Tensor) -> Tensor:
        @tf.custom_gradient
        def log_prob(y: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
            slope = functools.partial(self._pairs, self._slope)
            result = self._broadcast(self._log_density, y)
            return result, lambda upstream: upstream * self._broadcast(slope, y)

        return log_prob(y + tf.zeros(self._members.shape, tf.float64))

    def _log_density(self, members: Indices, y: Array) -> Array:
        result = np.empty(len(y))
        for block in chunks(len(y), 1, 2**12):
            rows = self._rows[members[block]]
            result[block] = self._predictor.log_density(rows, y[block])
        return result

    def _slope(self, chunk: Chunk, y: Array) -> Array:
        location, point = chunk.location[..., None], tf.constant(y[:, None, None])
        with tf.GradientTape() as tape:
            tape.watch(point)
            each = self._family.tfp_form(tfp, location, *chunk[2:]).log_prob(point)
            total = tf.reduce_logsumexp(each, axis=-1)
        return tape.gradient(total, point).numpy()

    def _cdf(self, y: Tensor) -> Tensor:
        def cdf(chunk: Chunk, values: Array) -> Array:
            return self._outcome(chunk).cdf(values[:, None, None]).mean(axis=-1)

        return self._broadcast(functools.partial(self._pairs, cdf), y)

    def _quantile(self, probability: Tensor) -> Tensor:
        def quantile(chunk: Chunk, levels: Array) -> Array:
            return self._outcome(chunk).mixture_quantile(float(levels[0]))

        def by_level(members: Indices, levels: Array) -> Array:
            result, order = np.full(len(levels), np.nan), np.argsort(levels, kind="stable")
            order = order[(levels[order] >= 0) & (levels[order] <= 1)]
            for same in np.split(order, np.flatnonzero(np.diff(levels[order])) + 1):
                result[same] = self._pairs(quantile, members[same], levels[same])
            return result

        return self._broadcast(by_level, probability)

    def _sample_n(self, n: Tensor, seed: Any = None) -> Tensor:
        def sample(uniforms: Array) -> Array:
            choice, level = uniforms.reshape(2, -1, 1, self._members.size).swapaxes(1, 3)
            draw = (choice * self._predictor.n_draws).astype(int)

            def simulate(chunk: Chunk) -> Array:
                location, scale = (
                    np.take_along_axis(part, draw[chunk.rows], axis=-1)
                    for part in np.broadcast_arrays(chunk.location, chunk.scale)
                )
                chosen = chunk._replace(location=location, scale=scale)
                return self._outcome(chosen).ppf(level[chunk.rows])[:, 0]

            return self._predictor.map(self._own_rows(), simulate, width=draw.shape[-1]).T

        uniforms = self._uniforms([2, n], seed)
        return from_numpy(sample, [uniforms], tf.shape(uniforms[0]))

    def _own_rows(self) -> Rows:
        return self._rows[self._members.ravel()]

    def _moment(self, function: Callable[[Outcome], Array]) -> Tensor:
        values = self._predictor.map(self._own_rows(), lambda chunk: function(self._outcome(chunk)))
        return tf.constant(values.reshape(self._members.shape))

    def _mean(self) -> Tensor:
        return self._moment(lambda outcome: outcome.mixture_mean())

    def _variance(self) -> Tensor:
        return self._moment(lambda outcome: outcome.mixture_moments()[1])
