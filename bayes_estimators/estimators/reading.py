"""Pass an estimator's public state to its posterior: new rows, and the choice of draws."""

from typing import Any

from sklearn.utils.validation import validate_data

from bayes_estimators import checks
from bayes_estimators.data.rows import Rows
from bayes_estimators.data.tables import Source, as_table
from bayes_estimators.model.description import Description
from bayes_estimators.posterior.draws import Selection


def source_of(estimator: Any, X: Any) -> Source:
    """Check that X has the columns of the fit."""
    description: Description = estimator.posterior_.description
    X = as_table(X, estimator, mixed=description.has_reserved_columns)
    validate_data(estimator, X, reset=False, skip_check_array=True)
    if not X.shape[0]:
        raise ValueError("X has 0 samples; at least 1 is required.")
    return Source(X, description.names, type(estimator).__name__)


def read_rows(estimator: Any, X: Any) -> Rows:
    """Validate new rows."""
    return estimator.posterior_.description.read(source_of(estimator, X))


def selection_of(estimator: Any, description: Description | None = None) -> Selection:
    """Check the parameters that `set_params` may change without a refit."""
    description = description or estimator.posterior_.description
    checks.check_option("prediction", estimator.prediction, ("average", "kde_map", "map"))
    if estimator.kde_bandwidth != "auto":
        checks.check_positive("kde_bandwidth", estimator.kde_bandwidth, other=" or 'auto'")
    if estimator.n_prediction_draws is not None:
        checks.check_count("n_prediction_draws", estimator.n_prediction_draws, 1, other=" or None")
    if estimator.prediction == "map" and description.is_hierarchical:
        raise ValueError(
            "prediction='map' needs a joint mode, and a hierarchical prior (the horseshoe, "
            "prior_scale='learn', groups or smooths) has no useful one. Use 'average' or 'kde_map'."
        )
    return Selection(estimator.prediction, estimator.kde_bandwidth, estimator.n_prediction_draws)
