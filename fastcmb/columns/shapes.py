"""Group text by its shape, so that a grammar looks at each shape once and not at every cell."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

_NINES = bytes.maketrans(b"012345678", b"9" * 9)
_LONGEST = 64  # bytes; no number or date is longer
_PROBED = 8


def shape_of(text: str) -> bytes:
    """Write a text's shape: its bytes, with each digit as 9."""
    return text.encode().translate(_NINES)


def bytes_of(cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Return the offsets of plain or large strings, from 0, and their bytes."""
    _, offsets, text = cells.buffers()
    dtype = np.dtype(np.int64 if cells.type == pa.large_string() else np.int32)
    ends = np.frombuffer(offsets, dtype, len(cells) + 1, cells.offset * dtype.itemsize)
    return ends - ends[0], np.frombuffer(text or b"", np.uint8)[ends[0] : ends[-1]]


def strings_from(ends: np.ndarray, text: np.ndarray | bytes) -> pa.Array:
    """Make large strings from their offsets and bytes."""
    buffers = [None, pa.py_buffer(ends.astype(np.int64, copy=False)), pa.py_buffer(text)]
    return pa.Array.from_buffers(pa.large_string(), len(ends) - 1, buffers)


def by_shape(cells: pa.Array) -> Iterator[tuple[bytes, np.ndarray, np.ndarray]]:
    """Yield each shape that has a digit, its cells' positions, and their ``cells x bytes``."""
    if not len(cells):
        return
    ends, text = bytes_of(cells)
    shapes = strings_from(ends, text.tobytes().translate(_NINES)).view(pa.large_binary())
    encoded = shapes.dictionary_encode()
    codes = encoded.indices.to_numpy()
    order = np.argsort(codes.astype(np.min_scalar_type(len(encoded.dictionary))), kind="stable")
    stops = np.bincount(codes).cumsum().tolist()
    for shape, start, stop in zip(encoded.dictionary.to_pylist(), [0, *stops], stops, strict=False):
        if b"9" in shape and len(shape) <= _LONGEST:
            rows = order[start:stop]
            yield shape, rows, text[ends[rows, None] + np.arange(len(shape))]


def cast_all(cells: pa.Array, kind: pa.DataType) -> pa.Array | None:
    """Let Arrow parse the cells, or return None if it cannot parse them all."""
    try:
        if len(cells) > 100 * _PROBED:  # Arrow words an error for every cell before it fails
            cells[:_PROBED].cast(kind)
        return cells.cast(kind)
    except pa.ArrowInvalid:
        return None
