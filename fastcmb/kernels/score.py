"""Score rows: bin each feature of a block, add the points, apply the link."""

import numpy as np

from fastcmb.kernels.codes import read_codes
from fastcmb.kernels.cursor import BLOCK, CURSOR, column_at, next_block, smaller
from fastcmb.kernels.jit import inline, inner, kernel
from fastcmb.kernels.lanes import (
    LANES,
    SMALL_TABLE,
    Vector,
    count,
    load,
    load_many,
    spread,
    store,
    where,
)
from fastcmb.kernels.layout import FEATURE, PAIR, PLAN, binning_rule
from fastcmb.kernels.link import write_scores
from fastcmb.kernels.lookups import lookup
from fastcmb.kernels.memory import (
    Pointer,
    Record,
    copy_bytes,
    fill_bytes,
    pointer,
    prefetch,
    record,
)
from fastcmb.kernels.numbers import Block, numbers_at, open_numbers

#: Items between two rows of kept bins. The slack takes the padding of a last vector,
#: and keeps rows from falling on the same cache sets.
ROW = BLOCK + LANES


@inline
def sums_width(outputs: int) -> int:
    """Return the sums that a row has: one, or the outputs padded to whole registers."""
    return outputs if outputs == 1 else outputs + 7 & -8


@inline
def _cut_at(tree: int, level: int, node: Vector) -> Vector:
    return lookup(pointer(tree + (8 << level), np.float64), node, 1 << level)


_bin_of = inline(binning_rule(where, _cut_at))


@inline
def _open(cursor: Record, plan: Record, index: int) -> Block:
    feature = record(plan.features, FEATURE, index)
    sentinels = plan.numbers + 8 * feature.sentinels
    return open_numbers(cursor, column_at(cursor, index), sentinels, feature.n_sentinels)


@inner
def read_bins(cursor: Record, plan: Record, index: int, out: Pointer) -> None:
    """Write a feature's bins for the block."""
    feature = record(plan.features, FEATURE, index)
    if feature.depth < 0:
        read_codes(cursor, index, out)
        return
    block, tree = _open(cursor, plan, index), plan.numbers + 8 * feature.tree
    bits, depth, missing = cursor.bits, feature.depth, feature.missing
    for i in range(0, cursor.count, LANES):
        store(
            out, i, _bin_of(numbers_at(block, bits, i), spread(0, np.int64), tree, depth, missing)
        )


@inner
def _add_few_cuts(cursor: Record, plan: Record, index: int, sums: Pointer) -> int:
    """Add a term of at most two cuts without forming its bins; return the count of NaN."""
    feature = record(plan.features, FEATURE, index)
    block, bits, gaps = _open(cursor, plan, index), cursor.bits, 0
    tree = pointer(plan.numbers + 8 * feature.tree, np.float64)
    points = pointer(plan.points + 8 * feature.points, np.int64)
    first_cut, second_cut = tree[2], tree[1]
    low, middle, high, missing = points[0], points[1], points[2], points[feature.missing]
    for i in range(0, cursor.count, LANES):
        x = numbers_at(block, bits, i)
        found = where(x > second_cut, high, where(x > first_cut, middle, spread(low, np.int64)))
        store(sums, i, load(sums, i) + where(x != x, missing, found))
        gaps += count(x != x)
    return gaps


@inner
def _add_points(plan: Record, start: int, size: int, bins: Pointer, rows: int, sums: int) -> None:
    outputs, out = plan.outputs, pointer(sums, np.int64)
    points = pointer(plan.points + 8 * start * outputs, np.int64)
    if outputs > 1:
        width = sums_width(outputs)
        for i in range(rows):
            cell, at = bins[i] * outputs, i * width
            ahead = plan.points + 8 * outputs * (start + bins[i + LANES])  # it outgrows the cache
            for k in range(0, width, 8):
                prefetch(ahead + 8 * k)
                store(out, at + k, load_many(out, at + k, 8) + load_many(points, cell + k, 8))
    elif size <= SMALL_TABLE:
        for i in range(0, rows, LANES):
            store(out, i, load(out, i) + lookup(points, load(bins, i), size))
    else:
        # Scalar loads beat the gather instructions that LLVM would choose for a plain loop.
        i = 0
        while i < rows:
            for lane in range(i, i + 4):
                out[lane] += points[bins[lane]]
            i += 4


