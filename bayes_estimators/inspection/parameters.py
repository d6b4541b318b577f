"""A fit's scalar parameters by name, and the description of their draws."""

from typing import Any, NamedTuple

import numpy as np

from bayes_estimators.arrays import Array, chunks, sorted_quantile
from bayes_estimators.estimators.checks import check_positive
from bayes_estimators.inspection.wrappers import labels_of, unwrap
from bayes_estimators.posterior.draws import Draws, Labels, as_matrix


class Scalars(NamedTuple):
    """Some of a fit's parameters, one to a column."""

    names: list[str]
    draws: Array  # (draws, parameters)
    positions: Array  # among all of them, as in `diagnostics_`


def select(draws: Draws, labels: Labels, group_levels: bool) -> Scalars:
    """Flatten the draws, with or without each group level's intercept."""
    kept = {
        key: values
        for key, values in draws.items()
        if group_levels or not key.startswith("group_intercept")
    }
    is_kept = np.repeat([key in kept for key in draws], [v[0].size for v in draws.values()])
    return Scalars(labels.parameter_names(kept), as_matrix(kept), np.flatnonzero(is_kept))


def scalars_of(model: Any, group_levels: bool) -> Scalars:
    """Flatten a model's stored draws."""
    return select(unwrap(model)[0]._fitted.posterior.draws, labels_of(model), group_levels)


def tail_probability(coverage: float) -> float:
    """Return the probability on each side of a central interval."""
    return (1 - check_positive("coverage", coverage, below=1)) / 2


def describe(draws: Array, coverage: float, null: Array | float = 0.0) -> dict[str, Array]:
    """Describe each column of ``(draws, quantities)``; signs are taken relative to `null`."""
    tail = tail_probability(coverage)
    null = np.broadcast_to(null, draws.shape[1])
    result = np.empty((5, draws.shape[1]))
    for chunk in chunks(*draws.shape[::-1]):
        ordered = np.sort(np.ascontiguousarray(draws[:, chunk].T))
        sides = (ordered > null[chunk, None], ordered < null[chunk, None])
        result[:, chunk] = (
            ordered.mean(axis=1),
            ordered.std(axis=1, ddof=min(1, len(draws) - 1)),
            sorted_quantile(ordered, tail),
            sorted_quantile(ordered, 1 - tail),
            np.maximum(*(side.mean(axis=1) for side in sides)),
        )
    return dict(zip(("mean", "sd", "lower", "upper", "p_sign"), result, strict=True))
