"""The layout of a table in memory, and the rules that every back end shares."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from fastcmb.kernels.memory import layout

#: Points are whole multiples of this, held as integers, so sums are exact in any order.
GRID = 2.0**-40

#: A feature. Its ``2**depth - 1`` cuts, padded with infinity, form a search tree from
#: ``numbers[tree + 1]`` on, in breadth-first order; categories have a depth of -1. ``points`` is
#: where its own term starts (-1 for none) and ``slot`` where pairs find its bins (-1 for none).
FEATURE = layout("depth tree sentinels n_sentinels missing size points slot")

#: A pair term: its points are at ``points + bin(first) * stride + bin(second)``.
PAIR = layout("first second stride size points")

#: A whole table. Output ``k`` of a cell is ``points[cell * outputs + k]``; cell 0 is the base.
PLAN = layout("features n_features pairs n_pairs numbers points outputs")


def binning_rule(where: Any, cut_at: Any) -> Callable[..., Any]:
    """Write the rule for a number's bin, the count of cuts below it, in a back end's own terms.

    ``where(condition, a, b)`` chooses, and ``cut_at(tree, level, node)`` reads a search tree.
    """

    def bin_of(x: Any, node: Any, tree: Any, depth: int, missing: int) -> Any:
        for level in range(depth):  # ``node`` starts at 0
            node = where(x > cut_at(tree, level, node), node + node + 1, node + node)
        return where(x == x, node, missing)

    return bin_of


def widened(
    low: float, high: float, more_low: float, more_high: float
) -> tuple[float, float, bool]:
    """Join two ranges of values; say whether one of their ends now lies strictly inside."""
    wide_low, wide_high = (
        more_low if more_low < low else low,
        more_high if more_high > high else high,
    )
    inside = False
    for end in (low, high, more_low, more_high):
        inside |= (wide_low < end) & (end < wide_high)
    return wide_low, wide_high, inside


def just_below(value: float) -> float:
    """Return the float below; under 0, the first that SQL engines do not read as 0."""
    return math.nextafter(value, -math.inf) if value else -1e-300


def search_tree(cuts: Sequence[float]) -> list[float]:
    """Lay sorted cuts out so that node ``i`` has the children ``2 * i`` and ``2 * i + 1``."""
    depth = max(2, len(cuts).bit_length())
    padded = [math.inf, *cuts] + [math.inf] * ((1 << depth) - 1 - len(cuts))
    tree = padded[:1]
    for level in range(depth, 0, -1):
        tree += padded[1 << level - 1 :: 1 << level]
    return tree
