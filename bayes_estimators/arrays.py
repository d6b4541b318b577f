"""The array operations that let a formula be written once for NumPy and TensorFlow."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bayes_estimators import erfcx

type Array = NDArray[np.floating]
type Indices = NDArray[np.integer]
type Mask = NDArray[np.bool]
type Labels = NDArray[np.generic]  # of classes or levels, in the user's own dtype
type Matrix = Array | sparse.csr_array


class Tensor(Protocol):
    """What NumPy's arrays and TensorFlow's tensors share. For anything more, use `Ops`."""

    @property
    def shape(self) -> Any: ...
    @property
    def dtype(self) -> Any: ...
    def __getitem__(self, index: Any, /) -> Self: ...
    def __neg__(self) -> Self: ...
    def __add__(self, other: Any, /) -> Self: ...
    def __radd__(self, other: Any, /) -> Self: ...
    def __sub__(self, other: Any, /) -> Self: ...
    def __rsub__(self, other: Any, /) -> Self: ...
    def __mul__(self, other: Any, /) -> Self: ...
    def __rmul__(self, other: Any, /) -> Self: ...
    def __truediv__(self, other: Any, /) -> Self: ...
    def __rtruediv__(self, other: Any, /) -> Self: ...
    def __pow__(self, other: Any, /) -> Self: ...
    def __matmul__(self, other: Any, /) -> Self: ...
    def __lt__(self, other: Any, /) -> Any: ...
    def __le__(self, other: Any, /) -> Any: ...
    def __gt__(self, other: Any, /) -> Any: ...
    def __ge__(self, other: Any, /) -> Any: ...


@dataclass(frozen=True)
class Ops[T: Tensor]:
    """Operations with NumPy's meanings; `erfcx` is needed for arguments >= 0 only."""

    abs: Callable[..., T]
    asarray: Callable[..., T]
    cast: Callable[..., T]
    concat: Callable[..., T]
    erfcx: Callable[..., T]
    exp: Callable[..., T]
    log: Callable[..., T]
    log1p: Callable[..., T]
    max: Callable[..., T]
    maximum: Callable[..., T]
    minimum: Callable[..., T]
    reshape: Callable[..., T]
    sqrt: Callable[..., T]
    sum: Callable[..., T]
    where: Callable[..., T]
    zeros_like: Callable[..., T]


NUMPY: Ops[Array] = Ops(
    abs=np.abs,
    asarray=np.asarray,
    cast=np.asarray,
    concat=np.concatenate,
    erfcx=erfcx.by_table,
    exp=np.exp,
    log=np.log,
    log1p=np.log1p,
    max=np.max,
    maximum=np.maximum,
    minimum=np.minimum,
    reshape=np.reshape,
    sqrt=np.sqrt,
    sum=np.sum,
    where=np.where,
    zeros_like=np.zeros_like,
)

CACHE_CELLS = 2**16


def chunks(length: int, width: int, cells: int = CACHE_CELLS) -> Iterator[slice]:
    """Cut `length` items of `width` cells each into slices of about `cells` cells."""
    step = max(1, cells // max(1, width))
    return (slice(start, min(start + step, length)) for start in range(0, length, step))


def cut[T: Tensor](array: T, widths: Iterable[int], start: int = 0) -> Iterator[T]:
    """Yield consecutive slices of the last axis."""
    for width in widths:
        yield array[..., start : start + width]
        start += width


def sorted_quantile(ordered: Array, probability: float) -> Array:
    """Return `numpy.quantile` over the last axis, which is sorted already."""
    index, fraction = divmod(probability * (ordered.shape[-1] - 1), 1)
    low, high = ordered[..., int(index)], ordered[..., min(int(index) + 1, ordered.shape[-1] - 1)]
    return low + fraction * (high - low)


def log_sum_exp(values: Array) -> Array:
    """Sum over the last axis; several times faster than SciPy's, which also tracks signs."""
    largest = np.maximum(values.max(axis=-1), np.finfo(float).min)
    with np.errstate(divide="ignore"):
        return largest + np.log(np.exp(values - largest[:, None]).sum(axis=-1))
