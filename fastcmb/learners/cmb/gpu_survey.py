"""CMB's pass over the training rows, on the GPU. It gives the same `Summary` as on the CPU."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from numba import cuda

from fastcmb.columns.arrays import to_arrow
from fastcmb.columns.binner import Binner
from fastcmb.columns.device import DeviceColumn, device_column
from fastcmb.columns.features import Feature
from fastcmb.columns.frames import Source
from fastcmb.columns.labels import MOST_CLASSES, Coder, LabelCoder, check_length, read_weights
from fastcmb.columns.options import FeatureOptions
from fastcmb.columns.spelling import spell
from fastcmb.kernels import sample
from fastcmb.learners.cmb.gpu_tally import Rows, extent_of, start_tally
from fastcmb.statistics.sample import SAMPLE_ROWS
from fastcmb.statistics.summary import Summary, combine
from fastcmb.statistics.survey import Batch, Schema, batches_of
from fastcmb.table.gpu.staging import Buffer, overlapped, window_rows


def _in_place(
    source: Source, names: list[str], y: Any, sample_weight: Any, options: FeatureOptions
) -> Rows:
    def given(column: Any, name: str) -> DeviceColumn:
        if isinstance(column, str):
            return next(iter(source.frames([column], None, True)))[0]
        found = device_column(column, name)
        check_length(name, found.rows, source.rows or 0)
        return found

    specs = []
    columns = []
    for name, column in zip(names, next(iter(source.frames(names, None, True))), strict=True):
        values = [False, True] if column.dtype.kind == "b" else column.values
        kind = pa.float64() if values is None else pa.string()
        specs.append(options.first_spec(pa.field(name, kind)))
        if values is not None:
            values = pa.array(map(spell, to_arrow(values, name).to_pylist()), pa.large_string())
        elif specs[-1].categories is not None:
            raise TypeError(f"column {name!r} must be a pair of codes and their values")
        columns.append(dataclasses.replace(column, values=values))
    labels = given(y, "y")
    weights = None if sample_weight is None else given(sample_weight, "sample_weight")
    if weights and extent_of(weights, "sample_weight")[0] < 0:
        raise ValueError("sample_weight must be finite and not negative")
    if labels.dtype.kind == "f":
        raise TypeError("labels on the GPU must be Booleans, integers, or codes and their values")
    low, high = map(int, extent_of(labels, "y"))
    if labels.values is not None:
        if low < 0 or high >= len(labels.values):
            raise ValueError("y has missing labels: some codes are not among its values")
        classes = to_arrow(labels.values, "y").to_pylist()
        return Rows(specs, columns, dataclasses.replace(labels, values=classes), weights)
    if high - low >= MOST_CLASSES:
        raise ValueError(f"labels on the GPU must be codes, or within {MOST_CLASSES} of each other")
    classes = list(map(bool if labels.dtype.kind == "b" else int, range(low, high + 1)))
    return Rows(specs, columns, dataclasses.replace(labels, values=classes), weights, low)


def _stage(
    batch: Batch, options: FeatureOptions, coder: LabelCoder, n_jobs: int | None, buffer: Buffer
) -> Rows:
    """Read a window of host rows into a buffer, and send it to the device."""
    frame = batch.frame
    schema = Schema(frame.schema, options)
    order = np.argsort(schema.is_coded, kind="stable").tolist()
    numeric = order[: schema.is_coded.count(False)]
    matrix = buffer.host[: (len(order) + 2) * frame.num_rows].reshape(-1, frame.num_rows)
    binner = Binner([Feature.finest(schema.specs[j]) for j in numeric])
    binner.values([frame.select(numeric)], n_jobs, matrix[: len(numeric)])
    spellings = {}
    for j, row in zip(order[len(numeric) :], matrix[len(numeric) :], strict=False):
        own = Coder(schema.specs[j].name)
        row[:] = own.code(frame.column(j))[0]
        spellings[j] = own.spellings()
    matrix[-2] = coder.code(batch.labels)
    matrix[-1] = 1 if batch.weights is None else read_weights(batch.weights)
    *sent, labels, weights = buffer.send(*matrix.shape)
    places = enumerate(np.argsort(order))
    columns = [dataclasses.replace(sent[at], values=spellings.get(j)) for j, at in places]
    labels = dataclasses.replace(labels, values=list(coder.labels))
    given = None if batch.weights is None else weights
    return Rows(schema.specs, columns, labels, given, 0, schema.separators)


def _windows(batches: Iterable[Batch], step: int) -> Iterator[tuple[Batch, int]]:
    """Yield windows of rows, and how many came before each."""
    done = 0
    for batch in batches:
        for start in range(0, batch.frame.num_rows, step):
            parts = (batch.frame, batch.labels, batch.weights)
            window = Batch(*(None if own is None else own.slice(start, step) for own in parts))
            yield window, done + start
        done += batch.frame.num_rows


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
        limit = sample.priority_limit(SAMPLE_ROWS, data.labels.rows)
        return [start_tally(data, first_row, limit)()]
    step = window_rows(len(names) + 2)
    coder = LabelCoder()

    def job(placed: tuple[Batch, int], buffer: Buffer) -> Callable[[], Summary]:
        window, done = placed
        limit = sample.priority_limit(SAMPLE_ROWS, done + window.frame.num_rows)
        staged = _stage(window, options, coder, n_jobs, buffer)
        return start_tally(staged, first_row + done, limit, buffer.stream)

    merged: list[Summary] = []
    buffers = [Buffer((len(names) + 2) * step) for _ in range(2)]
    windows = _windows(batches_of(source, names, y, sample_weight), step)
    for summary in overlapped(buffers, job, windows):
        merged = [combine([*merged, summary])]
    return merged
