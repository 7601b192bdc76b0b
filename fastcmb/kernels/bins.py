"""Put a block of each feature's values in their bins."""

import numpy as np

from fastcmb.kernels.cursor import CURSOR, next_block, open_cursor, read_column
from fastcmb.kernels.jit import inline, kernel, run_step, step
from fastcmb.kernels.lanes import LANES, Vector, broadcast, load, store, where
from fastcmb.kernels.layout import FEATURE, binning_rule
from fastcmb.kernels.lookups import lookup
from fastcmb.kernels.memory import Record, copy_into, layout, pointer, record
from fastcmb.kernels.numbers import numbers_at, open_numbers

#: Where the `FEATURE` records and their numbers are, and the step `search_cuts` if one has cuts.
BINNER = layout("features numbers search")


@inline
def _cut_at(tree: int, level: int, node: Vector) -> Vector:
    return lookup(pointer(tree + (8 << level), np.float64), node, 1 << level)


_bin_of = inline(binning_rule(where, _cut_at))


@step(CURSOR, BINNER)
def search_cuts(cursor: Record, binner: Record, index: int, out_at: int) -> int:
    """Write the bins of a block of numbers."""
    feature = record(binner.features, FEATURE, index)
    block = open_numbers(cursor, index)
    tree = binner.numbers + 8 * feature.tree
    bits = cursor.bits
    depth = feature.depth
    missing = feature.missing
    for i in range(0, cursor.count, LANES):
        bins = _bin_of(numbers_at(block, bits, i), broadcast(0, np.int64), tree, depth, missing)
        store(pointer(out_at, np.int32), i, bins)
    return 0


@inline
def read_bins(cursor: Record, binner: Record, index: int, out: int) -> None:
    """Write a feature's int32 bins for the block, padded to whole vectors with the missing bin."""
    if record(binner.features, FEATURE, index).depth < 0:
        read_column(cursor, index, out)
    else:
        run_step(binner.search, cursor, binner, index, out)


@kernel
def bin_rows(cursor_at: int, binner_at: int, out: np.ndarray, first_row: int) -> None:
    """Write the bins to ``features x rows``, from a row on."""
    cursor = open_cursor(cursor_at)
    binner = record(binner_at, BINNER, 0)
    bins = pointer(cursor.codes, np.int32)
    while next_block(cursor):
        for j in range(cursor.n_columns):
            read_bins(cursor, binner, j, cursor.codes)
            first = np.uint64(first_row + cursor.done)  # no sign to test, so the loop vectorises
            for i in range(np.uint64(cursor.count)):
                out[j, first + i] = bins[i]


@inline
def read_values(cursor: Record, binner: Record, index: int) -> None:
    """Write a block's numbers, NaN if missing, or its categories' bins, to ``cursor.weights``."""
    values = pointer(cursor.weights, np.float64)
    if record(binner.features, FEATURE, index).depth < 0:
        read_column(cursor, index, cursor.codes)
        for i in range(0, cursor.count, LANES):
            store(values, i, load(pointer(cursor.codes, np.int32), i))
    else:
        block = open_numbers(cursor, index)
        for i in range(0, cursor.count, LANES):
            store(values, i, numbers_at(block, cursor.bits, i))


@kernel
def value_rows(cursor_at: int, binner_at: int, out: np.ndarray, first_row: int) -> None:
    """Write what `read_values` gives, as in `bin_rows`."""
    cursor = open_cursor(cursor_at)
    binner = record(binner_at, BINNER, 0)
    while next_block(cursor):
        for j in range(cursor.n_columns):
            read_values(cursor, binner, j)
            copy_into(out[j], first_row + cursor.done, cursor.weights, cursor.count)
