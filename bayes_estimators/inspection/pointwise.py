"""Each row's log likelihood under every stored draw, a chunk of rows at a time."""

from collections.abc import Callable
from typing import Any

from bayes_estimators.arrays import Array
from bayes_estimators.model.rows import Rows
from bayes_estimators.posterior.predictor import Predictor


def map_log_likelihood(
    estimator: Any, rows: Rows, y: Any, function: Callable[[Array, slice], Array]
) -> Array:
    """Stack ``function(log_likelihood, positions)``, whose first argument is ``(rows, draws)``.

    The draws are all of the posterior's, whatever `prediction` and `n_prediction_draws` are.
    """
    outcomes, units = estimator._outcomes(rows, y), estimator._fitted.units
    draws = estimator._fitted.posterior.draws
    predictor = Predictor.of(draws, units.y_scale, units.noise_centres, integrate=False)
    return predictor.map(
        rows,
        lambda chunk: function(estimator._log_likelihood(chunk, outcomes[chunk.rows]), chunk.rows),
    )
