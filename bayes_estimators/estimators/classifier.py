"""Bayesian logistic regression. Saved models name this file, so it must not move."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import check_array, column_or_1d, compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from bayes_estimators.arrays import Array, sorted_quantile
from bayes_estimators.estimators import checks, settings
from bayes_estimators.estimators.base import BayesianLinearModel
from bayes_estimators.estimators.columns import Columns
from bayes_estimators.estimators.docstrings import with_shared_docs
from bayes_estimators.families.logistic import ClassFamily, class_family
from bayes_estimators.model.rows import Rows
from bayes_estimators.model.specification import Specification
from bayes_estimators.posterior.predictor import Chunk


@with_shared_docs
class BayesianLogisticClassifier(ClassifierMixin, BayesianLinearModel):
    """Logistic regression, binary or multinomial, with its posterior sampled by NUTS.

    Two classes have one logit. More have one weight vector each under the same prior, and the
    stored draws are centred across classes.

    Parameters
    ----------
    {priors}
    class_weight : dict or "balanced", default=None
        Multiplies each class's predicted odds. The posterior is that of the unweighted rows, so
        no data are invented; to weight the likelihood, pass `sample_weight`.
    {sampler}

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels.
    coef_ : ndarray of shape (1, n_features_in_) or (n_classes, n_features_in_)
        The weights' posterior mean, or the mode that `prediction` names. A group column has the
        standard deviation of its levels' intercepts.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        The same for the intercept.
    coef_samples_, intercept_samples_ : ndarray
        Their draws, on a leading axis, chain after chain.
    {attributes}

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from bayes_estimators import BayesianLogisticClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = BayesianLogisticClassifier(random_state=0).fit(X, y)
    >>> model.predict(X[[0, 140]])
    array([0, 2])
    >>> model.coef_samples_.shape
    (4000, 3, 4)
    """

    def __init__(
        self,
        *,
        prior: Any = "normal",
        prior_scale: Any = "auto",
        prior_df: float = 4,
        intercept_scale: float | str = "auto",
        autoscale: bool = True,
        fit_intercept: bool = True,
        group_columns: Any = None,
        group_prior_scale: float | str = "auto",
        class_weight: Any = None,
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
    def _family(self) -> ClassFamily:
        return class_family(len(self.classes_))

    def _check_y(self, y: Any) -> Array:
        y = column_or_1d(y, warn=True)
        if y.dtype == object:
            checks.reject_missing(y, "y")
        y = check_array(y, ensure_2d=False, dtype=None, input_name="y")
        check_classification_targets(y)
        return y

    def _fit_target(self, y: Array, weight: Array) -> Array | None:
        self.classes_, codes = np.unique(y, return_inverse=True)
        factors = self._class_factors(y, weight)
        present = self.classes_[np.bincount(codes, weight) * factors > 0].tolist()
        if len(present) < 2:
            raise ValueError(
                f"A classifier needs at least 2 classes, but the rows of positive weight hold "
                f"only {'one class' if present else 'none'}: {present}."
            )
        if self.class_weight is None:
            return None
        shift = np.log(np.maximum(factors / factors.max(), np.finfo(float).tiny))
        return np.diff(shift) if len(shift) == 2 else shift

    def _class_factors(self, y: Array, weight: Array) -> Array:
        """Return each class's weight."""
        if not (self.class_weight is None or isinstance(self.class_weight, dict)):
            checks.check_option("class_weight", self.class_weight, ["balanced"], ", or a dict")
        with np.errstate(divide="ignore"):
            factors = compute_class_weight(
                self.class_weight, classes=self.classes_, y=y, sample_weight=weight
            )
        if self.class_weight == "balanced":  # a class with no weight has nothing to balance
            factors[np.isinf(factors)] = factors.min()
        if not (np.isfinite(factors) & (factors >= 0)).all():
            raise ValueError(f"class_weight must be finite, 0 or more; got {self.class_weight}.")
        return factors

    def _specification(
        self, columns: Columns, rows: Rows, y: Array, weight: Array
    ) -> Specification:
        return settings.specification(self, columns, weight, n_classes=len(self.classes_))

    def _encode(self, rows: Rows, y: Array, y_scale: float) -> Array:
        unknown = ~np.isin(y, self.classes_)
        checks.reject_rows(unknown, "y is not among classes_", "Fit on rows of every class.", y)
        return np.searchsorted(self.classes_, y).astype(np.float64)

    def _simulate(self, chunk: Chunk, uniforms: Array) -> Array:
        cumulative = self._family.probabilities(chunk.location).cumsum(axis=1)
        return self.classes_[(uniforms > cumulative[:, :-1]).sum(axis=1)]

    def _bin_probabilities(self, chunk: Chunk, edges: Array) -> Array:
        return self._family.probabilities(chunk.location)

    def _probabilities(self, rows: Rows) -> Array:
        mean = self._family.mean_probabilities
        return self._predictor(rows).map(rows, lambda chunk: mean(chunk.location))

    def predict(self, X: Any) -> Array:
        """Predict the most probable class.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            New rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels from `classes_`.
        """
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: Any) -> Array:
        """Predict class probabilities, averaged over the posterior or at its mode.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            New rows.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        return self._probabilities(self._rows(X))

    def predict_log_proba(self, X: Any) -> Array:
        """Return the logarithms of `predict_proba`, finite even where it underflows.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            New rows.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        rows = self._rows(X)
        probabilities = self._probabilities(rows)
        row, label = np.nonzero(probabilities < 1e-280)
        result = np.log(np.maximum(probabilities, 1e-280))
        if len(row):
            result[row, label] = self._log_predictive_density(rows[row], label.astype(np.float64))
        return result

    def decision_function(self, X: Any) -> Array:
        """Return scores that rank rows and classes exactly as `predict_proba` does.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            New rows.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            The log odds of ``classes_[1]``; with more classes, the log probabilities.
        """
        scores = self.predict_log_proba(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def predict_draws(self, X: Any) -> Array:
        """Return the class probabilities under each posterior draw, whatever `prediction` is.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            New rows.

        Returns
        -------
        ndarray of shape (n_total_draws, n_samples, n_classes)
            `n_prediction_draws` limits the first axis.
        """
        rows = self._rows(X)
        each = self._family.probabilities
        draws = self._joint_predictor(rows).map(rows, lambda chunk: each(chunk.location))
        return np.moveaxis(draws, -1, 0)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Array:
        """Return a central credible interval for each class probability.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
            New rows.
        coverage : float, default=0.9
            The posterior probability of the interval.

        Returns
        -------
        ndarray of shape (n_samples, n_classes, 2)
            Lower and upper ends, from the posterior draws whatever `prediction` is.
        """
        tail = (1 - checks.check_positive("coverage", coverage, below=1)) / 2
        rows = self._rows(X)

        def interval(chunk: Chunk) -> Array:
            ordered = np.sort(self._family.probabilities(chunk.location))
            return np.stack([sorted_quantile(ordered, q) for q in (tail, 1 - tail)], axis=-1)

        return self._predictor(rows, per_draw=True).map(rows, interval)