@kernel
def score_rows(
    cursor_at: int, plan_at: int, sums: int, kept: int, gaps_at: int, logistic: bool, out: int
) -> None:
    """Score every row of the cursor into ``out``.

    ``sums`` and ``kept`` are scratch: a `ROW` for each sum of a row and for each feature in a pair.
    With ``gaps_at``, each feature's missing and unseen values are added to its two counts there.
    """
    cursor, plan = record(cursor_at, CURSOR, 0), record(plan_at, PLAN, 0)
    first_sums, gaps = pointer(sums, np.int64), pointer(gaps_at, np.int64)
    scratch, width = pointer(cursor.codes, np.int32), sums_width(plan.outputs)
    cursor.block = smaller(
        cursor.block, np.int64(BLOCK if width == 1 else 512 if width == 8 else 128)
    )  # the sums stay in cache
    while next_block(cursor):
        rows = cursor.count
        fill_bytes(sums, 0, 8 * (rows + LANES) * width)
        fill_bytes(cursor.codes, 0, 4 * (rows + LANES))
        _add_points(plan, np.int64(0), np.int64(1), scratch, rows, sums)  # the base is cell 0
        for j in range(plan.n_features):
            feature = record(plan.features, FEATURE, j)
            missing, unseen = 0, 0
            few_cuts = (feature.depth >= 0) & (feature.size <= 4) & (plan.outputs == 1)
            if few_cuts & (feature.slot < 0) & (feature.points >= 0):
                missing = _add_few_cuts(cursor, plan, j, first_sums)
            else:
                bins = scratch
                if feature.slot >= 0:
                    bins = pointer(kept + 4 * ROW * feature.slot, np.int32)
                read_bins(cursor, plan, j, bins)
                if feature.points >= 0:
                    _add_points(plan, feature.points, feature.size, bins, rows, sums)
                if gaps_at:
                    for i in range(0, rows, LANES):
                        missing += count(load(bins, i) == feature.missing)
                        unseen += count(load(bins, i) > feature.missing)
            if gaps_at:
                gaps[2 * j] += missing - (-rows % LANES)  # the padding reads as missing
                gaps[2 * j + 1] += unseen
        for p in range(plan.n_pairs):
            pair = record(plan.pairs, PAIR, p)
            first = pointer(
                kept + 4 * ROW * record(plan.features, FEATURE, pair.first).slot, np.int32
            )
            second = pointer(
                kept + 4 * ROW * record(plan.features, FEATURE, pair.second).slot, np.int32
            )
            stride = pair.stride
            for i in range(0, rows, LANES):
                store(scratch, i, load(first, i) * stride + load(second, i))
            _add_points(plan, pair.points, pair.size, scratch, rows, sums)
        target = pointer(out + 8 * cursor.done * plan.outputs, np.float64)
        write_scores(first_sums, width, rows, plan.outputs, logistic, target)


@kernel
def bin_rows(cursor_at: int, plan_at: int, out: int, stride: int, width: int) -> None:
    """Write bins of ``width`` bytes (1 or 4) to ``out``, ``stride`` bytes between features."""
    cursor, plan = record(cursor_at, CURSOR, 0), record(plan_at, PLAN, 0)
    bins = pointer(cursor.codes, np.int32)
    while next_block(cursor):
        for j in range(plan.n_features):
            read_bins(cursor, plan, j, bins)
            target = out + j * stride + cursor.done * width
            if width == 1:
                for i in range(cursor.count):
                    pointer(target, np.uint8)[i] = bins[i]
            else:
                for i in range(cursor.count):
                    pointer(target, np.int32)[i] = bins[i]


@kernel
def value_rows(cursor_at: int, plan_at: int, out: int, stride: int) -> None:
    """Write float64 numbers, NaN if missing, and the bins of categories, as in `bin_rows`."""
    cursor, plan = record(cursor_at, CURSOR, 0), record(plan_at, PLAN, 0)
    bins, values = pointer(cursor.codes, np.int32), pointer(cursor.weights, np.float64)
    while next_block(cursor):
        for j in range(plan.n_features):
            if record(plan.features, FEATURE, j).depth < 0:
                read_codes(cursor, j, bins)
                for i in range(0, cursor.count, LANES):
                    store(values, i, load(bins, i))
            else:
                block = _open(cursor, plan, j)
                for i in range(0, cursor.count, LANES):
                    store(values, i, numbers_at(block, cursor.bits, i))
            copy_bytes(out + j * stride + 8 * cursor.done, cursor.weights, 8 * cursor.count)
