"""Bayesian logistic regression. Saved models name this file, so it must not move."""

from typing import Any, cast

import numpy as np
from sklearn.base import ClassifierMixin

from bayes_estimators.arrays import Array, Labels
from bayes_estimators.checks import tail_probability
from bayes_estimators.data.rows import Rows
from bayes_estimators.estimators.base import BayesianLinearModel
from bayes_estimators.estimators.docstrings import with_shared_docs
from bayes_estimators.estimators.reading import read_rows
from bayes_estimators.families.logistic import ClassFamily
from bayes_estimators.model.description import Description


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
        The weights' posterior mean, or the mode that `prediction` names. An offset has 1, a
        category of two levels their difference, and any other column of labels the standard
        deviation of its levels' effects.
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

    _likelihood = ClassFamily
    class_weight: Any

    def __init__(
        self,
        *,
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
        return cast(ClassFamily, self.posterior_.description.family)

    def _fit_outcomes(
        self, description: Description, rows: Rows, y: Array, weight: Array
    ) -> Array | None:
        family = cast(ClassFamily, description.family)
        self.classes_ = family.classes
        factors = family.class_factors(self.class_weight, y, weight)
        present = self.classes_[np.bincount(y.astype(np.intp), weight) * factors > 0].tolist()
        if len(present) < 2:
            raise ValueError(
                f"A classifier needs at least 2 classes, but the rows of positive weight hold "
                f"only {'one class' if present else 'none'}: {present}."
            )
        shift = np.log(np.maximum(factors / factors.max(), np.finfo(float).tiny))
        return None if self.class_weight is None else shift[1:] - shift[0]

    def _log_probabilities(self, rows: Rows) -> Array:
        predictor = self._predictor(rows)
        probabilities = predictor.map(rows, self._family.mean)
        row, label = np.nonzero(probabilities < 1e-280)
        result = np.log(np.maximum(probabilities, 1e-280))
        if len(row):
            result[row, label] = predictor.log_density(rows[row], label.astype(np.float64))
        return result

    def _distribution(self, rows: Rows) -> Any:
        from bayes_estimators.runtime.probability import tf, tfp

        scores = self._log_probabilities(rows)
        logits = tf.constant(scores[:, 1:] - scores[:, :1])
        return self._family.tfp_form(tfp, logits, None, None, None)

    def predict(self, X: Any) -> Labels:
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
        rows = read_rows(self, X)
        return self._predictor(rows).map(rows, self._family.mean)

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
        return self._log_probabilities(read_rows(self, X))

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
        rows = read_rows(self, X)
        each = self._family.probabilities
        draws = self._draw_predictor().jointly().map(rows, lambda chunk: each(chunk.location))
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
        tail, rows = tail_probability(coverage), read_rows(self, X)
        return self._draw_predictor().map(rows, lambda chunk: self._family.interval(chunk, tail))
