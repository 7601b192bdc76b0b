"""The records and the rules that the CPU and the GPU share."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fastcmb.kernels.memory import layout

#: Points are whole multiples of this, held as integers, so sums are exact in any order.
GRID = 2.0**-40

#: A feature. Its ``2**depth - 1`` cuts, padded with infinity, form a search tree from
#: ``numbers[tree + 1]`` on, in breadth-first order; categories have a depth of -1.
FEATURE = layout("depth tree sentinels n_sentinels missing")

#: One feature of a term. Its bin gives the offset ``maps[map + bin]`` or, if ``map`` is -1,
#: ``bin * stride``. The first axis over a feature ``reads`` its bins and keeps them in ``slot``.
AXIS = layout("feature n_bins reads slot map stride")

#: A term. The offsets of its axes add up to a cell, whose output ``k`` is
#: ``values[(start + cell) * outputs + k]``. One that ``has_few_cuts`` needs no bins. If ``shift``
#: is not 0, the offsets add up to a key instead, for `cell_of` to find in ``maps`` at ``keys``.
TERM = layout("first_axis n_axes start n_cells has_few_cuts keys shift")

_SCATTER = 0x9E3779B1


#: The finite values of one column in one group. ``first`` and ``second`` are the weighted sums
#: of ``x - origin`` and of its square; the origin is an observed value, so they do not cancel.
#: ``varied`` is nonzero if some value lies strictly between ``low`` and ``high``.
MOMENTS = layout("varied", "weight origin first second low high")


def binning_rule(where: Any, cut_at: Any) -> Callable[..., Any]:
    """Write the rule for a number's bin, the count of cuts below it, in a back end's own terms.

    ``where(condition, a, b)`` chooses, and ``cut_at(tree, level, node)`` reads a search tree.
    """

    def bin_of(x: Any, node: Any, tree: Any, depth: int, missing: int) -> Any:
        for level in range(depth):  # ``node`` starts at 0
            node = where(x > cut_at(tree, level, node), node + node + 1, node + node)
        return where(x == x, node, missing)

    return bin_of


def cell_of(maps: Any, start: int, shift: int, key: int) -> int:
    """Find a key's cell in the `hash_table` that is in ``maps`` from ``start`` on."""
    at = start + 2 * ((key * _SCATTER & 0xFFFFFFFF) >> shift)
    while maps[at] != key and maps[at] >= 0:
        at += 2
    return maps[at + 1]


def hash_table(keys: np.ndarray) -> tuple[np.ndarray, int]:
    """Return pairs of a key and its position, and their shift. Other keys get one position more."""
    bits = (2 * len(keys) + 1).bit_length()
    homes = (keys * _SCATTER & 0xFFFFFFFF) >> 32 - bits
    order = np.argsort(homes, kind="stable")
    ranks = np.arange(len(keys))
    places = np.maximum.accumulate(homes[order] - ranks) + ranks  # each in the next free pair
    pairs = np.full((max(1 << bits, places.max(initial=0) + 1) + 1, 2), (-1, len(keys)))
    pairs[places] = np.column_stack([keys[order], order])
    return pairs.ravel(), 32 - bits


def widened(low: float, high: float, new_low: float, new_high: float) -> tuple[float, float, bool]:
    """Join two ranges of values; say whether one of their ends now lies strictly inside."""
    wide_low = new_low if new_low < low else low
    wide_high = new_high if new_high > high else high
    inside = False
    for end in (low, high, new_low, new_high):
        inside |= (wide_low < end) & (end < wide_high)
    return wide_low, wide_high, inside


def just_below(values: Any) -> Any:
    """Return the floats below; under 0, the first that SQL engines do not read as 0."""
    return np.where(values == 0, -1e-300, np.nextafter(values, -np.inf))


def search_tree(cuts: Sequence[float]) -> list[float]:
    """Lay sorted cuts out so that node ``i`` has the children ``2 * i`` and ``2 * i + 1``."""
    depth = max(2, len(cuts).bit_length())
    padded = [math.inf, *cuts] + [math.inf] * ((1 << depth) - 1 - len(cuts))
    tree = padded[:1]
    for level in range(depth, 0, -1):
        tree += padded[1 << level - 1 :: 1 << level]
    return tree
