"""Code a block of texts a vector at a time, asking the vocabulary once for each spelling.

A reader remembers spellings in a table without probing. A collision picks a new multiplier and
starts again, so a column with few spellings soon has a perfect hash that fits in registers.
"""

import numpy as np

from fastcmb.kernels import memory
from fastcmb.kernels.cursor import COLUMN, CURSOR, READER
from fastcmb.kernels.jit import inline, inner, step
from fastcmb.kernels.lanes import LANES, SMALL_TABLE, as_type, broadcast, count, load, store, where
from fastcmb.kernels.lookups import lookup
from fastcmb.kernels.memory import Pointer, Record, offset_by, pointer, record, smaller
from fastcmb.kernels.texts import fetch_places, find_texts, load_words
from fastcmb.kernels.vocabulary import GOLDEN, VOCABULARY, code_of

_MOST_WORDS = 16  # of eight bytes; longer texts are not remembered
_SMALL_TRIES = 40
_ALL_TRIES = 48
_LARGE_BITS = 12
_LARGE_ROOM = 512
_SMALL_BITS = SMALL_TABLE.bit_length() - 1


@inline
def _parts(reader: Record) -> tuple[int, int, Pointer, Pointer, Pointer]:
    """Return the table's bits and room for entries, then its slots, codes and words.

    A slot holds an entry, and above its 16 bits the length plus one. Word ``w`` of an entry is
    at ``w * room + entry``.
    """
    is_small = reader.tries <= _SMALL_TRIES
    bits = _SMALL_BITS if is_small else _LARGE_BITS
    room = SMALL_TABLE if is_small else _LARGE_ROOM
    slots = reader.spellings + 63 & -64
    codes = slots + (4 << bits)
    words = pointer(codes + 4 * room, np.int64)
    return bits, room, pointer(slots, np.int32), pointer(codes, np.int32), words


@inner
def _forget(reader: Record) -> None:
    bits, room, _, _, _ = _parts(reader)
    size = 64 + (4 << bits) + room * (4 + 8 * reader.words)
    reader.spellings = memory.reserve(reader.spellings, size)
    reader.entries = 0
    memory.fill_bytes(reader.spellings, 0, 64 + (4 << bits))


@inline
def _remember(reader: Record, slot: int, length: int, code: int, found: Pointer) -> None:
    """Add a spelling whose words are every `LANES` items of ``found``, or else make room."""
    _, room, slots, codes, words = _parts(reader)
    if length > 8 * reader.words:
        reader.words = length + 7 >> 3
        _forget(reader)
    elif slots[slot] == 0 and reader.entries < room:
        entry = reader.entries
        slots[slot] = entry | length + 1 << 16
        codes[entry] = code
        reader.entries = entry + 1
        for word in range(reader.words):
            words[word * room + entry] = found[word * LANES]
    elif reader.tries < _ALL_TRIES:
        reader.tries += 1
        _forget(reader)


@inner
def _match_known(
    cursor: Record, reader: Record, column: Record, extent: tuple[int, int], i: int, out: Pointer
) -> int:
    """Code whole vectors from row ``i`` on; return the row of the first that has a stranger.

    Its strangers have the code -1. The scratch then has each lane's slot, or -1, and its words.
    """
    starts = pointer(cursor.starts, np.int64)
    lengths = pointer(cursor.lengths, np.int64)
    bits, room, slots, codes, words = _parts(reader)
    rows = cursor.count
    n_words = reader.words
    entries = reader.entries
    places = pointer(cursor.raw, np.int64)
    found = pointer(cursor.raw + 8 * LANES, np.int64)
    multiplier = memory.multiply_add(GOLDEN, 2 * reader.tries + 1, 0)
    while i < rows:
        fetch_places(cursor, column, i)
        spans = load(lengths, i)
        if rows - i < LANES or not load_words(starts, i, spans, extent, n_words, found):
            store(places, 0, broadcast(-1, np.int64))
            store(out, i, broadcast(-1, np.int32))
            break
        hashed = broadcast(0, np.int64)
        for word in range(n_words):
            hashed = (hashed + load(found, LANES * word)) * multiplier
        hashed = hashed >> 64 - bits
        slot = lookup(slots, hashed, 1 << bits)
        entry = slot & 0xFFFF
        same = spans + 1 == as_type(slot >> 16, np.int64)
        for word in range(n_words):
            known = lookup(offset_by(words, word * room), entry, entries)
            same = same & (known == load(found, LANES * word))
        store(out, i, where(same, lookup(codes, entry, entries), -1))
        if count(same) < LANES:
            store(places, 0, hashed)
            break
        i += LANES
    return i


@step(CURSOR)
def read_texts(cursor: Record, index: int, out_at: int, _unused: int) -> int:
    """Write the codes of a block of texts, padded to whole vectors with the code for missing."""
    column = record(cursor.columns, COLUMN, 2 * index)
    reader = record(cursor.readers, READER, index)
    rows = cursor.count
    extent = find_texts(cursor, column, cursor.start, rows)
    starts = pointer(cursor.starts, np.int64)
    lengths = pointer(cursor.lengths, np.int64)
    out = pointer(out_at, np.int32)
    if not reader.spellings:
        _forget(reader)
    i = np.int64(-LANES)
    while i < rows:
        i = _match_known(cursor, reader, column, extent, i + LANES, out)
        learned = False  # one a vector, since the others' slots may then be out of date
        for row in range(i, smaller(i + LANES, rows)):
            if out[row] < 0:
                out[row] = code_of(reader.vocabulary, starts[row], lengths[row])
                lane = pointer(cursor.raw + 8 * (row - i), np.int64)
                if not learned and lane[0] >= 0 and lengths[row] <= 8 * _MOST_WORDS:
                    learned = True
                    _remember(reader, lane[0], lengths[row], out[row], offset_by(lane, LANES))
    store(out, rows, broadcast(record(reader.vocabulary, VOCABULARY, 0).missing, np.int32))
    return 0
