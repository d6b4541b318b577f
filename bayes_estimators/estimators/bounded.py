"""Bayesian linear regression of an outcome with bounds."""

import numbers
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import ClassifierTags, check_array, column_or_1d
from sklearn.utils.validation import check_is_fitted

from bayes_estimators.arrays import CACHE_CELLS, Array
from bayes_estimators.estimators import checks, settings
from bayes_estimators.estimators.base import BayesianLinearModel
from bayes_estimators.estimators.columns import Columns, find_columns
from bayes_estimators.families import smooth_mean
from bayes_estimators.families.base import Outcome, RegressionFamily
from bayes_estimators.model.rows import Rows
from bayes_estimators.model.specification import Specification
from bayes_estimators.posterior.predictor import Chunk


class BoundedRegressor(RegressorMixin, BayesianLinearModel):
    """A normal linear model seen through bounds; subclasses say what the bounds do."""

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
        intercept_scale: float | str = "auto",
        autoscale: bool = True,
        fit_intercept: bool = True,
        group_columns: Any = None,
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
    @abstractmethod
    def _family(self) -> RegressionFamily: ...

    def _check_y(self, y: Any) -> Array:
        y = check_array(y, ensure_2d=False, dtype=[np.float64, np.float32], input_name="y")
        return column_or_1d(y, warn=True)

    def _columns(self, names: list[str]) -> Columns:
        bounds: dict[str, Any] = {}
        for side, absent in (("lower", -np.inf), ("upper", np.inf)):
            value = getattr(self, side)
            if not (
                value is None or (isinstance(value, numbers.Real) and not np.isnan(float(value)))
            ):
                raise ValueError(
                    f"{side} must be a number or None; got {value!r}. For a bound that varies by "
                    f"row, put it in X and set {side}_column."
                )
            bounds[side] = absent if value is None else float(value)
            found = find_columns(f"{side}_column", getattr(self, f"{side}_column"), names)
            if len(found) + (bounds[side] != absent) > 1:
                raise ValueError(f"Give either {side} or a single {side}_column, not more.")
            bounds[f"{side}_column"] = found[0] if found else None
        if bounds["lower"] >= bounds["upper"]:
            raise ValueError(f"lower must be below upper; got {self.lower} and {self.upper}.")
        noise = find_columns("noise_columns", self.noise_columns, names)
        return replace(super()._columns(names), noise=noise, **bounds)

    def _encode(self, rows: Rows, y: Array, y_scale: float) -> Array:
        """Move onto a bound any y that differs from it only because one was once a float32."""
        y = y.astype(np.float64)
        for bound in (rows.lower, rows.upper):
            if bound is not None:
                with np.errstate(over="ignore"):
                    y_was_rounded = y == bound.astype(np.float32)
                    bound_was_rounded = bound == y.astype(np.float32)
                # Near a round bound such as 1e9, a gap that float32 can't see may still be real.
                bound_was_rounded &= np.abs(y - bound) < 1e-4 * y_scale
                y = np.where(y_was_rounded | bound_was_rounded, bound, y)
        return y

    def _specification(
        self, columns: Columns, rows: Rows, y: Array, weight: Array
    ) -> Specification:
        used = weight > 0
        outside = used & (np.clip(y, rows.lower, rows.upper) != y)
        low = columns.lower if columns.lower_column is None else columns.names[columns.lower_column]
        high = (
            columns.upper if columns.upper_column is None else columns.names[columns.upper_column]
        )
        remedy = "Correct the bounds, drop those rows or, if they are censored, clip them."
        checks.reject_rows(outside, f"y is outside the bounds [{low}, {high}]", remedy, y)
        for side, bound in (("lower", rows.lower), ("upper", rows.upper)):
            if bound is not None and (y == bound)[used].all():
                raise ValueError(
                    f"y is constant at its {side} bound in every row, which says nothing about "
                    "the weights or sigma. Check the bound, or include rows with other outcomes."
                )
        self._inspect_bounds(rows[np.flatnonzero(used)] if not used.all() else rows, y[used])
        deciles = np.quantile(y, np.arange(1, 10) / 10, weights=weight, method="inverted_cdf")
        inner = deciles[deciles > y[used].min()]  # so that no bin is empty of training rows
        self.bin_edges_ = np.unique(np.r_[columns.lower, inner, columns.upper])
        fixed = self.noise_scale
        return settings.specification(
            self,
            columns,
            weight,
            noise_scale=None if fixed is None else checks.check_positive("noise_scale", fixed),
            noise_prior_scale=checks.check_scale("noise_prior_scale", self.noise_prior_scale),
        )

    @abstractmethod
    def _inspect_bounds(self, rows: Rows, y: Array) -> None:
        """Warn if the training rows that lie on a bound, or their absence, suggest a mistake."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # scikit-learn reads these of anything that has `predict_proba`.
        tags.classifier_tags = ClassifierTags()
        return tags

    def _outcome(self, chunk: Chunk) -> Outcome:
        return self._family.outcome(*chunk[1:])

    def _simulate(self, chunk: Chunk, uniforms: Array) -> Array:
        return self._outcome(chunk).ppf(uniforms)[:, 0]

    def _bin_probabilities(self, chunk: Chunk, edges: Array) -> Array:
        outcome = self._outcome(chunk)
        below = np.hstack([outcome.cdf(edge, edge == edges[-1]) for edge in edges])
        return np.maximum(np.diff(below, axis=1), 0)

    def _map(
        self,
        X: Any,
        function: Callable[[Outcome], Array],
        latent: bool = False,
        per_draw: bool = False,
        cells: int = CACHE_CELLS,
    ) -> Array:
        """Apply a function of the outcome's distribution, ``(rows, 1, k)``, to every row."""
        rows = self._rows(X)
        if latent:
            rows = replace(rows, lower=None, upper=None)
        predictor = self._joint_predictor(rows) if per_draw else self._predictor(rows)
        return predictor.map(rows, lambda chunk: function(self._outcome(chunk))[:, 0], cells=cells)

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
        if not return_std:
            return self._map(X, Outcome.mixture_mean, latent, cells=smooth_mean.CELLS)[:, 0]
        mean, variance = self._map(
            X, lambda outcome: np.dstack(outcome.mixture_moments()), latent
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
        check_is_fitted(self)
        edges = np.asarray(self.bin_edges_ if bins is None else bins, dtype=np.float64)
        if edges.ndim != 1 or len(edges) < 2 or not (edges[1:] > edges[:-1]).all():
            raise ValueError(f"bins must be two or more increasing edges; got {bins!r}.")

        def cdfs(outcome: Outcome) -> Array:
            return np.dstack([outcome.cdf(edge, edge == edges[-1]).mean(axis=-1) for edge in edges])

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
        result = self._map(
            X, lambda outcome: np.dstack([outcome.mixture_quantile(p) for p in levels.flat])
        )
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
        tail = (1 - checks.check_positive("coverage", coverage, below=1)) / 2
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
        return self._map(X, lambda outcome: outcome.mean(), latent, per_draw=True).T

    @property
    def noise_scale_(self) -> float:
        """Sigma's posterior mean, or the mode that `prediction` names."""
        return float(self._estimate("noise_scale"))

    @property
    def noise_scale_samples_(self) -> Array:
        """Draws of sigma."""
        return self._samples("noise_scale")

    @property
    def noise_prior_scale_(self) -> float:
        """The scale of sigma's prior, in y's units."""
        return self._prior_scale("noise_scale", self._state.units.noise_prior_scale)

    @property
    def noise_coef_(self) -> Array:
        """The slopes of log sigma: their posterior mean, or the mode that `prediction` names."""
        return self._estimate("noise_coef")

    @property
    def noise_coef_samples_(self) -> Array:
        """Draws of the slopes of log sigma."""
        return self._samples("noise_coef")
