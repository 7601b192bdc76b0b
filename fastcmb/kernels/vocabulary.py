"""A hash table from text to a code: fixed when scoring, growing when fitting."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fastcmb.kernels import memory
from fastcmb.kernels.jit import inline, kernel, run_step, step
from fastcmb.kernels.memory import Record, address_of, multiply_add, peek, pointer, record, reserve

#: Entry ``i`` is ``text[ends[i]:ends[i + 1]]``. With ``codes``, the table is fixed, ignores outer
#: spaces, and gives ``codes[i]``; without, it gives ``i``. ``find`` is the step that searches, and
#: ``on_miss`` the one, if any, for text that is not there. ``capitals`` is 0x20 in every byte if
#: ASCII letter case is ignored. ``fold_ends`` and ``fold_text`` are for `respell`.
VOCABULARY = memory.layout(
    "slots hashes ends text size bytes mask find on_miss codes missing unseen "
    "capitals fold_ends fold_text"
)

GOLDEN = 0x9E3779B97F4A7C15 - (1 << 64)
_BYTES = 0x0101010101010101


@inline
def _word(text: int, at: int, length: int, capitals: int) -> int:
    """Pack up to eight bytes, never past the text's end, and lower their ASCII capitals."""
    if length >= 8:
        word = peek(text + (at if at + 8 <= length else length - 8), np.int64)
    elif length >= 4:
        word = np.int64(peek(text, np.uint32)) | np.int64(peek(text + length - 4, np.uint32)) << 32
    else:
        word = np.int64(peek(text, np.uint8)) | np.int64(peek(text + length - 1, np.uint8)) << 8
        word |= np.int64(peek(text + (length >> 1), np.uint8)) << 16
    low = word & 0x7F * _BYTES
    from_a = multiply_add(0x80 - 0x41, _BYTES, low)
    past_z = multiply_add(0x80 - 0x5B, _BYTES, low)
    return word | ((from_a & ~past_z & ~word) >> 2 & capitals)


@inline
def trimmed(text: int, length: int) -> tuple[int, int]:
    """Return the address and length of a text without its outer spaces."""
    while length and peek(text + length - 1, np.uint8) == 32:
        length -= 1
    while length and peek(text, np.uint8) == 32:
        text += 1
        length -= 1
    return text, length


@step(VOCABULARY)
def _find(vocabulary: Record, text: int, length: int, on_miss: int) -> int:
    if vocabulary.codes:
        text, length = trimmed(text, length)
    capitals = vocabulary.capitals
    hashed = length
    at = np.int64(0)
    while at < length:
        hashed = multiply_add(hashed ^ _word(text, at, length, capitals), GOLDEN, 0)
        hashed ^= hashed >> 32
        at += 8
    hashed = multiply_add(hashed, GOLDEN, 0) >> 24
    slots = pointer(vocabulary.slots, np.int32)
    ends = pointer(vocabulary.ends, np.int64)
    slot = hashed & vocabulary.mask
    while vocabulary.size and slots[slot]:
        entry = slots[slot] - 1
        if ends[entry + 1] - ends[entry] == length:
            known = vocabulary.text + ends[entry]
            at = np.int64(0)
            while at < length:
                if _word(text, at, length, capitals) != _word(known, at, length, capitals):
                    break
                at += 8
            if at >= length:
                return pointer(vocabulary.codes, np.int32)[entry] if vocabulary.codes else entry
        slot = slot + 1 & vocabulary.mask
    return run_step(on_miss, vocabulary, text, length, hashed) if on_miss else vocabulary.unseen


@inline
def code_of(vocabulary_at: int, text: int, length: int) -> int:
    """Return the code of the ``length`` bytes at ``text``."""
    vocabulary = record(vocabulary_at, VOCABULARY, 0)
    return run_step(vocabulary.find, vocabulary_at, text, length, vocabulary.on_miss)


