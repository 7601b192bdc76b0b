"""Find a block's texts in their buffers, and load them eight bytes to a lane."""

import numpy as np

from fastcmb.kernels import lanes
from fastcmb.kernels.cursor import BLOCK
from fastcmb.kernels.jit import inline, inner
from fastcmb.kernels.lanes import LANES, Vector, count, load_as, load_bits, store, where
from fastcmb.kernels.lookups import WINDOW, gather, has_windows, lookup, windows_of, words_in
from fastcmb.kernels.memory import Pointer, Record, copy_bytes, pointer, prefetch, smaller
from fastcmb.kernels.numbers import read_validity
from fastcmb.kernels.stored import INT32, INT64, LARGE_STRING, STRING_VIEW

_INLINE = 12  # a string view holds this many bytes itself
_AHEAD = 2048  # bytes of text
_LOW = 0xFFFFFFFF


@inline
def _loadable(cursor: Record, address: int, rows: int, size: int, extra: int) -> int:
    """Return where a vector of items can be loaded: in place, or from a copy of the last few."""
    if rows >= LANES:
        return address
    copy_bytes(cursor.raw, address, size * (rows + extra))
    return cursor.raw


@inner
def find_texts(cursor: Record, column: Record, start: int, rows: int) -> tuple[int, int]:
    """Fill in each text's address and length, with a blank for a null.

    Returns the extent of the buffer that holds the short texts.
    """
    starts = pointer(cursor.starts, np.int64)
    lengths = pointer(cursor.lengths, np.int64)
    first = column.offset + start
    end = column.offset + column.length
    bits = cursor.bits
    data = column.data
    read_validity(cursor, column, start, rows)
    if column.stored == STRING_VIEW:
        n_buffers = column.buffers
        buffers = column.text
        if n_buffers <= lanes.SMALL_TABLE:
            buffers = cursor.raw + 16 * LANES
            copy_bytes(buffers, column.text, 8 * n_buffers)
        for i in range(0, rows, LANES):
            views = data + 16 * (first + i)
            heads, places = lanes.load_pairs(_loadable(cursor, views, rows - i, 16, 0))
            # A null's view may hold anything, so it must not pick a buffer.
            spans = where(load_bits(bits, i), heads & _LOW, 0)
            begins = lanes.lane_numbers() * 16 + (views + 4)
            outside = spans > _INLINE
            if count(outside):
                which = where(outside, places & _LOW, 0)
                own = lookup(pointer(buffers, np.int64), which, n_buffers)
                begins = where(outside, own + (places >> 32), begins)
            store(starts, i, begins)
            store(lengths, i, spans)
        return data, data + 16 * end
    wide = column.stored == LARGE_STRING
    text = column.text
    stored = INT64 if wide else INT32
    size = 8 if wide else 4
    for i in range(0, rows, LANES):
        offsets = _loadable(cursor, data + size * (first + i), rows - i, size, 1)
        begins = load_as(stored, offsets, 0, np.int64)
        store(starts, i, begins + text)
        spans = load_as(stored, offsets, 1, np.int64) - begins
        store(lengths, i, where(load_bits(bits, i), spans, 0))
    return text, text + (pointer(data, np.int64)[end] if wide else pointer(data, np.int32)[end])


@inline
def fetch_places(cursor: Record, column: Record, i: int) -> None:
    """Start on the next block's offsets or views; `find_texts` is too brief to hide the wait."""
    size = 16 if column.stored == STRING_VIEW else 8 if column.stored == LARGE_STRING else 4
    ahead = column.data + size * (column.offset + cursor.start + BLOCK + i)
    for line in range(0, LANES * size, 64):
        prefetch(ahead + line)


@inline
def load_words(
    starts: Pointer, i: int, spans: Vector, extent: tuple[int, int], n: int, out: Pointer
) -> bool:
    """Write the first ``n`` words of a vector of texts, padded with zeros, a vector to a word.

    Nothing outside a buffer is read, so this fails, and returns False, at the very start of one.
    """
    low, high = extent
    begins = lanes.load(starts, i)
    first = starts[i]
    second = starts[i + LANES // 2]
    offsets = begins - windows_of(first, second)
    last = high - WINDOW
    is_inside = (low <= smaller(first, second)) & (first <= last) & (second <= last)
    if has_windows() and is_inside and not count((offsets < 0) | (offsets + spans > WINDOW - 1)):
        prefetch(first + _AHEAD)
        prefetch(second + _AHEAD)
        for word in range(n):
            store(out, LANES * word, words_in(first, second, offsets + 8 * word, spans - 8 * word))
        return True
    if (low <= first) & (first < low + 8):
        return False
    for lane in range(LANES):
        prefetch(starts[i + lane] + _AHEAD)
    for word in range(n):  # load the eight bytes that end with the word, and shift the rest away
        stops = where(spans < 8 * word + 8, spans, 8 * word + 8)
        found = gather(begins + stops - 8) >> (stops * -8 + (64 * word + 64) & 63)
        store(out, LANES * word, where(stops > 8 * word, found, 0))
    return True
