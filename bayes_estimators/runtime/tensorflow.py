"""TensorFlow, started quietly, and its version of the array operations.

Importing this module imports TensorFlow, so the rest of the package takes `tf` from here and
does so only once it is needed.
"""

import functools
import gc
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from bayes_estimators import erfcx
from bayes_estimators.arrays import Ops, Tensor

_NATIVE_LOG = re.compile(rb"[IWE]\d{4} \d\d:|WARNING: All log messages before absl")
# TensorFlow reads each of these once, so child processes needn't inherit them.
_SETTINGS = {
    "TF_CPP_MIN_LOG_LEVEL": "3",
    # Lets each session size its own pool of threads, instead of the first deciding for the process.
    "TF_OVERRIDE_GLOBAL_THREADPOOL": "1",
}


@contextmanager
def _environment() -> Iterator[None]:
    """Lend TensorFlow those settings that the program hasn't made itself."""
    lent = {name: value for name, value in _SETTINGS.items() if name not in os.environ}
    os.environ.update(lent)
    try:
        yield
    finally:
        for name in lent:
            del os.environ[name]


@contextmanager
def _without_native_log() -> Iterator[None]:
    """Drop the lines that go to descriptor 2 whatever the log level, and keep any others."""
    if sys.__stderr__ is None:  # the process has no such descriptor
        yield
        return
    with tempfile.TemporaryFile() as held, open(os.dup(2), "wb") as stderr:
        os.dup2(held.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(stderr.fileno(), 2)
            held.seek(0)
            stderr.writelines(line for line in held if not _NATIVE_LOG.match(line))


@contextmanager
def _without_collections() -> Iterator[None]:
    """Keep the garbage collector from scanning the import's million objects again and again."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # moves them to the oldest generation, unscanned
            gc.freeze()
            gc.unfreeze()
        if collecting:
            gc.enable()


@contextmanager
def _without_keras() -> Iterator[None]:
    """Skip the optional import of Keras, a third of the whole; `tf.keras` loads it on first use."""
    name = "keras.src.optimizers"
    blocked = "keras" not in sys.modules
    if blocked:
        sys.modules[name] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        if blocked:
            del sys.modules[name]


def open_session(graph: Any, n_threads: int) -> Any:
    """Open a session on CPU threads of its own, leaving those of the rest of the process alone.

    If the program has started TensorFlow already, the session shares its threads instead.
    """
    config = tf.compat.v1.ConfigProto(
        device_count={"GPU": 0},
        intra_op_parallelism_threads=n_threads,
        inter_op_parallelism_threads=-1,
    )
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    return tf.compat.v1.Session(graph=graph, config=config)


with _environment(), _without_native_log(), _without_collections(), _without_keras():
    import tensorflow as tf
    from tensorflow.compiler.tf2xla.python.xla import optimization_barrier
    from tensorflow.core.protobuf.config_pb2 import CallableOptions as CallableOptions

    open_session(tf.Graph(), 1).close()  # the first session reads the settings


def materialise(x: Tensor) -> Any:
    """Keep XLA from merging the work before this point with the work after it."""
    return optimization_barrier(x)[0]


def project(vectors: Tensor, matrix: Tensor) -> Tensor:
    """Return ``vectors @ matrix.T`` inside a compiled function, for a few vectors.

    XLA repacks a transposed operand on every call, so transposing the small one is twice as fast.
    """
    return tf.transpose(materialise(tf.matmul(matrix, vectors, transpose_b=True)))


def _reduce(whole: Any, pair: Any, x: Tensor, axis: int, keepdims: bool = False) -> Tensor:
    """Reduce a short axis slice by slice, which XLA fuses with the work around it."""
    if axis == -1 or not 1 <= x.shape[axis] <= 3:
        return whole(x, axis=axis, keepdims=keepdims)
    result = functools.reduce(pair, tf.split(x, x.shape[axis], axis))
    return result if keepdims else tf.squeeze(result, axis)


TENSORFLOW: Ops[Tensor] = Ops(
    abs=tf.abs,
    asarray=tf.convert_to_tensor,
    cast=tf.cast,
    concat=tf.concat,
    erfcx=erfcx.by_polynomial,
    exp=tf.exp,
    log=tf.math.log,
    log1p=tf.math.log1p,
    max=functools.partial(_reduce, tf.reduce_max, tf.maximum),
    maximum=tf.maximum,
    minimum=tf.minimum,
    reshape=tf.reshape,
    sqrt=tf.sqrt,
    sum=functools.partial(_reduce, tf.reduce_sum, tf.add),
    where=tf.where,
    zeros_like=tf.zeros_like,
)
