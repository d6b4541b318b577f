"""The array operations that let a formula be written once for NumPy and TensorFlow."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_estimators import erfcx

type Array = NDArray[Any]
type Tensor = Any  # a NumPy array or a TensorFlow tensor, whichever `Ops` is in use


@dataclass(frozen=True)
class Ops:
    """Operations with NumPy's meanings; `erfcx` is needed for arguments >= 0 only."""

    abs: Callable[..., Tensor]
    asarray: Callable[..., Tensor]
    cast: Callable[..., Tensor]
    concat: Callable[..., Tensor]
    erfcx: Callable[..., Tensor]
    exp: Callable[..., Tensor]
    log: Callable[..., Tensor]
    log1p: Callable[..., Tensor]
    max: Callable[..., Tensor]
    maximum: Callable[..., Tensor]
    minimum: Callable[..., Tensor]
    reshape: Callable[..., Tensor]
    sqrt: Callable[..., Tensor]
    sum: Callable[..., Tensor]
    where: Callable[..., Tensor]
    zeros_like: Callable[..., Tensor]


NUMPY = Ops(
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
