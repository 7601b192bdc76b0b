"""Counts along a ranking, for metrics."""

import numpy as np

from fastcmb.kernels.jit import kernel
from fastcmb.kernels.memory import pointer


@kernel
def count_down(
    hits_at: int, n_hits: int, misses_at: int, n_misses: int, out: int, room: int
) -> int:
    """Walk two sorted arrays from the top; return the number of distinct scores.

    The three rows of ``out``, ``room`` apart, get each score and how many of either array reach it.
    """
    hits, misses, rows = (
        pointer(hits_at, np.float64),
        pointer(misses_at, np.float64),
        pointer(out, np.float64),
    )
    i, j, found = n_hits, n_misses, 0
    while i or j:
        score = hits[i - 1] if i and (not j or hits[i - 1] > misses[j - 1]) else misses[j - 1]
        while i and not hits[i - 1] < score:
            i -= 1
        while j and not misses[j - 1] < score:
            j -= 1
        rows[found], rows[room + found], rows[2 * room + found] = score, n_hits - i, n_misses - j
        found += 1
    return found
