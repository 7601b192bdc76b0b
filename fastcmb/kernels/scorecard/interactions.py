"""Look for pairs of features whose joint cells still hold signal."""

import numpy as np

from fastcmb.kernels.jit import kernel
from fastcmb.kernels.lanes import loader, store

#: The most bins that a feature has in a pair.
SIDE = 32
_load_two = loader(2)


@kernel
def pair_histograms(bins: np.ndarray, first: int, derivatives: np.ndarray, out: np.ndarray) -> None:
    """Sum each row's gradient and hessian by the cells of feature ``first`` with each earlier one.

    ``bins`` is ``features x rows`` bytes. ``derivatives`` and ``out`` are flat float32 views of
    ``rows x 2`` and of ``features x SIDE x SIDE x 2`` zeros. Three features must be to spare: four
    are filled at once, so that adds to one cell do not wait in line.
    """
    for start in range(0, first, 4):
        for i in range(bins.shape[1]):
            pair = _load_two(derivatives, 2 * i)
            for k in range(4):
                at = 2 * (((start + k) * SIDE + bins[first, i]) * SIDE + bins[start + k, i])
                store(out, at, _load_two(out, at) + pair)


@kernel
def best_quadrant(sums: np.ndarray, ordered: tuple[int, int], sides: np.ndarray) -> tuple:
    """Find the split of both features with the strongest interaction in their histogram.

    ``ordered`` says how many bins of each are in order. Split ``i`` takes the bins up to ``i`` if
    they are in order, and else bin ``i`` alone. ``sides`` is zeroed scratch, one larger each way.
    Returns the chi-square statistic and the two splits.
    """
    height, width, _ = sums.shape
    for a in range(height):
        for b in range(width):
            for part in range(2):
                value = sums[a, b, part]
                sides[a, b, part] = value
                sides[a, width, part] += value
                sides[height, b, part] += value
                sides[height, width, part] += value
    for a in range(1, ordered[0]):
        for b in range(width + 1):
            sides[a, b, 0] += sides[a - 1, b, 0]
            sides[a, b, 1] += sides[a - 1, b, 1]
    for b in range(1, ordered[1]):
        for a in range(height + 1):
            sides[a, b, 0] += sides[a, b - 1, 0]
            sides[a, b, 1] += sides[a, b - 1, 1]
    best = (0.0, 0, 0)
    for a in range(height):
        for b in range(width):
            gradient = sides[a, b, 0]
            hessian = sides[a, b, 1]
            row_gradient = sides[a, width, 0]
            row_hessian = sides[a, width, 1]
            column_gradient = sides[height, b, 0]
            column_hessian = sides[height, b, 1]
            # One added to each hessian keeps a nearly empty quadrant from looking certain.
            v00 = 1 / (hessian + 1)
            v01 = 1 / (row_hessian - hessian + 1)
            v10 = 1 / (column_hessian - hessian + 1)
            v11 = 1 / (sides[height, width, 1] - row_hessian - column_hessian + hessian + 1)
            contrast = gradient * v00 - (row_gradient - gradient) * v01
            contrast -= (column_gradient - gradient) * v10
            contrast += (sides[height, width, 0] - row_gradient - column_gradient + gradient) * v11
            gain = contrast * contrast / (v00 + v01 + v10 + v11)
            if gain > best[0]:
                best = (gain, a, b)
    return best
