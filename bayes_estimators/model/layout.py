"""The data as the compiled program reads it: padded to a few shapes, and cut into blocks."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_estimators.arrays import Array, Indices
from bayes_estimators.data.design import Design
from bayes_estimators.families.base import Family, Response
from bayes_estimators.model.likelihood import Likelihood
from bayes_estimators.runtime.memory import aligned_zeros

_SMALL_ROWS, _SMALL_WORK = 1024, 10**5  # the most rows, and their cost in multiplications


@dataclass(frozen=True)
class Gather:
    """A sparse matrix as segments of equal width, since XLA gathers faster than it scatters."""

    index: Indices  # (width, segments)
    value: Array  # (width, segments)
    owner: Indices | None  # each segment's row; None if every row is one segment
    n_rows: int


@dataclass(frozen=True)
class Layout:
    """A likelihood whose rows are split ``(blocks, ..., rows)``. Padding has weight 0."""

    family: Family
    n_predictors: int
    shared: Array | None  # `Likelihood.shared`; None if there is one vector
    centre: Array | None
    dense: Array
    sparse: tuple[Gather, Gather] | None  # from coefficients to rows, and back
    noise: Array | None  # the log scale's design; None if it is constant
    response: Response[Array]
    weight: Array
    offset: Array | None
    n_blocks: Indices  # how many hold data


def bucket(length: int) -> int:
    """Round up to a power of 2^(1/3), so that five or more folds and the refit span two sizes."""
    return 4 * math.ceil(2 ** (math.ceil(3 * math.log2(max(length, 256))) / 3) / 4)


def padded_rows(likelihood: Likelihood) -> int:
    """Return the row count that is compiled for.

    A small table has only two sizes, since one compilation costs as much as the padding of dozens
    of fits.
    """
    n = len(likelihood.weight)
    is_small = n <= _SMALL_ROWS and likelihood.work / n * _SMALL_ROWS <= _SMALL_WORK
    return _SMALL_ROWS if is_small and bucket(n) > bucket(0) else bucket(n)


def lay_out(likelihood: Likelihood, dtype: type[np.floating]) -> Layout:
    """Copy the data into the working precision."""
    location, scale, n = likelihood.location, likelihood.scale, len(likelihood.weight)
    # A block takes about 256 kB, so the second product with it runs from cache.
    block = int(np.clip(2 ** round(math.log2(2**16 / max(1, len(location.dense)))), 256, 1024))
    padded = padded_rows(likelihood)
    if location.sparse is not None or padded <= 3 * block:
        block = padded
    capacity, n_blocks = -(-padded // block), -(-n // block)

    def blocked(array: Array, repeat_last: bool = True) -> Array:
        array = np.atleast_2d(array)
        result = aligned_zeros((capacity, len(array), block), dtype)
        whole = (n_blocks - 1) * block
        rows = result.transpose(1, 0, 2)
        rows[:, : n_blocks - 1] = array[:, :whole].reshape(len(array), n_blocks - 1, block)
        if repeat_last:  # a real row keeps the padding's density finite
            rows[:, n_blocks - 1] = array[:, -1:]
        rows[:, n_blocks - 1, : n - whole] = array[:, whole:]
        return result

    varies = scale is not None and not (scale.size == 1 and (scale.dense == 1).all())
    return Layout(
        likelihood.family,
        len(likelihood.mixing),
        likelihood.shared[:, None] if likelihood.n_vectors > 1 else None,
        location.centre,
        blocked(location.dense),
        _gathers(location, block, dtype),
        blocked(scale.dense) if scale and varies else None,
        Response._make(None if part is None else blocked(part) for part in likelihood.response),
        blocked(likelihood.weight, repeat_last=False),
        None if likelihood.offset is None else blocked(likelihood.offset),
        np.array(n_blocks, np.int32),
    )


def _gathers(
    design: Design, n_padded: int, dtype: type[np.floating]
) -> tuple[Gather, Gather] | None:
    if design.sparse is None:
        return None
    by_row = design.sparse.T.tocsr()
    by_row.resize(n_padded, by_row.shape[1])
    return _gather(by_row, dtype), _gather(design.sparse, dtype)


def _gather(matrix: Any, dtype: type[np.floating]) -> Gather:
    counts, n_rows = np.diff(matrix.indptr), matrix.shape[0]
    longest, mean = max(1, counts.max()), counts.mean()
    whole_rows = longest <= min(16, 2 * mean + 2)
    width = longest if whole_rows else (16 if mean >= 32 else 4)
    n_segments = np.ones_like(counts) if whole_rows else -(-counts // width)
    total = n_rows if whole_rows else bucket(n_segments.sum())
    starts = (np.cumsum(n_segments) - n_segments) * width - matrix.indptr[:-1]
    segment, place = np.divmod(np.arange(matrix.nnz) + np.repeat(starts, counts), width)
    index, value = aligned_zeros((width, total), np.int32), aligned_zeros((width, total), dtype)
    index[place, segment], value[place, segment] = matrix.indices, matrix.data
    owner = np.zeros(total, np.int32)
    owner[: n_segments.sum()] = np.repeat(np.arange(n_rows), n_segments)
    return Gather(index, value, None if whole_rows else owner, n_rows)
