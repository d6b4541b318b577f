"""The terms of log sigma."""

import numpy as np

from bayes_estimators.arrays import Array, Matrix, Ops, Tensor
from bayes_estimators.data.scaling import RobustUnits, noise_units
from bayes_estimators.data.tables import Source, column_values
from bayes_estimators.priors.base import Prior
from bayes_estimators.priors.noise import Noise
from bayes_estimators.saving import saved_as
from bayes_estimators.terms.base import Defaults, Term


@saved_as("noise_scale", "scale")
class NoiseScale(Term):
    """Sigma, with a half-normal prior. Its coefficient is the logarithm of sigma over y's unit."""

    key, symbol = "noise_scale", "sigma"
    on_log_scale, is_constant, has_weights = True, True, False

    def default_scale(self, defaults: Defaults) -> float:
        return defaults.noise

    def sampled_prior(self, y_centre: float, y_scale: float) -> tuple[Prior, Array]:
        scale = self.scale.item() / y_scale
        floor = max(1e-10 * min(scale, 1.0), 1e-14 * abs(y_centre) / y_scale)
        return Noise(scale, floor), np.ones(1)

    def stated_prior(self) -> tuple[Prior, Array]:
        return Noise(1.0, 0.0), self.scale

    def from_sampled(self, sampled: Array, y_scale: float) -> Array:
        return y_scale * np.exp(sampled)

    def to_sampled(self, values: Array, y_scale: float) -> Array:
        return np.log(values / y_scale)

    def coefficients[T: Tensor](self, xp: Ops[T], values: T, y_scale: float) -> T:
        return xp.log(values / y_scale)


@saved_as("noise_slopes", "columns", "scale", "centre")
class NoiseSlopes(Term):
    """Features on which log sigma depends. They stay centred, so sigma is that at their means."""

    key = "noise_coef"
    on_log_scale, is_linear, has_weights = True, True, False

    def axes(self, names: list[str]) -> dict[str, list[str]]:
        return {"noise_column": [names[column] for column in self.columns]}

    def read(self, source: Source) -> Matrix:
        columns = [column_values(source.X, column) for column in self.columns]
        return np.column_stack(columns).astype(np.float64)

    def design(self, values: Matrix) -> Matrix:
        return values - self.centre

    def measure(self, variables: Matrix, weight: Array, centred: bool) -> RobustUnits:
        return RobustUnits.fixed(*noise_units(variables, weight))

    def default_scale(self, defaults: Defaults) -> float:
        return 1.0
