"""Passes over the binned rows: apply one term's step, and gather the next term's gradients."""

import numpy as np

from fastcmb.kernels.jit import inline, kernel
from fastcmb.kernels.lanes import LANES, Vector, broadcast, load, load_as, store, where
from fastcmb.kernels.lookups import lookup
from fastcmb.kernels.memory import Record, fill_bytes, layout, pointer, record, smaller, stack_bytes

#: How a row finds its cell in a term: ``first_map[first bin] + second_map[second bin]``. A term
#: over one feature has no ``second`` and no maps. Bins are of the type ``STORED_TYPES[stored]``.
CELLS = layout(
    "size first first_stored second second_stored first_map first_size second_map second_size"
)

#: The rows, padded to whole vectors. ``odds`` are those of ``label`` against the other classes;
#: keeping odds and not their logarithm makes a step one multiplication, with no exponential.
#: ``factors`` has the last step's multiplier for each cell.
ROWS = layout("odds labels label weights factors")

#: The sums over the rows of one cell.
SUMS = layout("", "gradient hessian")

_STRIP = 512
_STRIP_BYTES = 8 * _STRIP
#: Small histograms are kept this many times over, so that adds to one cell do not wait in line.
COPIES = 4
MOST_COPIED = 1024


@inline
def _cells(term: Record, i: int) -> Vector:
    bins = load_as(term.first_stored, term.first, i, np.int32)
    if not term.second:
        return bins
    others = load_as(term.second_stored, term.second, i, np.int32)
    offsets = lookup(pointer(term.first_map, np.int32), bins, term.first_size)
    return offsets + lookup(pointer(term.second_map, np.int32), others, term.second_size)


@kernel
def advance(
    rows_at: int, done_at: int, next_at: int, start: int, stop: int, out: np.ndarray
) -> None:
    """Multiply the odds by one term's factors, then sum gradient and hessian by the next's cells.

    ``out`` holds `SUMS`, with room for `COPIES` of a small histogram.
    """
    rows = record(rows_at, ROWS, 0)
    done = record(done_at, CELLS, 0)
    term = record(next_at, CELLS, 0)
    odds = pointer(rows.odds, np.float64)
    labels = pointer(rows.labels, np.uint8)
    factors = pointer(rows.factors, np.float64)
    gradients = pointer(stack_bytes(_STRIP_BYTES), np.float64)
    hessians = pointer(stack_bytes(_STRIP_BYTES), np.float64)
    cells = pointer(stack_bytes(_STRIP_BYTES), np.int32)
    size = term.size
    copies = COPIES if size <= MOST_COPIED else 1
    label = rows.label
    weights = rows.weights
    fill_bytes(out.ctypes.data, 0, 16 * size * copies)
    for first in range(start, stop, _STRIP):
        count = smaller(_STRIP, stop - first)
        for i in range(0, count, LANES):
            now = load(odds, first + i) * lookup(factors, _cells(done, first + i), done.size)
            store(odds, first + i, now)
            against = broadcast(1, np.float64) / (now + 1)
            chance = now * against
            gradient = where(load(labels, first + i) == label, against, chance * -1)
            hessian = chance * against
            if weights:
                weight = load(pointer(weights, np.float64), first + i)
                gradient = gradient * weight
                hessian = hessian * weight
            store(gradients, i, gradient)
            store(hessians, i, hessian)
            store(cells, i, _cells(term, first + i))
        for i in range(count):
            cell = np.uint64(cells[i] + size * (i & copies - 1))  # unsigned, so no sign is tested
            out[cell].gradient += gradients[i]
            out[cell].hessian += hessians[i]
    for copy in range(size, size * copies, size):
        for i in range(size):
            out[i].gradient += out[copy + i].gradient
            out[i].hessian += out[copy + i].hessian


@kernel
def sum_misfits(rows_at: int, term_at: int, each: np.ndarray, out: np.ndarray) -> None:
    """Sum the rows' weighted absolute residuals by a term's cells, alone and times ``each``."""
    rows = record(rows_at, ROWS, 0)
    term = record(term_at, CELLS, 0)
    odds = pointer(rows.odds, np.float64)
    labels = pointer(rows.labels, np.uint8)
    weights = pointer(rows.weights, np.float64)
    cells = pointer(stack_bytes(_STRIP_BYTES), np.int32)
    for first in range(0, len(each), LANES):
        store(cells, 0, _cells(term, first))
        for i in range(first, smaller(first + LANES, len(each))):
            misfit = weights[i] * (1 if labels[i] == rows.label else odds[i]) / (odds[i] + 1)
            out[cells[i - first], 0] += misfit
            out[cells[i - first], 1] += misfit * each[i]
