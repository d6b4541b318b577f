"""Reach the estimator inside Pipelines and searches, with its input and its columns' names."""

from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from bayes_estimators.data.rows import Rows
from bayes_estimators.data.tables import categorical_columns
from bayes_estimators.estimators.base import BayesianLinearModel
from bayes_estimators.estimators.reading import read_rows
from bayes_estimators.posterior.draws import Posterior


def unwrap(model: Any, X: Any = None) -> tuple[BayesianLinearModel, Any]:
    """Return the final estimator and X as it sees it.

    scikit-learn's wrappers forward only the methods that they know, so this is the way to
    `predict_interval`, `sample_y` and the others.

    Parameters
    ----------
    model : estimator, Pipeline or search
        Fitted, and ending in one of this package's estimators. Wrappers may be nested, and
        include `FrozenEstimator` and the classifiers that move a decision threshold.
    X : array-like, data frame or sparse matrix of shape (n_samples, n_inputs), default=None
        Rows as `model` takes them.

    Returns
    -------
    estimator : estimator
        The fitted estimator itself, not a copy.
    X : array-like, data frame, sparse matrix or None
        The rows after every transformer; None if none were given.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import StandardScaler
    >>> from bayes_estimators import BayesianLogisticClassifier, unwrap
    >>> X, y = load_iris(return_X_y=True)
    >>> pipe = make_pipeline(StandardScaler(), BayesianLogisticClassifier(random_state=0))
    >>> estimator, scaled = unwrap(pipe.fit(X, y), X[:5])
    >>> estimator.predict_interval(scaled).shape
    (5, 3, 2)
    """
    *transformers, estimator = _checked_steps(model)
    if X is not None:
        for transformer in transformers:
            X = transformer.transform(X)
    return estimator, X


def posterior_of(model: Any) -> Posterior:
    """Return the posterior, with the transformers' names for columns that arrived unnamed."""
    *transformers, estimator = _checked_steps(model)
    posterior: Posterior = estimator.posterior_
    names = None if hasattr(estimator, "feature_names_in_") else _names_out(transformers)
    if names is None or len(set(names)) != len(posterior.description.names):
        return posterior
    return posterior.renamed(list(map(str, names)))


def rows_of(model: Any, X: Any) -> Rows:
    """Pass rows through the transformers, and validate them."""
    return read_rows(*unwrap(model, X))


def has_transformers(model: Any) -> bool:
    """Tell whether rows pass through anything before the final estimator."""
    return len(_checked_steps(model)) > 1


def label_columns(model: Any, X: Any) -> list[int]:
    """Return the positions in a table of those columns whose values are labels, even if numbers."""
    terms = () if has_transformers(model) else posterior_of(model).description.terms
    return categorical_columns(X) + [t.columns[0] for t in terms if t.has_levels and t.has_weights]


def _names_out(transformers: list[Any]) -> Any:
    names = None
    for step in transformers:
        try:
            names = step.get_feature_names_out(getattr(step, "feature_names_in_", names))
        except AttributeError:  # this step, or one inside it, doesn't name its output
            names = None
    return names


def _checked_steps(model: Any) -> list[Any]:
    steps = _steps(model)
    if not (steps and isinstance(steps[-1], BayesianLinearModel)):
        found = type(steps[-1] if steps else model).__name__
        raise TypeError(
            "model must be an estimator of bayes_estimators, or a Pipeline or fitted search that "
            f"ends in one; found {found}. If that wraps one, pass the fitted estimator inside it."
        )
    check_is_fitted(steps[-1])
    return steps


def _steps(model: Any) -> list[Any]:
    """Flatten wrappers into the steps that rows pass through at prediction."""
    if isinstance(model, FrozenEstimator):
        return _steps(model.estimator)
    if isinstance(model, Pipeline):
        active = [step for _, step in model.steps if step not in (None, "passthrough")]
        return [inner for step in active for inner in _steps(step)]
    if isinstance(model, FixedThresholdClassifier | TunedThresholdClassifierCV):
        if isinstance(model, TunedThresholdClassifierCV):  # a fixed one needs no fit of its own
            check_is_fitted(model)
        return _steps(getattr(model, "estimator_", model.estimator))
    if hasattr(model, "refit") and hasattr(model, "estimator"):
        if not model.refit:
            raise ValueError("The search has refit=False, so it keeps no model. Set refit=True.")
        check_is_fitted(model)
        return _steps(model.best_estimator_)
    return [model]
