"""The observed outcomes beside data sets that the model simulates."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state

from bayes_estimators.arrays import Array, Labels, chunks
from bayes_estimators.checks import check_count, check_weights, tail_probability
from bayes_estimators.data.rows import Rows
from bayes_estimators.estimators.reading import selection_of
from bayes_estimators.families.logistic import ClassFamily
from bayes_estimators.inspection.wrappers import posterior_of, rows_of, unwrap
from bayes_estimators.plots.base import Display, percent
from bayes_estimators.posterior.predictor import Predictor


@dataclass(eq=False)
class PredictiveCheckDisplay(Display):
    """Counts of y by bin or class, against the range in simulations. Use `from_estimator`.

    Attributes
    ----------
    observed : ndarray of shape (n_bins,)
        The number of rows in each bin or class.
    simulated : ndarray of shape (n_simulations, n_bins)
        The same for each simulated data set.
    edges : ndarray of shape (n_bins + 1,)
        In y's units, or halfway between class positions.
    coverage : float
        The share of simulations that the band holds, in each bin.
    classes : ndarray of shape (n_bins,) or None
        The labels, for the classifier.
    ax_, figure_ : matplotlib axes and figure
        Where it was drawn.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from bayes_estimators import BayesianLogisticClassifier, PredictiveCheckDisplay
    >>> X, y = load_iris(return_X_y=True)
    >>> model = BayesianLogisticClassifier(random_state=0).fit(X, y)
    >>> PredictiveCheckDisplay.from_estimator(model, X, y, random_state=0).observed
    array([50, 50, 50])
    """

    observed: Array
    simulated: Array
    edges: Array
    coverage: float
    classes: Labels | None = None

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        *,
        sample_weight: Any = None,
        coverage: float = 0.9,
        n_bins: int = 25,
        n_simulations: int = 200,
        random_state: Any = None,
        ax: Any = None,
    ) -> Self:
        """Simulate outcomes for X from the posterior, whatever `prediction` is, and plot y on them.

        `class_weight` plays no part, since it doesn't describe the data.

        Parameters
        ----------
        estimator : estimator, Pipeline or search
            Fitted.
        X : array-like, data frame or sparse matrix of shape (n_samples, n_inputs)
            Training or held-out rows.
        y : array-like of shape (n_samples,)
            Their outcomes.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each row counts, as in `fit`.
        coverage : float, default=0.9
            The share of simulations that the band holds, in each bin.
        n_bins : int, default=25
            For a regressor. They span y and all but the outermost 0.2% of simulated values.
        n_simulations : int, default=200
            The number of simulated data sets.
        random_state : int, RandomState or None, default=None
            Seeds the simulation.
        ax : matplotlib axes, default=None
            Where to draw; None makes a new figure.

        Returns
        -------
        PredictiveCheckDisplay
        """
        tail_probability(coverage)
        check_count("n_bins", n_bins, 1)
        check_count("n_simulations", n_simulations, 1)
        posterior, rows = posterior_of(estimator), rows_of(estimator, X)
        family, rng = posterior.description.family, check_random_state(random_state)
        y, weight = (
            posterior.outcomes(family.check(y), rows),
            check_weights(sample_weight, len(rows)),
        )
        rows, y, weight = rows[np.flatnonzero(weight)], y[weight > 0], weight[weight > 0]
        n_draws = selection_of(unwrap(estimator)[0]).n_draws
        predictor = posterior.draw_predictor(n_draws, False).resampled(rows, n_simulations, rng)
        simulated, classes = predictor.simulate(rows, rng), None
        if isinstance(family, ClassFamily):
            classes = family.classes
            edges = np.arange(len(classes) + 1) - 0.5
        else:
            edges = np.histogram_bin_edges(np.r_[y, np.quantile(simulated, [0.001, 0.999])], n_bins)
        first = np.minimum(weight, 1)
        counts = np.array([np.histogram(values, edges, weights=first)[0] for values in simulated.T])
        counts += _further_counts(predictor, rows, weight - first, edges, rng)
        observed = np.histogram(y, edges, weights=None if sample_weight is None else weight)[0]
        return cls(observed, counts, edges, coverage, classes).plot(ax)

    def _draw(self, ax: Any) -> Any:
        tail = tail_probability(self.coverage)
        low, middle, high = np.quantile(self.simulated, [tail, 0.5, 1 - tail], axis=0)
        centres = (self.edges[1:] + self.edges[:-1]) / 2
        width = np.diff(self.edges) * (0.9 if self.classes is None else 0.5)
        label = f"{percent(self.coverage)} of simulations"
        ax.bar(centres, high - low, width, low, color="C0", alpha=0.3, label=label)
        ax.hlines(middle, centres - width / 2, centres + width / 2, "C0", label="simulated median")
        ax.plot(centres, self.observed, "o", color="black", markersize=4, label="observed")
        if self.classes is not None:
            ax.set_xticks(centres, map(str, self.classes))
        top = 1.08 * max(high.max(), self.observed.max())
        ax.set(xlabel="y" if self.classes is None else "class", ylabel="rows", ylim=(0, top))
        ax.legend(fontsize="small")
        return ax.figure


def _further_counts(
    predictor: Predictor, rows: Rows, copies: Array, edges: Array, rng: Any
) -> Array:
    """Simulate so many more copies of each row, independently, and count them by bin."""
    counts, repeated = np.zeros((predictor.n_draws, len(edges) - 1)), np.flatnonzero(copies)
    generator = np.random.default_rng(rng.randint(2**31))
    rows, copies = rows[repeated], copies[repeated]
    for index in chunks(len(repeated), counts.size):
        chances = predictor.description.family.bin_probabilities(
            predictor.chunk(rows, index), edges
        ).mT
        chances = np.pad(chances * (1 - 1e-9), [(0, 0), (0, 0), (0, 1)])  # and beyond the bins
        trials = np.ceil(copies[index])
        drawn = generator.multinomial(trials.astype(np.int64)[:, None], chances)[..., :-1]
        counts += np.tensordot(copies[index] / trials, drawn, 1)
    return counts
