"""Look for pairs of features whose joint cells still hold signal."""

import numpy as np

from fastcmb.kernels.jit import inner, kernel
from fastcmb.kernels.lanes import load_many, store
from fastcmb.kernels.memory import Pointer, fill_bytes, pointer

#: The most bins that a feature has in a pair.
SIDE = 32
_CELLS = SIDE * SIDE


@kernel
def pair_histograms(bins: int, rows: int, first: int, count: int, gradients: int, out: int) -> None:
    """Sum float32 (gradient, curvature) by the cells of feature ``first`` with each earlier one.

    ``bins`` is ``features x rows`` bytes, and ``out`` has room for three histograms to spare:
    four are filled at once, so that adds to one cell do not wait in line.
    """
    own, pairs, sums = (
        pointer(bins + first * rows, np.uint8),
        pointer(gradients, np.float32),
        pointer(out, np.float32),
    )
    fill_bytes(out, 0, 8 * _CELLS * (count + 3))
    others = pointer(bins, np.uint8)
    for start in range(0, count, 4):
        for i in range(rows):
            pair, row = load_many(pairs, 2 * i, 2), start * _CELLS + np.int64(own[i]) * SIDE
            for k in range(4):
                at = 2 * (row + k * _CELLS + np.int64(others[(start + k) * rows + i]))
                store(sums, at, load_many(sums, at, 2) + pair)


@inner
def _running(sums: Pointer, chained: int, step: int, lines: int, stride: int) -> None:
    for at in range(1, chained):
        for line in range(lines):
            cell = 2 * (at * step + line * stride)
            sums[cell] += sums[cell - 2 * step]
            sums[cell + 1] += sums[cell - 2 * step + 1]


@kernel
def best_quadrants(
    histograms: int, first: int, count: int, shapes_at: int, scratch: int, out: int
) -> None:
    """For each histogram, find the split of both features with the strongest interaction.

    ``shapes`` holds each feature's number of bins, and how many of them are in order. Split ``i``
    takes the bins up to ``i`` if they are in order, and else bin ``i`` alone. ``out`` gets the
    chi-square statistic and the two splits.
    """
    shapes, results, sums = (
        pointer(shapes_at, np.int64),
        pointer(out, np.float64),
        pointer(scratch, np.float64),
    )
    height, edge = shapes[2 * first], np.int64(SIDE + 1)
    for other in range(count):
        width, found = shapes[2 * other], pointer(histograms + 8 * _CELLS * other, np.float32)
        fill_bytes(scratch, 0, 16 * edge * (height + 1))
        for a in range(height):
            for b in range(width):
                for part in range(2):
                    value = found[2 * (a * SIDE + b) + part]
                    sums[2 * (a * edge + b) + part] = value
                    sums[2 * (a * edge + width) + part] += value
                    sums[2 * (height * edge + b) + part] += value
        for a in range(height):
            for part in range(2):
                sums[2 * (height * edge + width) + part] += sums[2 * (a * edge + width) + part]
        _running(sums, shapes[2 * first + 1], edge, width + 1, np.int64(1))
        _running(sums, shapes[2 * other + 1], np.int64(1), height + 1, edge)
        whole, best = 2 * (height * edge + width), 0.0
        results[3 * other] = results[3 * other + 1] = results[3 * other + 2] = 0
        for a in range(height):
            row = 2 * (a * edge + width)
            for b in range(width):
                both, column = 2 * (a * edge + b), 2 * (height * edge + b)
                slope, curve = sums[both], sums[both + 1]
                # One added to each curvature keeps a nearly empty quadrant from looking certain.
                v00, v01 = 1 / (curve + 1), 1 / (sums[row + 1] - curve + 1)
                v10 = 1 / (sums[column + 1] - curve + 1)
                v11 = 1 / (sums[whole + 1] - sums[row + 1] - sums[column + 1] + curve + 1)
                contrast = slope * v00 - (sums[row] - slope) * v01 - (sums[column] - slope) * v10
                contrast += (sums[whole] - sums[row] - sums[column] + slope) * v11
                gain = contrast * contrast / (v00 + v01 + v10 + v11)
                if gain > best:
                    results[3 * other] = best = gain
                    results[3 * other + 1], results[3 * other + 2] = a, b
