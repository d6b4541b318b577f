"""Intervals of the weights."""

import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bayes_estimators.arrays import Array
from bayes_estimators.checks import check_count
from bayes_estimators.inspection.table import reported, summary
from bayes_estimators.plots.base import Display, draw_intervals, percent


@dataclass(eq=False)
class CoefficientDisplay(Display):
    """Each weight's posterior mean, with a thick and a thin interval. Use `from_estimator`.

    Attributes
    ----------
    names : list of str
        The features and the levels of categories, with the class if there are three or more.
    mean : ndarray of shape (n_weights,)
        Per unit of each feature, as the estimator sees it.
    inner, outer : ndarray of shape (n_weights, 2)
        The central intervals of probability 0.5 and `coverage`.
    coverage : float
        The outer interval's probability.
    odds_ratios : bool
        Whether the values are odds ratios.
    ax_, figure_ : matplotlib axes and figure
        Where it was drawn.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from bayes_estimators import BayesianLogisticClassifier, CoefficientDisplay
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> model = BayesianLogisticClassifier(random_state=0).fit(X, y)
    >>> CoefficientDisplay.from_estimator(model).names[0]
    '0, sepal length (cm)'
    """

    names: list[str]
    mean: Array
    inner: Array
    outer: Array
    coverage: float
    odds_ratios: bool = False

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        coverage: float = 0.9,
        odds_ratios: bool = False,
        reference_class: Any = None,
        max_weights: int = 30,
        ax: Any = None,
    ) -> Self:
        """Plot a fitted model's weights.

        Parameters
        ----------
        estimator : estimator, Pipeline or search
            Fitted.
        coverage, odds_ratios, reference_class
            As in `summary`.
        max_weights : int, default=30
            If there are more, show those furthest from no effect, in widths of their interval.
        ax : matplotlib axes, default=None
            Where to draw; None makes a new figure.

        Returns
        -------
        CoefficientDisplay
        """
        check_count("max_weights", max_weights, 1)
        options: dict[str, Any] = {"odds_ratios": odds_ratios, "reference_class": reference_class}
        tables = [summary(estimator, coverage=share, **options) for share in (0.5, coverage)]
        scalars = reported(estimator, **options, group_levels=False)
        kept = np.flatnonzero(scalars.is_weight)
        if not len(kept):
            raise ValueError("The model has no features, so no weights to plot. Use TraceDisplay.")
        inner, outer = (table[["lower", "upper"]].to_numpy() for table in tables)
        low, high = (np.log(inner[kept]) if odds_ratios else inner[kept]).T
        kept = np.sort(kept[np.argsort(-np.abs(low + high) / (high - low))[:max_weights]])
        names = [re.sub(r"^coef_|^coef\[(.*)\]$", r"\1", scalars.names[at]) for at in kept]
        mean = tables[0]["mean"].to_numpy()
        return cls(names, mean[kept], inner[kept], outer[kept], coverage, odds_ratios).plot(ax)

    def _layout(self) -> dict[str, Any]:
        return {"figsize": (6.4, 1.2 + 0.26 * len(self.names))}

    def _draw(self, ax: Any) -> Any:
        draw_intervals(ax, self.names, self.mean, self.inner, self.outer, float(self.odds_ratios))
        if self.odds_ratios:
            ax.set_xscale("log")
            ax.xaxis.set_major_formatter("{x:g}")
            ax.xaxis.set_minor_formatter(self._minor_label)
        quantity = "odds ratio" if self.odds_ratios else "weight"
        ax.set_xlabel(f"{quantity}: mean, 50% and {percent(self.coverage)} intervals")
        return ax.figure

    def _minor_label(self, value: float, position: int) -> str:
        """Label 2 and 5 times each power of ten, if the axis has room."""
        has_room = self.outer.max() < 300 * self.outer.min()
        return f"{value:g}" if has_room and f"{value:e}"[0] in "25" else ""
