"""The one pass of a fit: moments of numbers and counts of categories, for each group of rows."""

import numpy as np

from fastcmb.kernels import lanes, memory
from fastcmb.kernels.cursor import CURSOR, READER, next_block, open_cursor, read_column
from fastcmb.kernels.jit import inline, inner, kernel, run_step, step
from fastcmb.kernels.lanes import LANES, broadcast, count, load, store, where
from fastcmb.kernels.layout import MOMENTS, widened
from fastcmb.kernels.memory import Record, copy_bytes, fill_bytes, layout, pointer, record, reserve
from fastcmb.kernels.numbers import numbers_at, open_numbers
from fastcmb.kernels.vocabulary import VOCABULARY

#: One column. Numbers have the ``step`` that adds a block of them. For categories, ``sums`` grows
#: to hold a weight for each code and group. A column with neither is skipped. ``row`` is its
#: row of the sample.
TALLY = layout("step is_categories sums row")

#: Up to this many groups, a vector pass for each beats one scalar pass.
FEW_GROUPS = 6
_FEW_CELLS = 64
_BYTE_LANES = 64
_load_bytes = lanes.loader(_BYTE_LANES)
_widened = inline(widened)


@inline
def _widen(moments: Record, low: float, high: float) -> None:
    moments.low, moments.high, inside = _widened(moments.low, moments.high, low, high)
    moments.varied |= inside


@inline
def _read_finite(cursor: Record, index: int) -> None:
    """Leave a block in ``cursor.numbers``. Infinity has no mean, so it becomes NaN."""
    block = open_numbers(cursor, index)
    bits = cursor.bits
    values = pointer(cursor.numbers, np.float64)
    for i in range(0, cursor.count, LANES):
        x = numbers_at(block, bits, i)
        store(values, i, x + (x - x))


@inline
def _add_group(cursor: Record, group: int, moments: Record) -> None:
    rows = cursor.count
    values = pointer(cursor.numbers, np.float64)
    groups = pointer(cursor.groups, np.int32)
    weights = pointer(cursor.weights, np.float64)
    start = 0
    while moments.weight == 0:  # the origin is one of the group's first values
        if start >= rows:
            return
        x = load(values, start)
        inside = (load(groups, start) == group) & (x == x)
        if count(inside):
            moments.origin = moments.low = moments.high = lanes.lowest(where(inside, x, np.inf))
            break
        start += LANES
    mass = first = second = broadcast(0, np.float64)
    origin = moments.origin
    lows = highs = broadcast(origin, np.float64)
    for i in range(start, rows, LANES):
        x = load(values, i)
        inside = (load(groups, i) == group) & (x == x)
        weight = where(inside, load(weights, i), 0)
        x = where(inside, x, origin)  # which adds nothing, and is within the range
        offset = x - origin
        mass += weight
        first += weight * offset
        second += weight * offset * offset
        lows = where(x < lows, x, lows)
        highs = where(x > highs, x, highs)
    low = lanes.lowest(lows)
    high = lanes.highest(highs)
    moments.weight += lanes.total(mass)
    moments.first += lanes.total(first)
    moments.second += lanes.total(second)
    _widen(moments, low, high)
    while (start < rows) & (moments.varied == 0):
        x = load(values, start)
        moments.varied = count((load(groups, start) == group) & (x > low) & (x < high))
        start += LANES


@step(CURSOR)
def add_few_groups(cursor: Record, index: int, n_groups: int, moments: int) -> int:
    """Add a block of numbers to the `MOMENTS` of each group in turn."""
    _read_finite(cursor, index)
    for group in range(n_groups):
        _add_group(cursor, group, record(moments, MOMENTS, group))
    return 0


@step(CURSOR)
def add_many_groups(cursor: Record, index: int, _n_groups: int, moments: int) -> int:
    """Add each number of a block to the `MOMENTS` of its group."""
    _read_finite(cursor, index)
    values = pointer(cursor.numbers, np.float64)
    groups = pointer(cursor.groups, np.int32)
    weights = pointer(cursor.weights, np.float64)
    for i in range(cursor.count):
        value = values[i]
        if value != value:
            continue
        own = record(moments, MOMENTS, groups[i])
        if own.weight == 0:
            own.origin = own.low = own.high = value
        elif (value < own.low) | (value > own.high) | (own.varied == 0):
            _widen(own, value, value)
        offset = value - own.origin
        weight = weights[i]
        own.weight += weight
        own.first += weight * offset
        own.second += weight * offset * offset
    return 0


