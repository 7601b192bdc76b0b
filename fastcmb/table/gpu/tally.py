"""Run the tally kernels over device columns, and collect their `Summary`."""

import dataclasses
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numba import cuda

from fastcmb.columns import storage
from fastcmb.columns.device import DeviceColumn
from fastcmb.columns.sample import Picked, SamplePart
from fastcmb.columns.summary import Summary
from fastcmb.kernels import sample
from fastcmb.kernels.cuda import tally
from fastcmb.kernels.cuda.memory import SIMULATED, THREADS, address_on_device
from fastcmb.kernels.moments import MOMENTS, add_moments
from fastcmb.table.gpu.staging import (
    describe,
    sources_to_device,
    to_device,
)

_MOST_SLABS, _SLAB_ROWS = (2, 32) if SIMULATED else (512, 1 << 14)
_NO_COLUMN = (0, 0, 0, 0, 0, 0)


@dataclasses.dataclass(frozen=True)
class Rows:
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


def start_tally(data: Rows, first_row: int, limit: int, stream: Any = 0) -> Callable[[], Summary]:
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


def extent_of(column: DeviceColumn, what: str) -> tuple[float, float]:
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
