"""The threads that a fit uses: its own, as many as `n_jobs` allows, and none of BLAS's."""

import functools
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

_libraries = functools.cache(ThreadpoolController)
_LOCK = threading.Lock()
_LIMIT = ExitStack()
_n_holders = 0


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Limit the whole process's BLAS to one thread, until the last holder leaves.

    Its idle threads spin, and take the cores from the chains. Their number also changes the
    rounding of sums, and with it the draws.
    """
    global _n_holders
    with _LOCK:
        if not _n_holders:
            _LIMIT.enter_context(_libraries().limit(limits=1, user_api="blas"))
        _n_holders += 1
    try:
        yield
    finally:
        with _LOCK:
            _n_holders -= 1
            if not _n_holders:
                _LIMIT.close()


def map_in_threads(function: Callable[..., Any], items: Sequence[Any], n_threads: int) -> list[Any]:
    """Apply a function to each item, under the caller's handling of floating-point errors."""
    if min(n_threads, len(items)) < 2:
        return list(map(function, items))
    with ThreadPoolExecutor(n_threads) as pool:
        return list(pool.map(np.errstate(**np.geterr())(function), items))
