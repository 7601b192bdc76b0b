"""The pass over the training rows that produces their `Summary`."""

import functools
import weakref
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from fastcmb.columns import storage
from fastcmb.columns.frames import Frame, Source, filter_rows
from fastcmb.columns.labels import LabelCoder, one_column, read_weights, spellings_of
from fastcmb.columns.options import FeatureOptions
from fastcmb.columns.scanner import Scanner, divide, new_epoch, rows_of
from fastcmb.columns.summary import (
    MOST_CATEGORIES,
    SAMPLE_ROWS,
    ColumnSummary,
    SamplePart,
    Summary,
    bounded,
    combine,
)
from fastcmb.kernels import sample, threads
from fastcmb.kernels.memory import address_of, copy_out, free
from fastcmb.kernels.tally import MOMENTS, TALLY, tally_rows
from fastcmb.kernels.vocabulary import Vocabulary

_TASK_ROWS = 1 << 19  # bounds the label codes, and the spellings met between two checks of the cap


@dataclass(frozen=True)
class Batch:
    """Rows of features with their labels and, if any, their weights."""

    frame: Frame
    labels: pa.Array | pa.ChunkedArray
    weights: pa.Array | pa.ChunkedArray | None = None


def feature_names(source: Source, y: Any, sample_weight: Any) -> list[str]:
    """List the columns other than those that ``y`` and ``sample_weight`` name."""
    taken = [column for column in (y, sample_weight) if isinstance(column, str)]
    return [name for name in source.names if name not in taken]


def batches_of(source: Source, names: Sequence[str], y: Any, sample_weight: Any) -> Iterator[Batch]:
    """Pair frames with labels and weights, each given as a column's name or as its values."""
    given = {"y": y} if sample_weight is None else {"y": y, "sample_weight": sample_weight}
    inside = [value for value in given.values() if isinstance(value, str)]
    outside = {
        role: one_column(value, role) for role, value in given.items() if not isinstance(value, str)
    }

    def check(rows: int, final: bool) -> None:
        for role, column in outside.items():
            if len(column) < rows or (final and len(column) > rows):
                raise ValueError(
                    f"inconsistent numbers of samples: X has {'' if final else 'at least '}"
                    f"{rows:,} rows but the length of {role} is {len(column):,}"
                )

    check(source.rows or 0, source.rows is not None)
    done = 0
    for frame in source.frames([*names, *inside]):
        check(done + frame.num_rows, False)
        columns = [
            outside[role].slice(done, frame.num_rows)
            if role in outside
            else frame.column(len(names) + inside.index(value))
            for role, value in given.items()
        ]
        yield Batch(frame.select(range(len(names))) if inside else frame, *columns)
        done += frame.num_rows
    check(done, True)


class _Tally:
    """The kernel's running sums for one schema and one set of groups."""

    def __init__(
        self, schema: pa.Schema, labels: list[Hashable], options: FeatureOptions, skip: set[str]
    ) -> None:
        self.schema, self.labels, self.rows = schema, labels, 0
        self._read = [j for j, name in enumerate(schema.names) if name not in skip]
        self._readings = [options.reading(schema.field(j)) for j in self._read]
        self._vocabularies = [Vocabulary() if r.categories else None for r in self._readings]
        self._scanner = Scanner(self._readings, self._vocabularies)
        self._sentinels = [np.array(reading.sentinels) for reading in self._readings]
        self._tallies = np.zeros(len(self._read), TALLY)
        self._tallies["is_category"] = [reading.categories for reading in self._readings]
        self._tallies["sentinels"] = [
            address_of(numbers) if len(numbers) else 0 for numbers in self._sentinels
        ]
        self._tallies["n_sentinels"] = [len(numbers) for numbers in self._sentinels]
        weakref.finalize(self, free, self._tallies, ["sums"]).atexit = False
        self._masses = np.zeros(len(labels))
        self._picked: list[tuple[np.ndarray, ...]] = []

    def add(
        self,
        frame: Frame,
        epoch: int,
        groups: np.ndarray,
        weights: np.ndarray | None,
        first_row: int,
        limit: int,
    ) -> None:
        picks, priorities = sample.pick(first_row, frame.num_rows, limit)
        values = np.empty((len(self._read), len(picks)))
        self._scanner.run(
            tally_rows,
            frame if len(self._read) == len(self.schema) else frame.select(self._read),
            epoch,
            address_of(self._tallies),
            address_of(groups),
            len(self.labels),
            0 if weights is None else address_of(weights),
            address_of(self._masses),
            address_of(picks),
            len(picks),
            address_of(values),
        )
        self.rows += frame.num_rows
        self._picked.append(
            (
                values,
                priorities,
                groups[picks],
                np.ones(len(picks)) if weights is None else weights[picks],
            )
        )
        if len(self._picked) > 64:
            self._picked = [self._sampled(limit)]

    def is_full(self) -> bool:
        return self.rows > MOST_CATEGORIES and any(
            v is not None and len(v) > MOST_CATEGORIES + 1 for v in self._vocabularies
        )

    def _sampled(self, limit: int) -> tuple[np.ndarray, ...]:
        joined = [np.concatenate(part, axis=-1) for part in zip(*self._picked, strict=True)]
        keep = joined[1] <= limit
        return tuple(joined if keep.all() else (part.compress(keep, axis=-1) for part in joined))

    def summary(self, limit: int) -> Summary:
        values, *rest = self._sampled(limit)
        columns = dict.fromkeys(self.schema.names, ColumnSummary(overflowed=True))
        sampled = dict.fromkeys(self.schema.names, pa.nulls(values.shape[1]))
        count = len(self.labels)
        for reading, vocabulary, sums, picked in zip(
            self._readings, self._vocabularies, self._tallies["sums"], values, strict=True
        ):
            if vocabulary is None:
                columns[reading.name] = ColumnSummary(
                    copy_out(sums, count, MOMENTS), unit=reading.unit
                )
                sampled[reading.name] = storage.as_unit(picked, reading.unit) if limit else None
            else:
                spellings = spellings_of(vocabulary)
                weights = copy_out(sums, len(spellings) * count, np.float64).reshape(-1, count)
                columns[reading.name] = bounded(
                    ColumnSummary(
                        None,
                        spellings[1:],
                        weights[1:],
                        untyped=self.schema.field(reading.name).metadata == storage.UNTYPED,
                    )
                )
                sampled[reading.name] = spellings.take(picked.astype(np.int32)) if limit else None
        return Summary(
            self.labels,
            self._masses,
            self.rows,
            columns,
            [SamplePart(pa.table(sampled), *rest)] if limit else [],
        )


