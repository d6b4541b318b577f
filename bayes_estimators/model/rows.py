"""The rows of X with their columns sorted by role, and the merging of identical ones."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from scipy import sparse

from bayes_estimators.arrays import Array, chunks


@dataclass(frozen=True)
class Rows:
    """Validated input; a part that the model doesn't use is None."""

    features: Any  # (n, p), an array or a CSR matrix
    groups: Array | None = None  # (n, groupings) level numbers, negative for new levels
    noise: Array | None = None  # (n, q), the columns on which log sigma depends
    lower: Array | None = None  # (n,)
    upper: Array | None = None  # (n,)

    @property
    def has_new_levels(self) -> bool:
        """Whether any row belongs to a level that the fit didn't see."""
        return self.groups is not None and bool((self.groups < 0).any())

    def __len__(self) -> int:
        return self.features.shape[0]

    def __getitem__(self, index: Any) -> Rows:
        parts = (getattr(self, field.name) for field in fields(self))
        features, *others = (None if part is None else part[index] for part in parts)
        return Rows(features, *others)


def distinct_rows(rows: Rows, y: Array, weight: Array) -> tuple[Array, Array]:
    """Return the positions of the distinct rows of positive weight, and their total weights.

    The order depends on the rows' values alone. Shuffling the data, or repeating a row instead
    of weighting it, therefore changes no bit of what is computed afterwards.
    """
    extras = [part for part in (rows.groups, rows.lower, rows.upper) if part is not None]
    parts = (rows.features, np.column_stack([y, *extras]))
    keys = _scramble(_hash(parts[0])) + _hash(parts[1])
    order = np.flatnonzero(weight > 0)
    order = order[np.argsort(keys[order])]
    keys = keys[order]
    is_first = np.r_[True, keys[1:] != keys[:-1]]
    suspects = np.flatnonzero(~is_first)
    for chunk in chunks(len(suspects), _cells_per_row(rows.features)):
        later = suspects[chunk]
        for part in parts:
            differences = (part[order[later]] != part[order[later - 1]]).sum(axis=1)
            is_first[later] |= np.ravel(differences) > 0
    return order[is_first], np.add.reduceat(weight[order], np.flatnonzero(is_first))


def _cells_per_row(matrix: Any) -> int:
    return matrix.size // matrix.shape[0]


def _scramble(bits: Array) -> Array:
    """Spread every bit over the word, keeping 0 at 0 so that sparse and dense rows agree."""
    bits ^= bits >> np.uint64(32)
    bits *= np.uint64(0x9E3779B97F4A7C15)
    bits ^= bits >> np.uint64(29)
    return bits


def _hash(matrix: Any) -> Array:
    def bits(values: Array) -> Array:
        return _scramble(np.add(values, 0.0, dtype=np.float64).view(np.uint64))  # -0.0 becomes 0.0

    n, p = matrix.shape
    factors = np.random.default_rng(0).integers(2**64, size=p, dtype=np.uint64) | np.uint64(1)
    if sparse.issparse(matrix):
        return (
            sparse.csr_array((bits(matrix.data), matrix.indices, matrix.indptr), (n, p)) @ factors
        )
    return np.concatenate([bits(matrix[chunk]) @ factors for chunk in chunks(n, p, 2**15)])
