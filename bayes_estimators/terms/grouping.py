"""Partially pooled intercepts."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy import sparse

from bayes_estimators.arrays import Array, Indices, Labels, Mask, Matrix
from bayes_estimators.data.levels import level_codes, sorted_levels
from bayes_estimators.data.tables import Source
from bayes_estimators.priors.base import Prior
from bayes_estimators.priors.learned import Learned
from bayes_estimators.priors.normal import Normal
from bayes_estimators.saving import saved_as
from bayes_estimators.terms.base import Defaults, Term


@saved_as("grouping", "columns", "index", "levels", "scale")
@dataclass(frozen=True, kw_only=True, eq=False)
class Grouping(Term):
    """A normal effect for each label of one column. Their standard deviation is half-normal.

    It reads each row's position in `levels`, or for a new label a negative number of its own.
    """

    index: int  # among the model's groupings
    levels: Labels = field(default_factory=lambda: np.empty(0))  # sorted
    prior: Prior = field(default_factory=lambda: Learned(Normal(), 1.0, "scale"))

    has_weights, has_levels = False, True

    @property
    def key(self) -> str:
        return f"group_intercept_{self.index}"

    @property
    def scale_keys(self) -> tuple[str, ...]:
        return (f"group_scale_{self.index}",)

    @property
    def scale_unit(self) -> float:
        return float(self.scale[0])

    @property
    def size(self) -> int:
        return len(self.levels)

    def public_name(self, key: str, names: list[str]) -> str:
        return key.removesuffix(str(self.index)) + names[self.columns[0]]

    def axes(self, names: list[str]) -> dict[str, list[str]]:
        return {f"{names[self.columns[0]]}_level": list(map(str, self.levels))}

    def learn(self, source: Source, used: Mask) -> Self:
        return replace(self, levels=sorted_levels(source.labels(self.columns[0])[used]))

    def read(self, source: Source) -> Matrix:
        (column,) = self.columns
        return level_codes(source.labels(column), self.levels, source.names[column])[:, None]

    def design(self, values: Matrix) -> Matrix:
        codes, n = values[:, 0], len(values)
        cells = (1.0 * (codes >= 0), np.maximum(codes, 0), np.arange(n + 1))
        return sparse.csr_array(cells, shape=(n, self.size))

    def default_scale(self, defaults: Defaults) -> float:
        return defaults.spread

    def stated_prior(self) -> tuple[Prior, Array]:
        return Learned(Normal(), self.scale_unit, self.scale_keys[0]), np.ones(self.size)

    def by_column(self, values: Array) -> Array:
        return values.std(axis=-1, keepdims=True)

    def new_levels(self, values: Matrix) -> Indices:
        return np.maximum(-values[:, 0], 0).astype(np.int64)

    def including_new_levels(self, source: Source, values: Matrix) -> tuple[Self, Matrix]:
        (column,), is_new = self.columns, values[:, 0] < 0
        if not is_new.any():
            return self, values
        labels, values = source.labels(column)[is_new], values.copy()
        new = sorted_levels(labels)
        values[is_new, 0] = self.size + level_codes(labels, new, source.names[column])
        return replace(self, levels=np.array([*self.levels, *new], object)), values
