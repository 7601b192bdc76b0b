"""A hash table from text to a code: fixed when scoring, growing when fitting."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from fastcmb.kernels.jit import inline, inner, kernel
from fastcmb.kernels.memory import (
    Owned,
    Record,
    address_of,
    copy_bytes,
    fill_bytes,
    layout,
    peek,
    pointer,
    record,
    reserve,
)

#: Entry ``i`` is ``text[ends[i]:ends[i + 1]]``. With ``codes``, the table is fixed, ignores outer
#: spaces, and gives ``codes[i]`` or ``unseen``. Without, it adds what it lacks and gives ``i``.
#: ``folds`` is 0x20 in every byte if ASCII letter case is ignored.
VOCABULARY = layout("slots hashes ends text size bytes mask codes folds missing unseen")

GOLDEN = 0x9E3779B97F4A7C15 - (1 << 64)
_BYTES = 0x0101010101010101


@intrinsic
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """Return ``a * b + c`` modulo 2**64; Numba's operators promise LLVM never to overflow."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.add(builder.mul(args[0], args[1]), args[2])

    return types.int64(types.int64, types.int64, types.int64), build


@inline
def _word(text: int, at: int, length: int, folds: int) -> int:
    """Pack up to eight bytes, never past the text's end, and lower their ASCII capitals."""
    if length >= 8:
        word = peek(text + (at if at + 8 <= length else length - 8), np.int64)
    elif length >= 4:
        word = np.int64(peek(text, np.uint32)) | np.int64(peek(text + length - 4, np.uint32)) << 32
    else:
        word = np.int64(peek(text, np.uint8)) | np.int64(peek(text + length - 1, np.uint8)) << 8
        word |= np.int64(peek(text + (length >> 1), np.uint8)) << 16
    low = word & 0x7F * _BYTES
    capitals = (
        multiply_add(0x80 - 0x41, _BYTES, low) & ~multiply_add(0x80 - 0x5B, _BYTES, low) & ~word
    )
    return word | (capitals >> 2 & folds)


@inline
def trimmed(text: int, length: int) -> tuple[int, int]:
    """Return the address and length of a text without its outer spaces."""
    while length and peek(text + length - 1, np.uint8) == 32:
        length -= 1
    while length and peek(text, np.uint8) == 32:
        text, length = text + 1, length - 1
    return text, length


@inline
def _place(vocabulary: Record, entry: int) -> None:
    slots = pointer(vocabulary.slots, np.int32)
    slot = pointer(vocabulary.hashes, np.int64)[entry] & vocabulary.mask
    while slots[slot]:
        slot = slot + 1 & vocabulary.mask
    slots[slot] = entry + 1


@inner
def _add(vocabulary: Record, text: int, length: int, hashed: int) -> int:
    entry = vocabulary.size
    vocabulary.ends = reserve(vocabulary.ends, 8 * entry + 16)
    vocabulary.hashes = reserve(vocabulary.hashes, 8 * entry + 8)
    ends = pointer(vocabulary.ends, np.int64)
    vocabulary.text = reserve(vocabulary.text, ends[entry] + length)
    copy_bytes(vocabulary.text + ends[entry], text, length)
    ends[entry + 1] = vocabulary.bytes = ends[entry] + length
    pointer(vocabulary.hashes, np.int64)[entry] = hashed
    vocabulary.size += 1
    first = entry
    if 2 * vocabulary.size > vocabulary.mask:
        vocabulary.mask = 2 * vocabulary.mask + 1 | 63
        vocabulary.slots = reserve(vocabulary.slots, 4 * vocabulary.mask + 4)
        fill_bytes(vocabulary.slots, 0, 4 * vocabulary.mask + 4)
        first = 0
    for placed in range(first, entry + 1):
        _place(vocabulary, placed)
    return entry


