"""Partially pooled intercepts."""

from dataclasses import dataclass, field

import numpy as np

from bayes_estimators.arrays import Array
from bayes_estimators.priors.base import Prior
from bayes_estimators.priors.learned import Learned
from bayes_estimators.priors.normal import Normal
from bayes_estimators.saving import saved_as
from bayes_estimators.terms.base import Defaults, Draws
from bayes_estimators.terms.factor import Factor


@saved_as("grouping", "columns", "index", "levels", "scale")
@dataclass(frozen=True, kw_only=True, eq=False)
class Grouping(Factor):
    """A normal effect for each label of one column. Their standard deviation is half-normal."""

    index: int  # among the model's groupings
    prior: Prior = field(default_factory=lambda: Learned(Normal(), 1.0, "scale"))

    has_weights, is_pooled = False, True

    @property
    def key(self) -> str:
        return f"group_intercept_{self.index}"

    @property
    def scale_keys(self) -> tuple[str, ...]:
        return (f"group_scale_{self.index}",)

    def public_name(self, key: str, names: list[str]) -> str:
        return key.removesuffix(str(self.index)) + names[self.columns[0]]

    def effect_names(self, names: list[str]) -> list[str]:
        """Name each of a level's effects."""
        return ["intercept"]

    def by_effect(self, values: Array) -> Array:
        """Turn the last axis of its coefficients into one of effects and one of levels."""
        return values.reshape(*values.shape[:-1], self.n_effects, -1)

    def default_scale(self, defaults: Defaults) -> float:
        return defaults.spread

    def stated_prior(self) -> tuple[Prior, Array]:
        return Learned(Normal(), self.scale_unit, self.scale_keys[0]), np.ones(self.size)

    def by_column(self, values: Array) -> Array:
        return self.by_effect(values)[..., :1, :].std(axis=-1)

    def population(self, draws: Draws, y_scale: float) -> Array:
        return np.multiply.outer(draws[self.scale_keys[0]], [[[0.0, 1.0]]])