class _Worker:
    """One thread's share of the pass."""

    def __init__(self, options: FeatureOptions, labels: list[Hashable] | None) -> None:
        self._options, self._labels = options, labels
        self._coder = LabelCoder()
        self._tally: _Tally | None = None
        self.summaries: list[Summary] = []

    def add(
        self, batch: Batch, start: int, stop: int, epoch: int, first_row: int, limit: int
    ) -> None:
        frame, labels = rows_of(batch.frame, start, stop), batch.labels.slice(start, stop - start)
        groups = self._coder.code(labels) if self._labels is None else labels.to_numpy()
        weights = (
            None
            if batch.weights is None
            else read_weights(batch.weights.slice(start, stop - start))
        )
        if weights is not None and not weights.all():  # a row without weight is not there
            keep = weights > 0
            frame, groups, weights, epoch = (
                filter_rows(frame, keep),
                groups[keep],
                weights[keep],
                new_epoch(),
            )
        if not len(groups):
            return
        known, tally = list(self._labels or self._coder.labels), self._tally
        if tally and (
            len(known) > len(tally.labels)
            or not frame.schema.equals(tally.schema)
            or tally.is_full()
        ):
            self.flush(limit)
        if self._tally is None:
            skip = {
                name
                for done in self.summaries
                for name, column in done.columns.items()
                if column.overflowed
            }
            self._tally = _Tally(frame.schema, known, self._options, skip)
        self._tally.add(frame, epoch, groups, weights, first_row + start, limit)

    def flush(self, limit: int) -> list[Summary]:
        if self._tally is not None:
            self.summaries.append(self._tally.summary(limit))
            self._tally = None
        if len(self.summaries) > 1:
            self.summaries = [combine(self.summaries)]
        return self.summaries


def survey(
    batches: Iterable[Batch],
    options: FeatureOptions,
    n_jobs: int | None = None,
    first_row: int = 0,
    labels: list[Hashable] | None = None,
    sample_rows: int = SAMPLE_ROWS,
) -> list[Summary]:
    """Summarise batches, one summary for each thread that took part.

    ``first_row`` numbers the rows for the sample, of which there is none if ``sample_rows`` is 0.
    With ``labels``, each batch's labels are
    already int32 positions in that list.
    """
    workers: list[_Worker] = []
    done = limit = 0
    for batch in batches:
        rows = batch.frame.num_rows
        tasks, count = divide(rows, len(batch.frame.schema) + 1, n_jobs)
        if rows > _TASK_ROWS * len(tasks):
            tasks = threads.split(rows, count * -(-rows // (count * _TASK_ROWS)))
        workers += [_Worker(options, labels) for _ in range(count - len(workers))]
        limit = sample.priority_limit(sample_rows, done + rows)
        _share(workers[:count], tasks, batch, new_epoch(), first_row + done, limit)
        done += rows
    return [summary for worker in workers for summary in worker.flush(limit)]


def _share(workers: list[_Worker], tasks: list[tuple[int, int]], batch: Batch, *place: int) -> None:
    """Deal the tasks out in turn, so that a fit adds its numbers in the same order every time."""
    lanes: list[list[Callable[[], None]]] = [
        [functools.partial(worker.add, batch, *task, *place) for task in tasks[i :: len(workers)]]
        for i, worker in enumerate(workers)
    ]
    threads.run_in_order(lanes)
