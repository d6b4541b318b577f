"""Average marginal effects on the scale of the outcome."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse
from sklearn.utils import _safe_indexing

from bayes_estimators.arrays import Array, Matrix, chunks
from bayes_estimators.checks import check_weights, tail_probability
from bayes_estimators.data.rows import Rows
from bayes_estimators.estimators.reading import selection_of
from bayes_estimators.families.base import Chunk
from bayes_estimators.inspection.inputs import Effect, input_effects, own_effects
from bayes_estimators.inspection.parameters import describe
from bayes_estimators.inspection.wrappers import has_transformers, posterior_of, rows_of, unwrap
from bayes_estimators.model.description import Description
from bayes_estimators.posterior.predictor import Predictor
from bayes_estimators.terms.base import Term

if TYPE_CHECKING:
    import pandas as pd

_STEP = 1e-3  # of central differences, in logits, sigmas or log sigma; the error is its square


def marginal_effects(
    model: Any, X: Any, *, coverage: float = 0.9, sample_weight: Any = None
) -> pd.DataFrame:
    """Average each column's effect on the class probabilities, or on the observed mean of y.

    The columns are those of X, before any transformer, so age and its square make one effect. A
    number's effect is the slope per unit, with the other columns left as they are. For a column
    with two values it is the difference that going from the lower to the higher makes, and each
    level of a category is compared with the first. Effects include the bounds, and the column's
    part in the noise. `n_prediction_draws` limits the draws used.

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
        Columns that reach no weight are left out. If X has no columns, as with texts, the features
        are the final estimator's.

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
    posterior, rows = posterior_of(model), rows_of(model, X)
    description, weight = posterior.description, check_weights(sample_weight, len(rows))
    if not weight.all():
        used = np.flatnonzero(weight)
        X, rows, weight = _safe_indexing(X, used), rows[used], weight[used]
    share, terms = weight / weight.sum(), list(filter(_is_movable, description.terms))
    is_table = (len(X.shape) if hasattr(X, "shape") else np.ndim(X[0]) + 1) == 2
    if all(term.is_linear for term in terms) and not (is_table and has_transformers(model)):
        columns = [column for term in terms for column in term.columns]
        effects = list(own_effects(_features(description, rows), columns, description.names, share))
    else:
        effects = list(input_effects(X, lambda X: _features(description, rows_of(model, X)), share))
    family, n_draws = description.family, selection_of(unwrap(model)[0]).n_draws
    draws = _draws(posterior.draw_predictor(n_draws), rows, effects)
    index = pd.Index([effect.name for effect in effects], name="feature")
    if family.outputs:
        classes = family.decode(np.arange(float(family.n_outputs)))
        index = pd.MultiIndex.from_product([classes, index], names=["class", "feature"])
    table = describe(draws.reshape(-1, draws.shape[-1]).T, coverage)
    return pd.DataFrame({"kind": [e.kind for e in effects] * len(draws), **table}, index=index)


def _is_movable(term: Term) -> bool:
    return not (term.is_constant or term.has_levels)


def _features(description: Description, rows: Rows) -> Matrix:
    """Return the variables that a change in a number can move, side by side."""
    pairs = zip(description.terms, rows.values, strict=True)
    parts = [term.design(values) for term, values in pairs if _is_movable(term)]
    if len(parts) == 1:
        return parts[0]
    if any(map(sparse.issparse, parts)):
        return sparse.hstack(list(map(sparse.csr_array, parts)), "csr")
    return np.hstack([np.empty((len(rows), 0)), *parts])


def _weights(predictor: Predictor) -> Array:
    """Return the features' ``(features, predictors, draws)``; log sigma is last, if it varies."""
    description, (_, n_predictors, n_draws) = predictor.description, predictor.weights.shape
    shape = (n_predictors + description.varies_noise, n_draws)
    parts, ends = [np.empty((0, *shape))], {False: 0, True: 0}
    for term in description.terms:
        start = ends[term.on_log_scale]
        ends[term.on_log_scale] = end = start + term.size
        if _is_movable(term):
            parts.append(np.zeros((term.size, *shape)))
            if term.on_log_scale:
                parts[-1][:, -1:] = predictor.noise_weights[start:end]
            else:
                parts[-1][:, :n_predictors] = predictor.weights[start:end]
    return np.concatenate(parts)


def _draws(predictor: Predictor, rows: Rows, effects: list[Effect]) -> Array:
    """Return ``(outputs, effects, draws)``.

    Slopes are taken in each predictor and then multiplied by the weights. Where a rate is the same
    in every row they are summed over rows first, so their cost doesn't grow with the features.
    """
    family, varies_noise = predictor.description.family, predictor.description.varies_noise
    expected, weights = family.expectation, _weights(predictor)
    _, n_predictors, n_draws = predictor.weights.shape
    result = np.zeros((len(effects), family.n_outputs, n_draws))
    is_uniform = [effect.is_rate and len(effect.moves[0].change) == 1 for effect in effects]
    uniform, varying = np.flatnonzero(is_uniform), np.flatnonzero(np.logical_not(is_uniform))
    mean_slopes = np.zeros((weights.shape[1], *result.shape[1:]))

    for index in chunks(len(rows), n_predictors * n_draws, 2**15):
        chunk = predictor.chunk(rows, index)

        def moved(shift: Array, chunk: Chunk = chunk) -> Array:
            scale = chunk.scale * np.exp(shift[:, -1:]) if varies_noise else chunk.scale
            location = chunk.location + shift[:, :n_predictors]
            return expected(chunk._replace(location=location, scale=scale))

        slopes = []
        for which, direction in enumerate(np.eye(weights.shape[1])[:, None, :, None]):
            step = _STEP * (chunk.scale if which < n_predictors else 1.0)
            slopes.append((moved(step * direction) - moved(-step * direction)) / (2 * step))
        if len(uniform):
            mean_slopes += np.tensordot(effects[uniform[0]].moves[0].factor[index], slopes, (0, 1))
        base = expected(chunk) if len(varying) else 0.0
        for position in varying:
            for features, change, factor in effects[position].moves:
                shift = np.tensordot(change[index], weights[features], 1)
                if effects[position].is_rate:
                    response = np.einsum("kros,rks->ros", slopes, shift)
                else:
                    response = moved(shift) - base
                result[position] += np.tensordot(factor[index], response, 1)

    for position in uniform:
        ((features, change, _),) = effects[position].moves
        shift = np.tensordot(change[0], weights[features], 1)
        result[position] = np.einsum("kos,ks->os", mean_slopes, shift)
    return result.swapaxes(0, 1)
