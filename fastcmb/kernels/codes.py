"""Turn a block of text, dictionary, integer or Boolean values into category codes."""

import numpy as np

from fastcmb.kernels.cursor import (
    BOOL,
    COLUMN,
    INT32,
    INT64,
    LARGE_STRING,
    STRING,
    STRING_VIEW,
    UINT64,
    column_at,
)
from fastcmb.kernels.jit import inline, inner
from fastcmb.kernels.lanes import (
    LANES,
    SMALL_TABLE,
    Vector,
    count,
    halves,
    load_as,
    load_bits,
    load_many,
    lookup,
    spread,
    store,
    where,
)
from fastcmb.kernels.memory import (
    Pointer,
    Record,
    fill_bytes,
    layout,
    peek,
    pointer,
    prefetch,
    record,
    reserve,
)
from fastcmb.kernels.numbers import fetch_ahead, open_values, read_validity
from fastcmb.kernels.vocabulary import GOLDEN, VOCABULARY, find, multiply_add

#: What one thread remembers about one column: the codes of recent spellings and integers, and
#: ``table``, the codes of the dictionary that the last five fields identify.
READER = layout(
    "vocabulary spellings reseeds integers table epoch data text offset length validity"
)
READER_BUFFERS = ("spellings", "integers", "table")

_SHORT = 32  # bytes of text that one vector compare confirms
_SLOT_BITS = 9
_SLOT = 64  # the text, then its length plus one, then its code
_MOST_RESEEDS = 48
_INTEGER_SLOTS = 4096
_FALSE, _TRUE = int.from_bytes(b"false", "little"), int.from_bytes(b"true", "little")


@inner
def _locate(cursor: Record, column: Record, start: int, rows: int) -> None:
    """Fill in each text's address and length; a null is a blank.

    The length is complemented where `_SHORT` bytes from the address would leave the buffer.
    """
    starts, lengths = pointer(cursor.starts, np.int64), pointer(cursor.lengths, np.int64)
    first, end = column.offset + start, column.offset + column.length
    read_validity(cursor, column, start, rows)
    if column.stored == STRING_VIEW:
        bits, buffers = pointer(cursor.bits, np.uint8), pointer(column.text, np.int64)
        sizes = pointer(buffers[column.buffers] if column.buffers else cursor.bits, np.int64)
        for i in range(rows):
            view = column.data + 16 * (first + i)
            prefetch(view + 4096)
            # A null's view may hold anything, so it must not pick a buffer.
            length = peek(view, np.int32) * (bits[i >> 3] >> (i & 7) & 1)
            outside = -np.int64(length > 12)
            buffer, offset = peek(view + 8, np.int32) & outside, peek(view + 12, np.int32)
            starts[i] = (buffers[buffer] + offset) & outside | (view + 4) & ~outside
            room = (sizes[buffer] - offset) & outside | (16 * (end - first - i) - 4) & ~outside
            lengths[i] = length ^ (room - _SHORT) >> 63
        return
    wide = column.stored == LARGE_STRING
    narrow, large = pointer(column.data, np.int32), pointer(column.data, np.int64)
    last_safe = (large[end] if wide else narrow[end]) - _SHORT
    text = column.text
    whole, stored = rows & -LANES, INT64 if wide else INT32
    for i in range(0, whole, LANES):
        fetch_ahead((stored, column.data, 4 + 4 * wide), first + i)
        begins = load_as(stored, column.data, first + i, np.int64)
        spans = load_as(stored, column.data, first + i + 1, np.int64) - begins
        store(starts, i, begins + text)
        store(lengths, i, where(begins > last_safe, spans * -1 - 1, spans))
    for i in range(whole, rows):
        begin = large[first + i] if wide else narrow[first + i]
        length = (large[first + i + 1] if wide else narrow[first + i + 1]) - begin
        starts[i] = text + begin
        lengths[i] = length ^ (last_safe - begin) >> 63
    if column.validity:
        for i in range(0, rows, LANES):
            found = load_many(lengths, i, LANES)
            blank = where(found < 0, spread(-1, np.int64), 0)
            store(lengths, i, where(load_bits(cursor.bits, i), found, blank))


