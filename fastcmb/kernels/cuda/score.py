"""Score any vote table in one fused kernel."""

import math
from typing import Any

import numpy as np
from numba import cuda

from fastcmb.kernels.cuda.memory import (
    THREADS,
    code_of,
    device_function,
    load_float,
    store_float,
    value_of,
    without_sentinels,
)
from fastcmb.kernels.layout import GRID, binning_rule

#: Rows that a thread loads together, so that enough bytes are in flight to fill the memory bus.
DEPTH = 4
#: The most features in pair terms.
MOST_SLOTS = 64
#: This much of a table sits in shared memory; the rest of a larger one comes through the cache.
SHARED_NUMBERS, SHARED_POINTS = 768, 2304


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


@device_function
def _softmax(out: int, outputs: int) -> None:
    largest, total = load_float(out), 0.0
    for k in range(outputs):
        largest = max(largest, load_float(out + 8 * k))
    for k in range(outputs):
        total += math.exp(load_float(out + 8 * k) - largest)
    for k in range(outputs):
        store_float(out + 8 * k, math.exp(load_float(out + 8 * k) - largest) / total)


@cuda.jit
def score_rows(
    sources: Any,
    features: Any,
    pairs: Any,
    numbers: Any,
    points: Any,
    outputs: int,
    rows: int,
    logistic: bool,
    out: int,
) -> None:
    """Score ``rows`` rows of the `SOURCE` columns by a layout whose points are flattened.

    Neighbouring threads take neighbouring rows, so loads coalesce. Row numbers are 64-bit.
    """
    near_numbers, near_points = (
        cuda.shared.array(SHARED_NUMBERS, np.float64),
        cuda.shared.array(SHARED_POINTS, np.int64),
    )
    for i in range(cuda.threadIdx.x, min(len(numbers), SHARED_NUMBERS), THREADS):
        near_numbers[i] = numbers[i]
    for i in range(cuda.threadIdx.x, min(len(points), SHARED_POINTS), THREADS):
        near_points[i] = points[i]
    cuda.syncthreads()
    values, sums = cuda.local.array(DEPTH, np.float64), cuda.local.array(DEPTH, np.int64)
    kept = cuda.local.array((MOST_SLOTS, DEPTH), np.int32)
    start = np.int64(cuda.blockIdx.x) * (THREADS * DEPTH) + cuda.threadIdx.x
    for first in range(start, rows, np.int64(cuda.gridDim.x) * (THREADS * DEPTH)):
        for k in range(outputs):
            for d in range(DEPTH):
                sums[d] = _read(near_points, points, k)
            for j in range(len(sources)):
                source, feature = sources[j], features[j]
                for d in range(DEPTH):
                    values[d] = value_of(source, min(first + d * THREADS, rows - 1))
                for d in range(DEPTH):
                    if feature["depth"] < 0:
                        found = code_of(source, values[d], feature["missing"])
                    else:
                        x = without_sentinels(
                            values[d], numbers, feature["sentinels"], feature["n_sentinels"]
                        )
                        found = _bin_of(
                            x,
                            np.int64(0),
                            (near_numbers, numbers, feature["tree"]),
                            feature["depth"],
                            feature["missing"],
                        )
                    if feature["points"] >= 0:
                        sums[d] += _read(
                            near_points, points, (feature["points"] + found) * outputs + k
                        )
                    if feature["slot"] >= 0:
                        kept[feature["slot"], d] = found
            for p in range(len(pairs)):
                pair = pairs[p]
                one, other = features[pair["first"]]["slot"], features[pair["second"]]["slot"]
                for d in range(DEPTH):
                    sums[d] += _read(
                        near_points,
                        points,
                        (pair["points"] + kept[one, d] * pair["stride"] + kept[other, d]) * outputs
                        + k,
                    )
            for d in range(DEPTH):
                row, score = first + d * THREADS, sums[d] * GRID
                if row < rows:
                    if logistic and outputs == 1:
                        score = 1 / (1 + math.exp(min(-score, 700.0)))
                    store_float(out + 8 * (row * outputs + k), score)
                    if logistic and k == outputs - 1 and k:
                        _softmax(out + 8 * row * outputs, outputs)
