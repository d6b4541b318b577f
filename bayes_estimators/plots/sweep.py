"""Rows that run along one column of X while the others stay at typical values."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bayes_estimators.arrays import Array
from bayes_estimators.estimators.columns import as_table, column_values, find_columns

N_POINTS = 200


class Sweep(NamedTuple):
    """One column's name and values, a grid over its range, and a row of X for each grid point."""

    name: str
    observed: Array
    grid: Array
    rows: Any


def sweep(X: Any, feature: int | str) -> Sweep:
    """Vary `feature`, and hold each other column at its median or its commonest label."""
    X = as_table(X, None, mixed=True)
    is_frame = hasattr(X, "columns")
    keys = list(X.columns) if is_frame else [f"x{index}" for index in range(X.shape[1])]
    names = list(map(str, keys))
    found = find_columns("feature", feature, names)
    if len(found) != 1:
        raise ValueError(f"feature must be one column's name or position; got {feature!r}.")
    source = X.tocsc() if sparse.issparse(X) else X
    observed = _numbers(column_values(source, found[0]))
    if observed is None or not np.isfinite(observed).any():
        raise ValueError(f"Column {names[found[0]]!r} holds no numbers. Set feature to another.")
    finite = observed[np.isfinite(observed)]
    grid = np.unique(finite)
    if len(grid) > 2:  # an encoder may know only the values that occur
        grid = grid if _are_codes(grid) else np.linspace(grid[0], grid[-1], N_POINTS)
    columns = [
        grid if index == found[0] else np.repeat(_typical(column_values(source, index)), len(grid))
        for index in range(len(keys))
    ]
    if is_frame:
        rows = type(X)({key: part.tolist() for key, part in zip(keys, columns, strict=True)})
    else:
        rows = np.column_stack(columns)
    return Sweep(names[found[0]], observed, grid, type(X)(rows) if sparse.issparse(X) else rows)


def _are_codes(values: Array) -> bool:
    return len(values) <= N_POINTS and bool((np.diff(values) == 1).all())


def _numbers(values: Array) -> Array | None:
    if values.dtype.kind in "mM":
        return None
    try:
        return values.astype(np.float64)
    except TypeError, ValueError:
        return None


def _typical(values: Array) -> Array:
    """Return a value that occurs, so that it is valid as a label or a bound too, in an array."""
    import pandas as pd

    missing = pd.isna(values)
    present = values if missing.all() else values[~missing]
    numbers = _numbers(present)
    if numbers is not None:
        return present[[np.argsort(numbers)[len(numbers) // 2]]]
    labels = present.tolist()
    return present[[labels.index(Counter(labels).most_common(1)[0][0])]]
