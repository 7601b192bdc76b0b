"""A kernel that only reads memory, to measure the limit that the others work against."""

import numpy as np

from fastcmb.kernels.jit import kernel
from fastcmb.kernels.memory import pointer


@kernel
def read_words(address: int, count: int) -> int:
    """Return the exclusive or of ``count`` 64-bit words."""
    words, result = pointer(address, np.int64), 0
    for i in range(count):
        result ^= words[i]
    return result
