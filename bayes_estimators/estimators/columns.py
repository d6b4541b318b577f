"""The roles of X's columns: features, group labels, bounds and predictors of the noise."""

import datetime
import numbers
from dataclasses import dataclass, replace
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse
from sklearn.utils import _safe_indexing, check_array

from bayes_estimators.arrays import Array
from bayes_estimators.estimators.checks import reject_missing, reject_rows
from bayes_estimators.estimators.levels import level_codes, sorted_levels
from bayes_estimators.model.rows import Rows


@dataclass(frozen=True)
class Columns:
    """Positions in X. A bound is a column if one is named, else a number for all rows."""

    names: list[str]
    groups: list[int]
    levels: list[Array]  # each grouping's sorted labels
    noise: list[int]
    lower_column: int | None = None
    upper_column: int | None = None
    lower: float = -np.inf
    upper: float = np.inf

    @property
    def reserved(self) -> list[int]:
        """The columns that aren't features."""
        bounds = (self.lower_column, self.upper_column)
        return self.groups + [column for column in bounds if column is not None]

    @property
    def features(self) -> list[int]:
        """The columns that get a weight."""
        reserved = set(self.reserved)
        return [column for column in range(len(self.names)) if column not in reserved]

    def with_levels(self, X: Any, used: Array) -> Columns:
        """Check that the roles don't clash, and take the levels from the rows in use."""
        for roles in (self.reserved, self.reserved + self.noise):
            repeated = [self.names[column] for column in roles if roles.count(column) > 1]
            if repeated:
                raise ValueError(
                    f"Column {repeated[0]!r} is named twice among group_columns, lower_column, "
                    "upper_column and noise_columns. Give each role a column of its own."
                )
        levels = [sorted_levels(self.labels(X, column)[used]) for column in self.groups]
        return replace(self, levels=levels)

    def read(self, X: Any, estimator: Any) -> Rows:
        """Validate a table and split it by role."""
        features = X
        if self.reserved:
            kept = self.features
            features = _safe_indexing(X, kept, axis=1) if kept else np.empty((X.shape[0], 0))
        try:
            features = check_array(
                features,
                accept_sparse="csr",
                dtype=[np.float64, np.float32],
                ensure_min_features=0 if self.reserved else 1,
                estimator=estimator,
                input_name="X",
            )
        except TypeError, ValueError:
            self._reject_non_numbers(X)
            raise
        if sparse.issparse(features):
            features = sparse.csr_array(
                features, dtype=np.float64, copy=not features.has_canonical_format
            )
            features.sum_duplicates()
        codes = [
            level_codes(self.labels(X, column), levels, self.names[column])
            for column, levels in zip(self.groups, self.levels, strict=True)
        ]
        noise = [column_values(X, column).astype(np.float64) for column in self.noise]
        lower = self._bound(X, self.lower_column, self.lower)
        upper = self._bound(X, self.upper_column, self.upper)
        if lower is not None or upper is not None:
            low, high = -np.inf if lower is None else lower, np.inf if upper is None else upper
            shown = np.column_stack(np.broadcast_arrays(low, high))
            reject_rows(
                shown[:, 0] >= shown[:, 1], "lower is not below upper", "Correct the bounds.", shown
            )
        return Rows(
            features,
            np.column_stack(codes) if codes else None,
            np.column_stack(noise) if noise else None,
            lower,
            upper,
        )

    def _reject_non_numbers(self, X: Any) -> None:
        for column in [] if sparse.issparse(X) else self.features:
            values, name = column_values(X, column), self.names[column]
            kinds = (str, datetime.date, datetime.timedelta, np.datetime64, np.timedelta64)
            others = (value for value in values if isinstance(value, kinds))
            if values.dtype.kind in "OUMm" and (first := next(others, None)) is not None:
                raise ValueError(
                    f"Column {name!r} of X holds {first!r}, which is not a number. Encode labels "
                    "with OneHotEncoder or name them in group_columns; turn times into numbers."
                )

    def labels(self, X: Any, column: int) -> Array:
        """Return a column of group labels."""
        labels = column_values(X, column)
        reject_missing(labels, f"The group label in column {self.names[column]!r}")
        return labels

    def _bound(self, X: Any, column: int | None, constant: float) -> Array | None:
        if column is None:
            return None if np.isinf(constant) else np.full(X.shape[0], constant)
        values = check_array(
            column_values(X, column), ensure_2d=False, dtype=np.float64, ensure_all_finite=False
        )
        fault = f"The bound in column {self.names[column]!r} is NaN"
        reject_rows(np.isnan(values), fault, "Use -inf or inf for a row with no bound.", values)
        return values


def as_table(X: Any, estimator: Any, mixed: bool) -> Any:
    """Return X in a form that has a shape and columns. `mixed` keeps labels and infinities."""
    if hasattr(X, "columns") and not isinstance(X, np.ndarray):
        return X
    if mixed and isinstance(X, list | tuple):
        X = np.array(X, dtype=object)
    return check_array(
        X,
        accept_sparse="csr",
        dtype=None if mixed else "numeric",
        ensure_all_finite=False,
        estimator=estimator,
        input_name="X",
    )


def find_columns(parameter: str, wanted: Any, names: list[str]) -> list[int]:
    """Turn None, a name, a position or a list of those into positions."""
    if wanted is None:
        return []
    positions = []
    for column in [wanted] if np.ndim(wanted) == 0 else list(wanted):
        is_position = isinstance(column, numbers.Integral) and not isinstance(column, bool)
        if is_position and -len(names) <= column < len(names):
            positions.append(int(column) % len(names))
        elif isinstance(column, str) and column in names:
            positions.append(names.index(column))
        else:
            shown = ", ".join(names[:10]) + (", ..." if len(names) > 10 else "")
            raise ValueError(
                f"{parameter} names {column!r}, which is not among the {len(names)} columns of X "
                f"({shown}). Give a position, or pass a data frame with that column; in a "
                "Pipeline, set_output(transform='pandas') keeps the names."
            )
    return positions


def column_names(X: Any) -> list[Any]:
    """Return a frame's own names, or x0, x1 and so on."""
    if hasattr(X, "columns"):
        return nw.from_native(X, eager_only=True).columns
    return [f"x{index}" for index in range(X.shape[1])]


def column_values(X: Any, column: int) -> Array:
    """Return one column of a table."""
    if sparse.issparse(X):
        return X[:, [column]].toarray()[:, 0]
    return np.asarray(_safe_indexing(X, column, axis=1))
