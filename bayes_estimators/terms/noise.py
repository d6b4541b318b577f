"""The terms of log sigma."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bayes_estimators.arrays import Array, Matrix, Ops, Tensor
from bayes_estimators.data.scaling import RobustUnits, noise_units
from bayes_estimators.data.tables import Source
from bayes_estimators.priors.base import Prior
from bayes_estimators.priors.noise import Noise
from bayes_estimators.saving import saved_as
from bayes_estimators.terms.base import Defaults, Draws, Term
from bayes_estimators.terms.category import Category
from bayes_estimators.terms.smooth import Smooth

MAX_NOISE_LEVELS = 200  # the variables of log sigma are dense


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
        return source.dense_numbers(self.columns)

    def design(self, values: Matrix) -> Matrix:
        return values - self.centre

    def measure(self, variables: Matrix, weight: Array, centred: bool) -> RobustUnits:
        return RobustUnits.fixed(*noise_units(variables, weight))

    def default_scale(self, defaults: Defaults) -> float:
        return 1.0


@saved_as("noise_smooth", "columns", "knots", "bases", "scale")
class NoiseSmooth(Smooth):
    """The departure of log sigma from its line, in the noise columns that have a smooth."""

    key, on_log_scale = "noise_smooth", True

    def default_scale(self, defaults: Defaults) -> float:
        return 1.0


@saved_as("noise_category", "columns", "index", "levels", "scale", "centre")
@dataclass(frozen=True, kw_only=True, eq=False)
class NoiseCategory(Category):
    """Each level's log sigma, less the mean of that over the training rows."""

    index: int  # among the noise columns

    on_log_scale, has_weights = True, False

    @property
    def key(self) -> str:
        return f"noise_{super().key}"

    def public_name(self, key: str, names: list[str]) -> str:
        return f"noise_{super().public_name(key, names)}"

    def learn(self, source: Source, weight: Array) -> Self:
        term = super().learn(source, weight)
        if term.size > MAX_NOISE_LEVELS:
            raise ValueError(
                f"noise_columns names {source.names[self.columns[0]]!r}, which has {term.size:,} "
                f"levels, and the limit for the noise is {MAX_NOISE_LEVELS}. Merge rare levels."
            )
        return term

    def design(self, values: Matrix) -> Matrix:
        return (values == np.arange(self.size)) - self.centre

    def measure(self, variables: Matrix, weight: Array, centred: bool) -> RobustUnits:
        return RobustUnits.fixed(
            super().measure(variables, weight, True).centres, np.ones(self.size)
        )

    def default_scale(self, defaults: Defaults) -> float:
        return 1.0

    def _origin(self, values: Array) -> Array:
        return values @ self.centre[:, None]


def noise_by_column(terms: Sequence[Term], draws: Draws) -> Array:
    """Return ``(draws, noise columns)``: a number's slope, and for a category what `coef_` has."""
    columns = [x for t in terms if isinstance(t, NoiseSlopes) for x in draws[t.key][:, 0].T]
    for term in terms:
        if isinstance(term, NoiseCategory):
            columns.insert(term.index, term.by_column(draws[term.key])[:, 0, 0])
    return np.column_stack(columns)
