"""A kernel that only reads memory, to measure the limit that the others work against."""

import numpy as np

from fastcmb.kernels.jit import kernel


@kernel
def read_words(words: np.ndarray) -> int:
    """Return the exclusive or of 64-bit words."""
    result = 0
    for i in range(len(words)):
        result ^= words[i]
    return result
