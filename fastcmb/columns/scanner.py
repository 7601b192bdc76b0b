"""Hand frames to the kernels."""

import ctypes
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fastcmb.columns import storage
from fastcmb.columns.frames import Frame, Matrix
from fastcmb.columns.spec import ColumnSpec
from fastcmb.kernels import threads
from fastcmb.kernels.cursor import BLOCK, COLUMN, CURSOR, READER, ROW, SCRATCH
from fastcmb.kernels.memory import Owned, address_of, aligned_zeros, filled
from fastcmb.kernels.numbers import open_values
from fastcmb.kernels.vocabulary import Vocabularies

_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
_SCRATCH_BYTES = 8 * BLOCK + 320  # room for a last vector, and off the previous one's cache sets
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


class Storage(NamedTuple):
    """How a frame holds its columns.

    ``records`` has each one's two `COLUMN` records. Those that are ``awkward`` must first be
    converted, by a `TextReader` if the frame ``has_text`` in place of numbers.
    """

    records: np.ndarray
    awkward: list[int]
    has_text: bool
    block: int = BLOCK


class Columns:
    """Certain columns, and how the last few kinds of frame held them. Threads may share it."""

    def __init__(self, specs: Sequence[ColumnSpec]) -> None:
        self.specs = specs
        self.sentinels = {j: np.array(own.sentinels) for j, own in enumerate(specs) if own.missing}
        self._recent: list[tuple[Any, Storage]] = []

    def storage_of(self, frame: Frame) -> Storage:
        """Describe a frame that holds just the columns, in order."""
        is_matrix = isinstance(frame, Matrix)
        key = frame.placing if is_matrix else frame.schema
        for known, found in self._recent:
            if type(known) is type(key) and known == key:
                return found
        found = self._describe(frame.schema)
        if is_matrix and not found.awkward:
            down, across = frame.array.strides
            found.records["data"][:, 0] = np.multiply(frame.positions, across)
            found.records["stride"][:, 0] = down
            rows = _CACHED_BYTES // max(abs(down), 1) // 64 * 64
            found = found._replace(block=min(max(rows, 128), BLOCK))
        self._recent = [(key, found), *self._recent[:7]]
        return found

    def _describe(self, schema: pa.Schema) -> Storage:
        described = list(map(storage.record_fields, self.specs, schema.types))
        records = np.zeros((len(described), 2), COLUMN)
        if awkward := [j for j, fields in enumerate(described) if fields is None]:
            return Storage(records, awkward, bool(storage.text_columns(self.specs, schema)))
        known: Any = described
        for name in {"multiplier", "divisor"}.union(*known) - {"entries"}:
            default = name in ("multiplier", "divisor")
            records[name][:, 0] = [fields.get(name, default) for fields in known]
        records["stored"][:, 1] = [fields.get("entries", 0) for fields in known]
        return Storage(records, [], False)


class Scanner:
    """A cursor over certain columns, with its scratch memory. One thread uses it at a time."""

    def __init__(self, columns: Columns, vocabularies: Vocabularies) -> None:
        self.columns = columns
        self.vocabularies = vocabularies  # the readers hold only their addresses
        self._readers = Owned(len(columns.specs), READER, ("spellings", "integers", "table"))
        self._readers.records["vocabulary"] = vocabularies.addresses
        for j, numbers in columns.sentinels.items():
            self._readers.records["sentinels"][j] = address_of(numbers)
            self._readers.records["n_sentinels"][j] = len(numbers)
        self._scratch = aligned_zeros(len(SCRATCH.split()) * _SCRATCH_BYTES)
        starts = itertools.count(address_of(self._scratch), _SCRATCH_BYTES)
        cursor = filled(
            CURSOR,
            n_columns=len(columns.specs),
            readers=self._readers.address,
            open_values=open_values.address,
            **dict(zip(SCRATCH.split(), starts, strict=False)),
        )
        self.address = address_of(cursor)
        self._cursor = cursor[0]
        self._held: Storage | None = None
        self.n_slots = 0

    def reserve(self, n_slots: int) -> None:
        """Give the cursor this many slots, each an int32 `ROW`."""
        self._slots = aligned_zeros(4 * ROW * n_slots)
        self._cursor["slots"] = address_of(self._slots)
        self.n_slots = n_slots

    def run(
        self, kernel: Callable[..., Any], frame: Frame, held: Storage, epoch: int, *arguments: Any
    ) -> Any:
        """Call ``kernel(cursor, *arguments)`` on a frame that is ``held`` so."""
        while held.awkward:
            specs = self.columns.specs
            arrays = [frame.column(j) for j in range(len(specs))]
            for j in held.awkward:
                arrays[j] = storage.convert(specs[j], arrays[j])
            frame = pa.Table.from_arrays(arrays, frame.schema.names)
            held = self.columns.storage_of(frame)
            epoch = new_epoch()
        cursor = self._cursor
        if held is not self._held:
            self._held = held
            self._records = held.records.copy()  # the kernel writes to them
            cursor["columns"] = address_of(self._records)
            cursor["block"] = held.block
            cursor["stream"] = cursor["base"] = 0
        if isinstance(frame, Matrix):
            cursor["base"] = address_of(frame.array)
            cursor["rows"] = len(frame.array)
        else:
            capsule = frame.__arrow_c_stream__()  # owns the stream until the kernel returns
            cursor["stream"] = _capsule_pointer(capsule, b"arrow_array_stream")
            cursor["rows"] = 0
            cursor["epoch"] = epoch
        return kernel(self.address, *arguments)
