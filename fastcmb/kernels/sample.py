"""Choose a bounded sample of rows that does not depend on how they were batched.

Row ``i`` has the priority ``i`` times the golden ratio, modulo one. Those priorities cover the
interval evenly over any range of rows, so "priority under a limit" is a uniform sample, and
samples merge by lowering the limit.
"""

import numpy as np

from fastcmb.kernels.jit import kernel
from fastcmb.kernels.lanes import LANES, count, load
from fastcmb.kernels.memory import address_of, pointer
from fastcmb.kernels.vocabulary import multiply_add

_STEP = 0x9E3779B9
_TOP = 2**32 - 1
_INVERSE = pow(_STEP, -1, 2**32)
_FIRST_LANES = np.arange(LANES, dtype=np.uint32) * _STEP


def priority_limit(size: int, rows: int) -> int:
    """Return the limit that keeps about ``size`` of ``rows`` rows, or all if there are fewer."""
    return _TOP * size // max(rows, size, 1)


def pick(first_row: int, rows: int, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions and priorities of those rows whose priority is within the limit."""
    if limit == _TOP:
        return _with_priorities(np.arange(rows), first_row)
    if 0 < limit < rows // 64 <= _TOP // 64:  # fewer priorities than rows: solve for each one's row
        picks = np.arange(limit + 1, dtype=np.uint32) * np.uint32(_INVERSE) - np.uint32(
            first_row & _TOP
        )
        return _with_priorities(np.sort(picks[picks < rows]).astype(np.int64), first_row)
    picks = np.empty(rows * limit // _TOP + 256, np.int64)
    found = limit and _pick(
        first_row, rows, limit, address_of(_FIRST_LANES), address_of(picks), len(picks)
    )
    return _with_priorities(picks[:found], first_row)


def _with_priorities(picks: np.ndarray, first_row: int) -> tuple[np.ndarray, np.ndarray]:
    return picks, (picks + first_row).astype(np.uint32) * _STEP


@kernel
def _pick(first_row: int, rows: int, limit: int, lanes: int, out: int, room: int) -> int:
    picks, steps, found = pointer(out, np.int64), load(pointer(lanes, np.uint32), 0), 0
    for start in range(0, rows, LANES):
        if count(steps + multiply_add(first_row + start, _STEP, 0) > limit) < LANES:
            for row in range(start, start + LANES):
                if (
                    (row < rows)
                    & (found < room)
                    & (multiply_add(first_row + row, _STEP, 0) & _TOP <= limit)
                ):
                    picks[found] = row
                    found += 1
    return found
