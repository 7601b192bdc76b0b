"""CMB's pass over the training rows, on the GPU. It gives the same `Summary` as on the CPU."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numba import cuda

from fastcmb.columns import storage
from fastcmb.columns.arrays import to_arrow
from fastcmb.columns.device import DeviceColumn, device_column
from fastcmb.columns.frames import Source
from fastcmb.columns.labels import MOST_CLASSES, LabelCoder, read_weights, spellings_of
from fastcmb.columns.options import FeatureOptions
from fastcmb.columns.plan import Plan
from fastcmb.columns.sample import SAMPLE_ROWS, Picked, SamplePart
from fastcmb.columns.scanner import Columns, Scanner, new_epoch
from fastcmb.columns.spelling import spell
from fastcmb.columns.summary import Summary, combine
from fastcmb.columns.survey import Batch, batches_of
from fastcmb.kernels import sample
from fastcmb.kernels.cuda import tally
from fastcmb.kernels.cuda.memory import SIMULATED, THREADS, address_on_device
from fastcmb.kernels.memory import address_of
from fastcmb.kernels.moments import MOMENTS, add_moments
from fastcmb.kernels.tally import code_rows
from fastcmb.kernels.vocabulary import Vocabularies
from fastcmb.table.engine import Engine
from fastcmb.table.gpu.staging import (
    Buffer,
    describe,
    overlapped,
    sources_to_device,
    to_device,
    window_rows,
)
from fastcmb.table.parts import Feature

_MOST_SLABS, _SLAB_ROWS = (2, 32) if SIMULATED else (512, 1 << 14)
_NO_COLUMN = (0, 0, 0, 0, 0, 0)


@dataclasses.dataclass(frozen=True)
class _Rows:
    """Device columns: features, whose categories have Arrow text for values, labels and weights."""

    readings: list[storage.Reading]
    columns: Sequence[DeviceColumn]
    labels: DeviceColumn
    weights: DeviceColumn | None
    base: int = 0  # the label that stands for the first of its values
    untyped: frozenset[int] = frozenset()


def _slabs(rows: int) -> tuple[int, int]:
    size = max(_SLAB_ROWS, -(-rows // (_MOST_SLABS * THREADS)) * THREADS)
    return -(-rows // size), size


def _start_moments(
    sources: Any, wanted: list[tuple[int, list[float]]], rows: int, groups: int, stream: Any
) -> Callable[[], np.ndarray]:
    """Start summing the sources at these positions, each without its sentinels."""
    if not wanted:
        return lambda: np.zeros((0, groups), MOMENTS)
    (slabs, size), pairs = _slabs(rows), -(-groups // 2)
    starts = np.cumsum([0, *(len(numbers) for _, numbers in wanted)])
    columns = to_device(
        [(at, start, len(numbers)) for (at, numbers), start in zip(wanted, starts, strict=False)],
        stream,
        np.int64,
    )
    sentinels = to_device(
        [number for _, numbers in wanted for number in numbers], stream, np.float64
    )
    out = cuda.device_array((len(wanted), slabs, 2 * pairs), MOMENTS, stream=stream)
    tally.add_moments[(len(wanted), slabs, pairs), THREADS, stream](
        sources, columns, sentinels, rows, size, out
    )

    def collect(_alive: Any = (sources, columns, sentinels)) -> np.ndarray:
        pooled, own = np.zeros((len(wanted), groups), MOMENTS), np.arange(2 * pairs)
        own[groups:] = -1
        add_moments(pooled, out.copy_to_host().reshape(len(wanted), -1), np.tile(own, slabs))
        return pooled

    return collect


def _start(data: _Rows, first_row: int, limit: int, stream: Any = 0) -> Callable[[], Summary]:
    """Start the kernels; return the function that collects their summary."""
    rows, groups = data.labels.rows, len(data.labels.values)
    records = [
        describe(data.labels, groups, base=data.base),
        describe(data.weights) if data.weights else _NO_COLUMN,
    ]
    records += [
        describe(column, 0 if column.values is None else len(column.values))
        for column in data.columns
    ]
    sources = sources_to_device(records, stream)
    numeric = [
        (j + 2, reading.sentinels)
        for j, reading in enumerate(data.readings)
        if not reading.categories
    ]
    moments = _start_moments(sources, numeric, rows, groups, stream)
    counted = [
        tally.LABELS,
        *(j + 2 for j, reading in enumerate(data.readings) if reading.categories),
    ]
    starts = np.cumsum([0, *((records[at][4] + 1) * groups for at in counted)])
    tables, counts = (
        to_device(list(zip(counted, starts, strict=False)), stream, np.int64),
        to_device(np.zeros(starts[-1]), stream),
    )
    tally.add_counts[(len(counted), _slabs(rows)[0]), THREADS, stream](
        sources, tables, rows, _slabs(rows)[1], counts
    )
    picks, priorities = sample.pick(first_row, rows, limit)
    chosen, picked = (
        to_device(picks, stream),
        cuda.device_array((len(records), len(picks)), stream=stream),
    )
    if len(picks):
        tally.gather[-(-len(picks) // THREADS), THREADS, stream](sources, chosen, picked)

    def collect(_alive: Any = (sources, tables, chosen)) -> Summary:
        by_code = (
            part.reshape(-1, groups)[:-1] for part in np.split(counts.copy_to_host(), starts[1:-1])
        )
        masses, values = next(by_code).sum(0), picked.copy_to_host()
        values = values[:, keep := values[tally.WEIGHTS] > 0]
        pooled = np.zeros((len(data.readings), groups), MOMENTS)
        pooled[[at - 2 for at, _ in numeric]] = moments()
        blank = pa.array([], pa.large_string())
        texts = [blank if column.values is None else column.values for column in data.columns]
        spellings = pa.concat_arrays([blank, *texts])
        bounds = list(itertools.accumulate(map(len, texts), initial=0))
        part = SamplePart(
            Picked(data.readings, values[2:], spellings, bounds),
            priorities[keep],
            (values[tally.LABELS] - data.base).astype(np.intp),
            values[tally.WEIGHTS],
        )
        return Summary(
            list(data.labels.values),
            masses,
            rows,
            tuple(reading.name for reading in data.readings),
            pooled,
            {j: reading.unit for j, reading in enumerate(data.readings) if reading.unit},
            spellings,
            bounds,
            np.concatenate([np.zeros((0, groups)), *by_code]),
            data.untyped,
            frozenset(),
            [part],
        )

    return collect


def _extent(column: DeviceColumn, what: str) -> tuple[float, float]:
    """Return a column's lowest and highest value, which must all be finite."""
    everyone = dataclasses.replace(
        column,
        stride=0,
        dtype=np.dtype(np.uint8),
        address=address_on_device(zero := to_device([0], dtype=np.uint8)),
    )
    collect = _start_moments(
        sources_to_device([describe(everyone, 1), _NO_COLUMN, describe(column)]),
        [(2, [])],
        column.rows,
        1,
        0,
    )
    found = collect()[0][0]
    del zero
    if found["weight"] < column.rows:
        raise ValueError(f"{what} must be finite, but holds NaN or infinity")
    return float(found["low"]), float(found["high"])


def _in_place(
    source: Source, names: list[str], y: Any, sample_weight: Any, options: FeatureOptions
) -> _Rows:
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
    if weights and _extent(weights, "sample_weight")[0] < 0:
        raise ValueError("sample_weight must be finite and not negative")
    if labels.dtype.kind == "f":
        raise TypeError(
            "labels on the GPU must be Booleans, integers, or a pair of codes and their values"
        )
    low, high = map(int, _extent(labels, "y"))
    if labels.values is not None:
        if low < 0 or high >= len(labels.values):
            raise ValueError("y has missing labels: some codes are not among its values")
        return _Rows(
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
    return _Rows(readings, columns, dataclasses.replace(labels, values=classes), weights, low)


def _stage(
    batch: Batch, options: FeatureOptions, coder: LabelCoder, n_jobs: int | None, buffer: Buffer
) -> _Rows:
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
    return _Rows(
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
        return [_start(data, first_row, sample.priority_limit(SAMPLE_ROWS, data.labels.rows))()]
    step, coder, done = window_rows(len(names) + 2), LabelCoder(), [0]

    def job(window: Batch, buffer: Buffer) -> Callable[[], Summary]:
        start, done[0] = done[0], done[0] + window.frame.num_rows
        return _start(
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
