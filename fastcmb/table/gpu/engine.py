"""The CPU engine's layout, scored on the GPU."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numba import cuda

from fastcmb.columns.arrays import to_arrow
from fastcmb.columns.device import DeviceColumn
from fastcmb.columns.frames import Frame
from fastcmb.columns.scanner import rows_of
from fastcmb.kernels.cuda.memory import SIMULATED, THREADS, address_on_device
from fastcmb.kernels.cuda.score import DEPTH, MOST_SLOTS, score_rows
from fastcmb.table.engine import Engine
from fastcmb.table.gpu.staging import (
    Buffer,
    describe,
    overlapped,
    sources_to_device,
    to_device,
    window_rows,
)

_MOST_BLOCKS = 2 if SIMULATED else 4096  # each block copies the table once, then strides the rows


class GpuEngine:
    """Scores frames from the host, and columns that are already on the device."""

    def __init__(self, engine: Engine) -> None:
        layout, self._engine = engine.layout, engine
        if np.count_nonzero(layout.features["slot"] >= 0) > MOST_SLOTS:
            raise ValueError(
                f"the GPU scores tables with at most {MOST_SLOTS} features in pair terms"
            )
        self._layout = [
            to_device(array)
            for array in (layout.features, layout.pairs, layout.numbers, layout.points.ravel())
        ]
        self._idle: list[list[Buffer]] = []

    def _launch(
        self, records: list[tuple[int, ...]], rows: int, logistic: bool, out: int, stream: Any = 0
    ) -> Any:
        """Start the kernel; return what must stay alive until it ends."""
        sources = sources_to_device(records, stream)
        if rows:
            blocks = min(-(-rows // (THREADS * DEPTH)), _MOST_BLOCKS)
            score_rows[blocks, THREADS, stream](
                sources, *self._layout, self._engine.outputs, rows, logistic, out
            )
        return sources

    def score(
        self,
        frame: Frame,
        out: np.ndarray,
        logistic: bool,
        n_jobs: int | None,
        gaps: np.ndarray | None = None,
    ) -> None:
        """Do what `Engine.score` does. The CPU's readers fill the pinned buffers."""
        features, outputs = self._engine.features, self._engine.outputs
        width, step = len(features), window_rows(len(features) + outputs)

        def job(start: int, buffer: Buffer) -> Callable[[], Any]:
            part = rows_of(frame, start, min(start + step, frame.num_rows))
            rows, results = (
                part.num_rows,
                slice(width * step, width * step + outputs * part.num_rows),
            )
            values = self._engine.values(
                part, n_jobs, buffer.host[: width * rows].reshape(width, rows)
            )
            if gaps is not None:
                for counts, feature, row in zip(gaps, features, values, strict=True):
                    counts += (
                        [np.isnan(row).sum(), 0]
                        if feature.cuts is not None
                        else [(row == feature.missing_bin + i).sum() for i in (0, 1)]
                    )
            records = [
                describe(column, feature.n_bins)
                for column, feature in zip(buffer.send(width, rows), features, strict=True)
            ]
            alive = self._launch(
                records,
                rows,
                logistic,
                address_on_device(buffer.device) + 8 * results.start,
                buffer.stream,
            )
            buffer.device[results].copy_to_host(buffer.host[results], buffer.stream)
            return lambda _=alive: np.copyto(
                out[start : start + rows].reshape(-1), buffer.host[results]
            )  # type: ignore[misc]

        try:
            buffers = self._idle.pop()
        except IndexError:
            buffers = [Buffer((width + outputs) * step) for _ in range(2)]
        list(
            overlapped(
                buffers, (functools.partial(job, start) for start in range(0, frame.num_rows, step))
            )
        )
        self._idle.append(buffers)

    def score_in_place(
        self, frames: Iterable[Sequence[DeviceColumn]], rows: int, out: Any, logistic: bool
    ) -> Any:
        """Score device columns into ``out`` or a new device array."""
        (columns,), shape = (
            frames,
            (rows,) if self._engine.outputs == 1 else (rows, self._engine.outputs),
        )
        if out is None:
            out = cuda.device_array(shape, np.float64)
            target = address_on_device(out) if rows else 0
        else:
            about = getattr(out, "__cuda_array_interface__", {})
            contiguous = about.get("strides") in (None, (8 * self._engine.outputs, 8)[: len(shape)])
            if (
                (about.get("shape"), about.get("typestr")) != (shape, "<f8")
                or about["data"][1]
                or not contiguous
            ):
                raise ValueError(
                    f"out must be a writable, contiguous float64 device array of shape {shape}"
                )
            target = about["data"][0]
        records, lookups = [], []
        for feature, column in zip(self._engine.features, columns, strict=True):
            values = (
                [False, True]
                if column.dtype.kind == "b" and feature.cuts is None
                else column.values
            )
            if feature.unit or (feature.cuts is None) != (values is not None):
                form = (
                    "on the host, since it holds times"
                    if feature.unit
                    else "a pair of codes and their values"
                    if feature.cuts is None
                    else "an array of numbers"
                )
                raise TypeError(f"column {feature.name!r} must be {form}")
            if values is None:
                records.append(describe(column))
                continue
            bins = Engine([feature]).bins(
                pa.table([to_arrow(values, feature.name)], [feature.name]), 1
            )[0]
            lookups.append(to_device(np.append(bins, 0), dtype=np.int32))
            records.append(describe(column, len(bins), address_on_device(lookups[-1])))
        cuda.synchronize()  # the columns may still be in the making on another library's stream
        alive = self._launch(records, rows, logistic, target)
        cuda.synchronize()
        del alive
        return out
