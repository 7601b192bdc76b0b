"""Choose a bounded sample of rows that does not depend on how they were batched.

Row ``i`` has the priority ``i`` times the golden ratio, modulo one. Those priorities cover the
interval evenly over any range of rows, so "priority under a limit" is a uniform sample, and
samples merge by lowering the limit.
"""

import numpy as np

from fastcmb.kernels.jit import kernel
from fastcmb.kernels.lanes import LANES, as_type, count, lane_numbers
from fastcmb.kernels.memory import multiply_add

_STEP = 0x9E3779B9
_TOP = 2**32 - 1
_INVERSE = pow(_STEP, -1, 2**32)


def priority_limit(size: int, rows: int) -> int:
    """Return the limit that keeps about ``size`` of ``rows`` rows, or all if there are fewer."""
    return _TOP * size // max(rows, size, 1)


def pick(first_row: int, rows: int, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions and priorities of those rows whose priority is within the limit."""
    if limit in (0, _TOP):
        picks = np.arange(rows if limit else 0)
    elif limit < rows // 64 <= _TOP // 64:  # fewer priorities than rows: solve for each one's row
        solved = np.arange(limit + 1, dtype=np.uint32) * _INVERSE - (first_row & _TOP)
        picks = np.sort(solved[solved < rows]).astype(np.int64)
    else:
        picks = np.empty(rows * limit // _TOP + 256, np.int64)
        picks = picks[: _pick(first_row, rows, limit, picks)]
    return picks, (picks + first_row).astype(np.uint32) * _STEP


@kernel
def _pick(first_row: int, rows: int, limit: int, out: np.ndarray) -> int:
    steps = as_type(lane_numbers(), np.uint32) * _STEP
    found = 0
    for start in range(0, rows, LANES):
        if count(steps + multiply_add(first_row + start, _STEP, 0) > limit) < LANES:
            for row in range(start, start + LANES):
                is_picked = multiply_add(first_row + row, _STEP, 0) & _TOP <= limit
                if is_picked & (row < rows) & (found < len(out)):
                    out[found] = row
                    found += 1
    return found
