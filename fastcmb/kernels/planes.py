"""Add many small terms, with a byte for each row's bin, its cell, and each part of its points.

A *plane* is one byte of a term's 64-bit points. Planes that are all zero are left out, so points
on a coarse grid need only one. A *total* adds up like planes in 16 bits, and is widened after
every `ROUND` terms, before it can overflow.
"""

import numpy as np

from fastcmb.kernels.byte_lanes import (
    BYTE_LANES,
    as_pairs,
    bytes_of,
    load_byte_pairs,
    load_bytes,
    lookup_bytes,
)
from fastcmb.kernels.cursor import BLOCK, CURSOR, ROW
from fastcmb.kernels.jit import inline, step
from fastcmb.kernels.lanes import LANES, Vector, load, store, where
from fastcmb.kernels.memory import Record, fill_bytes, layout, pointer, record

ROUND = 256
#: The scratch bytes of a feature's bins, and of a total.
BINS_BYTES = BLOCK + 64
TOTAL_BYTES = 2 * BLOCK + 64

#: Where the records are. ``slots`` lists those with the features' bins, and from the slot
#: ``room`` on is scratch. Neighbouring rows' sums are ``stride`` apart.
PLANES = layout(
    "slots n_features terms n_terms steps maps planes tables totals n_totals room stride"
)

#: A term. A row's cell is ``first``, and what its `STEP` and `MAP` records add. Those, and its
#: `PLANE` records, run up to the next term's.
SMALL_TERM = layout("first n_cells step map plane")

#: Adds ``rise`` to the cell where the bin, in scratch at ``bins``, is over ``cut``.
STEP = layout("bins cut rise")

#: Adds the bin's entry in the ``size`` bytes from ``table`` on.
MAP = layout("bins table size")

#: Adds the cell's entry from ``table`` on to the total that is in scratch at ``total``.
PLANE = layout("table total")

#: A total is shifted left, and goes to the sums from ``sums`` on with a constant ``bias``.
TOTAL = layout("sums shift bias")


@inline
def _cells(small: Record, term: Record, after: Record, bins_at: int) -> Vector:
    cells = bytes_of(term.first)
    for s in range(term.step, after.step):
        own = record(small.steps, STEP, s)
        bins = load_bytes(pointer(bins_at + own.bins, np.int8), 0)
        cells += where(bins > own.cut, bytes_of(own.rise), 0)
    for m in range(term.map, after.map):
        mapping = record(small.maps, MAP, m)
        bins = load_bytes(pointer(bins_at + mapping.bins, np.int8), 0)
        cells += lookup_bytes(small.tables + mapping.table, bins, mapping.size)
    return cells


@inline
def _add_term(small: Record, index: int, scratch: int, rows: int) -> None:
    term = record(small.terms, SMALL_TERM, index)
    after = record(small.terms, SMALL_TERM, index + 1)
    for i in range(0, rows, BYTE_LANES):
        cells = _cells(small, term, after, scratch + i)
        for p in range(term.plane, after.plane):
            plane = record(small.planes, PLANE, p)
            pairs = as_pairs(lookup_bytes(small.tables + plane.table, cells, term.n_cells))
            # Odd rows are summed alone, and later taken from the sum of both: no unpacking.
            both = pointer(scratch + plane.total + i, np.uint16)
            odd = pointer(scratch + plane.total + BLOCK + i, np.uint16)
            store(both, 0, load_byte_pairs(both, 0) + pairs)
            store(odd, 0, load_byte_pairs(odd, 0) + (pairs >> 8))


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
    for j in range(small.n_features):
        bins = pointer(cursor.slots + 4 * ROW * pointer(small.slots, np.int64)[j], np.int32)
        for i in range(0, rows, LANES):
            store(pointer(scratch + j * BINS_BYTES, np.int8), i, load(bins, i))
    totals_at = scratch + small.n_features * BINS_BYTES
    for index in range(small.n_terms):
        if index % ROUND == 0:
            fill_bytes(totals_at, 0, small.n_totals * TOTAL_BYTES)
        _add_term(small, index, scratch, rows)
        if (index + 1) % ROUND == 0 or index + 1 == small.n_terms:
            _widen(small, totals_at, rows, sums_at, index < ROUND)
    return 0
