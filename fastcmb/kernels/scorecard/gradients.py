"""Passes over the binned rows: apply one term's step, and gather the next term's gradients."""

import numpy as np

from fastcmb.kernels.cursor import smaller
from fastcmb.kernels.jit import inline, kernel
from fastcmb.kernels.lanes import LANES, Vector, load, load_as, spread, store, where
from fastcmb.kernels.lookups import lookup
from fastcmb.kernels.memory import Record, fill_bytes, layout, pointer, record
from fastcmb.kernels.vocabulary import GOLDEN

#: How a row finds its cell in a term: ``first_map[first bin] + second_map[second bin]``. A term
#: over one feature has no ``second`` and no maps. Bins are of the type ``STORED_TYPES[stored]``.
CELLS = layout(
    "size first first_stored second second_stored first_map first_size second_map second_size"
)

#: The rows, padded to whole vectors. ``odds`` are those of ``label`` against the other classes;
#: keeping odds and not their logarithm makes a step one multiplication, with no exponential.
ROWS = layout("odds labels label weights")

STRIP = 512
#: Small histograms are kept this many times over, so that adds to one cell do not wait in line.
COPIES, MOST_COPIED = 4, 1024


@inline
def _cells(term: Record, i: int) -> Vector:
    bins = load_as(term.first_stored, term.first, i, np.int32)
    if not term.second:
        return bins
    others = load_as(term.second_stored, term.second, i, np.int32)
    return lookup(pointer(term.first_map, np.int32), bins, term.first_size) + lookup(
        pointer(term.second_map, np.int32), others, term.second_size
    )


@kernel
def advance(
    rows_at: int,
    done_at: int,
    factors: int,
    next_at: int,
    start: int,
    stop: int,
    scratch: int,
    out: int,
) -> None:
    """Multiply the odds by one term's ``factors``, then sum gradients by the next one's cells.

    ``out`` gets the two sums for each cell, and has room for `COPIES` of a small histogram.
    """
    rows, done, term = (
        record(rows_at, ROWS, 0),
        record(done_at, CELLS, 0),
        record(next_at, CELLS, 0),
    )
    odds, labels = pointer(rows.odds, np.float64), pointer(rows.labels, np.uint8)
    slopes, curves = pointer(scratch, np.float64), pointer(scratch + 8 * STRIP, np.float64)
    cells, sums = pointer(scratch + 16 * STRIP, np.int32), pointer(out, np.float64)
    copies, size, label, weights = (
        COPIES if term.size <= MOST_COPIED else 1,
        term.size,
        rows.label,
        rows.weights,
    )
    fill_bytes(out, 0, 16 * size * copies)
    for first in range(start, stop, STRIP):
        count = smaller(np.int64(STRIP), stop - first)
        for i in range(0, count, LANES):
            now = load(odds, first + i) * lookup(
                pointer(factors, np.float64), _cells(done, first + i), done.size
            )
            store(odds, first + i, now)
            against = spread(1, np.float64) / (now + 1)
            chance = now * against
            slope, curve = (
                where(load(labels, first + i) == label, against, chance * -1),
                chance * against,
            )
            if weights:
                weight = load(pointer(weights, np.float64), first + i)
                slope, curve = slope * weight, curve * weight
            store(slopes, i, slope)
            store(curves, i, curve)
            store(cells, i, _cells(term, first + i))
        for i in range(count):
            at = 2 * (cells[i] + size * (i & copies - 1))
            sums[at] += slopes[i]
            sums[at + 1] += curves[i]
    for copy in range(1, copies):
        for at in range(2 * size):
            sums[at] += sums[2 * size * copy + at]


@kernel
def hash_rows(bins: int, stored: int, rows: int, out: int) -> None:
    """Mix one feature's bins into each row's 64-bit hash."""
    hashes = pointer(out, np.int64)
    for i in range(0, rows, LANES):
        store(hashes, i, (load(hashes, i) + load_as(stored, bins, i, np.int64) + 1) * GOLDEN)
