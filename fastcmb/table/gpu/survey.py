"""CMB's pass over the training rows, on the GPU. It gives the same `Summary` as on the CPU."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from numba import cuda

from fastcmb.columns.arrays import to_arrow
from fastcmb.columns.device import DeviceColumn, device_column
from fastcmb.columns.frames import Source
from fastcmb.columns.labels import MOST_CLASSES, LabelCoder, read_weights, spellings_of
from fastcmb.columns.options import FeatureOptions
from fastcmb.columns.plan import Plan
from fastcmb.columns.sample import SAMPLE_ROWS
from fastcmb.columns.scanner import Columns, Scanner, new_epoch
from fastcmb.columns.spelling import spell
from fastcmb.columns.summary import Summary, combine
from fastcmb.columns.survey import Batch, batches_of
from fastcmb.kernels import sample
from fastcmb.kernels.memory import address_of
from fastcmb.kernels.tally import code_rows
from fastcmb.kernels.vocabulary import Vocabularies
from fastcmb.table.engine import Engine
from fastcmb.table.gpu.staging import (
    Buffer,
    overlapped,
    window_rows,
)
from fastcmb.table.gpu.tally import (
    Rows,
    extent_of,
    start_tally,
)
from fastcmb.table.parts import Feature


def _in_place(
    source: Source, names: list[str], y: Any, sample_weight: Any, options: FeatureOptions
) -> Rows:
    def given(column: Any, name: str) -> DeviceColumn:
        found = (
            next(iter(source.frames([column], None, True)))[0]
            if isinstance(column, str)
            else device_column(column, name)
        )
        if found.rows != source.rows:
            raise ValueError(
                f"X has {source.rows:,} rows but the length of {name} is {found.rows:,}"
            )
        return found

    readings, columns = [], []
    for name, column in zip(names, next(iter(source.frames(names, None, True))), strict=True):
        values = [False, True] if column.dtype.kind == "b" else column.values
        readings.append(options.reading(name, pa.float64() if values is None else pa.string()))
        if readings[-1].categories and values is None:
            raise TypeError(f"column {name!r} must be a pair of codes and their values")
        spelled = (
            None
            if values is None
            else pa.array(map(spell, to_arrow(values, name).to_pylist()), pa.large_string())
        )
        columns.append(dataclasses.replace(column, values=spelled))
    labels, weights = (
        given(y, "y"),
        None if sample_weight is None else given(sample_weight, "sample_weight"),
    )
    if weights and extent_of(weights, "sample_weight")[0] < 0:
        raise ValueError("sample_weight must be finite and not negative")
    if labels.dtype.kind == "f":
        raise TypeError(
            "labels on the GPU must be Booleans, integers, or a pair of codes and their values"
        )
    low, high = map(int, extent_of(labels, "y"))
    if labels.values is not None:
        if low < 0 or high >= len(labels.values):
            raise ValueError("y has missing labels: some codes are not among its values")
        return Rows(
            readings,
            columns,
            dataclasses.replace(labels, values=to_arrow(labels.values, "y").to_pylist()),
            weights,
        )
    if high - low >= MOST_CLASSES:
        raise ValueError(
            f"labels on the GPU must lie within {MOST_CLASSES} of each other; pass codes "
            "and their values"
        )
    classes = list(map(bool if labels.dtype.kind == "b" else int, range(low, high + 1)))
    return Rows(readings, columns, dataclasses.replace(labels, values=classes), weights, low)


def _stage(
    batch: Batch, options: FeatureOptions, coder: LabelCoder, n_jobs: int | None, buffer: Buffer
) -> Rows:
    """Read a window of host rows into a buffer, and send it to the device."""
    frame, rows, spellings = batch.frame, batch.frame.num_rows, []
    plan = Plan.of(frame.schema, options)
    readings = list(plan.columns.readings)
    numeric = [j for j, reading in enumerate(readings) if not reading.categories]
    order = [*numeric, *(j for j, reading in enumerate(readings) if reading.categories)]
    matrix, codes = (
        buffer.host[: (len(order) + 2) * rows].reshape(-1, rows),
        np.empty(rows, np.int32),
    )
    plain = [Feature(readings[j].name, "numeric", (), unit=readings[j].unit) for j in numeric]
    Engine(plain).values(frame.select(numeric), n_jobs, matrix[: len(numeric)])
    for j, row in zip(order[len(numeric) :], matrix[len(numeric) :], strict=False):
        vocabulary = Vocabularies([True])
        Scanner(Columns([readings[j]]), vocabulary).run(
            code_rows, frame.select([j]), new_epoch(), address_of(codes)
        )
        row[:] = codes
        spellings.append(spellings_of(vocabulary))
    matrix[-2], matrix[-1] = (
        coder.code(batch.labels),
        1 if batch.weights is None else read_weights(batch.weights),
    )
    *sent, labels, weights = buffer.send(len(matrix), rows)
    columns = {
        j: dataclasses.replace(column, values=values)
        for j, column, values in zip(order, sent, [None] * len(numeric) + spellings, strict=True)
    }
    labels = dataclasses.replace(labels, values=list(coder.labels))
    return Rows(
        readings,
        [columns[j] for j in range(len(order))],
        labels,
        None if batch.weights is None else weights,
        0,
        plan.untyped,
    )


def _windows(batches: Iterable[Batch], step: int) -> Iterator[Batch]:
    for batch in batches:
        for start in range(0, batch.frame.num_rows, step):
            yield Batch(
                *(
                    None if part is None else part.slice(start, step)
                    for part in (batch.frame, batch.labels, batch.weights)
                )
            )


def survey_on_gpu(
    source: Source,
    names: list[str],
    y: Any,
    sample_weight: Any,
    options: FeatureOptions,
    n_jobs: int | None,
    first_row: int,
) -> list[Summary]:
    """Summarise device columns in place, or a host table window by window."""
    if source.rows == 0:
        return []
    if source.on_device:
        cuda.synchronize()  # the columns may still be in the making on another library's stream
        data = _in_place(source, names, y, sample_weight, options)
        return [
            start_tally(data, first_row, sample.priority_limit(SAMPLE_ROWS, data.labels.rows))()
        ]
    step, coder, done = window_rows(len(names) + 2), LabelCoder(), [0]

    def job(window: Batch, buffer: Buffer) -> Callable[[], Summary]:
        start, done[0] = done[0], done[0] + window.frame.num_rows
        return start_tally(
            _stage(window, options, coder, n_jobs, buffer),
            first_row + start,
            sample.priority_limit(SAMPLE_ROWS, done[0]),
            buffer.stream,
        )

    merged: list[Summary] = []
    windows = _windows(batches_of(source, names, y, sample_weight), step)
    for summary in overlapped(
        [Buffer((len(names) + 2) * step) for _ in range(2)],
        (functools.partial(job, window) for window in windows),
    ):
        merged = [combine([*merged, summary])]
    return merged
