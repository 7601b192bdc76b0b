"""The one pass of a fit: moments of numbers and counts of categories, for each group of rows."""

import numpy as np

from fastcmb.kernels.codes import READER, read_codes
from fastcmb.kernels.cursor import CURSOR, column_at, next_block
from fastcmb.kernels.jit import inline, inner, kernel
from fastcmb.kernels.lanes import (
    LANES,
    count,
    highest,
    load,
    load_many,
    lowest,
    spread,
    store,
    total,
    where,
)
from fastcmb.kernels.memory import (
    Pointer,
    Record,
    copy_bytes,
    fill_bytes,
    layout,
    pointer,
    record,
    reserve,
)
from fastcmb.kernels.moments import MOMENTS, add_value, widen
from fastcmb.kernels.numbers import numbers_at, open_numbers
from fastcmb.kernels.vocabulary import VOCABULARY

#: How a column is tallied.
NUMBERS, CATEGORIES, SKIPPED = range(3)

#: One column. For categories, ``sums`` grows to hold a weight for each code and group.
TALLY = layout("sums kind sentinels n_sentinels")

_FEW_GROUPS = 6  # up to here a vector pass for each group beats one scalar pass
_FEW_CELLS = 64
_BYTE_LANES = 64
_MOMENTS_SIZE = MOMENTS.itemsize


@inner
def _add_group(cursor: Record, group: int, moments: Record) -> None:
    rows, values = cursor.count, pointer(cursor.numbers, np.float64)
    groups, weights = pointer(cursor.groups, np.int32), pointer(cursor.weights, np.float64)
    start = 0
    while moments.weight == 0:  # the origin is one of the group's first values
        if start >= rows:
            return
        x = load(values, start)
        inside = (load(groups, start) == group) & (x == x)
        if count(inside):
            moments.origin = moments.low = moments.high = lowest(where(inside, x, np.inf))
            break
        start += LANES
    mass = first = second = spread(0, np.float64)
    lows, highs, origin = spread(np.inf, np.float64), spread(-np.inf, np.float64), moments.origin
    for i in range(start, rows, LANES):
        x, weight = load(values, i), load(weights, i)
        inside, step = (load(groups, i) == group) & (x == x), x - origin
        mass = where(inside, mass + weight, mass)
        first = where(inside, first + weight * step, first)
        second = where(inside, second + weight * step * step, second)
        lows = where(inside, where(x < lows, x, lows), lows)
        highs = where(inside, where(x > highs, x, highs), highs)
    low, high = lowest(lows), highest(highs)
    if low > high:
        return
    moments.weight += total(mass)
    moments.first += total(first)
    moments.second += total(second)
    widen(moments, low, high)
    while (start < rows) & (moments.varied == 0):
        x = load(values, start)
        moments.varied = count((load(groups, start) == group) & (x > low) & (x < high))
        start += LANES


@inner
def _add_numbers(cursor: Record, index: int, tally: Record, n_groups: int, sums: int) -> None:
    """Add a block to the moments, and leave it in ``cursor.numbers``."""
    block = open_numbers(cursor, column_at(cursor, index), tally.sentinels, tally.n_sentinels)
    bits, values = cursor.bits, pointer(cursor.numbers, np.float64)
    for i in range(0, cursor.count, LANES):
        x = numbers_at(block, bits, i)
        store(values, i, x + (x - x))  # infinity has no mean, so it becomes NaN
    if n_groups <= _FEW_GROUPS:
        for group in range(n_groups):
            _add_group(cursor, group, record(sums, MOMENTS, group))
        return
    groups, weights = pointer(cursor.groups, np.int32), pointer(cursor.weights, np.float64)
    for i in range(cursor.count):
        if values[i] == values[i]:
            add_value(record(sums, MOMENTS, groups[i]), values[i], weights[i])


@inner
def _count(cursor: Record, n_codes: int, n_groups: int, weighted: bool, sums: Pointer) -> None:
    """Add the block's ``cursor.codes`` to a ``codes x groups`` table of weights."""
    rows, codes = cursor.count, pointer(cursor.codes, np.int32)
    groups, weights = pointer(cursor.groups, np.int32), pointer(cursor.weights, np.float64)
    if weighted or n_codes * n_groups > _FEW_CELLS:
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
            hits += count(load_many(found, i, _BYTE_LANES) == cell)
            hits += count(load_many(found, i + _BYTE_LANES, _BYTE_LANES) == cell)
        sums[cell] += hits


