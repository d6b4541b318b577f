"""The bounds on an outcome."""

from dataclasses import dataclass

import numpy as np
from sklearn.utils import check_array

from bayes_estimators.arrays import Array
from bayes_estimators.checks import reject_rows
from bayes_estimators.data.tables import Source, column_values
from bayes_estimators.saving import saved_as


@saved_as("bounds", "lower", "upper", "lower_column", "upper_column")
@dataclass(frozen=True)
class Bounds:
    """Each is a column of X if one is named, else a number for all rows."""

    lower: float = -np.inf
    upper: float = np.inf
    lower_column: int | None = None
    upper_column: int | None = None

    @property
    def columns(self) -> list[int]:
        """The columns that hold bounds."""
        return [column for column in (self.lower_column, self.upper_column) if column is not None]

    def read(self, source: Source) -> tuple[Array | None, Array | None]:
        """Return each row's bounds, with None for a side on which there are none."""
        lower = _side(source, self.lower_column, self.lower)
        upper = _side(source, self.upper_column, self.upper)
        if lower is not None or upper is not None:
            low, high = -np.inf if lower is None else lower, np.inf if upper is None else upper
            shown = np.column_stack(np.broadcast_arrays(low, high))
            reject_rows(
                shown[:, 0] >= shown[:, 1], "lower is not below upper", "Correct the bounds.", shown
            )
        return lower, upper

    def shown(self, names: list[str]) -> str:
        """Write the interval for a message."""
        low = self.lower if self.lower_column is None else names[self.lower_column]
        high = self.upper if self.upper_column is None else names[self.upper_column]
        return f"[{low}, {high}]"


def _side(source: Source, column: int | None, constant: float) -> Array | None:
    if column is None:
        return None if np.isinf(constant) else np.full(source.X.shape[0], constant)
    values = check_array(
        column_values(source.X, column), ensure_2d=False, dtype=np.float64, ensure_all_finite=False
    )
    fault = f"The bound in column {source.names[column]!r} is NaN"
    reject_rows(np.isnan(values), fault, "Use -inf or inf for a row with no bound.", values)
    return values
