"""A fit's scalar parameters by name, and the description of their draws."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from bayes_estimators.arrays import Array, Indices, Mask, chunks, sorted_quantile
from bayes_estimators.checks import tail_probability
from bayes_estimators.model.description import Block
from bayes_estimators.posterior.draws import Posterior, as_matrix
from bayes_estimators.terms.base import Draws


class Scalars(NamedTuple):
    """Some of a fit's parameters, one to a column."""

    names: list[str]
    draws: Array  # (draws, parameters)
    positions: Indices  # among all of them, as in `diagnostics_`
    is_weight: Mask


def select(draws: Draws, blocks: Iterable[Block], group_levels: bool) -> Scalars:
    """Flatten the draws, with or without the coefficients of groups and smooths."""
    by_key = {block.key: block for block in blocks if group_levels or not block.is_pooled}
    kept = {key: values for key, values in draws.items() if key in by_key}
    is_kept = np.repeat([key in kept for key in draws], [v[0].size for v in draws.values()])
    return Scalars(
        [name for key in kept for name in by_key[key].scalar_names()],
        as_matrix(kept),
        np.flatnonzero(is_kept),
        np.repeat([by_key[key].is_weight for key in kept], [v[0].size for v in kept.values()]),
    )


def scalars_of(posterior: Posterior, group_levels: bool) -> Scalars:
    """Flatten the stored draws."""
    return select(posterior.draws, posterior.blocks.values(), group_levels)


def describe(draws: Array, coverage: float, null: Mask | float = 0.0) -> dict[str, Array]:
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
