"""Find the rows that are alike in every feature."""

import numpy as np

from fastcmb.kernels.bins import BINNER, read_values
from fastcmb.kernels.cursor import next_block, open_cursor
from fastcmb.kernels.jit import kernel
from fastcmb.kernels.lanes import LANES, load, store, where
from fastcmb.kernels.memory import copy_into, fill_bytes, pointer, prefetch, record
from fastcmb.kernels.vocabulary import GOLDEN

_AHEAD = 24  # rows, so that a slot is in cache by the time it is needed


@kernel
def hash_rows(cursor_at: int, binner_at: int, out: np.ndarray, first_row: int) -> None:
    """Write a 64-bit hash of what `value_rows` gives for each row to ``1 x rows``."""
    cursor = open_cursor(cursor_at)
    binner = record(binner_at, BINNER, 0)
    values = pointer(cursor.weights, np.float64)
    words = pointer(cursor.weights, np.int64)
    hashes = pointer(cursor.groups, np.int64)
    while next_block(cursor):
        fill_bytes(cursor.groups, 0, 8 * (cursor.count + LANES))
        for j in range(cursor.n_columns):
            read_values(cursor, binner, j)
            for i in range(0, cursor.count, LANES):
                x = load(values, i)
                store(values, i, where(x != x, np.nan, x + 0.0))  # one NaN, and one zero
                word = load(words, i)
                mixed = (load(hashes, i) + (word ^ word >> 32) + 1) * GOLDEN
                store(hashes, i, mixed ^ mixed >> 29)
        copy_into(out[0], first_row + cursor.done, cursor.groups, cursor.count)


@kernel
def _number(hashes: np.ndarray, slots: np.ndarray, numbers: np.ndarray, firsts: np.ndarray) -> int:
    mask = len(slots) - 1
    found = 0
    for i in range(len(hashes)):
        if i + _AHEAD < len(hashes):
            prefetch(slots.ctypes.data + 4 * (hashes[i + _AHEAD] & mask))
        slot = hashes[i] & mask
        while slots[slot] and hashes[slots[slot] - 1] != hashes[i]:
            slot = slot + 1 & mask
        if slots[slot]:
            numbers[i] = numbers[slots[slot] - 1]
        else:
            slots[slot] = i + 1
            numbers[i] = found
            firsts[found] = i
            found += 1
    return found


def number_hashes(hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's number among the distinct hashes, in the order met, and their firsts."""
    if len(hashes) >= 2**31:
        raise ValueError(f"at most {2**31 - 1:,} rows can be compared, not {len(hashes):,}")
    slots = np.zeros(2 << len(hashes).bit_length(), np.int32)
    numbers = np.empty(len(hashes), np.int32)
    firsts = np.empty(len(hashes), np.int32)
    return numbers, firsts[: _number(hashes, slots, numbers, firsts)]


def scrambled(hashes: np.ndarray, seed: int) -> np.ndarray:
    """Give each hash a random 64-bit number, which is the same wherever its row stands."""
    factor = np.random.default_rng(seed).integers(2**63, dtype=np.uint64) * np.uint64(2) + 1
    return hashes.view(np.uint64) * factor


def lottery(hashes: np.ndarray, seed: int) -> np.ndarray:
    """Return the better half of `scrambled`, as a 32-bit number."""
    return (scrambled(hashes, seed) >> np.uint64(32)).astype(np.uint32)


def draw(hashes: np.ndarray, size: int, seed: int) -> np.ndarray:
    """Return the positions of about ``size`` hashes, drawn by `lottery`."""
    if len(hashes) <= size:
        return np.arange(len(hashes))
    return np.flatnonzero(lottery(hashes, seed) < 2**32 * size // len(hashes))
