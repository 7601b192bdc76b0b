"""Read a block of a fixed-width column, whatever its type, stride, offset and nulls."""

import numpy as np

from fastcmb.kernels.cursor import BLOCK, COLUMN, CURSOR, READER, read_column
from fastcmb.kernels.jit import inline, inner, run_step, step
from fastcmb.kernels.lanes import LANES, Vector, broadcast, load_as, load_bits, store, where
from fastcmb.kernels.memory import Record, copy_bytes, fill_bytes, peek, pointer, prefetch, record
from fastcmb.kernels.stored import BOOL, FLOAT64, INT8, INT64, NULL

#: A block that can be loaded in whole vectors: storage type, address, and bytes per value.
Block = tuple[int, int, int]


@inner
def _align_bits(bitmap: int, first: int, count: int, out: int) -> None:
    source = pointer(bitmap + (first >> 3), np.uint8)
    target = pointer(out, np.uint8)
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


@step(CURSOR)
def open_values(cursor: Record, index: int, _out: int, _unused: int) -> int:
    """Find the block's values and validity; copy the values only if they can't load in place."""
    column = record(cursor.columns, COLUMN, 2 * index)
    count = cursor.count
    first = column.offset + cursor.start
    read_validity(cursor, column, cursor.start, count)
    raw = cursor.values = cursor.raw
    if column.stored >= BOOL:
        cursor.stored = INT8
        cursor.width = 1
        if column.stored == BOOL:
            _align_bits(column.data, first, count, cursor.lengths)
            for i in range(0, count, LANES):
                ones = where(load_bits(cursor.lengths, i), broadcast(1, np.int8), 0)
                store(pointer(raw, np.int8), i, ones)
        return 0
    cursor.stored = column.stored
    width = cursor.width = column.width
    stride = column.stride
    address = cursor.base + column.data + first * stride
    if stride == width and count % LANES == 0:
        cursor.values = address
    elif stride == width:
        copy_bytes(raw, address, count * width)
    elif width == 8:  # a copy of a constant size is one instruction
        for i in range(count):
            copy_bytes(raw + 8 * i, address + i * stride, 8)
    else:
        for i in range(count):
            if width == 4:
                copy_bytes(raw + 4 * i, address + i * stride, 4)
            elif width == 2:
                copy_bytes(raw + 2 * i, address + i * stride, 2)
            else:
                copy_bytes(raw + i, address + i * stride, 1)
    return 0


@inline
def open_block(cursor: Record, index: int) -> Block:
    """Open a column's block of fixed-width values."""
    run_step(cursor.open_values, cursor, index, 0, 0)
    return cursor.stored, cursor.values, cursor.width


@inline
def open_numbers(cursor: Record, index: int) -> Block:
    """Open a column's block for `numbers_at`."""
    read_column(cursor, index, cursor.codes)
    return cursor.stored, cursor.values, cursor.width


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


@step(CURSOR)
def open_scaled(cursor: Record, index: int, _out: int, _unused: int) -> int:
    """Open a block as `open_values` does, scaling times and decimals and dropping sentinels."""
    column = record(cursor.columns, COLUMN, 2 * index)
    reader = record(cursor.readers, READER, index)
    block = open_block(cursor, index)
    if column.nanoseconds:
        ticks = pointer(cursor.starts, np.int64)
        for i in range(cursor.count):
            ticks[i] = peek(block[1] + 8 * i, np.int64) // 1000
        block = INT64, cursor.starts, 8
    for i in range(0, cursor.count, LANES):
        x = numbers_at(block, cursor.bits, i) * column.multiplier
        if column.divisor != 1:
            x = x / column.divisor
        for k in range(reader.n_sentinels):
            x = where(x == pointer(reader.sentinels, np.float64)[k], np.nan, x)
        store(pointer(cursor.numbers, np.float64), i, x)
    cursor.stored = FLOAT64
    cursor.values = cursor.numbers
    cursor.width = 8
    return 0
