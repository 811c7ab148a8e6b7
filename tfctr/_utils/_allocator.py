"""Reuses large blocks of memory.

`malloc` gives them back to the system, so each step or block of rows would fault its arrays in
again, page by page. That is up to half of its time.
"""

import math
import os

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike

_NO_LIMIT_MB = 1 << 30


def pool_tensors() -> None:
    """Has TensorFlow pool memory on the CPU as on a GPU, unless the environment says otherwise.

    It reads these variables at its first op, and has no other way to set them.
    """
    os.environ.setdefault("TF_CPU_ALLOCATOR_USE_BFC", "true")
    os.environ.setdefault("TF_CPU_BFC_MEM_LIMIT_IN_MB", str(_NO_LIMIT_MB))  # Its own is 64 GB.


def empty(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """An array from Arrow's pool."""
    return np.ndarray(shape, dtype, pa.allocate_buffer(math.prod(shape) * np.dtype(dtype).itemsize))


def copy(array: np.ndarray, dtype: DTypeLike | None = None) -> np.ndarray:
    """A contiguous copy in that pool."""
    result = empty(array.shape, array.dtype if dtype is None else dtype)
    result[...] = array
    return result
