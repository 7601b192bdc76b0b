"""From bins to each term's cells, and from those to explanations."""

import numpy as np

from fastcmb.kernels.bins import BINNER, read_bins
from fastcmb.kernels.cursor import CURSOR, ROW, next_block, open_cursor
from fastcmb.kernels.jit import inline, kernel, run_step, step
from fastcmb.kernels.lanes import LANES, Vector, load, store, where
from fastcmb.kernels.layout import AXIS, GRID, TERM, cell_of
from fastcmb.kernels.lookups import lookup
from fastcmb.kernels.memory import Pointer, Record, copy_into, fill_bytes, layout, pointer, record

#: Where a table's arrays are, and the steps that its terms need; those that none needs are 0.
#: A cursor's ``slots`` has an int32 `ROW` for each of ``n_slots``, and then the kernel's own.
#: Any terms after the first ``n_terms`` are in the `PLANES` at ``planes``.
TABLE = layout(
    "binner terms n_terms axes maps values outputs n_slots planes "
    "add_offsets add_points add_few_cuts add_planes"
)

_cell_of = inline(cell_of)


@step(CURSOR, TABLE)
def add_offsets(cursor: Record, table: Record, index: int, out: int) -> int:
    """Write a term's cells: the sums of its axes' offsets, or what those are keys to."""
    term = record(table.terms, TERM, index)
    cells = pointer(out, np.int32)
    fill_bytes(out, 0, 4 * (cursor.count + LANES))
    for a in range(term.first_axis, term.first_axis + term.n_axes):
        axis = record(table.axes, AXIS, a)
        bins = pointer(cursor.slots + 4 * ROW * axis.slot, np.int32)
        offsets = pointer(table.maps + 4 * axis.map, np.int32)
        stride = axis.stride
        n_bins = axis.n_bins
        if axis.map < 0:
            for i in range(0, cursor.count, LANES):
                store(cells, i, load(cells, i) + load(bins, i) * stride)
        else:
            for i in range(0, cursor.count, LANES):
                store(cells, i, load(cells, i) + lookup(offsets, load(bins, i), n_bins))
    if term.shift:
        maps = pointer(table.maps, np.int32)
        for i in range(cursor.count + LANES - 1 & -LANES):
            cells[i] = _cell_of(maps, term.keys, term.shift, cells[i])
    return 0


@inline
def read_cells(cursor: Record, table: Record, index: int) -> int:
    """Read the bins that no earlier term has; return the address of the term's int32 cells."""
    term = record(table.terms, TERM, index)
    for a in range(term.first_axis, term.first_axis + term.n_axes):
        axis = record(table.axes, AXIS, a)
        bins = cursor.slots + 4 * ROW * axis.slot
        if axis.reads:
            read_bins(cursor, record(table.binner, BINNER, 0), axis.feature, bins)
        if (term.n_axes == 1) & (axis.map < 0):
            return bins
    run_step(table.add_offsets, cursor, table, index, cursor.codes)
    return cursor.codes


@kernel
def explain_rows(cursor_at: int, table_at: int, out: np.ndarray, first_row: int) -> None:
    """Write each term's float64 value to ``terms x rows``, from a row on."""
    cursor = open_cursor(cursor_at)
    table = record(table_at, TABLE, 0)
    found = pointer(cursor.weights, np.float64)
    while next_block(cursor):
        for t in range(table.n_terms):
            term = record(table.terms, TERM, t)
            cells = pointer(read_cells(cursor, table, t), np.int32)
            values = pointer(table.values + 8 * term.start, np.float64)
            for i in range(0, cursor.count, LANES):
                store(found, i, lookup(values, load(cells, i), term.n_cells))
            copy_into(out[t], first_row + cursor.done, cursor.weights, cursor.count)


@kernel
def credit_rows(cursor_at: int, table_at: int, out: np.ndarray, first_row: int) -> None:
    """Write ``features x rows`` points; a term has a column of int64 values for each of its axes.

    It needs two more slots for each feature.
    """
    cursor = open_cursor(cursor_at)
    table = record(table_at, TABLE, 0)
    sums_at = cursor.slots + 4 * ROW * table.n_slots
    found = pointer(cursor.weights, np.float64)
    width = table.outputs
    while next_block(cursor):
        for j in range(len(out)):
            fill_bytes(sums_at + 8 * ROW * j, 0, 8 * cursor.count)
        for t in range(table.n_terms):
            term = record(table.terms, TERM, t)
            cells = pointer(read_cells(cursor, table, t), np.int32)
            for a in range(term.n_axes):
                j = record(table.axes, AXIS, term.first_axis + a).feature
                sums = pointer(sums_at + 8 * ROW * j, np.int64)
                values = pointer(table.values + 8 * (term.start * width + a), np.int64)
                for i in range(cursor.count):
                    sums[i] += values[cells[i] * width]
        if table.planes:
            run_step(table.add_planes, cursor, table.planes, sums_at, 0)
        for j in range(len(out)):
            for i in range(cursor.count):
                found[i] = pointer(sums_at + 8 * ROW * j, np.int64)[i] * GRID
            copy_into(out[j], first_row + cursor.done, cursor.weights, cursor.count)


@inline
def _keep_largest(best: Pointer, top: int, i: int, ranks: Vector) -> None:
    for place in range(top):
        held = load(best, ROW * place + i)
        store(best, ROW * place + i, where(ranks > held, ranks, held))
        ranks = where(ranks > held, held, ranks)


@kernel
def rank_rows(cursor_at: int, table_at: int, out: np.ndarray, first_row: int) -> None:
    """Write each row's largest int32 values to ``top x rows``; it needs ``top`` more slots."""
    cursor = open_cursor(cursor_at)
    table = record(table_at, TABLE, 0)
    best = cursor.slots + 4 * ROW * table.n_slots
    while next_block(cursor):
        fill_bytes(best, 0, 4 * ROW * len(out))
        for t in range(table.n_terms):
            term = record(table.terms, TERM, t)
            cells = pointer(read_cells(cursor, table, t), np.int32)
            values = pointer(table.values + 4 * term.start, np.int32)
            for i in range(0, cursor.count, LANES):
                ranks = lookup(values, load(cells, i), term.n_cells)
                _keep_largest(pointer(best, np.int32), len(out), i, ranks)
        for place in range(len(out)):
            copy_into(out[place], first_row + cursor.done, best + 4 * ROW * place, cursor.count)
