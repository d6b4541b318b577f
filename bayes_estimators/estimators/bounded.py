"""Bayesian linear regression of an outcome with bounds."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, cast

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import ClassifierTags

from bayes_estimators import checks
from bayes_estimators.arrays import CACHE_CELLS, Array
from bayes_estimators.data.rows import Rows
from bayes_estimators.data.tables import Source
from bayes_estimators.estimators import settings
from bayes_estimators.estimators.base import BayesianLinearModel
from bayes_estimators.estimators.formula import specification
from bayes_estimators.estimators.reading import read_rows
from bayes_estimators.families import smooth_mean
from bayes_estimators.families.base import Chunk, Family
from bayes_estimators.families.regression import RegressionFamily
from bayes_estimators.model.description import Description
from bayes_estimators.model.specification import Specification
from bayes_estimators.terms.base import Draws
from bayes_estimators.terms.noise import NoiseScale, noise_by_column


class BoundedRegressor(RegressorMixin, BayesianLinearModel, ABC):
    """A normal linear model seen through bounds; subclasses say what the bounds do."""

    noise_scale: float | None

    def __init__(
        self,
        *,
        lower: float | None = -np.inf,
        upper: float | None = np.inf,
        lower_column: int | str | None = None,
        upper_column: int | str | None = None,
        noise_scale: float | None = None,
        noise_prior_scale: float | str = "auto",
        noise_columns: Any = None,
        prior: Any = "normal",
        prior_scale: Any = "auto",
        prior_df: float = 4,
        feature_priors: Any = None,
        intercept_scale: float | str = "auto",
        autoscale: bool = True,
        fit_intercept: bool = True,
        categorical_features: Any = "from_dtype",
        offset_column: int | str | None = None,
        smooth_columns: Any = None,
        smooth_prior_scale: float | str = "auto",
        group_columns: Any = None,
        group_slopes: Any = None,
        group_prior_scale: float | str = "auto",
        prediction: str = "average",
        kde_bandwidth: float | str = "auto",
        n_prediction_draws: int | None = None,
        n_chains: int = 8,
        n_draws: int = 500,
        n_warmup: int | str = "auto",
        target_accept: float = 0.8,
        max_tree_depth: int = 10,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._store(locals())

    @property
    def _family(self) -> RegressionFamily:
        return cast(RegressionFamily, self.posterior_.description.family)

    def _specify(self, source: Source, family: Family, total_weight: float) -> Specification:
        spec = specification(
            self, source, family, total_weight, settings.bounds(self, source.names)
        )
        if self.noise_scale is None:
            return spec
        return replace(spec, noise_scale=checks.check_positive("noise_scale", self.noise_scale))

    def _fit_outcomes(self, description: Description, rows: Rows, y: Array, weight: Array) -> None:
        used, bounds = weight > 0, description.bounds
        outside = used & (np.clip(y, rows.lower, rows.upper) != y)
        fault = f"y is outside the bounds {bounds.shown(description.names)}"
        remedy = "Correct the bounds, drop those rows or, if they are censored, clip them."
        checks.reject_rows(outside, fault, remedy, y)
        for side, bound in (("lower", rows.lower), ("upper", rows.upper)):
            if bound is not None and (y == bound)[used].all():
                raise ValueError(
                    f"y is constant at its {side} bound in every row, which says nothing about "
                    "the weights or sigma. Check the bound, or include rows with other outcomes."
                )
        self._inspect_bounds(rows[np.flatnonzero(used)] if not used.all() else rows, y[used])
        deciles = np.quantile(y, np.arange(1, 10) / 10, weights=weight, method="inverted_cdf")
        inner = deciles[deciles > y[used].min()]  # so that no bin is empty of training rows
        self.bin_edges_ = np.unique(np.r_[bounds.lower, inner, bounds.upper])

    @abstractmethod
    def _inspect_bounds(self, rows: Rows, y: Array) -> None:
        """Warn if the training rows that lie on a bound, or their absence, suggest a mistake."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # scikit-learn reads these of anything that has `predict_proba`.
        tags.classifier_tags = ClassifierTags()
        return tags

    def _rows(self, X: Any, latent: bool) -> Rows:
        rows = read_rows(self, X)
        return replace(rows, lower=None, upper=None) if latent else rows

    def _map(
        self,
        X: Any,
        function: Callable[[Chunk], Array],
        latent: bool = False,
        cells: int = CACHE_CELLS,
    ) -> Array:
        rows = self._rows(X, latent)
        return self._predictor(rows).map(rows, function, cells=cells)

    def predict(self, X: Any, return_std: bool = False, latent: bool = False) -> Any:
        """Predict the mean of y as it is observed, that is, within the bounds.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            New rows.
        return_std : bool, default=False
            Also return the predictive standard deviation, which includes the noise.
        latent : bool, default=False
            Describe y as it would be without the bounds; its mean is the regression line.

        Returns
        -------
        mean : ndarray of shape (n_samples,)
            In y's units.
        std : ndarray of shape (n_samples,)
            Only with `return_std`.
        """
        family = self._family
        if not return_std:
            return self._map(X, family.mean, latent, cells=smooth_mean.CELLS)
        mean, variance = self._map(
            X, lambda chunk: np.dstack(family.outcome(*chunk[1:]).mixture_moments())[:, 0], latent
        ).T
        return mean, np.sqrt(variance)

    def predict_proba(self, X: Any, bins: Any = None) -> Array:
        """Predict the probability that y falls in each of some intervals.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            New rows.
        bins : array-like of shape (n_bins + 1,), default=None
            Increasing edges, which may be infinite; `bin_edges_` by default, so that rows sum
            to 1. As in `numpy.histogram`, only the last interval includes its right edge.

        Returns
        -------
        ndarray of shape (n_samples, n_bins)
            The probability of each interval.
        """
        family = self._family
        edges = np.asarray(self.bin_edges_ if bins is None else bins, dtype=np.float64)
        if edges.ndim != 1 or len(edges) < 2 or not (edges[1:] > edges[:-1]).all():
            raise ValueError(f"bins must be two or more increasing edges; got {bins!r}.")

        def cdfs(chunk: Chunk) -> Array:
            outcome = family.outcome(*chunk[1:])
            return np.hstack([outcome.cdf(edge, edge == edges[-1]).mean(axis=-1) for edge in edges])

        return np.maximum(np.diff(self._map(X, cdfs)), 0)

    def predict_quantiles(self, X: Any, q: Any) -> Array:
        """Return quantiles of the predictive distribution, solved for rather than simulated.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            New rows.
        q : float or array-like of shape (n_quantiles,)
            Probabilities from 0 to 1.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_quantiles)
            Values within the bounds.
        """
        levels = np.asarray(q, dtype=np.float64)
        if levels.ndim > 1 or not levels.size or not ((levels >= 0) & (levels <= 1)).all():
            raise ValueError(f"q must be a probability from 0 to 1, or a list of them; got {q!r}.")
        family = self._family
        result = self._map(X, lambda chunk: family.quantiles(chunk, levels.ravel()))
        return result.reshape(-1, *levels.shape)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Array:
        """Return a central interval for a new outcome.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            New rows.
        coverage : float, default=0.9
            The predictive probability of the interval.

        Returns
        -------
        ndarray of shape (n_samples, 2)
            Lower and upper ends.
        """
        tail = checks.tail_probability(coverage)
        return self.predict_quantiles(X, [tail, 1 - tail])

    def predict_draws(self, X: Any, latent: bool = False) -> Array:
        """Return the mean of y under each posterior draw, whatever `prediction` is.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            New rows.
        latent : bool, default=False
            Return the regression lines, which ignore the bounds.

        Returns
        -------
        ndarray of shape (n_total_draws, n_samples)
            `n_prediction_draws` limits the first axis.
        """
        rows = self._rows(X, latent)
        return self._draw_predictor().jointly().map(rows, self._family.expectation)[:, 0].T

    @property
    def noise_scale_(self) -> float:
        """Sigma's posterior mean, or the mode that `prediction` names."""
        return float(self._constant(self._point, True, self.posterior_.description.y_scale)[0])

    @property
    def noise_scale_samples_(self) -> Array:
        """Draws of sigma."""
        return self._constant(self.posterior_.draws, True, self.posterior_.description.y_scale)

    @property
    def noise_prior_scale_(self) -> float:
        """The scale of sigma's prior, in y's units."""
        return self._term(NoiseScale).scale.item()

    @property
    def noise_coef_(self) -> Array:
        """The slopes of log sigma: their posterior mean, or the mode that `prediction` names."""
        return self.posterior_.point_of(self._noise_by_column, self._selection)[0]

    @property
    def noise_coef_samples_(self) -> Array:
        """Draws of the slopes of log sigma."""
        return self._noise_by_column(self.posterior_.draws)

    def _noise_by_column(self, draws: Draws) -> Array:
        description = self.posterior_.description
        if not description.varies_noise:
            raise AttributeError("This model has no noise_columns.")
        return noise_by_column(description.terms, draws)
