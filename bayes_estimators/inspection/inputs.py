"""How each column of a model's input moves the features that its final estimator sees."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from scipy import sparse

from bayes_estimators.arrays import Array, Indices, Labels, Mask, Matrix
from bayes_estimators.data.levels import examples, sorted_levels
from bayes_estimators.data.tables import column_names, column_values

_STEP = 1e-6  # of central differences, in standard deviations of the column
_JUMP = 0.1  # of a feature's range; a larger change over so short a step shows an encoder or a bin
_MAX_LEVELS = 20  # an encoded number with more values than this gets one slope, not contrasts
_WIDE_STEP = 0.5  # for that slope


class Move(NamedTuple):
    """A change in some features, and how much each row's response to it counts."""

    features: Indices  # (k,) positions
    # (rows, k); (1, k) if it is the same in every row; or sparse, with a column for every feature
    change: Matrix
    factor: Array  # (rows,)

    def take(self, rows: Indices) -> Move:
        """Return the move of some rows."""
        change = self.change if self.change.shape[0] == 1 else self.change[rows]
        return Move(self.features, change, self.factor[rows])


class Effect(NamedTuple):
    """The mean over rows of the responses to some moves, or if `is_rate` of their derivatives."""

    name: str
    kind: str
    moves: list[Move]
    is_rate: bool = False
    present: Mask | None = None  # the rows that count, if not all do


def taken(effects: list[Effect], rows: Indices) -> list[Effect]:
    """Return the effects on some rows. Those that shared a move still do."""
    moves = {id(move): move.take(rows) for effect in effects for move in effect.moves}
    return [
        effect._replace(
            moves=[moves[id(move)] for move in effect.moves],
            present=None if effect.present is None else effect.present[rows],
        )
        for effect in effects
    ]


class Features(NamedTuple):
    """The map from tables to features, with what is known of both."""

    transform: Callable[[Any], Any]
    is_derived: Mask  # the features that are continuous functions of others
    label_columns: list[int]


def own_effects(features: Any, columns: list[int], names: list[str]) -> Iterator[Effect]:
    """Move each column alone, where every feature is one of `columns`."""
    ones = np.ones(features.shape[0])
    features = features.tocsc() if sparse.issparse(features) else features
    copies = defaultdict(list)
    for feature, column in enumerate(columns):
        copies[names[column]].append(feature)
    for name, same in copies.items():
        values, position = column_values(features, same[0]), np.array(same)
        low, high = float(values.min()), float(values.max())
        if low < high and ((values == low) | (values == high)).all():
            sign = np.where(values == low, 1.0, -1.0)
            move = Move(position, (high - low) * np.outer(sign, np.ones(len(same))), sign)
            yield Effect(name, "difference", [move])
        else:
            move = Move(position, np.ones((1, len(same))), ones)
            yield Effect(name, "slope", [move], is_rate=True)


def input_effects(X: Any, features: Features, positions: list[int]) -> Iterator[Effect]:
    """Move each of these columns of a table that reaches a feature."""
    base, names = features.transform(X), column_names(X)
    for position in positions:
        yield from _Column(X, position, str(names[position]), features, base).effects()


class _Column:
    def __init__(self, X: Any, position: int, name: str, features: Features, base: Any) -> None:
        import pandas as pd

        self._X, self._position, self._name = X, position, name
        self._transform, self._features, self._base = features.transform, features, base
        self._values = column_values(X, position)
        self._present = ~pd.isna(self._values)

    def effects(self) -> Iterator[Effect]:
        present, ones = self._present, np.ones(len(self._present))
        levels, rows = sorted_levels(self._values[present]), np.arange(len(present))
        is_label = self._position in self._features.label_columns
        is_number = not is_label and levels.dtype.kind in "iuf" and np.isfinite(levels).all()
        if len(levels) > 1 and not len(self._change(self._taking(np.roll(rows, 1)))[0]):
            return  # it is dropped, or holds groups or bounds
        if is_number and len(levels) not in (0, 2):
            counted = None if present.all() else present
            if (rate := self._rate(_STEP)) is not None:
                yield Effect(self._name, "slope", [Move(*rate, ones)], True, counted)
                return
            if len(levels) > _MAX_LEVELS:
                yield Effect(self._name, "slope", self._secant(), False, counted)
                return
        first = examples(self._values)[1]
        moves = [Move(*self._change(self._taking(np.full(len(rows), row))), ones) for row in first]
        reference = [move._replace(factor=-ones) for move in moves[:1]]
        for level, move in zip(levels[1:], moves[1:], strict=True):
            name = self._name if len(levels) == 2 else f"{self._name}[{level}]"
            yield Effect(name, "difference", [move, *reference])

    def _ends(self, step: float) -> tuple[Array, Array]:
        """Step to each side of the values, staying within their range if they have one."""
        values = np.where(self._present, self._values, np.nan).astype(np.float64)
        low, high, spread = (float(f(values)) for f in (np.nanmin, np.nanmax, np.nanstd))
        if low == high:
            low, high, spread = -np.inf, np.inf, abs(low) or 1.0
        return np.maximum(values - step * spread, low), np.minimum(values + step * spread, high)

    def _rate(self, step: float) -> tuple[Indices, Matrix] | None:
        """Return the features' derivatives in the column; None if they have none that matter."""
        low, high = self._ends(step)
        try:
            features, change = _difference(*(self._transform(self._with(v)) for v in (high, low)))
        except ValueError:  # an encoder knows only the values that occur
            return None
        own = features[~self._features.is_derived[features]]
        span = np.ptp(_columns(self._base, own), axis=0)
        steps = _columns(change, own if sparse.issparse(change) else np.isin(features, own))
        if not len(features) or (np.abs(steps) > _JUMP * span)[:, span > 0].any():
            return None
        rate = sparse.diags_array(1 / np.where(self._present, high - low, np.inf)) @ change
        is_constant = not sparse.issparse(rate) and np.allclose(rate, rate[0], rtol=1e-6, atol=0)
        return features, rate.mean(axis=0, keepdims=True) if is_constant else rate

    def _secant(self) -> list[Move]:
        """Compare each row at two values that occur, some way to each side of its own."""
        ordered = np.flatnonzero(self._present)
        ordered = ordered[np.argsort(self._values[ordered])]
        known = self._values[ordered].astype(np.float64)
        low, high = self._ends(_WIDE_STEP)
        ends = np.searchsorted(known, high), np.searchsorted(known, low, "right") - 1
        above, below = (end.clip(0, len(known) - 1) for end in ends)
        factor = 1 / np.where(self._present, known[above] - known[below], np.inf)
        pairs = ((above, factor), (below, -factor))
        return [Move(*self._change(self._taking(ordered[end])), sign) for end, sign in pairs]

    def _change(self, table: Any) -> tuple[Indices, Matrix]:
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


def _difference(new: Any, old: Any) -> tuple[Indices, Matrix]:
    """Return the positions of the features that differ, and their differences."""
    change = new - old
    features = np.flatnonzero(np.ravel(abs(change).sum(axis=0)))
    is_sparse = sparse.issparse(change) and 2 * change.nnz < change.shape[0] * len(features)
    return features, change.tocsr() if is_sparse else _columns(change, features)


def _columns(matrix: Any, positions: Indices | Mask) -> Array:
    part = matrix[:, positions]
    return part.toarray() if sparse.issparse(part) else np.asarray(part, np.float64)
