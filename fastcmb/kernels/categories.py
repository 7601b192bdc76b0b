"""Merge each column's spellings into categories, in the order of their keys."""

import numpy as np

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

#: A spelling without its outer spaces, and its key; ``head`` is the key's first eight bytes.
SPELLING = layout("text key length head")

_SPELLING_SIZE = SPELLING.itemsize


@inline
def _compare(first: Record, second: Record) -> int:
    """Order two keys by their bytes, as Python orders text."""
    if first.head != second.head:
        return -1 if np.uint64(first.head) < np.uint64(second.head) else 1
    shared = first.length if first.length < second.length else second.length
    order = compare_bytes(first.key, second.key, shared)
    return order if order else first.length - second.length


@inner
def _sorted(spellings: int, start: int, stop: int, order: Pointer, spare: Pointer) -> Pointer:
    """Merge-sort a range of positions by key; return the buffer that then holds them."""
    width = 1
    while width < stop - start:
        for low in range(start, stop, 2 * width):
            middle = low + width if low + width < stop else stop
            high = middle + width if middle + width < stop else stop
            left, right = low, middle
            for at in range(low, high):
                take_left = right == high
                if (left < middle) & (right < high):
                    first = record(spellings, SPELLING, order[left])
                    take_left = _compare(first, record(spellings, SPELLING, order[right])) <= 0
                spare[at] = order[left if take_left else right]
                left, right = left + take_left, right + 1 - take_left
        order, spare, width = spare, order, 2 * width
    return order


@inline
def _make_key(spelling: Record, text: int, end: int, key: int, exact: bool) -> None:
    while text < end and peek(end - 1, np.uint8) == 32:
        end -= 1
    while text < end and peek(text, np.uint8) == 32:
        text += 1
    head, at = np.int64(0), 0
    while at < end - text:
        byte = np.int64(peek(text + at, np.uint8))
        byte |= 32 * ((byte >= 65) & (byte <= 90) & ~exact)
        pointer(key, np.uint8)[at] = byte
        head |= byte << 56 - 8 * at if at < 8 else 0
        at += 1
    spelling.text, spelling.key, spelling.length, spelling.head = text, key, end - text, head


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
        spelling, order[i] = record(spellings, SPELLING, i), i
        _make_key(spelling, text + ends[i], text + ends[i + 1], keys + ends[i], exact)
    found, start = 0, 0
    for j in range(n_columns):
        stop = bounds[j + 1]
        ranked, best, most = _sorted(spellings, start, stop, order, spare), -1, 0.0
        for at in range(start, stop):
            i, total = ranked[at], 0.0
            spelling = record(spellings, SPELLING, i)
            if not spelling.length:
                continue
            if best < 0 or _compare(spelling, record(spellings, SPELLING, best)):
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
