"""What the terms of a column of labels share."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy import sparse

from bayes_estimators.arrays import Array, Indices, Labels, Matrix
from bayes_estimators.data.levels import level_codes, sorted_levels
from bayes_estimators.data.tables import Source
from bayes_estimators.terms.base import Draws, Term


@dataclass(frozen=True, kw_only=True, eq=False)
class Factor(Term):
    """Effects for each label of one column: those of every level, for one effect after another.

    The first number that it reads from a row is the label's position in `levels`, or for a new
    label a negative number of its own.
    """

    levels: Labels = field(default_factory=lambda: np.empty(0))  # sorted

    has_levels = True

    @property
    def n_effects(self) -> int:
        """How many coefficients each level has."""
        return 1

    @property
    def size(self) -> int:
        return self.n_effects * len(self.levels)

    def axes(self, names: list[str]) -> dict[str, list[str]]:
        return {f"{names[self.columns[0]]}_level": list(map(str, self.levels))}

    def learn(self, source: Source, weight: Array) -> Self:
        return replace(self, levels=sorted_levels(source.labels(self.columns[0])[weight > 0]))

    def read(self, source: Source) -> Matrix:
        (column,) = self.columns
        return level_codes(source.labels(column), self.levels, source.names[column])[:, None]

    def multipliers(self, values: Matrix) -> Array:
        """Return what each row multiplies its level's effects by, ``(rows, effects)``."""
        return np.ones((len(values), 1))

    def design(self, values: Matrix) -> Matrix:
        codes, n, width = values[:, :1].astype(np.int64), len(values), self.n_effects
        places = np.maximum(codes, 0) + len(self.levels) * np.arange(width)
        cells = (self.multipliers(values) * (codes >= 0)).ravel(), places.ravel()
        return sparse.csr_array((*cells, width * np.arange(n + 1)), shape=(n, self.size))

    def new_levels(self, values: Matrix) -> Indices:
        """Return 0 for each row that its coefficients cover, and else a number for its level."""
        return np.maximum(-values[:, 0], 0).astype(np.int64)

    @abstractmethod
    def population(self, draws: Draws, y_scale: float) -> Array:
        """Describe a new level's normal effects, as ``(draws, outputs, effects, 1 + effects)``.

        Along the last axis lie the mean, and then a square root of the covariance.
        """

    def including_new_levels(self, source: Source, values: Matrix) -> tuple[Self, Matrix]:
        (column,), is_new = self.columns, values[:, 0] < 0
        if not is_new.any():
            return self, values
        labels, values = source.labels(column)[is_new], values.copy()
        new = sorted_levels(labels)
        values[is_new, 0] = len(self.levels) + level_codes(labels, new, source.names[column])
        centre = np.pad(self.centre, (0, len(new))) if self.centre.any() else np.zeros(1)
        levels = np.array([*self.levels, *new], object)
        return replace(self, levels=levels, centre=centre), values
