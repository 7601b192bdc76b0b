"""Read a block of a fixed-width column, whatever its type, stride, offset and nulls."""

import numpy as np

from fastcmb.kernels.cursor import BLOCK, BOOL, FLOAT64, INT64, NULL
from fastcmb.kernels.jit import inline, inner
from fastcmb.kernels.lanes import LANES, Vector, load_as, load_bits, spread, store, where
from fastcmb.kernels.memory import Record, copy_bytes, fill_bytes, peek, pointer, prefetch

_INT8 = 0

#: A block that can be loaded in whole vectors: storage type, address, and bytes per value.
Block = tuple[int, int, int]


@inner
def _align_bits(bitmap: int, first: int, count: int, out: int) -> None:
    source, target = pointer(bitmap + (first >> 3), np.uint8), pointer(out, np.uint8)
    shift = first & 7
    last = (shift + count - 1) >> 3
    for i in range(last):
        target[i] = np.uint16(source[i] | source[i + 1] << 8) >> np.uint16(shift)
    target[last] = source[last] >> shift


@inner
def read_validity(cursor: Record, column: Record, start: int, count: int) -> None:
    """Fill ``cursor.bits``: set where a row has a value, clear for nulls and past the end."""
    size = (count + 7) >> 3
    if column.stored == NULL:
        fill_bytes(cursor.bits, 0, size)
    elif column.validity:
        _align_bits(column.validity, column.offset + start, count, cursor.bits)
    else:
        fill_bytes(cursor.bits, 255, size)
    bits = pointer(cursor.bits, np.uint8)
    bits[count >> 3] &= (1 << (count & 7)) - 1
    bits[size] = 0


@inner
def open_values(cursor: Record, column: Record) -> Block:
    """Find the block's values and validity; copy the values only if they can't load in place."""
    count, first = cursor.count, column.offset + cursor.start
    read_validity(cursor, column, cursor.start, count)
    stored, width, stride, raw = column.stored, column.width, column.stride, cursor.raw
    if stored == NULL:
        return _INT8, raw, 1
    if stored == BOOL:
        _align_bits(column.data, first, count, cursor.lengths)
        for i in range(0, count, LANES):
            ones = where(load_bits(cursor.lengths, i), spread(1, np.int8), 0)
            store(pointer(raw, np.int8), i, ones)
        return _INT8, raw, 1
    address = cursor.base + column.data + first * stride
    if stride == width:
        if count % LANES == 0:
            return stored, address, width
        copy_bytes(raw, address, count * width)
        return stored, raw, width
    for i in range(count):
        if width == 8:
            copy_bytes(raw + 8 * i, address + i * stride, 8)
        elif width == 4:
            copy_bytes(raw + 4 * i, address + i * stride, 4)
        elif width == 2:
            copy_bytes(raw + 2 * i, address + i * stride, 2)
        else:
            copy_bytes(raw + i, address + i * stride, 1)
    return stored, raw, width


@inline
def fetch_ahead(block: Block, index: int) -> None:
    """Start on the column's next block, so that memory works while the kernel computes."""
    ahead = block[1] + (index + BLOCK) * block[2]
    prefetch(ahead)
    prefetch(ahead + 8 * block[2])


@inline
def numbers_at(block: Block, bits: int, index: int) -> Vector:
    """Load a vector of the block as float64, with NaN for nulls."""
    fetch_ahead(block, index)
    return where(load_bits(bits, index), load_as(block[0], block[1], index, np.float64), np.nan)


@inner
def open_numbers(cursor: Record, column: Record, sentinels: int, n_sentinels: int) -> Block:
    """Open a block for `numbers_at`: scale times and decimals, and make sentinels missing."""
    block = open_values(cursor, column)
    if column.nanoseconds:
        ticks = pointer(cursor.starts, np.int64)
        for i in range(cursor.count):
            ticks[i] = peek(block[1] + 8 * i, np.int64) // 1000
        block = INT64, cursor.starts, 8
    if n_sentinels == 0 and column.multiplier == 1 and column.divisor == 1:
        return block
    for i in range(0, cursor.count, LANES):
        x = numbers_at(block, cursor.bits, i) * column.multiplier
        if column.divisor != 1:
            x = x / column.divisor
        for k in range(n_sentinels):
            x = where(x == pointer(sentinels, np.float64)[k], np.nan, x)
        store(pointer(cursor.numbers, np.float64), i, x)
    return FLOAT64, cursor.numbers, 8