@inner
def _count(cursor: Record, n_codes: int, n_groups: int, weighted: bool, sums_at: int) -> None:
    """Add the block's ``cursor.codes`` to a ``codes x groups`` table of weights."""
    rows = cursor.count
    codes = pointer(cursor.codes, np.int32)
    groups = pointer(cursor.groups, np.int32)
    sums = pointer(sums_at, np.float64)
    if weighted or n_codes * n_groups > _FEW_CELLS:
        weights = pointer(cursor.weights, np.float64)
        for i in range(rows):
            sums[codes[i] * n_groups + groups[i]] += weights[i]
        return
    # Comparing 64 bytes at once with each cell beats adding to the same few cells in turn.
    found = pointer(cursor.raw, np.uint8)
    for i in range(0, rows, LANES):
        store(found, i, load(codes, i) * n_groups + load(groups, i))
    fill_bytes(cursor.raw + rows, 255, 2 * _BYTE_LANES)
    for cell in range(n_codes * n_groups):
        hits = 0
        for i in range(0, rows, 2 * _BYTE_LANES):
            hits += count(_load_bytes(found, i) == cell)
            hits += count(_load_bytes(found, i + _BYTE_LANES) == cell)
        sums[cell] += hits


@inline
def _n_codes(cursor: Record, index: int) -> int:
    return record(record(cursor.readers, READER, index).vocabulary, VOCABULARY, 0).size


@kernel
def tally_rows(
    cursor_at: int,
    tallies: np.ndarray,
    groups: np.ndarray,
    weights: np.ndarray,
    picks: np.ndarray,
    masses: np.ndarray,
    moments: np.ndarray,
    sampled_numbers: np.ndarray,
    sampled_codes: np.ndarray,
) -> None:
    """Add every row to the tallies, and copy the picked rows to ``columns x picks`` samples.

    ``groups`` holds an int32 for each row, and ``weights`` a float64 unless it is empty.
    Each group's weight is added to ``masses``, and numbers to ``columns x groups`` `MOMENTS`.
    The sample has the codes of categories less one, so that missing is -1.
    """
    cursor = open_cursor(cursor_at)
    numbers = pointer(cursor.numbers, np.float64)
    codes = pointer(cursor.codes, np.int32)
    n_groups = len(masses)
    weighted = len(weights) > 0
    for i in range(0, cursor.block, LANES):
        store(pointer(cursor.weights, np.float64), i, broadcast(1, np.float64))
    last = 0
    while next_block(cursor):
        done = cursor.done
        if done + cursor.count > len(groups):
            raise ValueError("the table has more rows than labels")
        copy_bytes(cursor.groups, groups.ctypes.data + 4 * done, 4 * cursor.count)
        if weighted:
            copy_bytes(cursor.weights, weights.ctypes.data + 8 * done, 8 * cursor.count)
        fill_bytes(cursor.codes, 0, 4 * cursor.count)
        _count(cursor, np.int64(1), n_groups, weighted, np.int64(masses.ctypes.data))
        first = last
        while last < len(picks) and picks[last] < done + cursor.count:
            last += 1
        for j in range(len(tallies)):
            tally = tallies[j]
            pick = first
            if tally.is_categories:
                read_column(cursor, j, cursor.codes)
                n_codes = _n_codes(cursor, j)
                tally.sums = reserve(tally.sums, 8 * n_codes * n_groups)
                _count(cursor, n_codes, n_groups, weighted, tally.sums)
                while pick < last:
                    sampled_codes[tally.row, pick] = codes[picks[pick] - done] - 1
                    pick += 1
            elif tally.step:
                run_step(tally.step, cursor, j, n_groups, moments[j].ctypes.data)
                while pick < last:
                    sampled_numbers[tally.row, pick] = numbers[picks[pick] - done]
                    pick += 1


@kernel
def copy_counts(cursor_at: int, tallies: np.ndarray, out: np.ndarray) -> None:
    """Write the weights by group of every column's categories in turn, without the blank's."""
    n_groups = out.shape[1]
    done = 0
    for j in range(len(tallies)):
        if tallies[j].sums:
            size = 8 * n_groups * (_n_codes(record(cursor_at, CURSOR, 0), j) - 1)
            copy_bytes(out.ctypes.data + done, tallies[j].sums + 8 * n_groups, size)
            done += size


@kernel
def code_rows(cursor_at: int, out: np.ndarray) -> int:
    """Write one column's int32 codes, less one so that missing is -1; count the missing."""
    cursor = open_cursor(cursor_at)
    codes = pointer(cursor.codes, np.int32)
    gaps = 0
    while next_block(cursor):
        read_column(cursor, np.int64(0), cursor.codes)
        gaps -= -cursor.count % LANES  # the padding reads as missing
        for i in range(0, cursor.count, LANES):
            gaps += count(load(codes, i) == 0)
            store(codes, i, load(codes, i) - 1)
        memory.copy_into(out, cursor.done, cursor.codes, cursor.count)
    return gaps
