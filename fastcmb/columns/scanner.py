"""Hand frames to the kernels."""

import ctypes
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from fastcmb.columns import storage
from fastcmb.columns.frames import Frame, Matrix
from fastcmb.columns.storage import Reading
from fastcmb.kernels import threads
from fastcmb.kernels.codes import READER, READER_BUFFERS
from fastcmb.kernels.cursor import ARROW_ARRAY, BLOCK, COLUMN, PLACE, SCRATCH
from fastcmb.kernels.memory import Owned, address_of
from fastcmb.kernels.vocabulary import Vocabularies

_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
_SCRATCH_BYTES = 8 * BLOCK + 320  # room for a last vector, and off the previous one's cache sets
_N_PLACE, _N_SCRATCH = len(PLACE.split()), len(SCRATCH.split())
_TASK_CELLS = 1 << 23  # a few milliseconds, so that Ctrl-C is prompt and threads stay level
_THREAD_CELLS = 1 << 19  # less work than this is done before a thread would wake
_CACHED_BYTES = 1 << 19  # of a matrix in row order, which each column reads again

#: Tells frames apart, since one may reuse the addresses of another's dictionaries.
new_epoch = itertools.count(1).__next__


def divide(rows: int, width: int, n_jobs: int | None) -> tuple[list[tuple[int, int]], int]:
    """Cut rows of ``width`` cells into ranges, and say how many threads they are worth."""
    cells = rows * width
    if cells < 2 * _THREAD_CELLS:
        return [(0, rows)], 1
    count = min(threads.thread_count(n_jobs), cells // _THREAD_CELLS)
    task = max(_TASK_CELLS, min(width << 15, _TASK_CELLS << 3))
    return threads.split(rows, count * -(-cells // (count * task))), count


def rows_of(frame: Frame, start: int, stop: int) -> Frame:
    """Slice a frame, unless the range is all of it."""
    return frame if stop - start == frame.num_rows else frame.slice(start, stop - start)


def parts_of(frame: Frame, step: int) -> Iterator[Frame]:
    """Slice a frame into runs of rows. Arrow would overrun the end of one without columns."""
    for start in range(0, frame.num_rows, step):
        yield rows_of(frame, start, min(start + step, frame.num_rows))


class Columns:
    """How to read certain columns, and their records in recent schemas. Threads may share it."""

    def __init__(self, readings: Sequence[Reading]) -> None:
        self.readings = readings
        self._recent: list[tuple[pa.Schema, bytes, list[int]]] = []

    def describe(self, schema: pa.Schema) -> tuple[bytes, list[int]]:
        """Return a schema's `COLUMN` records, and the columns that must first be converted."""
        for known, records, awkward in self._recent:
            if known.equals(schema):
                return records, awkward
        described = list(map(storage.describe, self.readings, schema.types))
        found = b"".join(described), [j for j, own in enumerate(described) if not own]
        self._recent = [(schema, *found), *self._recent[:7]]
        return found


class Scanner:
    """A cursor over certain columns, with its scratch memory. One thread uses it at a time."""

    def __init__(self, columns: Columns, vocabularies: Vocabularies) -> None:
        self._columns, readings = columns, columns.readings
        self._vocabularies = vocabularies  # the readers hold only their addresses
        self._readers = Owned(len(readings), READER, READER_BUFFERS)
        self._readers.records["vocabulary"] = vocabularies.addresses
        self._scratch = np.zeros(_N_SCRATCH * _SCRATCH_BYTES + ARROW_ARRAY.itemsize + 64, np.uint8)
        start = address_of(self._scratch) + 63 & -64
        buffers = range(start, start + (_N_SCRATCH + 1) * _SCRATCH_BYTES, _SCRATCH_BYTES)
        cursor = np.array([*[0] * _N_PLACE, len(readings), self._readers.address, *buffers])
        self._place, self.address = cursor[:_N_PLACE], address_of(cursor)
        self._matrix: tuple[Any, Any] = None, None
        self._bound: tuple[bytes | None, Any, int] = None, None, 0

    def run(self, kernel: Callable[..., Any], frame: Frame, epoch: int, *arguments: Any) -> Any:
        """Call ``kernel(cursor, *arguments)`` on a frame that holds just the columns, in order."""
        if isinstance(frame, Matrix) and (found := self._bind_matrix(frame)):
            _, columns, block = found
            self._place[:] = (
                0,
                address_of(frame.array),
                columns,
                block,
                epoch,
                frame.num_rows,
                0,
                0,
                0,
            )
            return kernel(self.address, *arguments)
        records, awkward = self._columns.describe(frame.schema)
        while awkward:
            readings = self._columns.readings
            arrays = [frame.column(j) for j in range(len(readings))]
            for j in awkward:
                arrays[j] = storage.convert(readings[j], arrays[j])
            frame, epoch = pa.Table.from_arrays(arrays, frame.schema.names), new_epoch()
            records, awkward = self._columns.describe(frame.schema)
        if records is not self._bound[0]:
            own = np.frombuffer(bytearray(records), np.int64)  # the kernel writes to them
            self._bound = records, own, address_of(own)
        capsule = frame.__arrow_c_stream__()  # owns the stream until the kernel returns
        stream = _capsule_pointer(capsule, b"arrow_array_stream")
        self._place[:] = stream, 0, self._bound[2], BLOCK, epoch, 0, 0, 0, 0
        return kernel(self.address, *arguments)

    def _bind_matrix(self, matrix: Matrix) -> tuple[np.ndarray, int, int] | None:
        """Return a matrix's columns, their address and its block; None if some need converting."""
        key = matrix.array.dtype, matrix.array.strides, matrix.positions
        if key != self._matrix[0]:
            records, awkward = self._columns.describe(matrix.schema)
            self._matrix = key, None
            if not awkward:
                own, (down, across) = np.frombuffer(bytearray(records), COLUMN)[::2], key[1]
                own["data"], own["stride"] = [across * j for j in matrix.positions], down
                block = min(max(_CACHED_BYTES // max(abs(down), 1) // 64 * 64, 128), BLOCK)
                self._matrix = key, (own, address_of(own), block)
        return self._matrix[1]
