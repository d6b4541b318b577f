"""How each column of a model's input moves the features that its final estimator sees."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from scipy import sparse

from bayes_estimators.arrays import Array, Indices, Labels
from bayes_estimators.data.levels import sorted_levels
from bayes_estimators.data.tables import as_table, column_names, column_values

_STEP = 1e-6  # of central differences, in standard deviations of the column
_JUMP = 0.1  # of a feature's range; a larger change over so short a step shows an encoder or a bin
_MAX_LEVELS = 20  # an encoded number with more values than this gets one slope, not contrasts
_WIDE_STEP = 0.5  # for that slope


class Move(NamedTuple):
    """A change in some features, and how much each row's response to it counts."""

    features: Indices  # (k,) positions
    change: Array  # (rows, k), or (1, k) if it is the same in every row
    factor: Array  # (rows,)


class Effect(NamedTuple):
    """The weighted sum of the responses to some moves, or if `is_rate` of their derivatives."""

    name: str
    kind: str
    moves: list[Move]
    is_rate: bool = False


def own_effects(
    features: Any, columns: list[int], names: list[str], share: Array
) -> Iterator[Effect]:
    """Move each column alone, where every feature is one of `columns`.

    `share` holds the rows' weights, which sum to 1.
    """
    features = features.tocsc() if sparse.issparse(features) else features
    copies = defaultdict(list)
    for feature, column in enumerate(columns):
        copies[names[column]].append(feature)
    for name, same in copies.items():
        values, position = column_values(features, same[0]), np.array(same)
        low, high = float(values.min()), float(values.max())
        if low < high and ((values == low) | (values == high)).all():
            sign = np.where(values == low, 1.0, -1.0)
            move = Move(position, (high - low) * np.outer(sign, np.ones(len(same))), share * sign)
            yield Effect(name, "difference", [move])
        else:
            yield Effect(
                name, "slope", [Move(position, np.ones((1, len(same))), share)], is_rate=True
            )


def input_effects(X: Any, transform: Callable[[Any], Any], share: Array) -> Iterator[Effect]:
    """Move each column of X that reaches a feature; `transform` maps tables to features."""
    X = as_table(X, None, mixed=True)
    base = transform(X)
    for position, name in enumerate(column_names(X)):
        yield from _Column(X, position, str(name), transform, base).effects(share)


class _Column:
    def __init__(
        self, X: Any, position: int, name: str, transform: Callable[[Any], Any], base: Any
    ) -> None:
        import pandas as pd

        self._X, self._position, self._name = X, position, name
        self._transform, self._base = transform, base
        self._values = column_values(X, position)
        self._present = ~pd.isna(self._values)

    def effects(self, share: Array) -> Iterator[Effect]:
        values, present = self._values, self._present
        levels, rows = sorted_levels(values[present]), np.arange(len(values))
        is_number = levels.dtype.kind in "iuf" and np.isfinite(levels).all()
        if len(levels) > 1 and not len(self._change(self._taking(np.roll(rows, 1)))[0]):
            return  # it is dropped, or holds groups or bounds
        if is_number and len(levels) not in (0, 2):
            share_present = share * present / (share @ present)
            if (rate := self._rate(_STEP)) is not None:
                yield Effect(self._name, "slope", [Move(*rate, share_present)], is_rate=True)
                return
            if len(levels) > _MAX_LEVELS and (secant := self._secant(share_present)):
                yield Effect(self._name, "slope", secant)
                return
        examples = rows[present][[np.argmax(values[present] == level) for level in levels]]
        changes = [self._change(self._taking(np.full(len(rows), row))) for row in examples]
        for level, change in zip(levels[1:], changes[1:], strict=True):
            name = self._name if len(levels) == 2 else f"{self._name}[{level}]"
            yield Effect(name, "difference", [Move(*change, share), Move(*changes[0], -share)])

    def _ends(self, step: float) -> tuple[Array, Array]:
        """Step to each side of the values, staying within their range if they have one."""
        values = np.where(self._present, self._values, np.nan).astype(np.float64)
        low, high, spread = (float(f(values)) for f in (np.nanmin, np.nanmax, np.nanstd))
        if low == high:
            low, high, spread = -np.inf, np.inf, abs(low) or 1.0
        return np.maximum(values - step * spread, low), np.minimum(values + step * spread, high)

    def _rate(self, step: float) -> tuple[Indices, Array] | None:
        """Return the features' derivatives in the column; None if they have none that matter."""
        low, high = self._ends(step)
        try:
            features, change = _difference(*(self._transform(self._with(v)) for v in (high, low)))
        except ValueError:  # an encoder knows only the values that occur
            return None
        span = np.ptp(_columns(self._base, features), axis=0)
        if not len(features) or (np.abs(change) > _JUMP * span)[:, span > 0].any():
            return None
        rate = change / np.where(self._present, high - low, np.inf)[:, None]
        is_constant = np.allclose(rate, rate[0], rtol=1e-6, atol=0)
        return features, rate.mean(axis=0, keepdims=True) if is_constant else rate

    def _secant(self, share: Array) -> list[Move]:
        """Compare each row at two values that occur, some way to each side of its own."""
        ordered = np.flatnonzero(self._present)
        ordered = ordered[np.argsort(self._values[ordered])]
        known = self._values[ordered].astype(np.float64)
        low, high = self._ends(_WIDE_STEP)
        ends = np.searchsorted(known, high), np.searchsorted(known, low, "right") - 1
        above, below = (end.clip(0, len(known) - 1) for end in ends)
        factor = share / np.where(self._present, known[above] - known[below], np.inf)
        pairs = ((above, factor), (below, -factor))
        return [Move(*self._change(self._taking(ordered[end])), sign) for end, sign in pairs]

    def _change(self, table: Any) -> tuple[Indices, Array]:
        return _difference(self._transform(table), self._base)

    def _taking(self, rows: Indices) -> Any:
        """Return X with the column's values taken from these rows, in its own dtype."""
        if hasattr(self._X, "columns"):
            column = nw.from_native(self._X, eager_only=True)[:, self._position]
            return self._with_series(column[rows])
        return self._with(self._values[rows])

    def _with(self, values: Labels) -> Any:
        X, position = self._X, self._position
        if hasattr(X, "columns"):
            return self._with_series(nw.new_series("", values, backend=nw.get_native_namespace(X)))
        if sparse.issparse(X):
            return sparse.hstack([X[:, :position], values[:, None], X[:, position + 1 :]], "csr")
        X = X.astype(np.result_type(X, values))
        X[:, position] = values
        return X

    def _with_series(self, series: Any) -> Any:
        frame = nw.maybe_reset_index(nw.from_native(self._X, eager_only=True))
        named = nw.maybe_reset_index(series).alias(frame.columns[self._position])
        return frame.with_columns(named).to_native()


def _difference(new: Any, old: Any) -> tuple[Indices, Array]:
    """Return the positions of the features that differ, and their differences."""
    change = new - old
    features = np.flatnonzero(np.ravel(abs(change).sum(axis=0)))
    return features, _columns(change, features)


def _columns(matrix: Any, positions: Indices) -> Array:
    part = matrix[:, positions]
    return part.toarray() if sparse.issparse(part) else np.asarray(part, np.float64)
