"""Any scalar continuous TensorFlow Probability distribution as the prior of each weight."""

import copy
import functools
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from bayes_estimators.arrays import Array, Ops, Tensor
from bayes_estimators.priors.base import Prior, TfpForm
from bayes_estimators.priors.copying import copyable
from bayes_estimators.priors.normal import Normal
from bayes_estimators.runtime.probability import tf, tfp
from bayes_estimators.saving import SCHEMAS

_SIGMAS = (0.16, 0.5, 0.84)  # a normal's mean, and a standard deviation to each side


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
    if isinstance(part, tf.DType) or (isinstance(part, type) and issubclass(part, np.number)):
        return tf.as_dtype(part)
    if np.asarray(part).dtype.kind in "fiu":
        return np.asarray(part, np.float64)
    return part


def _build(part: Any, dtype: Any) -> Any:
    if isinstance(part, _Recipe):
        return part.kind(**{key: _build(value, dtype) for key, value in part.arguments.items()})
    if isinstance(part, tuple):
        return [_build(item, dtype) for item in part]
    if isinstance(part, tf.DType):
        return dtype if part.is_floating else part
    return tf.cast(part, dtype) if isinstance(part, np.ndarray) or tf.is_tensor(part) else part


def _components(distribution: Any) -> list[Any]:
    """Return a mixture's components, one by one or as a batch; otherwise the distribution."""
    if hasattr(distribution, "components_distribution"):
        return [distribution.components_distribution]
    return list(getattr(distribution, "components", [distribution]))


def _support(distribution: Any) -> Array:
    """Return the ends of the smallest interval that holds a distribution, or a batch of them."""
    parts = _components(distribution)
    if parts[0] is not distribution:
        ends = np.hstack([_support(part) for part in parts])
    elif hasattr(distribution, "low") and hasattr(distribution, "high"):
        ends = np.r_[np.ravel(distribution.low), np.ravel(distribution.high)]
    elif hasattr(distribution, "bijector") and hasattr(distribution, "distribution"):
        ends = np.asarray(
            distribution.bijector.forward(_support(distribution.distribution)[:, None])
        )
    elif (bijector := distribution.experimental_default_event_space_bijector()) is not None:
        ends = np.asarray(bijector.forward(np.array([[-np.inf], [np.inf]])))
    else:
        raise ValueError(f"A prior must be continuous; got {type(distribution).__name__}.")
    return np.array([ends.min(), ends.max()])


def _onto(low: float, high: float) -> Any:
    """Return a bijector from the real line onto an interval."""
    bijectors, low, high = tfp.bijectors, np.float64(low), np.float64(high)
    if np.isfinite(low) and np.isfinite(high):
        return bijectors.Sigmoid(low, high)
    if np.isfinite(low):
        return bijectors.Softplus(low=low)
    if np.isfinite(high):
        flip = bijectors.Scale(np.float64(-1))
        return bijectors.Chain([flip, bijectors.Softplus(low=-high), flip])
    return bijectors.Identity()


def _bulk(sample: Tensor) -> tuple[float, float]:
    """Return the centre and the spread of the narrowest column of a sample."""
    points = np.asarray(sample).reshape(sample.shape[0], -1)
    low, middle, high = np.nanquantile(np.where(np.isinf(points), np.nan, points), _SIGMAS, axis=0)
    narrowest = np.argmin(high - low)
    return float(middle[narrowest]), float(high[narrowest] - low[narrowest]) / 2