@inline
def _slot_of(text: int, length: int, ones: int, slots: int, multiplier: int) -> tuple[Vector, int]:
    """Return a short text padded with zeros, and the address of its slot."""
    spelling = load_many(pointer(text, np.int64), 0, 4) & load_many(
        pointer(ones - length, np.int64), 0, 4
    )
    low, high = halves(spelling)
    mixed = multiply_add(multiply_add(high, 0x01000193, low), multiplier, 0)
    return spelling, slots + (mixed >> 64 - _SLOT_BITS & (1 << _SLOT_BITS) - 1) * _SLOT


@inline
def _match_known(
    starts: Pointer,
    lengths: Pointer,
    i: int,
    rows: int,
    ones: int,
    slots: int,
    multiplier: int,
    out: Pointer,
) -> int:
    """Code rows from ``i`` on while their spellings are remembered; return where that ends."""
    while i < rows and np.uint64(lengths[i]) <= np.uint64(_SHORT):
        prefetch(starts[i] + 2048)
        spelling, slot = _slot_of(starts[i], lengths[i], ones, slots, multiplier)
        fields = pointer(slot + _SHORT, np.int64)
        if (
            count(spelling != load_many(pointer(slot, np.int64), 0, 4))
            or fields[0] != lengths[i] + 1
        ):
            break
        out[i] = fields[1]
        i += 1
    return i


@inner
def _match(cursor: Record, reader: Record, rows: int, out: Pointer) -> None:
    """Code the located texts, asking the vocabulary once for each short spelling.

    Spellings are remembered in a table without probing. A collision picks a new multiplier,
    so a column with few spellings soon has a perfect hash and a loop that never branches away.
    """
    vocabulary = record(reader.vocabulary, VOCABULARY, 0)
    starts, lengths = pointer(cursor.starts, np.int64), pointer(cursor.lengths, np.int64)
    reader.spellings = reserve(reader.spellings, np.int64((_SLOT << _SLOT_BITS) + _SLOT))
    slots = reader.spellings + _SLOT - 1 & -_SLOT
    ones = cursor.raw + _SHORT  # the 32 bytes from ``ones - length`` keep ``length`` bytes
    fill_bytes(cursor.raw, 255, _SHORT)
    fill_bytes(ones, 0, _SHORT)
    i = 0
    while True:
        multiplier = multiply_add(GOLDEN, 2 * reader.reseeds + 1, 0)
        i = _match_known(starts, lengths, i, rows, ones, slots, multiplier, out)
        if i == rows:
            return
        text, length = starts[i], lengths[i]
        out[i] = code = find(vocabulary, text, length ^ length >> 63)
        i += 1
        if np.uint64(length) > np.uint64(_SHORT):
            continue
        spelling, slot = _slot_of(text, length, ones, slots, multiplier)
        fields = pointer(slot + _SHORT, np.int64)
        if fields[0] and reader.reseeds < _MOST_RESEEDS:
            reader.reseeds += 1
            fill_bytes(slots, 0, _SLOT << _SLOT_BITS)
        else:
            store(pointer(slot, np.int64), 0, spelling)
            fields[0], fields[1] = length + 1, code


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
        _locate(cursor, column, cursor.start, rows)
        _match(cursor, reader, rows, out)
        store(out, rows, spread(missing, np.int32))
        return
    entries = record(cursor.columns, COLUMN, 2 * index + 1)
    size, table = 0, pointer(cursor.numbers, np.int32)
    if column.has_dictionary:
        size = entries.length
        is_new = _forget_other_dictionary(cursor, reader, entries)
        table = pointer(reader.table, np.int32)
        if is_new and 0 < size <= SMALL_TABLE:
            _locate(cursor, entries, np.int64(0), size)
            _match(cursor, reader, size, table)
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
                _locate(cursor, entries, value, np.int64(1))
                length = peek(cursor.lengths, np.int64)
                table[value] = find(
                    vocabulary, peek(cursor.starts, np.int64), length ^ length >> 63
                )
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
