"""Per-term results from bins: each term's points, or the terms that rank highest."""

import numpy as np

from fastcmb.kernels.cursor import BLOCK, CURSOR, next_block
from fastcmb.kernels.jit import kernel
from fastcmb.kernels.lanes import LANES, load, store, where
from fastcmb.kernels.layout import PLAN
from fastcmb.kernels.lookups import lookup
from fastcmb.kernels.memory import copy_bytes, fill_bytes, layout, pointer, record
from fastcmb.kernels.score import ROW, read_bins

#: A term. Each feature has a map, of one int32 a bin, whose entries add up to a cell; the cell's
#: value is in ``values``. ``second`` is -1 for a term over one feature.
TERM = layout("first first_map first_size second second_map second_size values size")


@kernel
def term_rows(
    cursor_at: int,
    plan_at: int,
    terms: int,
    n_terms: int,
    scratch: int,
    top: int,
    out: int,
    stride: int,
) -> None:
    """Write each term's float64 value or, with ``top``, the ``top`` largest int32 values.

    ``scratch`` has an int32 `ROW` for each feature and each place in the top. Consecutive results
    are ``stride`` bytes apart in ``out``.
    """
    cursor, plan = record(cursor_at, CURSOR, 0), record(plan_at, PLAN, 0)
    best_at = scratch + 4 * ROW * plan.n_features
    bins, best = pointer(scratch, np.int32), pointer(best_at, np.int32)
    while next_block(cursor):
        rows = cursor.count
        for j in range(plan.n_features):
            read_bins(cursor, plan, j, pointer(scratch + 4 * ROW * j, np.int32))
        for place in range(top):
            fill_bytes(best_at + 4 * ROW * place, 0, 4 * BLOCK)
        for t in range(n_terms):
            term = record(terms, TERM, t)
            for i in range(0, rows, LANES):
                found = load(bins, ROW * term.first + i)
                cells = lookup(pointer(term.first_map, np.int32), found, term.first_size)
                if term.second >= 0:
                    found = load(bins, ROW * term.second + i)
                    cells = cells + lookup(
                        pointer(term.second_map, np.int32), found, term.second_size
                    )
                if not top:
                    points = lookup(pointer(term.values, np.float64), cells, term.size)
                    store(pointer(cursor.numbers, np.float64), i, points)
                    continue
                rank = lookup(pointer(term.values, np.int32), cells, term.size)
                for place in range(top):
                    held = load(best, ROW * place + i)
                    store(best, ROW * place + i, where(rank > held, rank, held))
                    rank = where(rank > held, held, rank)
            if not top:
                copy_bytes(out + t * stride + 8 * cursor.done, cursor.numbers, 8 * rows)
        for place in range(top):
            copy_bytes(out + place * stride + 4 * cursor.done, best_at + 4 * ROW * place, 4 * rows)
