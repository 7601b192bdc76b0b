"""Passes over the rows for a small table: draw some for its search, and find every row's cell."""

import numpy as np

from fastcmb.kernels.jit import inline, kernel
from fastcmb.kernels.lanes import loader, store, where
from fastcmb.kernels.memory import multiply_add

_LCG = (6364136223846793005, 1442695040888963407)
_UNIT = 2.0**-24
_WIDE = 64
_load_wide = loader(_WIDE)


@kernel
def draw_rows(
    odds: np.ndarray,
    is_hit: np.ndarray,
    weights: np.ndarray,
    usual: float,
    seed: int,
    rows: np.ndarray,
    out: np.ndarray,
) -> int:
    """Draw rows in proportion to their gradient, and surely if it is ``usual`` or more.

    Writes their positions to ``rows``, and their gradient and hessian over that chance to
    ``rows x 2``. Returns how many there are. ``weights`` may be empty.
    """
    state = seed
    count = 0
    for i in range(len(odds)):
        state = multiply_add(state, _LCG[0], _LCG[1])
        weight = weights[i] if len(weights) else 1.0
        misfit = weight * (1.0 if is_hit[i] else odds[i])  # the gradient times one and the odds
        rows[count] = i
        count += (state >> 40 & 0xFFFFFF) * _UNIT * usual * (odds[i] + 1) < misfit
        if count == len(rows):
            break
    for k in range(count):
        i = rows[k]
        against = 1 / (odds[i] + 1)
        right = against * odds[i] if is_hit[i] else against
        size = (weights[i] if len(weights) else 1.0) * (1 - right)
        size = size if size > usual else usual
        out[k, 0] = size if is_hit[i] else -size
        out[k, 1] = size * right
    return count


@inline
def _add_range(
    bins: np.ndarray, low: int, width: int, outside: int, bit: int, out: np.ndarray
) -> None:
    """Add ``outside`` to the cells, with a bit flipped for the bins in a range."""
    whole = len(out) & -_WIDE
    for i in range(0, whole, _WIDE):
        cells = _load_wide(out, i) ^ outside
        store(out, i, where(_load_wide(bins, i) - low < width, cells ^ bit, cells))
    for i in range(whole, len(out)):
        out[i] ^= outside ^ bit if low <= bins[i] < low + width else outside


@kernel
def write_cells(
    bins: np.ndarray, features: np.ndarray, sides: np.ndarray, start: int, out: np.ndarray
) -> None:
    """Write the cells of the rows from ``start`` on: bit ``d`` is the bin's side of split ``d``."""
    for i in range(len(out)):
        out[i] = 0
    for d in range(len(features)):
        own = bins[features[d]][start : start + len(out)]
        side = sides[d]
        low = high = changes = 0
        for b in range(1, len(side)):
            if side[b] != side[b - 1]:
                changes += 1
                low, high = (b, len(side)) if changes == 1 else (low, b)
        if changes > 2:
            for i in range(len(out)):
                out[i] |= side[own[i]] << d
        else:
            _add_range(own, low, high - low, np.int64(side[0]) << d, 1 << d, out)
