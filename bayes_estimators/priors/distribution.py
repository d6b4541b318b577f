"""Any scalar continuous TensorFlow Probability distribution as the prior of each weight."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayes_estimators.arrays import Ops, Tensor
from bayes_estimators.priors.base import Prior, TfpForm
from bayes_estimators.tensors import tf


@dataclass(frozen=True)
class _Recipe:
    """A distribution or bijector as its class and arguments, with numbers in float64 arrays."""

    kind: type
    arguments: dict[str, Any]


def _describe(part: Any) -> Any:
    if hasattr(part, "parameters"):
        ignored = {"name", "parameters", "validate_args"}
        arguments = {key: value for key, value in part.parameters.items() if key not in ignored}
        return _Recipe(type(part), {key: _describe(value) for key, value in arguments.items()})
    if isinstance(part, list | tuple) and any(hasattr(item, "parameters") for item in part):
        return tuple(map(_describe, part))
    if isinstance(part, tf.DType) or (isinstance(part, type) and issubclass(part, np.floating)):
        return tf.float32
    if np.asarray(part).dtype.kind in "fiu":
        return np.asarray(part, np.float64)
    return part


def _build(part: Any, dtype: Any) -> Any:
    if isinstance(part, _Recipe):
        return part.kind(**{key: _build(value, dtype) for key, value in part.arguments.items()})
    if isinstance(part, tuple):
        return [_build(item, dtype) for item in part]
    if isinstance(part, tf.DType):
        return dtype
    return tf.cast(part, dtype) if isinstance(part, np.ndarray) or tf.is_tensor(part) else part


@dataclass(frozen=True)
class FromDistribution(Prior):
    """The distribution, reached through its default bijector from ``centre + spread * u``."""

    recipe: _Recipe
    centre: float = 0.0
    spread: float = 1.0

    @classmethod
    def of(cls, distribution: Any) -> FromDistribution:
        """Check a distribution, and choose the coordinate that puts its bulk near [-1, 1]."""
        if distribution.batch_shape != [] or distribution.event_shape != []:
            raise ValueError(
                f"prior must be a scalar distribution; got batch shape {distribution.batch_shape} "
                f"and event shape {distribution.event_shape}. It applies to each weight."
            )
        prior = cls(_describe(distribution))
        exact = prior.distribution(tf.float64)
        bijector = exact.experimental_default_event_space_bijector()
        if bijector is None:
            raise ValueError(f"prior must be continuous; got {type(distribution).__name__}.")
        values = exact.sample(256, seed=(0, 0))
        if not np.isfinite(exact.log_prob(values)).any():
            raise ValueError(f"prior has no finite density; check {distribution.parameters}.")
        sample = np.asarray(bijector.inverse(values))
        low, middle, high = np.quantile(sample[np.isfinite(sample)], [0.16, 0.5, 0.84])
        return replace(prior, centre=float(middle), spread=float(high - low) / 2)

    def distribution(self, dtype: Any) -> Any:
        """Rebuild the distribution in this precision."""
        return _build(self.recipe, dtype)

    def _parts(self, u: Tensor) -> tuple[Any, Any, Tensor]:
        point = tf.convert_to_tensor(self.centre + self.spread * u)
        distribution = self.distribution(point.dtype)
        return distribution, distribution.experimental_default_event_space_bijector(), point

    def log_density(self, xp: Ops, u: Tensor) -> Tensor:
        distribution, bijector, point = self._parts(u)
        return xp.asarray(distribution.log_prob(bijector.forward(point))) + self.log_jacobian(xp, u)

    @property
    def is_transformed(self) -> bool:
        return True

    def value(self, xp: Ops, u: Tensor) -> Tensor:
        _, bijector, point = self._parts(u)
        return xp.asarray(bijector.forward(point))

    def log_jacobian(self, xp: Ops, u: Tensor) -> Tensor:
        _, bijector, point = self._parts(u)
        return xp.asarray(bijector.forward_log_det_jacobian(point, 0)) + xp.zeros_like(u)

    def tfp_form(self, tfp: Any, shape: tuple[int, ...]) -> TfpForm:
        return TfpForm(lambda _: tfp.distributions.Sample(self.distribution(tf.float64), shape), {})
