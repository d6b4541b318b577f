"""All that the sampler knows of a model."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from bayes_estimators.arrays import Array, Tensor
from bayes_estimators.sampler.adaptation.metric import Metric

type Density = Callable[[Tensor], tuple[Tensor, Tensor]]
"""From ``(chains, size)`` tensors to their log densities, in float64, and their gradients.

It is a nest of dataclasses and tuples, whose arrays and floats are a compiled program's inputs.
"""


class Target(Protocol):
    """A log density on a flat, unconstrained vector."""

    @property
    def work(self) -> int:
        """The cost of one gradient, in multiplications."""

    @property
    def dtype(self) -> type[np.floating]:
        """The precision of `density`."""

    @property
    def is_hierarchical(self) -> bool:
        """Whether `recentred` can find a better parameterisation."""

    def density(self) -> Density:
        """Return the log density in the form that is compiled."""

    def log_density(self, vectors: Array) -> Array:
        """Return the same values in float64, which are the true ones."""

    def in_float64(self) -> Target:
        """Return the same target, with a `density` in double precision."""

    def recentred(self, draws: Array, positions: Array) -> tuple[Target, Metric, Array]:
        """Reparameterise to suit some draws; also return a metric, and the new `positions`."""

    def report(self, vectors: Array, rng: np.random.Generator) -> tuple[dict[str, Array], Array]:
        """Return the quantities that are stored and must converge, and the log prior."""

    def reported_names(self) -> list[str]:
        """Name each of their elements."""
