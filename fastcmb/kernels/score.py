"""Score rows: find each term's cells in a block, add their points, apply the link."""

import numpy as np

from fastcmb.kernels.bins import BINNER
from fastcmb.kernels.cursor import CURSOR, ROW, next_block, open_cursor
from fastcmb.kernels.jit import inline, kernel, run_step, step
from fastcmb.kernels.lanes import LANES, SMALL_TABLE, broadcast, count, load, loader, store, where
from fastcmb.kernels.layout import AXIS, FEATURE, TERM
from fastcmb.kernels.lookups import lookup
from fastcmb.kernels.memory import Record, fill_bytes, pointer, prefetch, record, smaller
from fastcmb.kernels.numbers import numbers_at, open_numbers
from fastcmb.kernels.terms import TABLE, read_cells

_load_eight = loader(8)


def sums_width(outputs: int) -> int:
    """Return the sums that a row has: one, or the outputs padded to whole registers."""
    return outputs if outputs == 1 else outputs + 7 & -8


_sums_width = inline(sums_width)


@step(CURSOR, TABLE)
def add_few_cuts(cursor: Record, table: Record, index: int, _cells: int) -> int:
    """Add a term of at most two cuts without forming its bins; return the count of NaN."""
    binner = record(table.binner, BINNER, 0)
    term = record(table.terms, TERM, index)
    j = record(table.axes, AXIS, term.first_axis).feature
    feature = record(binner.features, FEATURE, j)
    block = open_numbers(cursor, j)
    bits = cursor.bits
    sums = pointer(cursor.slots + 4 * ROW * table.n_slots, np.int64)
    tree = pointer(binner.numbers + 8 * feature.tree, np.float64)
    points = pointer(table.values + 8 * term.start, np.int64)
    first_cut = tree[2]
    second_cut = tree[1]
    low = broadcast(points[0], np.int64)
    middle = points[1]
    high = points[2]
    missing = points[feature.missing]
    gaps = 0
    for i in range(0, cursor.count, LANES):
        x = numbers_at(block, bits, i)
        found = where(x > second_cut, high, where(x > first_cut, middle, low))
        store(sums, i, load(sums, i) + where(x != x, missing, found))
        gaps += count(x != x)
    return gaps


@step(CURSOR, TABLE)
def add_one_output(cursor: Record, table: Record, index: int, cells_at: int) -> int:
    """Add the points of a term's cells."""
    term = record(table.terms, TERM, index)
    sums = pointer(cursor.slots + 4 * ROW * table.n_slots, np.int64)
    points = pointer(table.values + 8 * term.start, np.int64)
    cells = pointer(cells_at, np.int32)
    rows = cursor.count
    size = term.n_cells
    if size <= SMALL_TABLE:
        for i in range(0, rows, LANES):
            store(sums, i, load(sums, i) + lookup(points, load(cells, i), size))
        return 0
    # Scalar loads beat the gather instructions that LLVM would choose for a plain loop.
    i = 0
    while i < rows:
        for lane in range(i, i + 4):
            sums[lane] += points[cells[lane]]
        i += 4
    return 0


@step(CURSOR, TABLE)
def add_many_outputs(cursor: Record, table: Record, index: int, cells_at: int) -> int:
    """Add the points of a term's cells, eight outputs at a time."""
    outputs = table.outputs
    width = _sums_width(outputs)
    sums = pointer(cursor.slots + 4 * ROW * table.n_slots, np.int64)
    points_at = table.values + 8 * outputs * record(table.terms, TERM, index).start
    points = pointer(points_at, np.int64)
    cells = pointer(cells_at, np.int32)
    for i in range(cursor.count):
        cell = cells[i] * outputs
        ahead = points_at + 8 * outputs * cells[i + LANES]  # the points outgrow the cache
        for k in range(0, width, 8):
            prefetch(ahead + 8 * k)
            at = i * width + k
            store(sums, at, _load_eight(sums, at) + _load_eight(points, cell + k))
    if index == table.n_terms - 1:  # close up the padding
        for i in range(cursor.count):
            for k in range(0, width, 8):
                store(sums, i * outputs + k, _load_eight(sums, i * width + k))
    return 0


@inline
def _count_gaps(cursor: Record, table: Record, term: Record, gaps: np.ndarray) -> None:
    for a in range(term.first_axis, term.first_axis + term.n_axes):
        axis = record(table.axes, AXIS, a)
        if axis.reads:
            features = record(table.binner, BINNER, 0).features
            missing_bin = record(features, FEATURE, axis.feature).missing
            bins = pointer(cursor.slots + 4 * ROW * axis.slot, np.int32)
            missing = -(-cursor.count % LANES)  # the padding reads as missing
            unseen = 0
            for i in range(0, cursor.count, LANES):
                missing += count(load(bins, i) == missing_bin)
                unseen += count(load(bins, i) > missing_bin)
            gaps[axis.feature, 0] += missing
            gaps[axis.feature, 1] += unseen


@kernel
def score_rows(
    cursor_at: int, table_at: int, link: int, gaps: np.ndarray, out: np.ndarray, first_row: int
) -> None:
    """Write scores to a flat array, from a row on. It needs two more slots for each sum of a row.

    Unless ``gaps`` is empty, each feature's missing and unseen values are added to its row.
    """
    cursor = open_cursor(cursor_at)
    table = record(table_at, TABLE, 0)
    sums = cursor.slots + 4 * ROW * table.n_slots
    width = _sums_width(table.outputs)
    block = cursor.block
    if width > 1:  # so that the sums stay in cache
        cursor.block = smaller(block, 512 if width == 8 else 128)
    while next_block(cursor):
        fill_bytes(sums, 0, 8 * (cursor.count + LANES) * width)
        for t in range(table.n_terms):
            term = record(table.terms, TERM, t)
            if term.has_few_cuts:
                missing = run_step(table.add_few_cuts, cursor, table, t, 0)
                if len(gaps):
                    j = record(table.axes, AXIS, term.first_axis).feature
                    gaps[j, 0] += missing - (-cursor.count % LANES)
                continue
            run_step(table.add_points, cursor, table, t, read_cells(cursor, table, t))
            if len(gaps):
                _count_gaps(cursor, table, term, gaps)
        if table.planes:
            run_step(table.add_planes, cursor, table.planes, sums, 0)
        first = (first_row + cursor.done) * table.outputs
        is_strided = len(out) > 1 and out.strides[0] != 8
        if is_strided or first + cursor.count * table.outputs > len(out):
            raise ValueError("out must be contiguous, with a float64 for each score")
        run_step(link, sums, cursor.count, table.outputs, out.ctypes.data + 8 * first)
    cursor.block = block
