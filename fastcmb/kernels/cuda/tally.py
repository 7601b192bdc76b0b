"""CMB's per-class moments and frequency tables. Each block reduces its slab of rows first.

Blocks are numbered by column and then by slab, so those that read the same labels run together
and find them in the cache. ``sources`` starts with the labels and the weights.
"""

import math
from typing import Any

import numpy as np
from numba import cuda

from fastcmb.kernels.cuda import memory
from fastcmb.kernels.cuda.memory import THREADS, code_of, device_function, value_of
from fastcmb.kernels.layout import widened
from fastcmb.kernels.memory import layout

LABELS, WEIGHTS, FEATURES = range(3)
#: A column of numbers, and where its sentinels are.
SUMMED = layout("source sentinels n_sentinels")
#: A column of codes, and where its table starts.
COUNTED = layout("source start")
_COUNTS = 4096
_WEIGHTED_COUNTS = 2048  # cells of shared memory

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
    thread = cuda.threadIdx.x
    half = THREADS // 2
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
        weight, first, second, low, high, varied = own
        moments["weight"] = weight
        moments["first"] = first
        moments["second"] = second
        moments["low"] = low
        moments["high"] = high
        moments["varied"] = varied
        moments["origin"] = origin


@cuda.jit
def add_moments(sources: Any, columns: Any, sentinels: Any, rows: int, slab: int, out: Any) -> None:
    """Write ``out[column, slab, group]`` for a pair of groups; the grid has those three axes."""
    shared = cuda.shared.array((6, THREADS), np.float64)
    origin = cuda.shared.array(1, np.float64)
    column = columns[cuda.blockIdx.x]
    even = 2 * np.int64(cuda.blockIdx.z)
    source = sources[column["source"]]
    labels = sources[LABELS]
    start = cuda.blockIdx.y * slab + cuda.threadIdx.x
    stop = min((cuda.blockIdx.y + 1) * slab, rows)
    origin[0] = np.inf
    cuda.syncthreads()
    for row in range(start, stop, THREADS):  # an observed value, so that the sums do not cancel
        x = memory.without_sentinels(value_of(source, row), sentinels, column)
        if math.isfinite(x) and _weight(sources, row) > 0:
            cuda.atomic.min(origin, 0, x)
            break
    cuda.syncthreads()
    first = second = (0.0, 0.0, 0.0, np.inf, -np.inf, 0.0)
    for row in range(start, stop, THREADS):
        x = memory.without_sentinels(value_of(source, row), sentinels, column)
        group = code_of(labels, value_of(labels, row), -1)
        weight = _weight(sources, row)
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

    A table too large for shared memory has little contention, and is added to directly.
    """
    counts = cuda.shared.array(_COUNTS, np.int32)
    masses = cuda.shared.array(_WEIGHTED_COUNTS, np.float64)
    source = sources[columns[cuda.blockIdx.x]["source"]]
    labels = sources[LABELS]
    at = columns[cuda.blockIdx.x]["start"]
    weighted = sources[WEIGHTS]["address"] != 0
    cells = (source["size"] + 1) * labels["size"]
    # Several copies, so that a warp's adds rarely meet.
    copies = min((_WEIGHTED_COUNTS if weighted else _COUNTS) // cells, 32)
    for i in range(cuda.threadIdx.x, _COUNTS, THREADS):
        counts[i] = 0
        masses[i % _WEIGHTED_COUNTS] = 0.0
    cuda.syncthreads()
    copy = cuda.threadIdx.x % max(copies, 1)
    start = cuda.blockIdx.y * slab
    for row in range(start + cuda.threadIdx.x, min(start + slab, rows), THREADS):
        code = code_of(source, value_of(source, row), source["size"])
        group = code_of(labels, value_of(labels, row), -1)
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
