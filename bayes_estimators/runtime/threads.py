"""The threads that a fit uses: its own, as many as `n_jobs` allows, and none of BLAS's."""

import functools
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np
from threadpoolctl import OpenBLASController, ThreadpoolController

_LOCK = threading.Lock()
_shared_limits: dict[Any, int] = {}  # as they were before the first holder came
_n_holders = 0


@functools.cache
def _libraries() -> tuple[list[Any], list[Any]]:
    """Return the BLAS libraries whose limit is the process's, and those where it is a thread's."""
    shared: list[Any] = []
    by_thread: list[Any] = []
    for library in ThreadpoolController().select(user_api="blas").lib_controllers:
        is_local = (
            library.internal_api == "mkl" or library.info().get("threading_layer") == "openmp"
        )
        (by_thread if is_local else shared).append(library)
    return shared, by_thread


def _set_limits(limits: dict[Any, int]) -> None:
    # threadpoolctl obeys only the thread that set OpenBLAS's limit last, until that one lets go.
    OpenBLASController.clear_controlling_thread(force=True)
    for library, n_threads in limits.items():
        library.set_num_threads(n_threads)
    OpenBLASController.clear_controlling_thread()


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Limit the whole process's BLAS to one thread, until the last holder leaves.

    Its idle threads spin, and take the cores from the chains. Their number also changes the
    rounding of sums, and with it the draws. A limit that the program changes meanwhile stands.
    """
    global _n_holders, _shared_limits
    shared, by_thread = _libraries()
    with _LOCK:
        limits = {library: library.num_threads for library in by_thread}
        if not _n_holders:
            _shared_limits = {library: library.num_threads for library in shared}
        _set_limits(dict.fromkeys(by_thread if _n_holders else by_thread + shared, 1))
        _n_holders += 1
    try:
        yield
    finally:
        with _LOCK:
            _n_holders -= 1
            if not _n_holders:
                limits |= _shared_limits
            _set_limits({library: n for library, n in limits.items() if library.num_threads == 1})


def map_in_threads(function: Callable[..., Any], items: Sequence[Any], n_threads: int) -> list[Any]:
    """Apply a function to each item, under the caller's handling of floating-point errors."""
    if min(n_threads, len(items)) < 2:
        return list(map(function, items))
    with ThreadPoolExecutor(n_threads) as pool:
        return list(pool.map(np.errstate(**np.geterr())(function), items))