@step(VOCABULARY)
def _add(vocabulary: Record, text: int, length: int, hashed: int) -> int:
    first = entry = vocabulary.size
    vocabulary.ends = reserve(vocabulary.ends, 8 * entry + 16)
    vocabulary.hashes = reserve(vocabulary.hashes, 8 * entry + 8)
    vocabulary.text = reserve(vocabulary.text, vocabulary.bytes + length)
    memory.copy_bytes(vocabulary.text + vocabulary.bytes, text, length)
    vocabulary.bytes += length
    vocabulary.size += 1
    pointer(vocabulary.ends, np.int64)[entry + 1] = vocabulary.bytes
    hashes = pointer(vocabulary.hashes, np.int64)
    hashes[entry] = hashed
    if 2 * vocabulary.size > vocabulary.mask:
        vocabulary.mask = 2 * vocabulary.mask + 1 | 63
        vocabulary.slots = reserve(vocabulary.slots, 4 * vocabulary.mask + 4)
        memory.fill_bytes(vocabulary.slots, 0, 4 * vocabulary.mask + 4)
        first = 0
    slots = pointer(vocabulary.slots, np.int32)
    for placed in range(first, entry + 1):
        slot = hashes[placed] & vocabulary.mask
        while slots[slot]:
            slot = slot + 1 & vocabulary.mask
        slots[slot] = placed + 1
    return entry


@kernel
def _add_all(vocabularies: int, count: int, text: int, ends: np.ndarray, out: np.ndarray) -> None:
    """Add the same keys to ``count`` vocabularies, and write each key's entry."""
    for j in range(count):
        for i in range(len(out)):
            own = vocabularies + j * _SIZE
            out[i] = code_of(own, text + ends[i], ends[i + 1] - ends[i])


@kernel
def _copy_entries(address: int, count: int, ends: np.ndarray, text: np.ndarray) -> None:
    done = 0
    for j in range(count):
        vocabulary = record(address, VOCABULARY, j)
        start = ends[done]
        memory.copy_bytes(text.ctypes.data + start, vocabulary.text, vocabulary.bytes)
        for entry in range(1, vocabulary.size):
            done += 1
            ends[done] = start + pointer(vocabulary.ends, np.int64)[entry + 1]


_SIZE = VOCABULARY.itemsize


class Vocabularies:
    """Owns a hash table for each of some columns. A new one grows, from the blank: code 0."""

    def __init__(self, wanted: Sequence[bool]) -> None:
        self._owned = memory.Owned(sum(wanted), VOCABULARY, ("slots", "hashes", "ends", "text"))
        self._records = self._owned.records
        own = itertools.count(self._owned.address, _SIZE)
        #: Each column's table, or 0.
        self.addresses = [next(own) if is_wanted else 0 for is_wanted in wanted]
        self._held: list[np.ndarray] = []
        if len(self._records):
            self._records["find"] = _find.address
            self._records["on_miss"] = _add.address
            self._add(self._owned.address, len(self._records), [""])

    @staticmethod
    def _add(address: int, count: int, keys: Sequence[str]) -> np.ndarray:
        encoded = list(map(str.encode, keys))
        text = np.frombuffer(b"".join(encoded), np.uint8)
        ends = np.fromiter(itertools.accumulate(map(len, encoded), initial=0), np.int64)
        entries = np.empty(len(keys), np.int64)
        _add_all(address, count, address_of(text), ends, entries)
        return entries

    def fix(
        self, column: int, codes: Mapping[str, int], unseen: int, ignore_case: bool, respell: Any
    ) -> None:
        """Make a new table map keys to codes; the key ``""`` gives the code for missing.

        ``respell`` is None, or the step for a second look at other text and its two arrays.
        """
        address = self.addresses[column]
        fields = self._records[(address - self._owned.address) // _SIZE]
        fields["capitals"] = 0x20 * _BYTES * ignore_case
        entries = self._add(address, 1, list(codes))
        self._held.append(np.empty(fields["size"], np.int32))
        self._held[-1][entries] = list(codes.values())
        fields["codes"] = address_of(self._held[-1])
        fields["missing"] = codes[""]
        fields["unseen"] = unseen
        fields["on_miss"] = 0
        if respell:
            fields["on_miss"], ends, text = respell
            fields["fold_ends"] = address_of(ends)
            fields["fold_text"] = address_of(text)
            self._held += [ends, text]

    def sizes(self) -> list[int]:
        """Count each column's entries, without the blank."""
        own = iter(self._records["size"].tolist())
        return [address and next(own) - 1 for address in self.addresses]

    def entries(self) -> tuple[np.ndarray, np.ndarray]:
        """Copy those entries out in turn, as the offsets and bytes of Arrow's large strings."""
        ends = np.zeros(sum(self._records["size"].tolist()) - len(self._records) + 1, np.int64)
        text = np.empty(sum(self._records["bytes"].tolist()), np.uint8)
        _copy_entries(self._owned.address, len(self._records), ends, text)
        return ends, text
