"""The layout of a table in memory, which every back end shares."""

import numpy as np

from fastcmb.kernels.memory import layout

#: Points are whole multiples of this, held as integers, so sums are exact in any order.
GRID = 2.0**-40

#: A feature. Its ``2**depth - 1`` cuts, padded with infinity, form a search tree from
#: ``numbers[tree + 1]`` on, in breadth-first order; categories have a depth of -1. ``points`` is
#: where its own term starts (-1 for none) and ``slot`` where pairs find its bins (-1 for none).
FEATURE = layout("depth tree sentinels n_sentinels missing size points slot")

#: A pair term: its points are at ``points + bin(first) * stride + bin(second)``.
PAIR = layout("first second stride size points")

#: A whole table. Output ``k`` has the ``cells`` points from ``points[k * cells]``, base first.
PLAN = layout("features n_features pairs n_pairs numbers points cells outputs")


def search_tree(cuts: np.ndarray) -> np.ndarray:
    """Lay sorted cuts out so that node ``i`` has the children ``2 * i`` and ``2 * i + 1``."""
    depth = max(2, len(cuts).bit_length())
    padded = np.full(1 << depth, np.inf)
    padded[1 : len(cuts) + 1] = cuts
    steps = (1 << level for level in range(depth, 0, -1))
    return np.concatenate([padded[:1], *(padded[step // 2 :: step] for step in steps)])