@inline
def _vocabulary_size(cursor: Record, index: int) -> int:
    return record(record(cursor.readers, READER, index).vocabulary, VOCABULARY, 0).size


@kernel
def tally_rows(
    cursor_at: int,
    tallies: int,
    groups: int,
    n_groups: int,
    weights: int,
    masses: int,
    moments: int,
    picks_at: int,
    n_picks: int,
    sample_at: int,
) -> None:
    """Add every row to the tallies, and copy the picked rows to a ``columns x picks`` sample.

    ``groups`` holds an int32 for each row, and ``weights`` a float64 unless it is 0.
    Each group's weight is added to ``masses``, and numbers to ``columns x groups`` `MOMENTS`.
    The sample has the codes of categories less one, so that missing is -1.
    """
    cursor = record(cursor_at, CURSOR, 0)
    picks, sample = pointer(picks_at, np.int64), pointer(sample_at, np.float64)
    numbers, codes = pointer(cursor.numbers, np.float64), pointer(cursor.codes, np.int32)
    for i in range(0, cursor.block, LANES):
        store(pointer(cursor.weights, np.float64), i, spread(1, np.float64))
    last = 0
    while next_block(cursor):
        copy_bytes(cursor.groups, groups + 4 * cursor.done, 4 * cursor.count)
        if weights:
            copy_bytes(cursor.weights, weights + 8 * cursor.done, 8 * cursor.count)
        fill_bytes(cursor.codes, 0, 4 * cursor.count)
        _count(cursor, np.int64(1), n_groups, weights != 0, pointer(masses, np.float64))
        first = last
        while last < n_picks and picks[last] < cursor.done + cursor.count:
            last += 1
        for j in range(cursor.n_columns):
            tally = record(tallies, TALLY, j)
            if tally.kind == NUMBERS:
                _add_numbers(cursor, j, tally, n_groups, moments + _MOMENTS_SIZE * n_groups * j)
            elif tally.kind == CATEGORIES:
                read_codes(cursor, j, codes)
                n_codes = _vocabulary_size(cursor, j)
                tally.sums = reserve(tally.sums, 8 * n_codes * n_groups)
                _count(cursor, n_codes, n_groups, weights != 0, pointer(tally.sums, np.float64))
            if last - first == cursor.count and tally.kind == NUMBERS:
                copy_bytes(sample_at + 8 * (j * n_picks + first), cursor.numbers, 8 * cursor.count)
                continue
            pick, done, is_number = first, cursor.done, tally.kind == NUMBERS
            while pick < last:
                row = picks[pick] - done
                sample[j * n_picks + pick] = numbers[row] if is_number else codes[row] - 1
                pick += 1


@kernel
def copy_counts(cursor_at: int, tallies: int, n_groups: int, out: int) -> None:
    """Write the weights of every column's categories in turn, without the blank's."""
    cursor = record(cursor_at, CURSOR, 0)
    for j in range(cursor.n_columns):
        tally = record(tallies, TALLY, j)
        if tally.sums:
            size = 8 * n_groups * (_vocabulary_size(cursor, j) - 1)
            copy_bytes(out, tally.sums + 8 * n_groups, size)
            out += size


@kernel
def code_rows(cursor_at: int, out: int) -> int:
    """Write one column's int32 codes, less one so that missing is -1; count the missing."""
    cursor, gaps = record(cursor_at, CURSOR, 0), 0
    codes = pointer(cursor.codes, np.int32)
    while next_block(cursor):
        read_codes(cursor, np.int64(0), codes)
        gaps -= -cursor.count % LANES  # the padding reads as missing
        for i in range(0, cursor.count, LANES):
            gaps += count(load(codes, i) == 0)
            store(codes, i, load(codes, i) - 1)
        copy_bytes(out + 4 * cursor.done, cursor.codes, 4 * cursor.count)
    return gaps
