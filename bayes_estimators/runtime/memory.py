"""What the allocator and TensorFlow ask of arrays."""

import math

import numpy as np
from numpy.typing import NDArray

_ALIGNMENT = 64  # TensorFlow shares an array's memory only if it starts on such a boundary


def aligned_zeros[Number: np.number](
    shape: tuple[int, ...], dtype: type[Number]
) -> NDArray[Number]:
    """Return zeros that a compiled program reads without copying."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + _ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % _ALIGNMENT
    return memory[start : start + size].view(dtype).reshape(shape)


def keep_freed_memory(n_cells: int) -> None:
    """Have glibc keep this many freed doubles for reuse.

    It keeps twice the largest block that it has freed. Otherwise it returns each chunk's
    temporaries to the system and faults them in again, which takes twice as long as the arithmetic.
    """
    np.empty(n_cells // 2)
