"""The CPU engine's layout, scored on the GPU."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numba import cuda

from fastcmb.columns.arrays import to_arrow
from fastcmb.columns.binner import Binner
from fastcmb.columns.device import DeviceColumn
from fastcmb.columns.features import Feature
from fastcmb.columns.frames import Frame, rows_of
from fastcmb.kernels.cuda.memory import SIMULATED, THREADS, address_on_device
from fastcmb.kernels.cuda.score import DEPTH, MOST_SLOTS, score_rows
from fastcmb.table.gpu import staging
from fastcmb.table.gpu.staging import Buffer, source_of, to_device
from fastcmb.table.layout import Layout

_MOST_BLOCKS = 2 if SIMULATED else 4096  # each block copies the table once, then strides the rows


def _count_gaps(feature: Feature, values: np.ndarray) -> tuple[int, int]:
    """Count the missing and the unseen among what `Binner.values` gave."""
    if feature.cuts is not None:
        return np.isnan(values).sum(), 0
    return (values == feature.missing_bin).sum(), (values > feature.missing_bin).sum()


class GpuEngine:
    """Scores frames from the host, and columns that are already on the device."""

    def __init__(self, binner: Binner, layout: Layout) -> None:
        self._binner = binner
        self._outputs = layout.values.shape[1]
        axes = layout.axes.copy()
        is_read_again = axes["slot"] >= MOST_SLOTS
        axes["reads"][is_read_again] = 1
        axes["slot"][is_read_again] = 0
        arrays = (*binner.layout, layout.terms, axes, layout.maps, layout.values.ravel())
        self._layout = list(map(to_device, arrays))
        self._idle: list[list[Buffer]] = []

    def _launch(
        self, records: list[np.ndarray], rows: int, logistic: bool, out: int, stream: Any = 0
    ) -> Any:
        """Start the kernel; return what must stay alive until it ends."""
        sources = staging.sources_to_device(records, stream)
        if rows:
            blocks = min(-(-rows // (THREADS * DEPTH)), _MOST_BLOCKS)
            launch = score_rows[blocks, THREADS, stream]
            launch(sources, *self._layout, self._outputs, rows, logistic, out)
        return sources

    def score(
        self, frame: Frame, out: np.ndarray, logistic: bool, n_jobs: int | None, gaps: bool = False
    ) -> list[np.ndarray]:
        """Do what `Engine.score` does. The CPU's readers fill the pinned buffers."""
        features = self._binner.features
        outputs = self._outputs
        width = len(features)
        step = staging.window_rows(width + outputs)
        (frame,) = self._binner.typed([frame], n_jobs)
        counts = []

        def job(start: int, buffer: Buffer) -> Callable[[], Any]:
            part = rows_of(frame, start, min(start + step, frame.num_rows))
            rows = part.num_rows
            results = slice(width * step, width * step + outputs * rows)
            values = self._binner.values([part], n_jobs, buffer.host[: width * rows])
            if gaps and features:
                counts.append(np.array(list(map(_count_gaps, features, values))))
            records = list(map(source_of, buffer.send(width, rows), (f.n_bins for f in features)))
            target = address_on_device(buffer.device) + 8 * results.start
            alive = self._launch(records, rows, logistic, target, buffer.stream)
            buffer.device[results].copy_to_host(buffer.host[results], buffer.stream)

            def collect(_alive: Any = alive) -> None:
                np.copyto(out[start : start + rows].reshape(-1), buffer.host[results])

            return collect

        try:
            buffers = self._idle.pop()
        except IndexError:
            buffers = [Buffer((width + outputs) * step) for _ in range(2)]
        list(staging.overlapped(buffers, job, range(0, frame.num_rows, step)))
        self._idle.append(buffers)
        return counts

    def score_in_place(
        self, frames: Iterable[Sequence[DeviceColumn]], rows: int, out: Any, logistic: bool
    ) -> Any:
        """Score device columns into ``out`` or a new device array."""
        (columns,) = frames
        if times := [spec.name for spec in self._binner.specs if spec.unit]:
            raise TypeError(f"column {times[0]!r} holds times, so it must be on the host")
        shape = (rows,) if self._outputs == 1 else (rows, self._outputs)
        if out is None:
            out = cuda.device_array(shape, np.float64)
            target = address_on_device(out) if rows else 0
        else:
            about = getattr(out, "__cuda_array_interface__", {})
            contiguous = about.get("strides") in (None, (8 * self._outputs, 8)[: len(shape)])
            fits = (about.get("shape"), about.get("typestr")) == (shape, "<f8")
            if not (fits and contiguous) or about["data"][1]:
                raise ValueError(
                    f"out must be a writable, contiguous float64 device array of shape {shape}"
                )
            target = about["data"][0]
        records = []
        lookups = []
        for feature, column in zip(self._binner.features, columns, strict=True):
            is_coded = feature.cuts is None
            values = [False, True] if column.dtype.kind == "b" and is_coded else column.values
            if is_coded != (values is not None):
                form = "a pair of codes and their values" if is_coded else "an array of numbers"
                raise TypeError(f"column {feature.name!r} must be {form}")
            if values is None:
                records.append(source_of(column))
                continue
            entries = pa.table([to_arrow(values, feature.name)], [feature.name])
            (bins,) = Binner([feature]).bins([entries], 1)
            lookups.append(to_device(np.append(bins, 0), dtype=np.int32))
            records.append(source_of(column, len(bins), address_on_device(lookups[-1])))
        cuda.synchronize()  # the columns may still be in the making on another library's stream
        alive = self._launch(records, rows, logistic, target)
        cuda.synchronize()
        del alive
        return out
