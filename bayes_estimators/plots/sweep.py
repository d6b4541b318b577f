"""Rows that run along one column of X while the others stay at typical values."""

from collections import Counter
from dataclasses import replace
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from scipy import sparse

from bayes_estimators.arrays import Array, Labels
from bayes_estimators.data.rows import Rows
from bayes_estimators.data.tables import as_table, column_names, column_values, find_columns
from bayes_estimators.model.description import Description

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
    frame = nw.from_native(X, eager_only=True) if hasattr(X, "columns") else None
    keys = column_names(X)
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
    typical = [_typical(column_values(source, index)) for index in range(len(keys))]
    if frame is not None:  # taking rows of the frame keeps each column's dtype
        parts = [frame[:, index][[row] * len(grid)] for index, row in enumerate(typical)]
        parts[found[0]] = nw.new_series("", grid, backend=frame.implementation)
        columns = {key: nw.maybe_reset_index(part) for key, part in zip(keys, parts, strict=True)}
        rows = nw.from_dict(columns, backend=frame.implementation).to_native()
    else:
        held = [
            column_values(source, index)[[row] * len(grid)] for index, row in enumerate(typical)
        ]
        held[found[0]] = grid
        rows = type(X)(np.column_stack(held)) if sparse.issparse(X) else np.column_stack(held)
    return Sweep(names[found[0]], observed, grid, rows)


def _are_codes(values: Array) -> bool:
    return len(values) <= N_POINTS and bool((np.diff(values) == 1).all())


def _numbers(values: Labels) -> Array | None:
    if values.dtype.kind in "mM":
        return None
    try:
        return values.astype(np.float64)
    except TypeError, ValueError:
        return None


def _typical(values: Labels) -> int:
    """Return the row of a typical value. One that occurs is valid as a label or a bound too."""
    import pandas as pd

    missing = pd.isna(values)
    present = np.flatnonzero(missing if missing.all() else ~missing)
    numbers = _numbers(values[present])
    if numbers is not None:
        return int(present[np.argsort(numbers)[len(numbers) // 2]])
    labels = values[present].tolist()
    return int(present[labels.index(Counter(labels).most_common(1)[0][0])])


def for_population(description: Description, rows: Rows) -> tuple[Rows, bool]:
    """Make new each grouping that the sweep holds fixed, and tell whether there is one.

    A typical value of such a column is one arbitrary level.
    """
    pairs = zip(description.terms, rows.values, strict=True)
    held = [term.has_levels and (values == values[0]).all() for term, values in pairs]
    values = (np.full_like(v, -1) if new else v for v, new in zip(rows.values, held, strict=True))
    return replace(rows, values=tuple(values)), any(held)
