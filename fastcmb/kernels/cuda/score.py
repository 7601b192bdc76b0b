"""Score any vote table in one fused kernel."""

import math
from typing import Any

import numpy as np
from numba import cuda

from fastcmb.kernels.cuda import memory
from fastcmb.kernels.cuda.memory import THREADS, device_function, load_float, store_float, value_of
from fastcmb.kernels.layout import GRID, binning_rule, cell_of

#: Rows that a thread loads together, so that enough bytes are in flight to fill the memory bus.
DEPTH = 4
#: The slot that is used at once, and those that keep a feature's bins for later terms.
MOST_SLOTS = 1 + 64
#: This much of a table sits in shared memory; the rest of a larger one comes through the cache.
SHARED_NUMBERS = 768
SHARED_POINTS = 2304


@device_function
def _where(condition: bool, chosen: int, other: int) -> int:
    return chosen if condition else other


@device_function
def _read(near: Any, far: Any, index: int) -> Any:
    return near[index] if index < len(near) else far[index]


@device_function
def _cut_at(tree: Any, level: int, node: int) -> float:
    return _read(tree[0], tree[1], tree[2] + (1 << level) + node)


_bin_of = device_function(binning_rule(_where, _cut_at))
_cell_of = device_function(cell_of)


@device_function
def _softmax(out: int, outputs: int) -> None:
    largest = load_float(out)
    total = 0.0
    for k in range(outputs):
        largest = max(largest, load_float(out + 8 * k))
    for k in range(outputs):
        total += math.exp(load_float(out + 8 * k) - largest)
    for k in range(outputs):
        store_float(out + 8 * k, math.exp(load_float(out + 8 * k) - largest) / total)


@device_function
def _bin(source: Any, feature: Any, value: float, near_numbers: Any, numbers: Any) -> int:
    if feature["depth"] < 0:
        return memory.code_of(source, value, feature["missing"])
    x = memory.without_sentinels(value, numbers, feature)
    tree = (near_numbers, numbers, feature["tree"])
    return _bin_of(x, np.int64(0), tree, feature["depth"], feature["missing"])


@cuda.jit
def score_rows(
    sources: Any,
    features: Any,
    numbers: Any,
    terms: Any,
    axes: Any,
    maps: Any,
    points: Any,
    outputs: int,
    rows: int,
    logistic: bool,
    out: int,
) -> None:
    """Score ``rows`` rows of the `SOURCE` columns by a layout whose points are flattened.

    Neighbouring threads take neighbouring rows, so loads coalesce. Row numbers are 64-bit.
    """
    near_numbers = cuda.shared.array(SHARED_NUMBERS, np.float64)
    near_points = cuda.shared.array(SHARED_POINTS, np.int64)
    for i in range(cuda.threadIdx.x, min(len(numbers), SHARED_NUMBERS), THREADS):
        near_numbers[i] = numbers[i]
    for i in range(cuda.threadIdx.x, min(len(points), SHARED_POINTS), THREADS):
        near_points[i] = points[i]
    cuda.syncthreads()
    values = cuda.local.array(DEPTH, np.float64)
    cells = cuda.local.array(DEPTH, np.int64)
    sums = cuda.local.array(DEPTH, np.int64)
    bins = cuda.local.array((MOST_SLOTS, DEPTH), np.int32)
    start = np.int64(cuda.blockIdx.x) * (THREADS * DEPTH) + cuda.threadIdx.x
    for first in range(start, rows, np.int64(cuda.gridDim.x) * (THREADS * DEPTH)):
        for k in range(outputs):
            for d in range(DEPTH):
                sums[d] = 0
            for t in range(len(terms)):
                term = terms[t]
                for d in range(DEPTH):
                    cells[d] = 0
                for a in range(term["first_axis"], term["first_axis"] + term["n_axes"]):
                    axis = axes[a]
                    own = bins[axis["slot"]]
                    if axis["reads"]:
                        source = sources[axis["feature"]]
                        feature = features[axis["feature"]]
                        for d in range(DEPTH):
                            values[d] = value_of(source, min(first + d * THREADS, rows - 1))
                        for d in range(DEPTH):
                            own[d] = _bin(source, feature, values[d], near_numbers, numbers)
                    for d in range(DEPTH):
                        at = axis["map"]
                        cells[d] += own[d] * axis["stride"] if at < 0 else maps[at + own[d]]
                for d in range(DEPTH):
                    if term["shift"]:
                        cells[d] = _cell_of(maps, term["keys"], term["shift"], cells[d])
                    sums[d] += _read(near_points, points, (term["start"] + cells[d]) * outputs + k)
            for d in range(DEPTH):
                row = first + d * THREADS
                score = sums[d] * GRID
                if row < rows:
                    if logistic and outputs == 1:
                        score = 1 / (1 + math.exp(min(-score, 700.0)))
                    store_float(out + 8 * (row * outputs + k), score)
                    if logistic and k == outputs - 1 and k:
                        _softmax(out + 8 * row * outputs, outputs)
