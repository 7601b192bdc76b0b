"""Choose a small table's splits. Each one parts every cell so far by one feature's bins."""

import numpy as np

from fastcmb.kernels.byte_lanes import BYTE_TABLE
from fastcmb.kernels.jit import inner, kernel
from fastcmb.kernels.lanes import loader, store
from fastcmb.kernels.memory import layout

DEPTH = 6
#: The most bins of a feature: those that scoring looks up as bytes.
WIDTH = BYTE_TABLE
#: Features are summed so many at a time, so that adds to one cell do not wait in line.
TOGETHER = 4

#: A feature: its row of bins, their number, how many are in order, and any monotone direction.
CANDIDATE = layout("row size ordered direction")

#: The rows of a search's scratch, each `WIDTH` long.
_GAINS, _SCORES, _LOADS, _MEANS = range(N_SCRATCH := 4)

#: The gain that each category costs: with so many ways to part them, noise alone offers some.
_CATEGORY_COST = 0.5
_EMPTY = 1e-3
_load_two = loader(2)


@inner
def _add_rows(
    bins: np.ndarray,
    candidates: np.ndarray,
    rows: np.ndarray,
    cells: np.ndarray,
    derivatives: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Sum flat pairs of derivatives by cell and bin, in flat ``features x cells x WIDTH x 2``."""
    size = np.uint64(WIDTH << DEPTH)
    for first in range(0, len(candidates), TOGETHER):
        a = bins[candidates[first].row]
        b = bins[candidates[first + 1].row]
        c = bins[candidates[first + 2].row]
        d = bins[candidates[first + 3].row]
        for i in range(len(rows)):
            pair = _load_two(derivatives, 2 * i)
            row = rows[i]
            start = first * size + 2 * WIDTH * cells[i]
            for k, own in enumerate((a[row], b[row], c[row], d[row])):
                at = start + k * size + 2 * own
                store(sums, at, _load_two(sums, at) + pair)


@inner
def _best_cut(
    sums: np.ndarray, order: np.ndarray, direction: int, ridge: float, gains: np.ndarray
) -> int:
    """Write the gain of cutting after each bin in this order, and return the best place."""
    for k in range(len(order)):
        gains[k] = 0
    for cell in range(len(sums)):
        gradient = hessian = 0.0
        for b in range(len(order)):
            gradient += sums[cell, b, 0]
            hessian += sums[cell, b, 1]
        if hessian < _EMPTY:
            continue
        before = gradient * gradient / (hessian + ridge)
        left = 0.0
        left_weight = ridge
        for k in range(len(order) - 1):
            left += sums[cell, order[k], 0]
            left_weight += sums[cell, order[k], 1]
            right = gradient - left
            right_weight = hessian + 2 * ridge - left_weight
            if direction == 0 or direction * (right * left_weight - left * right_weight) > 0:
                both = left * left * right_weight + right * right * left_weight
                gains[k] += both / (left_weight * right_weight) - before
    best = 0
    for k in range(len(order) - 1):
        best = k if gains[k] > gains[best] else best
    return best


@inner
def _order_categories(
    sums: np.ndarray, order: np.ndarray, ridge: float, scratch: np.ndarray
) -> float:
    """Order categories by their one strongest pattern over the cells; count those that have weight.

    The pattern is the best product of a load for each cell and a score for each category.
    """
    scores = scratch[_SCORES]
    loads = scratch[_LOADS]
    means = scratch[_MEANS]
    strongest = 0
    for cell in range(len(sums)):
        gradient = hessian = spread = 0.0
        for b in range(len(order)):
            gradient += sums[cell, b, 0]
            hessian += sums[cell, b, 1]
        means[cell] = gradient / (abs(hessian) + _EMPTY)
        for b in range(len(order)):
            residual = sums[cell, b, 0] - means[cell] * sums[cell, b, 1]
            spread += residual * residual / (sums[cell, b, 1] + ridge)
        loads[cell] = spread
        strongest = cell if spread > loads[strongest] else strongest
    for cell in range(len(sums)):
        loads[cell] = cell == strongest
    for turn in range(2):
        size = 0.0
        for b in range(len(order)):
            pull = 0.0
            weight = ridge
            for cell in range(len(sums)):
                pull += loads[cell] * (sums[cell, b, 0] - means[cell] * sums[cell, b, 1])
                weight += loads[cell] * loads[cell] * sums[cell, b, 1]
            scores[b] = pull / weight
            size += scores[b] * scores[b]
        for cell in range(0 if turn else len(sums)):
            pull = 0.0
            weight = ridge * size / len(order) + 1e-30
            for b in range(len(order)):
                pull += scores[b] * (sums[cell, b, 0] - means[cell] * sums[cell, b, 1])
                weight += scores[b] * scores[b] * sums[cell, b, 1]
            loads[cell] = pull / weight
    count = 0.0
    for b in range(len(order)):
        at = b
        while at and scores[order[at - 1]] > scores[b]:
            order[at] = order[at - 1]
            at -= 1
        order[at] = b
        hessian = 0.0
        for cell in range(len(sums)):
            hessian += sums[cell, b, 1]
        count += hessian / (hessian + ridge)
    return count


@inner
def _best_split(
    sums: np.ndarray,
    candidates: np.ndarray,
    n_cells: int,
    ridge: float,
    noise: float,
    orders: np.ndarray,
    scratch: np.ndarray,
    side: np.ndarray,
) -> int:
    """Write each bin's side of the best split; return its candidate, or -1 if none gains."""
    best = -1
    most = 0.0
    for j in range(len(candidates)):
        feature = candidates[j]
        own = sums[j, :n_cells]
        order = orders[: feature.size]
        gaps = 0.0
        for cell in range(n_cells):
            gaps += own[cell, feature.ordered, 1]
        # Ordered bins are tried with missing values last and, if there are any, first.
        for turn in range(0 if not feature.size else 2 if feature.ordered and gaps > _EMPTY else 1):
            cost = 0.0
            if feature.ordered:
                for b in range(feature.size):
                    order[b] = (b + turn * feature.ordered) % feature.size
            else:
                count = _order_categories(own, order, ridge, scratch)
                cost = _CATEGORY_COST * noise * (count - 2 if count > 2 else 0)
            cut = _best_cut(own, order, feature.direction, ridge, scratch[_GAINS])
            if scratch[_GAINS, cut] - cost > most:
                most = scratch[_GAINS, cut] - cost
                best = j
                for k in range(WIDTH):
                    side[order[k] if k < feature.size else k] = k > cut
    return best


@kernel
def find_splits(
    bins: np.ndarray,
    candidates: np.ndarray,
    ridge: float,
    rows: np.ndarray,
    cells: np.ndarray,
    derivatives: np.ndarray,
    sums: np.ndarray,
    flat: np.ndarray,
    order: np.ndarray,
    scratch: np.ndarray,
    features: np.ndarray,
    sides: np.ndarray,
) -> int:
    """Write each split's row of ``bins`` and each bin's side of it; return how many there are.

    ``rows`` and flat pairs of ``derivatives`` hold the drawn rows in their first half. Their second
    half and ``cells`` take those on the smaller side of a split, which is side 1: the other
    side's sums are then a difference. ``sums`` is ``candidates x 2**(DEPTH - 1) x WIDTH x 2``,
    and ``flat`` a view of it. Candidates come `TOGETHER` at a time; one of size 0 is padding.
    """
    count = len(rows) // 2
    squares = hessian = 0.0
    for i in range(count):
        cells[i] = 0
        squares += derivatives[2 * i] * derivatives[2 * i]
        hessian += derivatives[2 * i + 1]
    start = 0
    stop = count
    for d in range(DEPTH):
        old = 1 << d >> 1
        for j in range(len(candidates)):
            for cell in range(old, 1 << d):
                for i in range(2 * candidates[j].size):
                    flat[np.uint64((j << DEPTH) * WIDTH + cell * 2 * WIDTH + i)] = 0
        moved = derivatives[2 * start : 2 * stop]
        _add_rows(bins, candidates, rows[start:stop], cells[start:stop], moved, flat)
        for j in range(len(candidates)):
            for cell in range(old):
                for b in range(candidates[j].size):
                    sums[j, cell, b, 0] -= sums[j, old + cell, b, 0]
                    sums[j, cell, b, 1] -= sums[j, old + cell, b, 1]
        side = sides[d]
        best = _best_split(sums, candidates, 1 << d, ridge, squares / hessian, order, scratch, side)
        if best < 0:
            return d
        features[d] = candidates[best].row
        own = bins[features[d]]
        ones = 0
        for i in range(count):
            ones += side[own[rows[i]]]
        for b in range(WIDTH):
            side[b] ^= 2 * ones > count
        start = stop = count
        for i in range(count if d < DEPTH - 1 else 0):
            is_moved = side[own[rows[i]]]
            cells[i] |= is_moved << d
            rows[stop] = rows[i]
            cells[stop] = cells[i]
            store(derivatives, 2 * stop, _load_two(derivatives, 2 * i))
            stop += is_moved
    return DEPTH
