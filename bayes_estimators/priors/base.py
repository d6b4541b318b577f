"""What the model and the sampler ask of a prior."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bayes_estimators.arrays import NUMPY, Array, Ops, Tensor


class TfpForm(NamedTuple):
    """A prior as TensorFlow Probability distributions."""

    scaled: Callable[[Any], Any]  # from each coefficient's scale to their distribution
    hyperpriors: dict[str, Any]  # of the scales whose logarithms are `hyper`, in its order
    # From their values to the coefficients' distribution, where that takes more than scales.
    given: Callable[..., Any] | None = None


class Prior(ABC):
    """Independent coefficients ``value(u)``, where ``u * sqrt(precision)`` has `log_density`.

    The coordinate u is unconstrained. The precision is 1 unless the prior is hierarchical, when
    it depends on `hyper`, the logarithms of scales that are sampled too: first the shared ones in
    `scale_names`, then any local ones. Densities may leave out constants.

    Subclasses are frozen dataclasses. Their float fields reach the compiled sampler as tensors,
    so a new value costs no compilation.
    """

    @abstractmethod
    def log_density[T: Tensor](self, xp: Ops[T], u: T) -> T:
        """Return each coordinate's log density, Jacobian included."""

    @property
    def is_spherical(self) -> bool:
        """Whether rotating coefficients that share a scale leaves the prior as it is."""
        return False

    @property
    def is_log_concave(self) -> bool:
        """Whether it leaves a log-concave likelihood with one mode."""
        return False

    @property
    def is_literal(self) -> bool:
        """Whether it is in the user's units already."""
        return False

    @property
    def is_transformed(self) -> bool:
        """Whether `value` is other than the identity."""
        return False

    def value[T: Tensor](self, xp: Ops[T], u: T) -> T:
        """Map coordinates to coefficients."""
        return u

    def coordinate(self, value: Array) -> Array:
        """Undo `value`, or return 0 for a coefficient that the prior rules out."""
        return value

    def log_jacobian[T: Tensor](self, xp: Ops[T], u: T) -> T:
        """Return the part of `log_density` that a mode in the user's units leaves out."""
        return xp.zeros_like(u)

    def derivatives(self, u: Array) -> tuple[Array, Array]:
        """Return the log density's slope, and a curvature (sign reversed) for Newton's method."""
        slope, second = differences(lambda point: self.log_density(NUMPY, point), u)
        return slope, -second

    def smoothed(self) -> Prior:
        """Return a prior whose curvature at a mode reflects the spread around it."""
        return self

    @property
    def scale_names(self) -> tuple[str, ...]:
        """The names of the shared scales; none unless the prior is hierarchical."""
        return ()

    @property
    def n_fitted(self) -> int:
        """How many of the first elements of `hyper` are fitted before sampling starts."""
        return min(1, len(self.scale_names))

    def repeated(self, n_vectors: int) -> Prior:
        """Return the prior of this many vectors of coefficients, laid end to end."""
        return self

    def initial_hyper(self, n_coefficients: int) -> Array:
        """Return a typical `hyper`."""
        return np.empty(0)

    def hyper_for(self, u: Array) -> Array:
        """Return a `hyper` under which these coordinates are typical."""
        return np.empty(0)

    @property
    def noise_scaled(self) -> tuple[str, ...]:
        """The names of the scales whose priors `given_noise` changes."""
        return ()

    def given_noise(self, sigma: Any) -> Prior:
        """Return the prior that holds when the noise is this many times larger."""
        return self

    def precision[T: Tensor](self, xp: Ops[T], hyper: T) -> T | float:
        """Return the coefficients' precisions: a last axis of one for each, or one for all."""
        return 1.0

    def log_hyperprior[T: Tensor](self, xp: Ops[T], hyper: T) -> T:
        """Return the log density of each element of `hyper`."""
        return xp.zeros_like(hyper)

    def log_top_level(self, u: Array, hyper: Array) -> Array:
        """Return each draw's log density under the shared scales' priors, or else its own."""
        if n_shared := len(self.scale_names):
            return (self.log_hyperprior(NUMPY, hyper) - hyper)[:, :n_shared].sum(axis=1)
        return (self.log_density(NUMPY, u) - self.log_jacobian(NUMPY, u)).sum(axis=1)

    def tfp_form(self, tfp: Any, shape: tuple[int, ...]) -> TfpForm:
        """Describe coefficients of this shape in float64; `tfp` is the module."""
        raise NotImplementedError(f"{type(self).__name__} is not a prior of weights.")


def magnitude(u: Array) -> Array:
    """Return the distance over which a prior changes: 1, and more far out in a heavy tail."""
    return np.maximum(1, np.abs(u) / 10)


def differences(function: Callable[[Array], Array], u: Array) -> tuple[Array, Array]:
    """Differentiate an elementwise function twice, by central differences."""
    step = 1e-4 * magnitude(u)
    below, middle, above = function(np.stack([u - step, u, u + step]))
    return (above - below) / (2 * step), (above - 2 * middle + below) / step**2


def log_half_normal[T: Tensor](xp: Ops[T], log_value: T, scale: Array | float) -> T:
    """Return the log density of the logarithm of a half-normal variable."""
    ratio = xp.exp(log_value) / scale
    return log_value - 0.5 * ratio * ratio
