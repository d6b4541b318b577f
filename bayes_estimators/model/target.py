"""A model as the sampler's target. Imports TensorFlow."""

from dataclasses import dataclass, replace

import numpy as np

from bayes_estimators.arrays import NUMPY, Array
from bayes_estimators.model.approximation import approximate, mean_point
from bayes_estimators.model.build import Model
from bayes_estimators.model.density import Density
from bayes_estimators.model.layout import Layout, lay_out
from bayes_estimators.model.mode import Point
from bayes_estimators.sampler.adaptation.metric import Metric
from bayes_estimators.terms.base import Draws

# The gradient holds the square of a conditional variance, which underflows in a funnel's neck.
_FLOAT32_PRECISION = 1e9


@dataclass(frozen=True)
class ModelTarget:
    """A model, and its rows in the working precision. `Target` describes the methods."""

    model: Model
    data: Layout

    @classmethod
    @np.errstate(all="ignore")  # probes of the curvature may overflow
    def at(cls, start: Point) -> tuple[ModelTarget, Metric]:
        """Return the target and its normal approximation at a typical point."""
        model, metric = approximate(start)
        stand_ins = [part.centring for part in model.parameters.segments if part.centring]
        is_narrow = not all(each.precision.max() < _FLOAT32_PRECISION for each in stand_ins)
        return cls(
            model, lay_out(model.likelihood, np.float64 if is_narrow else np.float32)
        ), metric

    @property
    def work(self) -> int:
        return self.model.likelihood.work

    @property
    def dtype(self) -> type[np.floating]:
        return self.data.weight.dtype.type

    @property
    def is_hierarchical(self) -> bool:
        return self.model.parameters.is_hierarchical

    def density(self) -> Density:
        return Density(self.data, self.model.parameters)

    def log_density(self, vectors: Array) -> Array:
        return self.model.log_density(vectors)

    def in_float64(self) -> ModelTarget:
        return replace(self, data=lay_out(self.model.likelihood, np.float64))

    def recentred(self, draws: Array, positions: Array) -> tuple[ModelTarget, Metric, Array]:
        model, metric = approximate(mean_point(self.model, draws))
        coordinates, hypers, _ = self.model.parameters.unpack(NUMPY, positions)
        return replace(self, model=model), metric, model.parameters.pack(coordinates, hypers)

    def report(self, vectors: Array, rng: np.random.Generator) -> tuple[Draws, Array]:
        parameters = self.model.parameters
        return self.model.readout.named(parameters, parameters.unpack(NUMPY, vectors), rng)

    def reported_names(self) -> list[str]:
        return self.model.readout.description.parameter_names()
