"""Penalised splines (Eilers and Marx 1996), as independent normal coefficients."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy.interpolate import BSpline

from bayes_estimators.arrays import Array, Matrix
from bayes_estimators.data.tables import Source
from bayes_estimators.notices import warn
from bayes_estimators.priors.base import Prior
from bayes_estimators.priors.blockwise import Blockwise
from bayes_estimators.saving import saved_as
from bayes_estimators.terms.base import Defaults, Draws, Term

N_INTERVALS, DEGREE = 20, 3
_ROUNDING = 1e-12  # of a column's largest value; closer values count as one


@saved_as("smooth", "columns", "knots", "bases", "scale")
@dataclass(frozen=True, kw_only=True, eq=False)
class Smooth(Term):
    """Each column's departure from its straight line, with a learned scale for each column.

    That scale is the prior's root mean square of the departure over the training rows.
    """

    knots: list[Array] = field(default_factory=list)
    bases: list[Array] = field(default_factory=list)  # each (B-splines, variables)

    has_weights, is_pooled = False, True

    @property
    def key(self) -> str:
        return "smooth"

    @property
    def scale_keys(self) -> tuple[str, ...]:
        return (f"{self.key}_scale",)

    @property
    def size(self) -> int:
        return sum(self._sizes)

    @property
    def _sizes(self) -> tuple[int, ...]:
        return tuple(basis.shape[1] for basis in self.bases)

    def axes(self, names: list[str]) -> dict[str, list[str]]:
        pairs = zip(self.columns, self._sizes, strict=True)
        labels = [f"{names[column]}, {index}" for column, size in pairs for index in range(size)]
        return {f"{self.key}_basis": labels}

    def scale_axes(self, key: str, names: list[str]) -> dict[str, list[str]]:
        return {f"{self.key}_column": [names[column] for column in self.columns]}

    def learn(self, source: Source, weight: Array) -> Self:
        """A column with two values or fewer has nothing but its line, and is left out.

        Together the smooths take at most half of the rows that the lines leave. If they could pass
        through every row, sigma could vanish.
        """
        columns = zip(self.columns, source.dense_numbers(self.columns).T, strict=True)
        found = {column: _distinct(x[weight > 0], weight[weight > 0]) for column, x in columns}
        found = {column: pair for column, pair in found.items() if len(pair[0]) > 2}
        knots = [_knots(values) for values, _ in found.values()]
        n_rows = float(weight.sum())
        rank = int((n_rows - min(len(source.names), n_rows / 2)) / (2 * len(self.columns)))
        if not rank:
            warn(
                f"{n_rows:.3g} rows are too few for {len(self.columns)} smooths, so each is fitted "
                "as a straight line. Name fewer smooth_columns."
            )
        pairs = zip(knots, found.values(), strict=True)
        bases = [_basis(each, *pair)[:, :rank] for each, pair in pairs]
        return replace(self, columns=list(found), knots=knots, bases=bases)

    def read(self, source: Source) -> Matrix:
        parts = zip(self.knots, self.bases, source.dense_numbers(self.columns).T, strict=True)
        return np.hstack([_evaluate(BSpline(knots, basis, DEGREE), x) for knots, basis, x in parts])

    def default_scale(self, defaults: Defaults) -> float:
        """The smooths share one budget, or many of them would all but separate any classes."""
        return defaults.spread / np.sqrt(len(self.columns))

    def sampled_prior(self, y_centre: float, y_scale: float) -> tuple[Prior, Array]:
        return self._prior(1.0), super().sampled_prior(y_centre, y_scale)[1]

    def stated_prior(self) -> tuple[Prior, Array]:
        return self._prior(self.scale_unit), np.ones(self.size)

    def _prior(self, scale: float) -> Blockwise:
        return Blockwise(self._sizes, np.full(len(self.columns), scale), self.scale_keys)

    def scales_from(self, hyper: Array) -> Draws:
        return {self.scale_keys[0]: self.scale_unit * np.exp(hyper)}


def _distinct(x: Array, weight: Array) -> tuple[Array, Array]:
    """Return the distinct values in order, and their shares of the weight."""
    order = np.argsort(x)
    x, weight = x[order], weight[order]
    starts = np.flatnonzero(np.diff(x, prepend=-np.inf) > _ROUNDING * np.abs(x).max())
    return x[starts], np.add.reduceat(weight, starts) / weight.sum()


def _knots(values: Array) -> Array:
    """Space the knots half by rank and half by value, which serves a skewed bulk and its tail.

    Far values count by their logarithms: a spline goes flat where it meets a far wider interval.
    Ranks count most at the ends, as Chebyshev's nodes do, where a column may span decades.
    """
    low, middle, high = np.quantile(values, [0.25, 0.5, 0.75])
    eased = np.arcsinh((values - middle) / (high - low))
    ranks = np.arccos(np.linspace(1, -1, len(values))) / np.pi
    position = (ranks + (eased - eased[0]) / np.ptp(eased)) / 2
    places = np.linspace(0, 1, min(N_INTERVALS + 1, len(values)))
    inner = middle + (high - low) * np.sinh(np.interp(places, position, eased))
    steps, gaps = np.arange(1, DEGREE + 1), np.diff(inner)
    return np.r_[inner[0] - gaps[0] * steps[::-1], inner, inner[-1] + gaps[-1] * steps]


def _basis(knots: Array, values: Array, share: Array) -> Array:
    """Return the B-spline coefficients of the prior's principal components, the largest first.

    On the rows they are orthogonal to each other and to a line (Demmler and Reinsch 1975).
    """
    n = len(knots) - DEGREE - 1
    curves = np.linalg.pinv(np.diff(np.eye(n), 2, axis=0))  # each has one second difference
    # On uneven knots even steps make a curve too, such as a logarithm, so they aren't left free.
    ramp = np.linspace(-1, 1, n)
    curves = np.c_[curves, ramp * np.linalg.norm(curves, 2) / np.linalg.norm(ramp)]
    greville = np.lib.stride_tricks.sliding_window_view(knots[1:-1], DEGREE).mean(axis=1)
    line = np.c_[np.ones(n), (greville - share @ values) / np.ptp(values)]
    splines = BSpline.design_matrix(values, knots, DEGREE, extrapolate=True)
    gram = ((splines.T * share) @ splines).toarray()
    curves -= line @ np.linalg.solve(line.T @ gram @ line, line.T @ gram @ curves)
    left, lengths, _ = np.linalg.svd(curves, full_matrices=False)
    curves = (left * lengths)[:, :-1]  # the line took one direction with it
    variances, axes = np.linalg.eigh(curves.T @ gram @ curves)
    return curves @ axes[:, ::-1] / np.sqrt(variances.sum())


def _evaluate(spline: BSpline, x: Array) -> Array:
    """Carry each function on beyond the training range, along its chord over the last intervals.

    The tangent at the very end rests on a row or two.
    """
    knots = spline.t[DEGREE:-DEGREE]
    chords = knots[
        np.clip([[0, DEGREE], [len(knots) - 1 - DEGREE, len(knots) - 1]], 0, len(knots) - 1)
    ]
    slopes = np.diff(spline(chords), axis=1)[:, 0] / np.diff(chords)
    inside = x.clip(knots[0], knots[-1])
    return spline(inside) + (x - inside)[:, None] * slopes[1 * (x > inside)]
