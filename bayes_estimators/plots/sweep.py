"""Rows that run along one column of X while the others stay at typical values."""

from collections import Counter
from collections.abc import Container
from dataclasses import replace
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from scipy import sparse

from bayes_estimators.arrays import Array, Labels
from bayes_estimators.data.levels import examples
from bayes_estimators.data.rows import Rows
from bayes_estimators.data.tables import as_table, column_names, column_values, find_columns
from bayes_estimators.model.description import Description

N_POINTS = 200
_AXIS_CHARACTERS = 70  # that fit side by side


class Sweep(NamedTuple):
    """One column's name and values, a grid over its range or levels, and a row for each point."""

    name: str
    observed: Labels
    grid: Labels
    rows: Any
    is_categorical: bool


def sweep(X: Any, feature: int | str, label_columns: Container[int] = ()) -> Sweep:
    """Vary `feature`, and hold each other column at its median or its commonest label."""
    X = as_table(X, None, mixed=True)
    keys = column_names(X)
    names = list(map(str, keys))
    found = find_columns("feature", feature, names)
    if len(found) != 1:
        raise ValueError(f"feature must be one column's name or position; got {feature!r}.")
    source, at = X.tocsc() if sparse.issparse(X) else X, found[0]
    labels, picked = column_values(source, at), None
    numbers = None if at in label_columns else _numbers(labels)
    if numbers is not None and np.isfinite(numbers).any():
        grid: Labels = np.unique(numbers[np.isfinite(numbers)])
        if len(grid) > 2 and not _are_codes(grid):  # an encoder may know only those that occur
            grid = np.linspace(grid[0], grid[-1], N_POINTS)
    else:
        grid, picked = examples(labels)
        if not 0 < len(grid) <= N_POINTS:
            raise ValueError(
                f"Column {names[at]!r} holds no numbers, and {len(grid):,} labels; from 1 to "
                f"{N_POINTS} can be drawn. Set feature to another, or pass fewer rows."
            )
    taken = [[_typical(column_values(source, index))] * len(grid) for index in range(len(keys))]
    taken[at] = taken[at] if picked is None else picked.tolist()
    if hasattr(X, "columns"):  # taking rows of the frame keeps each column's dtype
        frame = nw.from_native(X, eager_only=True)
        parts = [frame[:, index][each] for index, each in enumerate(taken)]
        if picked is None:
            parts[at] = nw.new_series("", grid, backend=frame.implementation)
        columns = {key: nw.maybe_reset_index(part) for key, part in zip(keys, parts, strict=True)}
        rows = nw.from_dict(columns, backend=frame.implementation).to_native()
    else:
        held = [column_values(source, index)[each] for index, each in enumerate(taken)]
        held[at] = grid
        rows = type(X)(np.column_stack(held)) if sparse.issparse(X) else np.column_stack(held)
    observed = labels if numbers is None else numbers
    return Sweep(names[at], observed, grid, rows, picked is not None)


def place_levels(ax: Any, levels: Labels, observed: Labels | None) -> Array:
    """Label the horizontal axis with a category, and return places for its rows, spread apart."""
    import pandas as pd

    ax.set_xticks(range(len(levels)), map(str, levels), parse_math=False)
    ax.set_xlim(-0.5, len(levels) - 0.5)
    if sum(len(str(level)) + 2 for level in levels) > _AXIS_CHARACTERS:
        ax.tick_params(axis="x", rotation=90)
    codes = pd.Index(levels).get_indexer([] if observed is None else observed)
    return np.where(codes < 0, np.nan, codes) + np.random.default_rng(0).uniform(
        -0.3, 0.3, len(codes)
    )


def as_steps(curves: list[Array]) -> tuple[Array, list[Array]]:
    """Return the points that draw each level's value as a bar, with a gap before the next."""
    x = np.add.outer(np.arange(len(curves[0])), [-0.35, 0.35, np.nan]).ravel()
    return x, [np.repeat(curve, 3) for curve in curves]


def _are_codes(values: Labels) -> bool:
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
    held = [term.is_grouping and (values[:, 0] == values[0, 0]).all() for term, values in pairs]
    values = (
        np.c_[np.full(len(v), -1), v[:, 1:]] if new else v
        for v, new in zip(rows.values, held, strict=True)
    )
    return replace(rows, values=tuple(values)), any(held)
