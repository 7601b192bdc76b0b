"""CMB's per-class moments and frequency tables. Each block reduces its slab of rows first.

Blocks are numbered by column and then by slab, so those that read the same labels run together
and find them in the cache. ``sources`` starts with the labels and the weights.
"""

import math
from typing import Any

import numpy as np
from numba import cuda

from fastcmb.kernels.cuda.memory import (
    THREADS,
    code_of,
    device_function,
    value_of,
    without_sentinels,
)
from fastcmb.kernels.layout import widened

LABELS, WEIGHTS = 0, 1
_COUNTS, _WEIGHTED_COUNTS = 4096, 2048  # cells of shared memory

_widened = device_function(widened)


@device_function
def _weight(sources: Any, row: int) -> float:
    return value_of(sources[WEIGHTS], row) if sources[WEIGHTS]["address"] else 1.0


@device_function
def _joined(a: Any, b: Any) -> Any:
    """Add two tuples of weight, first and second sums, low, high and varied."""
    low, high, inside = _widened(a[3], a[4], b[3], b[4])
    return a[0] + b[0], a[1] + b[1], a[2] + b[2], low, high, 1.0 if inside or a[5] or b[5] else 0.0


@device_function
def _held(shared: Any, i: int) -> Any:
    return shared[0, i], shared[1, i], shared[2, i], shared[3, i], shared[4, i], shared[5, i]


@device_function
def _reduce(shared: Any, own: Any, origin: float, moments: Any) -> None:
    """Join every thread's sums in a tree, and write them as `MOMENTS`."""
    thread, half = cuda.threadIdx.x, THREADS // 2
    while half:
        if half <= thread < 2 * half:
            for field in range(6):
                shared[field, thread] = own[field]
        cuda.syncthreads()
        if thread < half:
            own = _joined(own, _held(shared, thread + half))
        cuda.syncthreads()
        half //= 2
    if thread == 0:
        moments["weight"], moments["first"], moments["second"] = own[0], own[1], own[2]
        moments["low"], moments["high"], moments["varied"], moments["origin"] = (
            own[3],
            own[4],
            own[5],
            origin,
        )


@cuda.jit
def add_moments(sources: Any, columns: Any, sentinels: Any, rows: int, slab: int, out: Any) -> None:
    """Write ``out[column, slab, group]`` for a pair of groups; the grid has those three axes.

    A row of ``columns`` is a position in ``sources``, and the start and count of its sentinels.
    """
    shared = cuda.shared.array((6, THREADS), np.float64)
    origin = cuda.shared.array(1, np.float64)
    column, even = columns[cuda.blockIdx.x], 2 * np.int64(cuda.blockIdx.z)
    source, labels = sources[column[0]], sources[LABELS]
    start = cuda.blockIdx.y * slab + cuda.threadIdx.x
    stop = min((cuda.blockIdx.y + 1) * slab, rows)
    origin[0] = np.inf
    cuda.syncthreads()
    for row in range(start, stop, THREADS):  # an observed value, so that the sums do not cancel
        x = without_sentinels(value_of(source, row), sentinels, column[1], column[2])
        if math.isfinite(x) and _weight(sources, row) > 0:
            cuda.atomic.min(origin, 0, x)
            break
    cuda.syncthreads()
    first = second = (0.0, 0.0, 0.0, np.inf, -np.inf, 0.0)
    for row in range(start, stop, THREADS):
        x, group, weight = (
            value_of(source, row),
            code_of(labels, value_of(labels, row), -1),
            _weight(sources, row),
        )
        x = without_sentinels(x, sentinels, column[1], column[2])
        if math.isfinite(x) and weight > 0:
            step = x - origin[0]
            one = (weight, weight * step, weight * step * step, x, x, 0.0)
            if group == even:
                first = _joined(first, one)
            elif group == even + 1:
                second = _joined(second, one)
    _reduce(shared, first, origin[0], out[cuda.blockIdx.x, cuda.blockIdx.y, even])
    _reduce(shared, second, origin[0], out[cuda.blockIdx.x, cuda.blockIdx.y, even + 1])


@cuda.jit
def add_counts(sources: Any, columns: Any, rows: int, slab: int, out: Any) -> None:
    """Add weights to each column's ``(codes + 1) x groups`` table; the last code is for missing.

    A row of ``columns`` is a position in ``sources``, and where its table starts in ``out``. A
    table too large for shared memory has little contention, and is added to directly.
    """
    counts, masses = (
        cuda.shared.array(_COUNTS, np.int32),
        cuda.shared.array(_WEIGHTED_COUNTS, np.float64),
    )
    source, labels, at = (
        sources[columns[cuda.blockIdx.x, 0]],
        sources[LABELS],
        columns[cuda.blockIdx.x, 1],
    )
    weighted, cells = sources[WEIGHTS]["address"] != 0, (source["size"] + 1) * labels["size"]
    copies = min(
        (_WEIGHTED_COUNTS if weighted else _COUNTS) // cells, 32
    )  # so that a warp's adds rarely meet
    for i in range(cuda.threadIdx.x, _COUNTS, THREADS):
        counts[i], masses[i % _WEIGHTED_COUNTS] = 0, 0.0
    cuda.syncthreads()
    copy, start = cuda.threadIdx.x % max(copies, 1), cuda.blockIdx.y * slab
    for row in range(start + cuda.threadIdx.x, min(start + slab, rows), THREADS):
        code, group = (
            code_of(source, value_of(source, row), source["size"]),
            code_of(labels, value_of(labels, row), -1),
        )
        cell = code * labels["size"] + group
        if group < 0:
            continue
        if not copies:
            cuda.atomic.add(out, at + cell, _weight(sources, row))
        elif weighted:
            cuda.atomic.add(masses, cell * copies + copy, _weight(sources, row))
        else:
            cuda.atomic.add(counts, cell * copies + copy, 1)
    cuda.syncthreads()
    for cell in range(cuda.threadIdx.x, cells if copies else 0, THREADS):
        total = 0.0
        for i in range(cell * copies, (cell + 1) * copies):
            total += masses[i] if weighted else counts[i]
        if total:
            cuda.atomic.add(out, at + cell, total)


@cuda.jit
def gather(sources: Any, picks: Any, out: Any) -> None:
    """Copy the picked rows' values to ``out[source, pick]``."""
    i = cuda.grid(1)
    if i < len(picks):
        for j in range(len(sources)):
            out[j, i] = value_of(sources[j], picks[i]) if sources[j]["address"] else 1.0
