"""Run the tally kernels over device columns, and collect their `Summary`."""

import dataclasses
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numba import cuda

from fastcmb.columns.device import DeviceColumn
from fastcmb.columns.spec import ColumnSpec
from fastcmb.kernels import sample
from fastcmb.kernels.cuda import tally
from fastcmb.kernels.cuda.memory import SIMULATED, SOURCE, THREADS, address_on_device
from fastcmb.kernels.layout import MOMENTS
from fastcmb.kernels.memory import filled
from fastcmb.statistics.moments import pool
from fastcmb.statistics.sample import Sample
from fastcmb.statistics.summary import Summary
from fastcmb.table.gpu.staging import source_of, sources_to_device, to_device

_MOST_SLABS, _SLAB_ROWS = (2, 32) if SIMULATED else (512, 1 << 14)
_NO_COLUMN = np.zeros(1, SOURCE)


@dataclasses.dataclass(frozen=True)
class Rows:
    """Device columns: features, whose categories have Arrow text for values, labels and weights."""

    specs: Sequence[ColumnSpec]
    columns: Sequence[DeviceColumn]
    labels: DeviceColumn
    weights: DeviceColumn | None
    base: int = 0  # the label that stands for the first of its values
    separators: Mapping[int, str] = dataclasses.field(default_factory=dict)


def _slabs(rows: int) -> tuple[int, int]:
    size = max(_SLAB_ROWS, -(-rows // (_MOST_SLABS * THREADS)) * THREADS)
    return -(-rows // size), size


def _start_moments(
    sources: Any, wanted: dict[int, list[float]], rows: int, n_groups: int, stream: Any
) -> Callable[[], np.ndarray]:
    """Start summing the sources at these positions, each without its sentinels."""
    if not wanted:
        return lambda: np.zeros((0, n_groups), MOMENTS)
    slabs, size = _slabs(rows)
    pairs = -(-n_groups // 2)
    sizes = np.array(list(map(len, wanted.values())))
    starts = sizes.cumsum() - sizes
    summed = filled(tally.SUMMED, source=list(wanted), sentinels=starts, n_sentinels=sizes)
    columns = to_device(summed, stream)
    sentinels = to_device(list(itertools.chain(*wanted.values())), stream, np.float64)
    out = cuda.device_array((len(wanted), slabs, 2 * pairs), MOMENTS, stream=stream)
    launch = tally.add_moments[(len(wanted), slabs, pairs), THREADS, stream]
    launch(sources, columns, sentinels, rows, size, out)

    def collect(_alive: Any = (sources, columns, sentinels)) -> np.ndarray:
        groups = np.arange(2 * pairs)
        groups[n_groups:] = -1
        return pool(out.copy_to_host().reshape(len(wanted), -1), np.tile(groups, slabs), n_groups)

    return collect


def start_tally(data: Rows, first_row: int, limit: int, stream: Any = 0) -> Callable[[], Summary]:
    """Start the kernels; return the function that collects their summary."""
    rows = data.labels.rows
    n_groups = len(data.labels.values)
    blank = pa.array([], pa.large_string())
    texts = [blank if column.values is None else column.values for column in data.columns]
    records = [
        source_of(data.labels, n_groups, base=data.base),
        source_of(data.weights) if data.weights else _NO_COLUMN,
        *map(source_of, data.columns, map(len, texts)),
    ]
    sources = sources_to_device(records, stream)
    specs = dict(enumerate(data.specs, tally.FEATURES))
    numeric = {at: spec.sentinels for at, spec in specs.items() if spec.categories is None}
    moments = _start_moments(sources, numeric, rows, n_groups, stream)
    counted = [tally.LABELS, *(at for at in specs if at not in numeric)]
    starts = np.cumsum([0, *((records[at]["size"][0] + 1) * n_groups for at in counted)])
    tables = to_device(filled(tally.COUNTED, source=counted, start=starts[:-1]), stream)
    counts = to_device(np.zeros(starts[-1]), stream)
    slabs, size = _slabs(rows)
    tally.add_counts[(len(counted), slabs), THREADS, stream](sources, tables, rows, size, counts)
    picks, priorities = sample.pick(first_row, rows, limit)
    chosen = to_device(picks, stream)
    picked = cuda.device_array((len(records), len(picks)), stream=stream)
    if len(picks):
        tally.gather[-(-len(picks) // THREADS), THREADS, stream](sources, chosen, picked)

    def collect(_alive: Any = (sources, tables, chosen)) -> Summary:
        parts = np.split(counts.copy_to_host(), starts[1:-1])
        by_label, *by_code = (part.reshape(-1, n_groups)[:-1] for part in parts)
        masses = by_label.sum(0)
        values = picked.copy_to_host()
        values = values[:, keep := values[tally.WEIGHTS] > 0]
        groups = (values[tally.LABELS] - data.base).astype(np.intp)
        sampled = Sample({}, {}, priorities[keep], groups, values[tally.WEIGHTS])
        for j, (spec, row) in enumerate(zip(data.specs, values[tally.FEATURES :], strict=True)):
            if spec.categories is None:
                is_gap = np.isinf(row) | np.isin(row, spec.sentinels)
                sampled.numbers[j] = np.where(is_gap, np.nan, row)
            else:
                is_known = (row >= 0) & (row < len(texts[j]))
                sampled.spellings[j] = np.where(is_known, row, -1).astype(np.int32)
        pooled = np.zeros((len(specs), n_groups), MOMENTS)
        pooled[[at - tally.FEATURES for at in numeric]] = moments()
        return Summary(
            labels=list(data.labels.values),
            masses=masses,
            counts=masses * rows / (masses.sum() or 1),  # with weights, only their total is exact
            lines=rows,
            specs=tuple(data.specs),
            moments=pooled,
            spellings=pa.concat_arrays([blank, *texts]),
            bounds=list(itertools.accumulate(map(len, texts), initial=0)),
            weights=np.concatenate([np.zeros((0, n_groups)), *by_code]),
            separators=data.separators,
            overflowed=frozenset(),
            samples=[sampled],
        )

    return collect


def extent_of(column: DeviceColumn, what: str) -> tuple[float, float]:
    """Return a column's lowest and highest value, which must all be finite."""
    zero = to_device([0], dtype=np.uint8)
    everyone = DeviceColumn(address_on_device(zero), np.dtype(np.uint8), 0, column.rows, owner=zero)
    sources = sources_to_device([source_of(everyone, 1), _NO_COLUMN, source_of(column)])
    found = _start_moments(sources, {tally.FEATURES: []}, column.rows, 1, 0)()[0, 0]
    if found["weight"] < column.rows:
        raise ValueError(f"{what} must be finite, but holds NaN or infinity")
    return float(found["low"]), float(found["high"])
