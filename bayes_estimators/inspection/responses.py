"""How the expected outcome responds, in each draw, to moves of the model's variables."""

import numpy as np
from scipy import sparse

from bayes_estimators.arrays import Array, Mask, Matrix, chunks
from bayes_estimators.data.rows import Rows
from bayes_estimators.families.base import Chunk
from bayes_estimators.inspection.inputs import Effect, Move
from bayes_estimators.model.description import Description
from bayes_estimators.posterior.predictor import Predictor
from bayes_estimators.terms.base import Term
from bayes_estimators.terms.grouping import Grouping

_STEP = 1e-3  # of central differences, in logits, sigmas or log sigma; the error is its square


def movable_terms(description: Description) -> list[Term]:
    """Return the terms whose variables, with any offset after them, are the features."""
    terms = (term for term in description.terms if not term.is_constant)
    return [term for term in terms if not (isinstance(term, Grouping) and term.n_effects == 1)]


def features_of(description: Description, rows: Rows, base: Rows) -> Matrix:
    """Return the features side by side, with each row kept in the groups that it has in `base`."""
    movable = movable_terms(description)
    parts = [
        term.design(np.c_[held[:, :1], values[:, 1:]] if term.is_grouping else values)
        for term, values, held in zip(description.terms, rows.values, base.values, strict=True)
        if term in movable
    ]
    parts += [] if rows.offset is None else [rows.offset[:, None]]
    if len(parts) == 1:
        return parts[0]
    if any(map(sparse.issparse, parts)):
        return sparse.hstack(list(map(sparse.csr_array, parts)), "csr")
    return np.hstack([np.empty((len(rows), 0)), *parts])


def is_derived(description: Description) -> Mask:
    """Mark the features of smooths and of varying slopes."""
    marks = [np.full(term.size, term.is_pooled) for term in movable_terms(description)]
    return np.concatenate([*marks, np.zeros(len(description.offset.columns), bool)])


def feature_weights(predictor: Predictor) -> Array:
    """Return ``(features, predictors, draws)``; log sigma is the last predictor, if it varies."""
    description, (_, n_predictors, n_draws) = predictor.description, predictor.weights.shape
    shape, movable = (n_predictors + description.varies_noise, n_draws), movable_terms(description)
    parts, ends = [], {False: 0, True: 0}
    for term in description.terms:
        start = ends[term.on_log_scale]
        ends[term.on_log_scale] = end = start + term.size
        if term in movable:
            parts.append(np.zeros((term.size, *shape)))
            if term.on_log_scale:
                parts[-1][:, -1:] = predictor.noise_weights[start:end]
            else:
                parts[-1][:, :n_predictors] = predictor.weights[start:end]
    parts.append(np.zeros((len(description.offset.columns), *shape)))
    parts[-1][:, 0] = 1
    return np.concatenate(parts)


def effect_draws(
    predictor: Predictor, weights: Array, rows: Rows, effects: list[Effect], weight: Array
) -> Array:
    """Return ``(outputs, effects, draws)``, averaged over rows that have these weights.

    Slopes are taken in each predictor and then multiplied by the weights. Where a rate is the same
    in every row they are summed over rows first, so their cost doesn't grow with the features.
    """
    family, varies_noise = predictor.description.family, predictor.description.varies_noise
    expected, (_, n_predictors, n_draws) = family.expectation, predictor.weights.shape
    uniform = [e.moves[0] for e in effects if e.is_rate and e.moves[0].change.shape[0] == 1]
    totals = {id(m): np.zeros((family.n_outputs, n_draws)) for e in effects for m in e.moves}
    shared = set(map(id, uniform))
    varying = {id(m): (m, e) for e in effects for m in e.moves if id(m) not in shared}
    summed_slopes = np.zeros((weights.shape[1], family.n_outputs, n_draws))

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
        summed_slopes += np.tensordot(weight[index], slopes, (0, 1))
        base = expected(chunk) if varying else 0.0
        for key, (move, effect) in varying.items():
            shift = _shift(move, index, weights)
            change = (
                np.einsum("kros,rks->ros", slopes, shift) if effect.is_rate else moved(shift) - base
            )
            totals[key] += np.tensordot(move.factor[index] * weight[index], change, 1)

    for move in uniform:
        shift = _shift(move, slice(1), weights)[0]
        totals[id(move)] = np.einsum("kos,ks->os", summed_slopes, shift)
    result = np.empty((family.n_outputs, len(effects), n_draws))
    for position, effect in enumerate(effects):
        counted = weight.sum() if effect.present is None else weight @ effect.present
        result[:, position] = sum(totals[id(move)] for move in effect.moves) / (counted or np.nan)
    return result


def _shift(move: Move, rows: slice, weights: Array) -> Array:
    """Return what a move adds to some rows' predictors, ``(rows, predictors, draws)``."""
    own = weights if sparse.issparse(move.change) else weights[move.features]
    flat = move.change[rows] @ own.reshape(len(own), weights[0].size)
    return flat.reshape(-1, *weights.shape[1:])
