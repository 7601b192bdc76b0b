"""Turn a block of text, dictionary, integer or Boolean values into category codes."""

import numpy as np

from fastcmb.kernels.cursor import (
    BOOL,
    COLUMN,
    STRING,
    STRING_VIEW,
    UINT64,
    column_at,
)
from fastcmb.kernels.jit import inline, inner
from fastcmb.kernels.lanes import (
    LANES,
    SMALL_TABLE,
    load_as,
    load_bits,
    spread,
    store,
    where,
)
from fastcmb.kernels.lookups import lookup
from fastcmb.kernels.memory import (
    Pointer,
    Record,
    fill_bytes,
    layout,
    peek,
    pointer,
    record,
    reserve,
)
from fastcmb.kernels.numbers import fetch_ahead, open_values
from fastcmb.kernels.spellings import match
from fastcmb.kernels.texts import locate
from fastcmb.kernels.vocabulary import VOCABULARY, find, multiply_add

#: What one thread remembers about one column: the codes of recent spellings and integers, and
#: ``table``, the codes of the dictionary that the last six fields identify.
READER = layout(
    "spellings integers table vocabulary tries entries words epoch data text offset length validity"
)
READER_BUFFERS = 3

_INTEGER_SLOTS = 4096
_FALSE, _TRUE = int.from_bytes(b"false", "little"), int.from_bytes(b"true", "little")


@inner
def _find_integer(cursor: Record, vocabulary: Record, value: int, signed: bool) -> int:
    """Look up an integer by its decimal spelling."""
    negative = signed and value < 0
    rest, digits, at = (
        np.uint64(multiply_add(value, -1 if negative else 1, 0)),
        pointer(cursor.lengths, np.uint8),
        24,
    )
    while rest or at == 24:
        at -= 1
        digits[at] = 48 + np.int64(rest % np.uint64(10))
        rest //= np.uint64(10)
    if negative:
        at -= 1
        digits[at] = 45
    return find(vocabulary, cursor.lengths + at, 24 - at)


@inline
def _forget_other_dictionary(cursor: Record, reader: Record, entries: Record) -> bool:
    """Mark every entry as not yet coded, unless this is the dictionary of the last block."""
    if (
        (reader.epoch == cursor.epoch)
        & (reader.data == entries.data)
        & (reader.text == entries.text)
        & (reader.offset == entries.offset)
        & (reader.length == entries.length)
        & (reader.validity == entries.validity)
    ):
        return False
    reader.epoch, reader.data, reader.text = cursor.epoch, entries.data, entries.text
    reader.offset, reader.length, reader.validity = entries.offset, entries.length, entries.validity
    reader.table = reserve(reader.table, 4 * (entries.length + SMALL_TABLE))
    fill_bytes(reader.table, 255, 4 * entries.length)
    return True


@inner
def read_codes(cursor: Record, index: int, out: Pointer) -> None:
    """Write the block's codes, padded to whole vectors with the code for missing."""
    column, reader = column_at(cursor, index), record(cursor.readers, READER, index)
    vocabulary = record(reader.vocabulary, VOCABULARY, 0)
    rows, missing, bits = cursor.count, vocabulary.missing, cursor.bits
    if STRING <= column.stored <= STRING_VIEW:
        match(cursor, reader, column, cursor.start, rows, out)
        store(out, rows, spread(missing, np.int32))
        return
    entries = record(cursor.columns, COLUMN, 2 * index + 1)
    size, table = 0, pointer(cursor.numbers, np.int32)
    if column.has_dictionary:
        size = entries.length
        is_new = _forget_other_dictionary(cursor, reader, entries)
        table = pointer(reader.table, np.int32)
        if is_new and 0 < size <= SMALL_TABLE:
            match(cursor, reader, entries, np.int64(0), size, table)
    elif column.stored == BOOL:
        size, words = 2, pointer(cursor.starts, np.int64)
        words[0], words[1] = _FALSE, _TRUE
        for truth in range(size):
            table[truth] = find(vocabulary, cursor.starts + 8 * truth, 5 - truth)
    block = open_values(cursor, column)

    if size <= SMALL_TABLE and (column.has_dictionary or column.stored >= BOOL):
        for i in range(0, rows, LANES):
            fetch_ahead(block, i)
            entry = load_as(block[0], block[1], i, np.uint32)
            valid = load_bits(bits, i) & (entry < size)
            store(out, i, where(valid, lookup(table, where(valid, entry, 0), size), missing))
        return

    values = pointer(cursor.numbers, np.int64)
    for i in range(0, rows, LANES):
        fetch_ahead(block, i)
        store(values, i, load_as(block[0], block[1], i, np.int64))
        store(out, i, where(load_bits(bits, i), spread(-1, np.int32), missing))
    if column.has_dictionary:
        # A large dictionary is coded entry by entry, as the rows come to use it.
        for i in range(rows):
            value = values[i]
            if out[i] >= 0 or np.uint64(value) >= np.uint64(size):
                out[i] = missing
                continue
            if table[value] < 0:
                locate(cursor, entries, value, np.int64(1))
                text, length = peek(cursor.starts, np.int64), peek(cursor.lengths, np.int64)
                table[value] = find(vocabulary, text, length)
            out[i] = table[value]
        return
    reader.integers = reserve(reader.integers, np.int64(16 * _INTEGER_SLOTS))
    recent, signed = pointer(reader.integers, np.int64), column.stored != UINT64
    for i in range(rows):
        if out[i] < 0:
            value = values[i]
            slot = 2 * (value & _INTEGER_SLOTS - 1)
            # The same bits spell another number when unsigned, so negatives are not trusted.
            if recent[slot] != value or recent[slot + 1] == 0 or value < 0:
                recent[slot] = value
                recent[slot + 1] = _find_integer(cursor, vocabulary, value, signed) + 1
            out[i] = recent[slot + 1] - 1
