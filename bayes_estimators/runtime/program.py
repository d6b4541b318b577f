"""Compile a function once for each structure of its arguments, whatever the numbers in them."""

import dataclasses
import functools
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np

from bayes_estimators.arrays import Array, Tensor
from bayes_estimators.runtime.tensorflow import CallableOptions, open_session, tf

MAX_PROGRAMS = 16


class _Leaf(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype


class _Node(NamedTuple):
    kind: type
    names: tuple[str, ...] | None
    children: tuple[Hashable, ...]


def flatten(value: Any, leaves: list[Array], dtype: type | None = None) -> Hashable:
    """Move a nest's arrays and floats, cast to `dtype`, into `leaves`, and return what is left.

    A dataclass's fields that take no part in comparisons stay out, and come back as their defaults.
    """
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
        items = {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.compare}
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


class Program:
    """A function of nests, compiled as one from their leaves to those of its result.

    It runs in sessions rather than eagerly for two reasons. A session's machine code is freed
    with it, and an eager function's never is. And a session has threads of its own: given any
    to spare, XLA hands each pass's small operations from one to another, at up to three times the
    cost. So a session serves as many callers at once as it has threads.
    """

    def __init__(self, function: Callable[..., Any], structures: tuple[Hashable, ...]) -> None:
        def run(*tensors: Tensor) -> list[Tensor]:
            leaves = iter(tensors)
            return tf.nest.flatten(function(*[unflatten(each, leaves) for each in structures]))

        with tf.Graph().as_default() as self._graph:
            leaves = [leaf for structure in structures for leaf in _leaves(structure)]
            self._inputs = [tf.compat.v1.placeholder(leaf.dtype, leaf.shape) for leaf in leaves]
            self._outputs = tf.function(run, jit_compile=True, autograph=False)(*self._inputs)
        self._idle: dict[int, list[Any]] = defaultdict(list)

    def __call__(self, leaves: list[Array], n_threads: int) -> list[Array]:
        """Run once in a session of `n_threads`, compiling first if every such session is busy."""
        with _LOCK:
            idle = self._idle[n_threads]
            if not idle:
                idle += [self._open(n_threads)] * n_threads
            call = idle.pop()
        try:
            return call(*leaves)
        finally:
            idle.append(call)

    def _open(self, n_threads: int) -> Any:
        session = open_session(self._graph, n_threads)
        feed, fetch = ([tensor.name for tensor in part] for part in (self._inputs, self._outputs))
        # `Session.run` spends longer on checking this many feeds than a short window takes.
        return session._make_callable_from_options(CallableOptions(feed=feed, fetch=fetch))


_LOCK = threading.Lock()
_trace = functools.lru_cache(MAX_PROGRAMS)(Program)


def program(function: Callable[..., Any], structures: tuple[Hashable, ...]) -> Program:
    """Return the program for these structures; the most recently used are kept."""
    with _LOCK:
        return _trace(function, structures)
