"""Columns of X, in whichever form it comes."""

import datetime
import difflib
import numbers
from collections.abc import Hashable
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from scipy import sparse
from sklearn.utils import _safe_indexing, check_array

from bayes_estimators.arrays import Array, Labels, Matrix
from bayes_estimators.checks import reject_missing


class Source(NamedTuple):
    """A table from `as_table`, with the names that its errors use."""

    X: Any
    names: list[str]
    reader: str

    def numbers(self, columns: list[int]) -> Matrix:
        """Return columns of finite numbers, sparse if X is."""
        is_whole = columns == list(range(len(self.names)))
        try:
            values = check_array(
                self.X if is_whole else _safe_indexing(self.X, columns, axis=1),
                accept_sparse="csr",
                dtype=[np.float64, np.float32],
                estimator=self.reader,
                input_name="X",
            )
        except TypeError, ValueError:
            self._reject_non_numbers(columns)
            raise
        if sparse.issparse(values):
            values = sparse.csr_array(
                values, dtype=np.float64, copy=not values.has_canonical_format
            )
            values.sum_duplicates()
        return values

    def dense_numbers(self, columns: list[int]) -> Array:
        """Return a few columns of finite numbers, in float64."""
        values = self.numbers(columns)
        return values.astype(np.float64) if isinstance(values, np.ndarray) else values.toarray()

    def labels(self, column: int) -> Labels:
        """Return a column of labels."""
        labels = column_values(self.X, column)
        reject_missing(labels, f"The label in column {self.names[column]!r}")
        for kind in set(map(type, labels)) if labels.dtype == object else ():
            if not issubclass(kind, Hashable):
                raise TypeError(
                    f"Column {self.names[column]!r} holds a {kind.__name__}, but each label in the "
                    "X argument must be a string, a number or a date."
                )
        return labels

    def _reject_non_numbers(self, columns: list[int]) -> None:
        for column in [] if sparse.issparse(self.X) else columns:
            values, name = column_values(self.X, column), self.names[column]
            kinds = (str, datetime.date, datetime.timedelta, np.datetime64, np.timedelta64)
            others = (value for value in values if isinstance(value, kinds))
            if values.dtype.kind in "OUMm" and (first := next(others, None)) is not None:
                raise ValueError(
                    f"Column {name!r} of X holds {first!r}, which is not a number. Name labels "
                    "in categorical_features or group_columns; turn times into numbers."
                )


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
                f"{parameter} names {column!r}, which is not among the {len(names)} feature(s) of "
                f"X ({shown}). {_close_names(str(column), names)}Give a position, or pass a data "
                "frame with that column; in a Pipeline, set_output(transform='pandas') keeps the "
                "names."
            )
    return positions


def _close_names(wanted: str, names: list[str]) -> str:
    """Allow for a slip, another case, and the prefix that a ColumnTransformer adds."""
    short = {name.rpartition("__")[2].lower(): name for name in names}
    close = [repr(short[name]) for name in difflib.get_close_matches(wanted.lower(), short)]
    return f"Did you mean {' or '.join(close)}? " if close else ""


def categorical_columns(X: Any) -> list[int]:
    """Return the positions of a frame's columns of text and of categories."""
    if not hasattr(X, "columns"):
        return []
    return [
        column
        for column, dtype in enumerate(nw.from_native(X, eager_only=True).schema.dtypes())
        if dtype in (nw.String, nw.Categorical, nw.Enum)
        or (dtype == nw.Object and any(isinstance(v, str) for v in column_values(X, column)))
    ]


def column_names(X: Any) -> list[Any]:
    """Return a frame's own names, or x0, x1 and so on."""
    if hasattr(X, "columns"):
        return nw.from_native(X, eager_only=True).columns
    return [f"x{index}" for index in range(X.shape[1])]


def column_values(X: Any, column: int) -> Labels:
    """Return one column of a table."""
    if sparse.issparse(X):
        return X[:, [column]].toarray()[:, 0]
    return np.asarray(_safe_indexing(X, column, axis=1))
