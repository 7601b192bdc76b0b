"""Add many small terms, with a byte for each row's bin, its cell, and each part of its points.

A *plane* is one byte of a term's 64-bit points. Planes that are all zero are left out, so points
on a coarse grid need only one. A *total* adds up like planes in 16 bits, and is widened after
every `WIDENED_AFTER` terms, before it can overflow.

A table of bytes is held as the differences between its chunks. An index picks from each chunk up to
its own, and those add up to its entry.
"""

import numpy as np

from fastcmb.kernels.byte_lanes import (
    BYTE_LANES,
    as_pairs,
    bytes_of,
    chunk_bytes,
    load_byte_pairs,
    load_bytes,
    pick,
)
from fastcmb.kernels.cursor import BLOCK, CURSOR, ROW
from fastcmb.kernels.jit import inline, step
from fastcmb.kernels.lanes import LANES, SMALL_TABLE, load, store, where
from fastcmb.kernels.memory import Pointer, Record, fill_bytes, layout, pointer, record, stack_bytes

WIDENED_AFTER = 256
#: The scratch bytes of a feature's bins, and of a total.
BINS_BYTES = BLOCK + 64
TOTAL_BYTES = 2 * BLOCK + 64

#: Where the records are. From the slot ``room`` on is scratch, which starts with the
#: ``sources``' bins. Neighbouring rows' sums are ``stride`` apart.
PLANES = layout(
    "sources n_sources terms n_terms steps maps planes tables totals n_totals room stride"
)

#: The bins in a slot. The bin ``wrapped``, if there is one, becomes -1 and so comes first.
SOURCE = layout("slot wrapped")

#: A term. A row's cell is ``first``, and what its `STEP` and `MAP` records add. Those, and its
#: `PLANE` records, run up to the next term's.
SMALL_TERM = layout("first step map plane")

#: Adds ``rise`` to the cell where the bin, in scratch at ``bins``, is over ``cut``.
STEP = layout("bins cut rise")

#: Adds what the bin, less ``start``, picks from the chunk at ``table``.
MAP = layout("bins table start")

#: Adds the cell's entry from ``table`` on to the total that is in scratch at ``total``.
PLANE = layout("table total")

#: A total is shifted left, and goes to the sums from ``sums`` on with a constant ``bias``.
TOTAL = layout("sums shift bias")


@inline
def _write_cells(small: Record, index: int, scratch: int, rows: int, out: Pointer) -> None:
    term = record(small.terms, SMALL_TERM, index)
    after = record(small.terms, SMALL_TERM, index + 1)
    # A store might change any record, as far as the compiler knows, so fields are read first.
    steps = small.steps
    maps = small.maps
    tables = small.tables
    own_steps = range(term.step, after.step)
    own_maps = range(term.map, after.map)
    first = bytes_of(term.first)
    for i in range(0, rows, BYTE_LANES):
        cells = first
        for s in own_steps:
            own = record(steps, STEP, s)
            bins = load_bytes(pointer(scratch + own.bins, np.int8), i)
            cells += where(bins > own.cut, bytes_of(own.rise), 0)
        for m in own_maps:
            mapping = record(maps, MAP, m)
            bins = load_bytes(pointer(scratch + mapping.bins, np.int8), i)
            cells += pick(tables + mapping.table, bins - mapping.start)
        store(out, i, cells)


@inline
def _add_plane(table: int, cells: Pointer, rows: int, total: int) -> None:
    for i in range(0, rows, BYTE_LANES):
        own = load_bytes(cells, i)
        found = pick(table, own)
        for start in range(chunk_bytes(), SMALL_TABLE, chunk_bytes()):
            found += pick(table + start, own - start)
        # Odd rows are summed alone, and later taken from the sum of both: no unpacking.
        both = pointer(total + i, np.uint16)
        odd = pointer(total + BLOCK + i, np.uint16)
        store(both, 0, load_byte_pairs(both, 0) + as_pairs(found))
        store(odd, 0, load_byte_pairs(odd, 0) + (as_pairs(found) >> 8))


@inline
def _widen(small: Record, totals_at: int, rows: int, sums_at: int, is_first: bool) -> None:
    stride = small.stride
    for t in range(small.n_totals):
        total = record(small.totals, TOTAL, t)
        both = pointer(totals_at + t * TOTAL_BYTES, np.uint16)
        odd = pointer(totals_at + t * TOTAL_BYTES + BLOCK, np.uint16)
        sums = pointer(sums_at + 8 * total.sums, np.int64)
        shift = total.shift
        bias = total.bias * is_first
        for i in range(rows + 1 >> 1):
            second = np.int64(odd[i])
            sums[2 * i * stride] += ((both[i] - (second << 8) & 0xFFFF) << shift) + bias
            sums[(2 * i + 1) * stride] += (second << shift) + bias


@step(CURSOR, PLANES)
def add_planes(cursor: Record, small: Record, sums_at: int, _: int) -> int:
    """Add the small terms' points to a block's int64 sums, once its bins are in their slots."""
    rows = cursor.count
    scratch = cursor.slots + 4 * ROW * small.room
    for j in range(small.n_sources):
        source = record(small.sources, SOURCE, j)
        bins = pointer(cursor.slots + 4 * ROW * source.slot, np.int32)
        for i in range(0, rows, LANES):
            own = load(bins, i)
            store(
                pointer(scratch + j * BINS_BYTES, np.int8), i, where(own == source.wrapped, -1, own)
            )
    totals_at = scratch + small.n_sources * BINS_BYTES
    cells = pointer(stack_bytes(BLOCK), np.int8)
    for index in range(small.n_terms):
        if index % WIDENED_AFTER == 0:
            fill_bytes(totals_at, 0, small.n_totals * TOTAL_BYTES)
        _write_cells(small, index, scratch, rows, cells)
        first = record(small.terms, SMALL_TERM, index).plane
        for p in range(first, record(small.terms, SMALL_TERM, index + 1).plane):
            plane = record(small.planes, PLANE, p)
            _add_plane(small.tables + plane.table, cells, rows, scratch + plane.total)
        if (index + 1) % WIDENED_AFTER == 0 or index + 1 == small.n_terms:
            _widen(small, totals_at, rows, sums_at, index < WIDENED_AFTER)
    return 0
