"""A weight for each level of a categorical column."""

from dataclasses import replace
from typing import Self

import numpy as np

from bayes_estimators.arrays import Array, Matrix
from bayes_estimators.data.scaling import RobustUnits
from bayes_estimators.data.tables import Source
from bayes_estimators.notices import warn
from bayes_estimators.saving import saved_as
from bayes_estimators.terms.base import Draws
from bayes_estimators.terms.factor import Factor

# A column looks like an identifier with this many levels, of which half have no more rows than so.
_MANY_LEVELS, _FEW_ROWS = 20, 2


@saved_as("category", "columns", "levels", "prior", "scale", "centre")
class Category(Factor):
    """No level is a reference. The centres are the levels' shares of the training rows.

    Those sum to 1, so adding a constant to every level changes no predictor, and the weights are
    stored less their mean. A model with no intercept has no centres, and keeps that mean.
    """

    @property
    def key(self) -> str:
        return f"category_{self.columns[0]}"

    def public_name(self, key: str, names: list[str]) -> str:
        return f"coef_{names[self.columns[0]]}" if key == self.key else key

    def learn(self, source: Source, weight: Array) -> Self:
        term = super().learn(source, weight)
        if self.has_weights and term.size >= _MANY_LEVELS:
            codes = term.read(source)[weight > 0, 0].astype(np.int64)
            if np.median(np.bincount(codes, np.maximum(weight[weight > 0], 1))) <= _FEW_ROWS:
                warn(
                    f"Column {source.names[self.columns[0]]!r} has {term.size:,} levels in "
                    f"{len(codes):,} rows, so it looks like an identifier, and its weights will "
                    "fit noise. Name it in group_columns to pool them, or drop it. If it holds "
                    "numbers as text, convert it."
                )
        return term

    def measure(self, variables: Matrix, weight: Array, centred: bool) -> RobustUnits:
        shares = variables @ (weight / weight.sum())
        units = RobustUnits.fixed(centred * shares, np.ones(self.size))
        return units._replace(variances=shares * (1 - centred * shares))

    def from_sampled(self, sampled: Array, y_scale: float) -> Array:
        values = sampled * self.scale
        if self.size > 1 and self.centre.any():
            values -= self._origin(values)
        return values

    def _origin(self, values: Array) -> Array:
        return values.mean(axis=-1, keepdims=True)

    def by_column(self, values: Array) -> Array:
        return np.diff(values) if self.size == 2 else values.std(axis=-1, keepdims=True)

    def population(self, draws: Draws, y_scale: float) -> Array:
        """Take the fitted levels' own spread, since the prior's may be far too wide."""
        values = draws[self.key]
        n_outputs, mean = values.shape[1], values.mean(axis=-1)
        if self.size == 1:  # which has none
            spread = np.full_like(mean, 1.0 if self.on_log_scale else y_scale)
        else:  # centring across classes took a share of the variance
            spread = values.std(axis=-1, ddof=1) * np.sqrt(n_outputs / max(1, n_outputs - 1))
        return np.stack([mean, spread], axis=-1)[:, :, None]

    def including_new_levels(self, source: Source, values: Matrix) -> tuple[Self, Matrix]:
        term, values = super().including_new_levels(source, values)
        return replace(term, scale=self.scale[:1]), values
