"""Stream host rows through pinned buffers, so that copies overlap the kernels."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import numpy as np
from numba import cuda

from fastcmb.columns.device import DeviceColumn
from fastcmb.kernels.cuda.memory import SIMULATED, SOURCE, address_on_device
from fastcmb.kernels.memory import filled

Result = TypeVar("Result")

_WINDOW_CELLS = 256 if SIMULATED else 1 << 22


# Numba warns of every small launch, but the number of rows is the caller's to choose.
warnings.filterwarnings("ignore", r"(?s).*Grid size \d+ will likely result in GPU under-util")


def window_rows(width: int) -> int:
    """Return how many rows of ``width`` values travel together."""
    return max(_WINDOW_CELLS // max(width, 1), 16)


def source_of(column: DeviceColumn, size: int = 0, lookup: int = 0, base: int = 0) -> np.ndarray:
    """Return a column's `SOURCE` record."""
    where = {"address": column.address, "stored": column.stored, "stride": column.stride}
    return filled(SOURCE, **where, lookup=lookup, size=size, base=base)


def to_device(values: Any, stream: Any = 0, dtype: Any = None) -> Any:
    """Copy an array to the device; an empty one keeps its type."""
    array = np.ascontiguousarray(np.array(values, dtype))
    if not array.size:
        return cuda.device_array(array.shape, array.dtype)
    return cuda.to_device(array, stream)


def sources_to_device(records: list[np.ndarray], stream: Any = 0) -> Any:
    """Copy `SOURCE` records to the device."""
    return to_device(np.concatenate([np.zeros(0, SOURCE), *records]), stream)


class Buffer:
    """A pinned float64 buffer, its twin on the device, and the stream that works on them."""

    def __init__(self, cells: int) -> None:
        self.stream = cuda.stream()
        self.host = cuda.pinned_array(cells, np.float64)
        self.device = cuda.device_array(cells, np.float64)

    def send(self, width: int, rows: int) -> list[DeviceColumn]:
        """Start copying the ``width x rows`` matrix at the buffer's start; describe its columns."""
        if width:
            self.device[: width * rows].copy_to_device(self.host[: width * rows], self.stream)
        start = address_on_device(self.device)
        return [DeviceColumn(start + 8 * rows * j, self.host.dtype, 8, rows) for j in range(width)]


def overlapped(
    buffers: list[Buffer],
    job: Callable[[Any, Buffer], Callable[[], Result]],
    windows: Iterable[Any],
) -> Iterator[Result]:
    """Start a job on each window in a free buffer; once it is idle, call what the job returned."""
    pending: list[tuple[Buffer, Callable[[], Result]]] = []

    def finish() -> Result:
        buffer, collect = pending.pop(0)
        buffer.stream.synchronize()
        return collect()

    try:
        for turn, window in enumerate(windows):
            if len(pending) == len(buffers):
                yield finish()
            buffer = buffers[turn % len(buffers)]
            pending.append((buffer, job(window, buffer)))
        while pending:
            yield finish()
    finally:
        for buffer in buffers:
            buffer.stream.synchronize()
