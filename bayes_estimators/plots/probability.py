"""Class probabilities and their uncertainty along one column."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils import check_consistent_length

from bayes_estimators.arrays import Array, Labels
from bayes_estimators.checks import tail_probability
from bayes_estimators.estimators.reading import selection_of
from bayes_estimators.families.logistic import ClassFamily
from bayes_estimators.inspection.wrappers import label_columns, posterior_of, rows_of, unwrap
from bayes_estimators.plots.base import Display, percent
from bayes_estimators.plots.sweep import as_steps, for_population, place_levels, sweep


@dataclass(eq=False)
class ProbabilityDisplay(Display):
    """Each class's probability with a credible band. Use `from_estimator`.

    Of two classes only the second is drawn, since the first mirrors it.

    Attributes
    ----------
    feature_name : str
        The column on the horizontal axis.
    grid : ndarray of shape (n_points,)
        Its values.
    classes : ndarray of shape (n_classes,)
        The labels.
    probabilities : ndarray of shape (n_points, n_classes)
        From `predict_proba`.
    interval : ndarray of shape (n_points, n_classes, 2)
        The credible interval, of probability `coverage`.
    coverage : float
        That probability.
    data : tuple of two ndarrays of shape (n_samples,), or None
        The column and y, drawn as a row of ticks for each class.
    population : bool
        Whether the model has groups, so that the curves are those of a new group.
    is_categorical : bool
        Whether the grid holds the levels of a category.
    ax_, figure_ : matplotlib axes and figure
        Where it was drawn.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from bayes_estimators import BayesianLogisticClassifier, ProbabilityDisplay
    >>> X, y = load_iris(return_X_y=True)
    >>> model = BayesianLogisticClassifier(random_state=0).fit(X, y)
    >>> ProbabilityDisplay.from_estimator(model, X, y, feature=3).interval.shape
    (200, 3, 2)
    """

    feature_name: str
    grid: Labels
    classes: Labels
    probabilities: Array
    interval: Array
    coverage: float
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
        ax: Any = None,
    ) -> Self:
        """Plot a classifier along one column, with the others at their median or commonest label.

        Parameters
        ----------
        estimator : estimator, Pipeline or search
            Fitted, and ending in the classifier.
        X : array-like, data frame or sparse matrix of shape (n_samples, n_inputs)
            Rows as `estimator` takes them, before any transformer.
        y : array-like of shape (n_samples,), default=None
            Labels, to mark where each class was seen.
        feature : int or str, default=0
            The position or name of a column of X: numbers, or a category.
        coverage : float, default=0.9
            The posterior probability of each band.
        ax : matplotlib axes, default=None
            Where to draw; None makes a new figure.

        Returns
        -------
        ProbabilityDisplay
        """
        posterior, tail = posterior_of(estimator), tail_probability(coverage)
        family, selection = posterior.description.family, selection_of(unwrap(estimator)[0])
        if not isinstance(family, ClassFamily):
            raise ValueError("ProbabilityDisplay needs a classifier. Use RegressionDisplay.")
        check_consistent_length(X, y)
        labelled = label_columns(estimator, X)
        name, observed, grid, table, is_categorical = sweep(X, feature, labelled)
        rows, population = for_population(posterior.description, rows_of(estimator, table))
        mean = posterior.predictor(selection, rows).map(rows, family.mean)
        by_draw = posterior.draw_predictor(selection.n_draws)
        interval = by_draw.map(rows, lambda chunk: family.interval(chunk, tail))
        data = None if y is None else (observed, family.check(y))
        curves = (name, grid, family.classes, mean, interval, coverage)
        return cls(*curves, data, population, is_categorical).plot(ax)

    def _draw(self, ax: Any) -> Any:
        binary, observed = (
            len(self.classes) == 2,
            np.empty(0) if self.data is None else self.data[0],
        )
        if self.is_categorical:
            observed = place_levels(ax, self.grid, observed)
        for index, label in enumerate(self.classes):
            color = ("0.45", "C0")[index] if binary else f"C{index}"
            if index or not binary:
                columns = [self.probabilities[:, index], *self.interval[:, index].T]
                x, columns = as_steps(columns) if self.is_categorical else (self.grid, columns)
                ax.plot(x, columns[0], color=color, label=str(label))
                ax.fill_between(x, *columns[1:], color=color, alpha=0.2, lw=0)
            if self.data is not None:
                seen = observed[self.data[1] == label]
                height = 1.03 if binary and index else -0.03 * (index + 1)
                ax.plot(seen, np.full(len(seen), height), "|", color=color, alpha=0.3, ms=5)
        subject = f"P({self.classes[1]})" if binary else "probability"
        subject += " in a new group" if self.population else ""
        ylabel = f"{subject}, with its {percent(self.coverage)} interval"
        ax.set(xlabel=self.feature_name, ylabel=ylabel, yticks=np.linspace(0, 1, 6), xmargin=0)
        if not binary:
            ax.legend(title="class", fontsize="small")
        return ax.figure