@inner
def find(vocabulary: Record, text: int, length: int) -> int:
    """Return the code of the ``length`` bytes at ``text``."""
    if vocabulary.codes:
        text, length = trimmed(text, length)
    folds, hashed = vocabulary.folds, length
    for at in range(0, length, 8):
        hashed = multiply_add(hashed ^ _word(text, at, length, folds), GOLDEN, 0)
        hashed ^= hashed >> 32
    hashed = multiply_add(hashed, GOLDEN, 0) >> 24
    slots, ends = pointer(vocabulary.slots, np.int32), pointer(vocabulary.ends, np.int64)
    slot = hashed & vocabulary.mask
    while vocabulary.size and slots[slot]:
        entry = slots[slot] - 1
        if ends[entry + 1] - ends[entry] == length:
            known, at = vocabulary.text + ends[entry], 0
            while at < length and _word(text, at, length, folds) == _word(known, at, length, folds):
                at += 8
            if at >= length:
                return pointer(vocabulary.codes, np.int32)[entry] if vocabulary.codes else entry
        slot = slot + 1 & vocabulary.mask
    return vocabulary.unseen if vocabulary.codes else _add(vocabulary, text, length, hashed)


@kernel
def _start(address: int, count: int) -> None:
    for j in range(count):
        find(record(address, VOCABULARY, j), address, np.int64(0))


@kernel
def _add_all(address: int, text: int, ends: int, count: int) -> int:
    """Add keys to a vocabulary, and return its size."""
    vocabulary, bounds = record(address, VOCABULARY, 0), pointer(ends, np.int64)
    for i in range(count):
        find(vocabulary, text + bounds[i], bounds[i + 1] - bounds[i])
    return vocabulary.size


@kernel
def _copy_entries(address: int, count: int, ends_at: int, text: int) -> None:
    ends, done = pointer(ends_at, np.int64), 0
    for j in range(count):
        vocabulary, start = record(address, VOCABULARY, j), ends[done]
        copy_bytes(text + start, vocabulary.text, vocabulary.bytes)
        for entry in range(1, vocabulary.size):
            done += 1
            ends[done] = start + pointer(vocabulary.ends, np.int64)[entry + 1]


class Vocabularies:
    """Owns a hash table for each of some columns. A new one grows, from the blank: code 0."""

    def __init__(self, wanted: Sequence[bool]) -> None:
        self._owned = Owned(sum(wanted), VOCABULARY, 4)
        self._records, self._address = self._owned.records, self._owned.address
        own = itertools.count(self._address, VOCABULARY.itemsize)
        #: Each column's table, or 0.
        self.addresses = [next(own) if is_wanted else 0 for is_wanted in wanted]
        self._codes: list[np.ndarray] = []
        _start(self._address, len(self._records))

    def fix(self, column: int, codes: Mapping[str, int], unseen: int, ignore_case: bool) -> None:
        """Make a new table map keys to codes; the key ``""`` gives the code for missing."""
        address, codes = self.addresses[column], {"": codes[""], **codes}
        fields = self._records[(address - self._address) // VOCABULARY.itemsize]
        fields["folds"] = 0x20 * _BYTES * ignore_case
        keys = list(map(str.encode, codes))
        text = np.frombuffer(b"".join(keys), np.uint8)
        ends = np.fromiter(itertools.accumulate(map(len, keys), initial=0), np.int64)
        if _add_all(address, address_of(text), address_of(ends), len(keys)) != len(keys):
            raise ValueError("two keys of a vocabulary differ only in letter case")
        self._codes.append(np.fromiter(codes.values(), np.int32))
        fields["codes"] = address_of(self._codes[-1])
        fields["missing"], fields["unseen"] = codes[""], unseen

    def sizes(self) -> list[int]:
        """Count each column's entries, without the blank."""
        own = iter(self._records["size"].tolist())
        return [address and next(own) - 1 for address in self.addresses]

    def entries(self) -> tuple[np.ndarray, np.ndarray]:
        """Copy those entries out in turn, as the offsets and bytes of Arrow's large strings."""
        ends = np.zeros(sum(self._records["size"].tolist()) - len(self._records) + 1, np.int64)
        text = np.empty(sum(self._records["bytes"].tolist()), np.uint8)
        _copy_entries(self._address, len(self._records), address_of(ends), address_of(text))
        return ends, text
