"""Average marginal effects on the scale of the outcome."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier

from bayes_estimators.arrays import Array, chunks
from bayes_estimators.estimators.checks import check_weights
from bayes_estimators.inspection.parameters import describe, tail_probability
from bayes_estimators.inspection.wrappers import labels_of, unwrap
from bayes_estimators.model.rows import Rows
from bayes_estimators.posterior.predictor import Chunk

if TYPE_CHECKING:
    import pandas as pd

_STEP = 1e-3  # of central differences, in logits, sigmas or log sigma; the error is its square


class _Switch(NamedTuple):
    """A feature with two values."""

    feature: int
    distance: float
    is_low: Array  # (rows,)


def marginal_effects(
    model: Any, X: Any, *, coverage: float = 0.9, sample_weight: Any = None
) -> pd.DataFrame:
    """Average each feature's effect on the class probabilities, or on the observed mean of y.

    The effect is the slope per unit of the feature, as the estimator sees it after any
    transformers, with the other features left as they are. For a feature with exactly two values
    in X it is the difference that going from the lower to the higher makes. It includes the
    bounds, and the feature's part in the noise. `n_prediction_draws` limits the draws used.

    Parameters
    ----------
    model : estimator, Pipeline or search
        Fitted.
    X : array-like, data frame or sparse matrix of shape (n_samples, n_inputs)
        The rows to average over.
    coverage : float, default=0.9
        The posterior probability of the central interval.
    sample_weight : array-like of shape (n_samples,), default=None
        How many times each row counts.

    Returns
    -------
    DataFrame
        Indexed by feature, or by class and feature if there are three classes or more; with two,
        the effects are on the probability of ``classes_[1]``. The columns are ``kind`` ("slope"
        or "difference"), and ``mean``, ``sd``, ``lower``, ``upper`` and ``p_sign`` as in `summary`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from bayes_estimators import BayesianLogisticClassifier, marginal_effects
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> model = BayesianLogisticClassifier(random_state=0).fit(X, y)
    >>> print(marginal_effects(model, X).loc[2, "mean"].idxmax())
    petal width (cm)
    """
    import pandas as pd

    tail_probability(coverage)
    estimator, X = unwrap(model, X)
    rows, labels = estimator._rows(X), labels_of(model)
    weight = check_weights(sample_weight, len(rows))
    if not weight.all():
        rows, weight = rows[np.flatnonzero(weight)], weight[weight > 0]
    switches = list(_switches(rows.features))
    effects = _effects(estimator, rows, weight / weight.sum(), switches)
    kinds = np.full(effects.shape[:2], "slope", dtype=object)
    kinds[:, [switch.feature for switch in switches]] = "difference"
    index = pd.Index(labels.features, name="feature")
    if labels.classes:
        index = pd.MultiIndex.from_product([estimator.classes_, index], names=["class", "feature"])
    columns = describe(effects.reshape(-1, effects.shape[-1]).T, coverage)
    return pd.DataFrame({"kind": kinds.ravel(), **columns}, index=index)


def _switches(features: Any) -> Iterator[_Switch]:
    features = features.tocsc() if sparse.issparse(features) else features
    for feature in range(features.shape[1]):
        values = features[:, [feature]]
        values = (values.toarray() if sparse.issparse(values) else values)[:, 0]
        low, high = float(values.min()), float(values.max())
        if low < high and ((values == low) | (values == high)).all():
            yield _Switch(feature, high - low, values == low)


def _expectation(estimator: Any) -> Callable[[Chunk], Array]:
    """Return the function that gives what the features affect, ``(rows, outputs, draws)``."""
    family = estimator._family
    if is_classifier(estimator):
        first = int(len(estimator.classes_) == 2)
        return lambda chunk: family.probabilities(chunk.location)[:, first:]
    return lambda chunk: family.outcome(*chunk[1:]).mean()


def _effects(estimator: Any, rows: Rows, share: Array, switches: list[_Switch]) -> Array:
    """Return ``(outputs, features, draws)``.

    Slopes are taken in each predictor and then multiplied by the weights, so their cost doesn't
    grow with the number of features.
    """
    predictor, columns = estimator._predictor(rows, per_draw=True), estimator._fitted.columns
    expected, weights = _expectation(estimator), predictor.weights[1:]
    _, n_predictors, n_draws = weights.shape
    n_outputs = n_predictors + (n_predictors > 1)
    noise = [columns.features.index(column) for column in columns.noise]
    noise_weights = dict(zip(noise, predictor.noise_weights, strict=True)) if noise else {}
    slopes = np.zeros((n_predictors, n_outputs, n_draws))
    noise_slope = np.zeros((n_outputs, n_draws))
    differences = np.zeros((len(switches), n_outputs, n_draws))

    for index in chunks(len(rows), n_predictors * n_draws, 2**15):
        chunk = predictor.chunk(rows, index)

        def moved(shift: Any, log_factor: Any = 0.0, chunk: Chunk = chunk) -> Array:
            scale = chunk.scale * np.exp(log_factor)
            return expected(chunk._replace(location=chunk.location + shift, scale=scale))

        step = _STEP * chunk.scale
        for slope, direction in zip(slopes, np.eye(n_predictors)[..., None], strict=True):
            change = moved(step * direction) - moved(-step * direction)
            slope += np.tensordot(share[index], change / (2 * step), 1)
        if noise:
            change = moved(0.0, _STEP) - moved(0.0, -_STEP)
            noise_slope += np.tensordot(share[index], change / (2 * _STEP), 1)
        base = expected(chunk) if switches else 0.0
        for difference, (feature, distance, is_low) in zip(differences, switches, strict=True):
            sign = np.where(is_low[index], 1.0, -1.0)
            jump = distance * sign[:, None, None]
            other = moved(jump * weights[feature], jump * noise_weights.get(feature, 0.0))
            difference += np.tensordot(share[index] * sign, other - base, 1)

    effects = np.einsum("kos,fks->ofs", slopes, weights)
    for feature, noise_weight in noise_weights.items():
        effects[:, feature] += noise_slope * noise_weight
    for difference, switch in zip(differences, switches, strict=True):
        effects[:, switch.feature] = difference
    return effects
