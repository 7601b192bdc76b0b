"""Turn a block of dictionary, integer or Boolean values into category codes.

Each step pads its codes to whole vectors with the code for missing.
"""

import numpy as np

from fastcmb.kernels import memory
from fastcmb.kernels.cursor import COLUMN, CURSOR, READER
from fastcmb.kernels.jit import inline, inner, step
from fastcmb.kernels.lanes import LANES, SMALL_TABLE, broadcast, load_as, load_bits, store, where
from fastcmb.kernels.lookups import lookup
from fastcmb.kernels.memory import Pointer, Record, pointer, record, reserve
from fastcmb.kernels.numbers import fetch_ahead, open_block
from fastcmb.kernels.stored import UINT64
from fastcmb.kernels.texts import find_texts
from fastcmb.kernels.vocabulary import VOCABULARY, code_of

_INTEGER_SLOTS = 4096
_FALSE = int.from_bytes(b"false", "little")
_TRUE = int.from_bytes(b"true", "little")


@inline
def _translate(cursor: Record, index: int, table: Pointer, size: int, out: Pointer) -> None:
    """Write the codes of a block of positions in a small table."""
    missing = record(record(cursor.readers, READER, index).vocabulary, VOCABULARY, 0).missing
    block = open_block(cursor, index)
    bits = cursor.bits
    for i in range(0, cursor.count, LANES):
        fetch_ahead(block, i)
        entry = load_as(block[0], block[1], i, np.uint32)
        valid = load_bits(bits, i) & (entry < size)
        store(out, i, where(valid, lookup(table, where(valid, entry, 0), size), missing))


@inline
def _widen(cursor: Record, index: int, missing: int, out: Pointer) -> Pointer:
    """Return a block's values as int64; write -1 for each row that has one, else ``missing``."""
    values = pointer(cursor.numbers, np.int64)
    block = open_block(cursor, index)
    bits = cursor.bits
    for i in range(0, cursor.count, LANES):
        fetch_ahead(block, i)
        store(values, i, load_as(block[0], block[1], i, np.int64))
        store(out, i, where(load_bits(bits, i), broadcast(-1, np.int32), missing))
    return values


@step(CURSOR)
def read_booleans(cursor: Record, index: int, out: int, _unused: int) -> int:
    """Code Booleans as ``false`` and ``true``, and a column of the null type as missing."""
    vocabulary = record(cursor.readers, READER, index).vocabulary
    table = pointer(cursor.numbers, np.int32)
    words = pointer(cursor.starts, np.int64)
    words[0] = _FALSE
    words[1] = _TRUE
    for truth in range(2):
        table[truth] = code_of(vocabulary, cursor.starts + 8 * truth, 5 - truth)
    _translate(cursor, index, table, np.int64(2), pointer(out, np.int32))
    return 0


@inline
def _is_new_dictionary(cursor: Record, reader: Record, entries: Record) -> bool:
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
    reader.epoch = cursor.epoch
    reader.data = entries.data
    reader.text = entries.text
    reader.offset = entries.offset
    reader.length = entries.length
    reader.validity = entries.validity
    reader.table = reserve(reader.table, 4 * (entries.length + SMALL_TABLE))
    memory.fill_bytes(reader.table, 255, 4 * entries.length)
    return True


@inner
def _code_entries(cursor: Record, reader: Record, entries: Record, first: int, count: int) -> None:
    find_texts(cursor, entries, first, count)
    starts = pointer(cursor.starts, np.int64)
    lengths = pointer(cursor.lengths, np.int64)
    for i in range(count):
        code = code_of(reader.vocabulary, starts[i], lengths[i])
        pointer(reader.table, np.int32)[first + i] = code


@step(CURSOR)
def read_dictionary(cursor: Record, index: int, out_at: int, _unused: int) -> int:
    """Code a small dictionary at once, and a large one entry by entry as rows come to use it."""
    reader = record(cursor.readers, READER, index)
    entries = record(cursor.columns, COLUMN, 2 * index + 1)
    is_new = _is_new_dictionary(cursor, reader, entries)
    size = entries.length
    table = pointer(reader.table, np.int32)
    out = pointer(out_at, np.int32)
    if size <= SMALL_TABLE:
        if is_new and size:
            _code_entries(cursor, reader, entries, np.int64(0), size)
        _translate(cursor, index, table, size, out)
        return 0
    missing = record(reader.vocabulary, VOCABULARY, 0).missing
    values = _widen(cursor, index, missing, out)
    for i in range(cursor.count):
        if out[i] >= 0 or np.uint64(values[i]) >= np.uint64(size):
            out[i] = missing
            continue
        if table[values[i]] < 0:
            _code_entries(cursor, reader, entries, values[i], np.int64(1))
        out[i] = table[values[i]]
    return 0


@inner
def _code_of_integer(cursor: Record, vocabulary: int, value: int, signed: bool) -> int:
    """Look up an integer by its decimal spelling."""
    negative = signed and value < 0
    rest = np.uint64(memory.multiply_add(value, -1 if negative else 1, 0))
    digits = pointer(cursor.lengths, np.uint8)
    at = 24
    while rest or at == 24:
        at -= 1
        digits[at] = 48 + np.int64(rest % np.uint64(10))
        rest //= np.uint64(10)
    if negative:
        at -= 1
        digits[at] = 45
    return code_of(vocabulary, cursor.lengths + at, 24 - at)


@step(CURSOR)
def read_integers(cursor: Record, index: int, out_at: int, _unused: int) -> int:
    """Code integers, remembering the recent ones."""
    reader = record(cursor.readers, READER, index)
    out = pointer(out_at, np.int32)
    values = _widen(cursor, index, record(reader.vocabulary, VOCABULARY, 0).missing, out)
    reader.integers = reserve(reader.integers, np.int64(16 * _INTEGER_SLOTS))
    recent = pointer(reader.integers, np.int64)
    signed = cursor.stored != UINT64
    for i in range(cursor.count):
        if out[i] < 0:
            value = values[i]
            slot = 2 * (value & _INTEGER_SLOTS - 1)
            # The same bits spell another number when unsigned, so negatives are not trusted.
            if recent[slot] != value or recent[slot + 1] == 0 or value < 0:
                recent[slot] = value
                recent[slot + 1] = _code_of_integer(cursor, reader.vocabulary, value, signed) + 1
            out[i] = recent[slot + 1] - 1
    return 0
