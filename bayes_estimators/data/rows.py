"""Validated rows, and the merging of identical ones."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bayes_estimators.arrays import Array, Indices, Matrix, chunks

type Bits = NDArray[np.uint64]


@dataclass(frozen=True)
class Rows:
    """What each term read from X, and each row's bounds and offset, if there are any."""

    values: tuple[Matrix, ...]  # each (n, ...)
    lower: Array | None = None
    upper: Array | None = None
    offset: Array | None = None

    def __len__(self) -> int:
        return self.values[0].shape[0]

    def __getitem__(self, index: Indices | slice) -> Rows:
        given = (self.lower, self.upper, self.offset)
        others = (None if part is None else part[index] for part in given)
        return Rows(tuple(part[index] for part in self.values), *others)


def distinct_rows(rows: Rows, y: Array, weight: Array) -> tuple[Indices, Array]:
    """Return the positions of the distinct rows of positive weight, and their total weights.

    The order depends on the rows' values alone. Shuffling the data, or repeating a row instead
    of weighting it, therefore changes no bit of what is computed afterwards.
    """
    others = [part for part in (rows.lower, rows.upper, rows.offset) if part is not None]
    parts = [part for part in (*rows.values, np.column_stack([y, *others])) if part.shape[1]]
    keys = functools.reduce(lambda total, key: _scramble(total) + key, map(_hash, parts))
    order = np.flatnonzero(weight > 0)
    order = order[np.argsort(keys[order])]
    keys = keys[order]
    is_first = np.r_[True, keys[1:] != keys[:-1]]
    suspects = np.flatnonzero(~is_first)
    for chunk in chunks(len(suspects), max(part.size for part in parts) // len(y)):
        later = suspects[chunk]
        for part in parts:
            differences = (part[order[later]] != part[order[later - 1]]).sum(axis=1)
            is_first[later] |= np.ravel(differences) > 0
    return order[is_first], np.add.reduceat(weight[order], np.flatnonzero(is_first))


def _scramble(bits: Bits) -> Bits:
    """Spread every bit over the word, keeping 0 at 0 so that sparse and dense rows agree."""
    bits ^= bits >> np.uint64(32)
    bits *= np.uint64(0x9E3779B97F4A7C15)
    bits ^= bits >> np.uint64(29)
    return bits


def _hash(matrix: Any) -> Bits:
    def bits(values: Array) -> Bits:
        return _scramble(np.add(values, 0.0, dtype=np.float64).view(np.uint64))  # -0.0 becomes 0.0

    n, p = matrix.shape
    factors = np.random.default_rng(0).integers(2**64, size=p, dtype=np.uint64) | np.uint64(1)
    if sparse.issparse(matrix):
        return (
            sparse.csr_array((bits(matrix.data), matrix.indices, matrix.indptr), (n, p)) @ factors
        )
    return np.concatenate([bits(matrix[chunk]) @ factors for chunk in chunks(n, p, 2**15)])
