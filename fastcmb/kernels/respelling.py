"""A second look at text that is no known category: fold its letters, and then its zeros."""

import numpy as np

from fastcmb.kernels.jit import inner, run_step, step
from fastcmb.kernels.memory import Record, copy_bytes, pointer, stack_bytes
from fastcmb.kernels.vocabulary import VOCABULARY, trimmed

#: The longest folded text, in bytes. Longer text matches only as it was spelled in training.
_ROOM = 8192
_MINUS, _POINT, _ZERO, _NINE = b"-.09"


@inner
def _fold(vocabulary: Record, text_at: int, length: int, out: int) -> int:
    """Write each character's folded form; return the length, or -1 if there is no room."""
    ends = pointer(vocabulary.fold_ends, np.int32)
    text = pointer(text_at, np.uint8)
    at = written = 0
    while at < length:
        lead = int(text[at])
        size = 1 + (lead >= 0xC0) + (lead >= 0xE0)
        source = text_at + at
        if (0x80 <= lead < 0xC0) | (lead >= 0xF0) | (at + size > length):  # not in the table
            size = folded = 1
        else:
            point = lead if size == 1 else lead & 0x7F >> size
            for i in range(1, size):
                point = point << 6 | text[at + i] & 0x3F
            source = vocabulary.fold_text + ends[point]
            folded = ends[point + 1] - ends[point]
        if written + folded > _ROOM:
            return -1
        copy_bytes(out + written, source, folded)
        at += size
        written += folded
    return written


@inner
def _without_zeros(text_at: int, length: int) -> tuple[int, int]:
    """Drop the zeros that pad a plain number, in place; other text gets the length -1."""
    text = pointer(text_at, np.uint8)
    sign = first = int(length > 0 and text[0] == _MINUS)
    point = length
    for at in range(first, length):
        if (text[at] == _POINT) & (point == length) & (first < at < length - 1):
            point = at
        elif not _ZERO <= text[at] <= _NINE:
            return text_at, -1
    while length > point and text[length - 1] <= _ZERO:  # zeros, and then the point itself
        length -= 1
    while first < point - 1 and text[first] == _ZERO:
        first += 1
    if sign:
        text[first - 1] = _MINUS
    return text_at + first - sign, length - first + sign


@step(VOCABULARY)
def respell(vocabulary: Record, text: int, length: int, _hashed: int) -> int:
    """Return the code of a text's key; see ``fastcmb.columns.spelling``."""
    is_plain = length > 0 and pointer(text, np.uint8)[0] > _NINE
    at = 0
    while is_plain and at < length:
        is_plain = 32 <= pointer(text, np.uint8)[at] < 128
        at += 1
    if is_plain:
        return vocabulary.unseen
    room = stack_bytes(_ROOM)
    folded = _fold(vocabulary, text, length, room)
    if folded < 0:
        return vocabulary.unseen
    key, size = trimmed(room, folded)
    code = run_step(vocabulary.find, vocabulary, key, size, 0)
    if code == vocabulary.unseen:
        number, digits = _without_zeros(key, size)
        if digits >= 0:
            return run_step(vocabulary.find, vocabulary, number, digits, 0)
    return code
