"""Compile the kernel once for each structure of model, whatever the numbers in it."""

import dataclasses
import functools
import threading
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np

from bayes_estimators.arrays import Array, Tensor
from bayes_estimators.sampler import kernel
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


def _leaves(structure: Hashable) -> Iterator[_Leaf]:
    if isinstance(structure, _Leaf):
        yield structure
    elif isinstance(structure, _Node):
        for child in structure.children:
            yield from _leaves(child)


@functools.lru_cache(MAX_PROGRAMS)
def _trace(structures: tuple[Hashable, ...], max_depth: int) -> Any:
    def run(*tensors: Tensor) -> list[Tensor]:
        leaves = iter(tensors)
        density, settings, state = (unflatten(structure, leaves) for structure in structures)
        return tf.nest.flatten(kernel.advance(density, max_depth, settings, state))

    with tf.Graph().as_default() as graph, tf.device("/CPU:0"):
        leaves = [leaf for structure in structures for leaf in _leaves(structure)]
        inputs = [tf.compat.v1.placeholder(leaf.dtype, leaf.shape) for leaf in leaves]
        outputs = tf.function(run, jit_compile=True, autograph=False)(*inputs)
    # An eager function's machine code is never freed; a session's goes with the session.
    config = tf.compat.v1.ConfigProto(device_count={"GPU": 0}, inter_op_parallelism_threads=-1)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    return tf.compat.v1.Session(graph=graph, config=config).make_callable(outputs, inputs)


_TRACING = threading.Lock()


def program(structures: tuple[Hashable, ...], max_depth: int) -> Any:
    """Return `kernel.advance` as a function of the leaves of a density, settings and a state."""
    with _TRACING:
        return _trace(structures, max_depth)
