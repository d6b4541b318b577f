"""Compile the kernel once for each structure of model, whatever the numbers in it."""

import dataclasses
import functools
import threading
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np

from bayes_estimators.arrays import Array, Tensor
from bayes_estimators.sampler import kernel
from bayes_estimators.sampler.layout import ALIGNMENT
from bayes_estimators.tensors import tf

MAX_PROGRAMS = 32


class _Leaf(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype


class _Node(NamedTuple):
    kind: type
    names: tuple[str, ...] | None
    children: tuple[Hashable, ...]


def flatten(value: Any, leaves: list[Array], dtype: type | None = None) -> Hashable:
    """Move a nest's arrays and floats, cast to `dtype`, into `leaves`, and return what is left."""
    if isinstance(value, np.ndarray | np.floating | float):
        array = np.asarray(value)
        leaves.append(
            array.astype(dtype, copy=False) if dtype and array.dtype.kind == "f" else array
        )
        return _Leaf(array.shape, leaves[-1].dtype)
    if isinstance(value, tuple):
        return _Node(type(value), None, tuple(flatten(item, leaves, dtype) for item in value))
    if isinstance(value, dict):
        items = value
    elif dataclasses.is_dataclass(value):
        items = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    else:
        return value
    children = tuple(flatten(item, leaves, dtype) for item in items.values())
    return _Node(type(value), tuple(items), children)


def unflatten(structure: Hashable, leaves: Iterator[Tensor]) -> Any:
    """Undo `flatten`."""
    if isinstance(structure, _Leaf):
        return next(leaves)
    if not isinstance(structure, _Node):
        return structure
    children = [unflatten(child, leaves) for child in structure.children]
    if structure.names is not None:
        return structure.kind(**dict(zip(structure.names, children, strict=True)))
    return tuple(children) if structure.kind is tuple else structure.kind(*children)


def _specs(structure: Hashable) -> Iterator[Any]:
    if isinstance(structure, _Leaf):
        yield tf.TensorSpec(*structure)
    elif isinstance(structure, _Node):
        for child in structure.children:
            yield from _specs(child)


def to_tensor(array: Array) -> Tensor:
    """Make a tensor, sharing a large array's memory where TensorFlow can."""
    large = array.nbytes > 2**16 and array.flags.c_contiguous and array.flags.writeable
    if large and array.ctypes.data % ALIGNMENT == 0:
        return tf.experimental.dlpack.from_dlpack(array.__dlpack__())
    return tf.constant(array)


@functools.lru_cache(MAX_PROGRAMS)
def _trace(structures: tuple[Hashable, ...], max_depth: int) -> Any:
    def run(*tensors: Tensor) -> list[Tensor]:
        leaves = iter(tensors)
        density, settings, state = (unflatten(structure, leaves) for structure in structures)
        return tf.nest.flatten(kernel.advance(density, max_depth, settings, state))

    specs = [spec for structure in structures for spec in _specs(structure)]
    return tf.function(run, jit_compile=True, autograph=False).get_concrete_function(*specs)


_TRACING = threading.Lock()


def program(structures: tuple[Hashable, ...], max_depth: int) -> Any:
    """Return `kernel.advance` as a function of the leaves of a density, settings and a state."""
    with _TRACING:
        return _trace(structures, max_depth)
