"""The linear predictor, and a design of dense and sparse variables."""

import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_estimators.arrays import NUMPY, Array, Indices, Ops, Tensor, chunks, cut


def linear_predictor[T: Tensor, Part](
    coefficients: T, parts: Sequence[tuple[int, Part]], multiply: Callable[[T, Part], T]
) -> T:
    """Map ``(k, variables)`` coefficients to ``(k, rows)`` predictors.

    Each part of the design comes with its number of variables. `multiply` is the matrix product
    for the caller's library and storage.
    """
    sizes, matrices = zip(*parts, strict=True)
    products = map(multiply, cut(coefficients, sizes), matrices, strict=True)
    return functools.reduce(operator.iadd, products)


@dataclass(frozen=True)
class Design:
    """The dense variables, then the sparse ones, with rows on the last axis.

    Subtracting a mean would fill a sparse variable, so `centre` holds, for every variable, the
    multiple of the first one (the constant) that it is still to lose.
    """

    dense: Array  # (p_dense, n)
    sparse: Any = None  # (p_sparse, n), CSR
    centre: Array | None = None  # (p,)

    @property
    def size(self) -> int:
        """The number of variables."""
        return len(self.dense) + (0 if self.sparse is None else self.sparse.shape[0])

    @property
    def work(self) -> int:
        """The cost of one product, in dense multiplications; a sparse entry costs about 16."""
        return self.dense.size + (0 if self.sparse is None else 16 * self.sparse.nnz)

    def predict(self, coefficients: Array) -> Array:
        """Map ``(k, p)`` coefficients to ``(k, n)`` linear predictors."""
        coefficients = shift_intercept(NUMPY, coefficients, self.centre)
        parts = [(part.shape[0], part) for part in self._parts]
        return linear_predictor(coefficients, parts, operator.matmul)

    def project(self, scores: Array) -> Array:
        """Map ``(k, n)`` derivatives in the predictors to ``(k, p)`` in the coefficients."""
        return self._centred(np.hstack([(part @ scores.T).T for part in self._parts]))

    def rows(self, index: Indices | slice) -> Array:
        """Return a few rows as a dense ``(rows, p)`` array."""
        parts = [self.dense[:, index]]
        if self.sparse is not None:
            parts.append(self.sparse[:, index].toarray())
        return self._centred(np.vstack(parts).T)

    @functools.cached_property
    def remoteness(self) -> Array:
        """Each row's Euclidean length over the median one, leaving a sparse part uncentred."""
        squares = np.einsum("pn,pn->n", self.dense, self.dense)
        if self.sparse is not None:
            squares += self.sparse.power(2).sum(axis=0)
        return np.sqrt(squares / (np.median(squares) or squares.max() or 1.0))

    def gram(self, weight: Array, other: Design) -> Array:
        """Return ``self diag(weight) other'``."""
        blocks = [[_gram(left, weight, right) for right in other._parts] for left in self._parts]
        return self._centred(other._centred(np.block(blocks)).T).T

    def gram_diagonal(self, weight: Array) -> Array:
        """Return the diagonal of ``self.gram(weight, self)``."""
        squares = np.einsum("pn,pn,n->p", self.dense, self.dense, weight)
        if self.sparse is not None:
            squares = np.r_[squares, self.sparse.power(2) @ weight]
        if self.centre is not None:
            cross = self.project((weight * self.dense[0])[None])[0]
            squares = squares - self.centre * (2 * cross + self.centre * squares[0])
        return squares

    @property
    def _parts(self) -> list[Any]:
        return [self.dense] if self.sparse is None else [self.dense, self.sparse]

    def _centred(self, products: Array) -> Array:
        return products if self.centre is None else products - products[:, :1] * self.centre


def shift_intercept[T: Tensor](xp: Ops[T], coefficients: T, centre: T | None) -> T:
    """Return the coefficients that give the same predictors before the variables are centred."""
    if centre is None:
        return coefficients
    first = coefficients[..., :1] - xp.sum(coefficients * centre, axis=-1, keepdims=True)
    return xp.concat([first, coefficients[..., 1:]], axis=-1)


def _gram(left: Any, weight: Array, right: Any) -> Array:
    if isinstance(left, np.ndarray) and isinstance(right, np.ndarray):
        total = np.zeros((len(left), len(right)))
        for chunk in chunks(len(weight), min(len(left), 128)):
            total += left[:, chunk] @ (right[:, chunk] * weight[chunk]).T
        return total
    product = (left * weight) @ right.T
    return product if isinstance(product, np.ndarray) else product.toarray()
