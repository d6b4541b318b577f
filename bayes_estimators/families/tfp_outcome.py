"""Any regression family as a TensorFlow Probability distribution. Imports TensorFlow."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from bayes_estimators.arrays import Array, Tensor
from bayes_estimators.families.base import Response
from bayes_estimators.families.regression import RegressionFamily
from bayes_estimators.runtime.probability import tf, tfp
from bayes_estimators.runtime.tensorflow import TENSORFLOW

# Where two branches of a formula meet, as when the mean is on a bound, these all take the same
# side. TensorFlow's own don't, and the derivative there would belong to neither branch.
_DIFFERENTIABLE = replace(
    TENSORFLOW,
    abs=lambda x: tf.where(x > 0, x, -x),
    maximum=lambda x, y: tf.where(x > y, x, y),
    minimum=lambda x, y: tf.where(x <= y, x, y),
)
_FAR = 1e100  # stands for an infinite bound, which would turn gradients into NaN


def from_numpy(function: Callable[..., Array], arguments: list[Tensor], shape: Any) -> Tensor:
    """Call a NumPy function with a float64 result of this shape, eagerly or in a graph."""
    result = tf.numpy_function(
        lambda *arrays: np.asarray(function(*arrays)), arguments, tf.float64, stateful=False
    )
    return tf.reshape(result, shape)


class RealDistribution(tfp.distributions.Distribution):
    """What the distributions of a real outcome share: scalar events in float64."""

    def __init__(self, parameters: dict[str, Any]) -> None:
        super().__init__(
            dtype=tf.float64,
            reparameterization_type=tfp.distributions.NOT_REPARAMETERIZED,
            validate_args=False,
            allow_nan_stats=True,
            parameters=parameters,
            name=type(self).__name__,
        )

    def _event_shape(self) -> Any:
        return tf.TensorShape([])

    def _event_shape_tensor(self) -> Tensor:
        return tf.constant([], tf.int32)

    def _uniforms(self, sample_shape: list[Any], seed: Any) -> Tensor:
        """Draw from the open interval, for each member of the batch."""
        uniform = tfp.distributions.Uniform(tf.fill(self.batch_shape_tensor(), np.float64(1e-16)))
        return uniform.sample(sample_shape, seed=seed)


class OutcomeDistribution(RealDistribution):
    """The outcome given its location, scale and bounds, which broadcast; a bound may be None.

    `log_prob` is made of TensorFlow operations, so it differentiates and compiles. The other
    methods call NumPy, so they do neither.
    """

    def __init__(
        self, family: RegressionFamily, location: Tensor, scale: Tensor, lower: Any, upper: Any
    ) -> None:
        self._family, self._bounds = family, (lower, upper)
        self._location, self._scale = (
            tf.convert_to_tensor(part, tf.float64) for part in (location, scale)
        )
        super().__init__(
            {"family": family, "location": location, "scale": scale, "lower": lower, "upper": upper}
        )

    @classmethod
    def _parameter_properties(cls, dtype: Any, num_classes: Any = None) -> dict[str, Any]:
        names = ("location", "scale", "lower", "upper")
        return {name: tfp.util.ParameterProperties() for name in names}

    def _log_prob(self, y: Tensor) -> Tensor:
        lower, upper = (
            None
            if bound is None
            else tf.clip_by_value(tf.convert_to_tensor(bound, tf.float64), -_FAR, _FAR)
            for bound in self._bounds
        )
        inside = y if lower is None else tf.maximum(y, lower)
        inside = inside if upper is None else tf.minimum(inside, upper)
        pointwise = self._family.pointwise(
            _DIFFERENTIABLE,
            self._location,
            tf.math.log(self._scale),
            Response(inside, lower, upper),
        )
        return tf.where(tf.equal(inside, y), pointwise.log_density, -np.inf)

    def _call(self, method: Callable[..., Array], *values: Tensor) -> Tensor:
        """Apply ``method(outcome, *values)`` to the family's NumPy distribution."""
        present = [bound is not None for bound in self._bounds]
        bounds = [bound for bound in self._bounds if bound is not None]

        def apply(*arrays: Array) -> Array:
            given = iter(np.broadcast_arrays(*map(np.atleast_1d, arrays)))
            location, scale = next(given), next(given)
            lower, upper = (next(given) if has else None for has in present)
            return method(self._family.outcome(location, scale, lower, upper), *given)

        shapes = map(tf.shape, values)
        shape = functools.reduce(tf.broadcast_dynamic_shape, shapes, self.batch_shape_tensor())
        result = from_numpy(apply, [self._location, self._scale, *bounds, *values], shape)
        static = (value.shape for value in values)
        known = functools.reduce(tf.broadcast_static_shape, static, self.batch_shape)
        return tf.ensure_shape(result, known)

    def _sample_n(self, n: Tensor, seed: Any = None) -> Tensor:
        return self._quantile(self._uniforms([n], seed))

    def _quantile(self, probability: Tensor) -> Tensor:
        return self._call(lambda outcome, level: outcome.ppf(level), probability)

    def _cdf(self, y: Tensor) -> Tensor:
        return self._call(lambda outcome, value: outcome.cdf(value), y)

    def _mean(self) -> Tensor:
        return self._call(lambda outcome: outcome.mean())

    def _variance(self) -> Tensor:
        return self._call(lambda outcome: outcome.variance())
