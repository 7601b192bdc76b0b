"""Counts along a ranking, for metrics."""

import numpy as np

from fastcmb.kernels.jit import kernel


@kernel
def count_down(hits: np.ndarray, misses: np.ndarray, out: np.ndarray) -> int:
    """Walk two sorted arrays from the top; return the number of distinct scores.

    From their second column on, the rows of ``out`` get each score, and how many of either array
    reach it.
    """
    i = len(hits)
    j = len(misses)
    found = 0
    while i or j:
        score = hits[i - 1] if i and (not j or hits[i - 1] > misses[j - 1]) else misses[j - 1]
        while i and not hits[i - 1] < score:
            i -= 1
        while j and not misses[j - 1] < score:
            j -= 1
        found += 1
        out[0, found] = score
        out[1, found] = len(hits) - i
        out[2, found] = len(misses) - j
    return found
