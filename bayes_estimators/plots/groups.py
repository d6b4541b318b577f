"""Each group's intercept and slopes."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bayes_estimators.arrays import Array, Labels
from bayes_estimators.checks import check_count, tail_probability
from bayes_estimators.data.tables import find_columns
from bayes_estimators.inspection.wrappers import posterior_of
from bayes_estimators.plots.base import Display, draw_intervals, grid_of, percent
from bayes_estimators.terms.grouping import Grouping


@dataclass(eq=False)
class GroupDisplay(Display):
    """How each level's intercept and slopes depart from the population's. Use `from_estimator`.

    Attributes
    ----------
    group_name : str
        The group column.
    levels : ndarray of shape (n_levels,)
        Its labels, from the highest intercept to the lowest.
    names : list of str
        "intercept" and each slope, led by the class if there are three or more.
    mean : ndarray of shape (n_panels, n_levels)
        The posterior means. Intercepts are at 0 of each column, as `intercept_` is.
    inner, outer : ndarray of shape (n_panels, n_levels, 2)
        The central intervals of probability 0.5 and `coverage`.
    coverage : float
        The outer interval's probability.
    ax_, figure_ : array of matplotlib axes of shape (n_panels,), and their figure
        Where it was drawn.

    Examples
    --------
    >>> import numpy as np
    >>> from bayes_estimators import BayesianTruncatedRegressor, GroupDisplay
    >>> shop = np.arange(40) % 4
    >>> y = np.random.default_rng(0).normal(10 * shop)
    >>> model = BayesianTruncatedRegressor(group_columns=0, random_state=0).fit(shop[:, None], y)
    >>> GroupDisplay.from_estimator(model).levels
    array([3, 2, 1, 0])
    """

    group_name: str
    levels: Labels
    names: list[str]
    mean: Array
    inner: Array
    outer: Array
    coverage: float

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        group: int | str | None = None,
        coverage: float = 0.9,
        max_levels: int = 60,
        ax: Any = None,
    ) -> Self:
        """Plot the levels of one grouping, with a panel for the intercept and for each slope.

        Parameters
        ----------
        estimator : estimator, Pipeline or search
            Fitted, with `group_columns` or `group_slopes`.
        group : int or str, default=None
            The group column, as the final estimator sees it; None is the first.
        coverage : float, default=0.9
            The posterior probability of the thin intervals.
        max_levels : int, default=60
            If there are more, show this many, evenly spaced from the highest to the lowest.
        ax : matplotlib axes or array-like of them of shape (n_panels,), default=None
            Where to draw. A single axes gives up its place to the row; None makes a new figure.

        Returns
        -------
        GroupDisplay
        """
        posterior, tail = posterior_of(estimator), tail_probability(coverage)
        check_count("max_levels", max_levels, 1)
        description, columns = posterior.description, posterior.description.names
        terms = {term.columns[0]: term for term in description.terms if isinstance(term, Grouping)}
        wanted = find_columns("group", group, columns) or list(terms)[:1]
        if len(wanted) != 1 or wanted[0] not in terms:
            raise ValueError(
                "GroupDisplay needs one of the model's group_columns or group_slopes, which are "
                f"{[columns[column] for column in terms]}; got group={group!r}."
            )
        term, family = terms[wanted[0]], description.family
        draws = posterior.draws[term.key].reshape(posterior.n_draws, -1, len(term.levels))
        names = term.effect_names(columns)
        if family.outputs:
            names = [f"{label}, {name}" for label in family.outputs for name in names]
        mean = draws.mean(axis=0)
        ranks = np.linspace(0, mean.shape[1] - 1, min(max_levels, mean.shape[1]))
        kept = np.argsort(-mean[0])[ranks.round().astype(int)]
        ends = np.quantile(draws[..., kept], [[0.25, 0.75], [tail, 1 - tail]], axis=0)
        inner, outer = np.moveaxis(ends, 1, -1)
        shown = (columns[wanted[0]], term.levels[kept], names, mean[:, kept])
        return cls(*shown, inner, outer, coverage).plot(ax)

    def _layout(self) -> dict[str, Any]:
        size = (1 + 3 * len(self.names), 1.4 + 0.2 * len(self.levels))
        return {"figsize": size, "ncols": len(self.names), "squeeze": False}

    def _draw(self, ax: Any) -> Any:
        self.ax_ = grid_of(ax, (1, len(self.names)))[0]
        for panel, name, mean, inner, outer in zip(
            self.ax_, self.names, self.mean, self.inner, self.outer, strict=True
        ):
            draw_intervals(panel, list(map(str, self.levels)), mean, inner, outer, null=0.0)
            panel.set_title(name, fontsize="medium", parse_math=False)
            panel.tick_params(labelleft=panel is self.ax_[0])
            panel.set_xlabel(f"less the population's: 50% and {percent(self.coverage)}")
        self.ax_[0].set_ylabel(self.group_name, parse_math=False)
        return self.ax_[0].figure
