"""A regression's lines, predictive band and bounds along one column."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils import check_consistent_length

from bayes_estimators.arrays import Array, Labels
from bayes_estimators.checks import check_count, tail_probability
from bayes_estimators.estimators.reading import selection_of
from bayes_estimators.families.regression import RegressionFamily
from bayes_estimators.inspection.wrappers import label_columns, posterior_of, rows_of, unwrap
from bayes_estimators.plots.base import Display, percent
from bayes_estimators.plots.sweep import as_steps, for_population, place_levels, sweep


@dataclass(eq=False)
class RegressionDisplay(Display):
    """Posterior lines, the observed mean and the predictive band. Use `from_estimator`.

    Attributes
    ----------
    feature_name : str
        The column on the horizontal axis.
    grid, mean : ndarray of shape (n_points,)
        Its values, and the mean of y within the bounds at each.
    lines : ndarray of shape (n_lines, n_points)
        The regression line, which ignores the bounds, under some posterior draws.
    interval : ndarray of shape (n_points, 2)
        The predictive interval, of probability `coverage`.
    coverage : float
        That probability.
    bounds : list of ndarray of shape (n_points,)
        Those that the model has.
    data : tuple of two ndarrays of shape (n_samples,), or None
        The column and y, to scatter.
    population : bool
        Whether the model has groups, so that the lines are the population's, and the mean and the
        band are those of a new group.
    is_categorical : bool
        Whether the grid holds the levels of a category.
    ax_, figure_ : matplotlib axes and figure
        Where it was drawn.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from bayes_estimators import BayesianTruncatedRegressor, RegressionDisplay
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    >>> model = BayesianTruncatedRegressor(lower=0, random_state=0).fit(X, y)
    >>> RegressionDisplay.from_estimator(model, X, y, feature="bmi").lines.shape
    (20, 200)
    """

    feature_name: str
    grid: Labels
    mean: Array
    lines: Array
    interval: Array
    coverage: float
    bounds: list[Array]
    data: tuple[Labels, Labels] | None = None
    population: bool = False
    is_categorical: bool = False

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any = None,
        *,
        feature: int | str = 0,
        coverage: float = 0.9,
        n_lines: int = 20,
        ax: Any = None,
    ) -> Self:
        """Plot a regressor along one column, with the others at their median or commonest label.

        With group columns it draws the population's line, not that of any one group.

        Parameters
        ----------
        estimator : estimator, Pipeline or search
            Fitted, and ending in a regressor.
        X : array-like, data frame or sparse matrix of shape (n_samples, n_inputs)
            Rows as `estimator` takes them, before any transformer.
        y : array-like of shape (n_samples,), default=None
            Outcomes to scatter. They vary with the other columns too, which the band doesn't.
        feature : int or str, default=0
            The position or name of a column of X: numbers, or a category.
        coverage : float, default=0.9
            The predictive probability of the band.
        n_lines : int, default=20
            How many evenly spaced draws get a line.
        ax : matplotlib axes, default=None
            Where to draw; None makes a new figure.

        Returns
        -------
        RegressionDisplay
        """
        posterior, tail = posterior_of(estimator), tail_probability(coverage)
        family, selection = posterior.description.family, selection_of(unwrap(estimator)[0])
        if not isinstance(family, RegressionFamily):
            raise ValueError("RegressionDisplay needs a regressor. Use ProbabilityDisplay.")
        check_count("n_lines", n_lines, 0)
        check_consistent_length(X, y)
        labelled = label_columns(estimator, X)
        name, observed, grid, table, is_categorical = sweep(X, feature, labelled)
        rows, population = for_population(posterior.description, rows_of(estimator, table))
        by_draw = posterior.draw_predictor(selection.n_draws).at_population()
        lines = by_draw.chunk(rows, slice(None)).location[:, 0].T
        predictor, levels = posterior.predictor(selection, rows), np.array([tail, 1 - tail])
        return cls(
            name,
            grid,
            predictor.map(rows, family.mean),
            lines[np.linspace(0, len(lines) - 1, min(n_lines, len(lines))).astype(int)],
            predictor.map(rows, lambda chunk: family.quantiles(chunk, levels)),
            coverage,
            [b for b in (rows.lower, rows.upper) if b is not None and np.isfinite(b).any()],
            None if y is None else (observed, family.check(y)),
            population,
            is_categorical,
        ).plot(ax)

    def _draw(self, ax: Any) -> Any:
        x, observed = self.grid, None if self.data is None else self.data[0]
        columns = [*self.interval.T, self.mean, *self.lines, *self.bounds]
        if self.is_categorical:
            observed, (x, columns) = place_levels(ax, x, observed), as_steps(columns)
        low, high, mean, *curves = columns
        if self.data is not None:
            style = {"s": 7, "color": "0.45", "alpha": 0.5, "linewidths": 0}
            ax.scatter(observed, self.data[1], label="data", **style)
        band = f"{percent(self.coverage)} predictive interval"
        band += ", new group" if self.population else ""
        ax.fill_between(x, low, high, color="C0", alpha=0.18, lw=0, label=band)
        for index, line in enumerate(curves[: len(self.lines)]):
            label = None if index else "population lines" if self.population else "posterior lines"
            ax.plot(x, line, color="C1", alpha=0.4, linewidth=0.8, label=label)
        ax.plot(x, mean, color="C0", linewidth=2.2, label="mean of observed y")
        for index, bound in enumerate(curves[len(self.lines) :]):
            ax.plot(x, bound, "--", color="0.2", linewidth=1, label=None if index else "bounds")
        ax.set(xlabel=self.feature_name, ylabel="y", xmargin=0)
        ax.legend(fontsize="small")
        return ax.figure
