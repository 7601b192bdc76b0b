"""Merge each column's spellings into categories, in the order of their keys."""

import numpy as np

from fastcmb.kernels.cursor import smaller
from fastcmb.kernels.jit import inline, inner, kernel
from fastcmb.kernels.memory import (
    Pointer,
    Record,
    compare_bytes,
    copy_bytes,
    layout,
    peek,
    pointer,
    record,
)
from fastcmb.kernels.vocabulary import trimmed

#: A spelling without its outer spaces, and its key.
SPELLING = layout("text key length")

_SPELLING_SIZE = SPELLING.itemsize


@inline
def _make_key(spelling: Record, text: int, length: int, key: int, exact: bool) -> None:
    text, length = trimmed(text, length)
    spelling.text, spelling.key, spelling.length = text, key, length
    for at in range(length):
        byte = peek(text + at, np.uint8)
        pointer(key, np.uint8)[at] = byte | 32 * ((byte >= 65) & (byte <= 90) & ~exact)


@inline
def _compare(spellings: int, i: int, j: int) -> int:
    """Order two keys by their bytes, as Python orders text."""
    first, second = record(spellings, SPELLING, i), record(spellings, SPELLING, j)
    order = compare_bytes(first.key, second.key, smaller(first.length, second.length))
    return order if order else first.length - second.length


@inline
def _write_heads(spellings: int, size: int, mask: int, out: Pointer) -> None:
    """Write each position, under ``mask``, below its key's first bytes after those all share."""
    first = record(spellings, SPELLING, 0)
    shared = first.length if size else 0
    for i in range(size):
        own = record(spellings, SPELLING, i)
        shared = smaller(shared, own.length)
        while compare_bytes(first.key, own.key, shared):
            shared = shared - 1 if shared < 256 else shared // 2
    for i in range(size):
        own, head = record(spellings, SPELLING, i), np.int64(0)
        for at in range(smaller(7, own.length - shared)):
            head |= np.int64(peek(own.key + shared + at, np.uint8)) << 55 - 8 * at
        out[i] = head & ~mask | i


@inner
def _sort(spellings: int, size: int, out: Pointer, spare: Pointer) -> None:
    """Write the spellings' positions in the order of their keys, by a merge sort."""
    mask, width, order = 1, 1, out
    while mask < size:
        mask = 2 * mask + 1
    _write_heads(spellings, size, mask, order)
    while width < size:
        for low in range(0, size, 2 * width):
            middle, high = smaller(low + width, size), smaller(low + 2 * width, size)
            left, right = low, middle
            while (left < middle) & (right < high):
                first, second = order[left], order[right]
                takes = first < second
                if first ^ second <= mask:  # the heads are alike
                    takes = _compare(spellings, first & mask, second & mask) <= 0
                spare[left + right - middle] = first if takes else second
                left, right = left + takes, right + 1 - takes
            rest = left if left < middle else right
            for at in range(left + right - middle, high):
                spare[at] = order[rest + at - (left + right - middle)]
        order, spare, width = spare, order, 2 * width
    for i in range(size):
        out[i] = order[i] & mask


@kernel
def merge_spellings(
    exact: bool,
    n_columns: int,
    count: int,
    ends_at: int,
    text: int,
    weights_at: int,
    bounds_at: int,
    work: int,
    out_ends: int,
    out_text: int,
    out_weights: int,
) -> None:
    """Write each category's commonest spelling and its weights in ``count`` groups, but no blank.

    The text is Arrow's large strings, and ``bounds`` turns from each column's range of the
    spellings into its range of the categories. ``work`` has a `SPELLING` and two words for each
    spelling, then room for their text. The outputs start as zeros.
    """
    ends, bounds = pointer(ends_at, np.int64), pointer(bounds_at, np.int64)
    weights, merged = pointer(weights_at, np.float64), pointer(out_weights, np.float64)
    size, written = bounds[n_columns], pointer(out_ends, np.int64)
    order, spare = pointer(work, np.int64), pointer(work + 8 * size, np.int64)
    spellings = work + 16 * size
    keys = spellings + _SPELLING_SIZE * size - ends[0]
    for i in range(size):
        spelling = record(spellings, SPELLING, i)
        _make_key(spelling, text + ends[i], ends[i + 1] - ends[i], keys + ends[i], exact)
    found, start = 0, 0
    for j in range(n_columns):
        stop = bounds[j + 1]
        _sort(spellings + _SPELLING_SIZE * start, stop - start, order, spare)
        best, most = -1, 0.0
        for at in range(stop - start):
            i, total = start + order[at], 0.0
            spelling = record(spellings, SPELLING, i)
            if not spelling.length:
                continue
            if best < 0 or _compare(spellings, i, best):
                found, best, most = found + 1, i, -1.0
                written[found] = written[found - 1] + spelling.length
            for k in range(count):
                merged[(found - 1) * count + k] += weights[i * count + k]
                total += weights[i * count + k]
            held = out_text + written[found - 1]
            if total > most or (
                total == most and compare_bytes(spelling.text, held, spelling.length) < 0
            ):
                copy_bytes(held, spelling.text, spelling.length)
                most = total
        bounds[j + 1], start = found, stop
