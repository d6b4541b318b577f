"""A column that is added to the predictor as it is."""

from dataclasses import dataclass

import numpy as np

from bayes_estimators.arrays import Array
from bayes_estimators.data.tables import Source
from bayes_estimators.saving import saved_as


@saved_as("offset", "column")
@dataclass(frozen=True)
class Offset:
    """It has no coefficient, so a description keeps it beside the terms, as it does the bounds."""

    column: int | None = None

    @property
    def columns(self) -> list[int]:
        """The column, if there is one."""
        return [] if self.column is None else [self.column]

    def read(self, source: Source) -> Array | None:
        """Return each row's offset, if the model has one."""
        return None if self.column is None else np.ravel(source.dense_numbers(self.columns))