@dataclass(frozen=True)
class FromDistribution(Prior):
    """The distribution, reached through a bijector from ``centre + spread * u``.

    That is its default one, unless `support` holds another. A mixture `is_stretched`: sinh(u)
    stands for u, so that one step of the integrator suits both a spike and a slab.
    """

    recipe: _Recipe
    support: _Recipe | None = None
    is_stretched: bool = False
    centre: float = 0.0
    spread: float = 1.0

    @classmethod
    def of(cls, distribution: Any, name: str = "prior") -> FromDistribution:
        """Check a distribution, and choose the coordinate that puts its bulk near [-1, 1]."""
        distribution = copy.deepcopy(copyable(distribution))  # reading a shape caches it in place
        if distribution.batch_shape != [] or distribution.event_shape != []:
            raise ValueError(
                f"{name} must be a scalar distribution; got batch shape "
                f"{distribution.batch_shape} and event shape {distribution.event_shape}. It "
                "applies to each weight."
            )
        prior = cls(_describe(distribution))
        exact = prior.distribution(tf.float64)
        if type(exact) is tfp.distributions.Normal and np.isfinite(exact.log_prob(exact.loc)):
            return _Normal(prior.recipe, centre=float(exact.loc), spread=float(exact.scale))
        parts = _components(exact)
        bijector = exact.experimental_default_event_space_bijector()
        if bijector is None or not np.isfinite(bijector.forward(np.float64(0))):
            bijector = _onto(*_support(exact))
            prior = replace(prior, support=_describe(bijector))
        samples = [part.sample(256, seed=(0, 0)) for part in parts]
        if not np.isfinite(exact.log_prob(samples[0])).any():
            raise ValueError(f"{name} has no finite density; check {distribution.parameters}.")
        bulks = [_bulk(bijector.inverse(sample)) for sample in samples]
        centre, spread = min(bulks, key=lambda bulk: bulk[1])
        return replace(prior, is_stretched=parts[0] is not exact, centre=centre, spread=spread)

    def distribution(self, dtype: Any) -> Any:
        """Rebuild the distribution in this precision."""
        return _build(self.recipe, dtype)

    @property
    def source(self) -> Any:
        """The distribution, in a form that can be saved."""
        return copyable(self.distribution(tf.float64))

    @property
    def is_literal(self) -> bool:
        return True

    @property
    def is_symmetric(self) -> bool:
        """Whether a weight is as likely as its negative."""
        exact = self.distribution(tf.float64)
        sample = exact.sample(256, seed=(0, 0))
        return np.allclose(exact.log_prob(sample), exact.log_prob(-sample))

    def _objects(self, dtype: Any) -> tuple[Any, Any]:
        """Return the distribution and the bijector. Building them costs more than using them."""
        is_reusable = tf.executing_eagerly() and dtype == tf.float64  # a graph's are its own
        return self._exact_objects if is_reusable else self._new_objects(dtype)

    @functools.cached_property
    def _exact_objects(self) -> tuple[Any, Any]:
        return self._new_objects(tf.float64)

    def _new_objects(self, dtype: Any) -> tuple[Any, Any]:
        distribution = self.distribution(dtype)
        if self.support is None:
            return distribution, distribution.experimental_default_event_space_bijector()
        return distribution, _build(self.support, dtype)

    def _bijector(self, dtype: Any) -> Any:
        return self._objects(dtype)[1]

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def _point(self, u: Tensor) -> Tensor:
        return tf.convert_to_tensor(
            self.centre + self.spread * (tf.sinh(u) if self.is_stretched else u)
        )

    def log_density[T: Tensor](self, xp: Ops[T], u: T) -> T:
        value = tf.convert_to_tensor(self.value(xp, u))
        return xp.asarray(self._objects(value.dtype)[0].log_prob(value)) + self.log_jacobian(xp, u)

    @property
    def is_transformed(self) -> bool:
        return True

    def value[T: Tensor](self, xp: Ops[T], u: T) -> T:
        point = self._point(u)
        return xp.asarray(self._bijector(point.dtype).forward(point))

    def coordinate(self, value: Array) -> Array:
        u = (np.asarray(self._bijector(tf.float64).inverse(value)) - self.centre) / self.spread
        return np.where(np.isfinite(u), np.arcsinh(u) if self.is_stretched else u, 0.0)

    def log_jacobian[T: Tensor](self, xp: Ops[T], u: T) -> T:
        point = self._point(u)
        own = xp.asarray(tfp.math.log_cosh(u)) if self.is_stretched else xp.zeros_like(u)
        return xp.asarray(self._bijector(point.dtype).forward_log_det_jacobian(point, 0)) + own

    def tfp_form(self, tfp: Any, shape: tuple[int, ...]) -> TfpForm:
        return TfpForm(lambda _: tfp.distributions.Sample(self.distribution(tf.float64), shape), {})


class _Normal(FromDistribution):
    """The commonest one, whose mode is found several times faster without TFP's eager calls."""

    def log_density[T: Tensor](self, xp: Ops[T], u: T) -> T:
        return Normal().log_density(xp, u)

    def value[T: Tensor](self, xp: Ops[T], u: T) -> T:
        return self.centre + self.spread * u

    def log_jacobian[T: Tensor](self, xp: Ops[T], u: T) -> T:
        return xp.zeros_like(u)


SCHEMAS[FromDistribution] = SCHEMAS[_Normal] = "distribution", ("source",)
