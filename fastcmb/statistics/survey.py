"""The pass over the training rows that produces their `Summary`."""

import functools
import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fastcmb.columns import storage
from fastcmb.columns.arrays import decoded
from fastcmb.columns.frames import Frame, Source, filter_rows, locate, rows_of
from fastcmb.columns.labels import LabelCoder, check_length, one_column, read_counts, read_weights
from fastcmb.columns.options import FeatureOptions
from fastcmb.columns.scanner import Columns, Scanner, divide, new_epoch
from fastcmb.columns.shapes import strings_from
from fastcmb.kernels import sample, tally, threads
from fastcmb.kernels.layout import MOMENTS
from fastcmb.kernels.memory import Owned, read_only
from fastcmb.kernels.vocabulary import Vocabularies
from fastcmb.statistics.sample import SAMPLE_ROWS, Sample, merged
from fastcmb.statistics.summary import MOST_CATEGORIES, Summary, combine

_MOST_SAMPLES = 32
_TASK_ROWS = 1 << 19  # bounds the label codes, and the spellings met between two checks of the cap


@dataclass(frozen=True)
class Batch:
    """Rows of features with their labels and, if any, their weights and counts.

    A weight is that of the whole row, with all the customers that it counts.
    """

    frame: Frame
    labels: pa.Array | pa.ChunkedArray
    weights: pa.Array | pa.ChunkedArray | None = None
    counts: pa.Array | None = None

    def slice(self, start: int, stop: int) -> "Batch":
        """Keep a range of rows."""
        others = (own and own[start:stop] for own in (self.weights, self.counts))
        return Batch(rows_of(self.frame, start, stop), self.labels[start:stop], *others)

    def with_weight(self) -> "Batch":
        """Leave out the rows without weight, which are not there."""
        if self.weights is None or (keep := read_weights(self.weights) > 0).all():
            return self
        others = (own and own.filter(keep) for own in (self.weights, self.counts))
        classes = filter_rows(pa.table({"y": self.labels}), keep)[0]
        return Batch(filter_rows(self.frame, keep), classes, *others)


def batches_of(
    source: Source, names: Sequence[str], y: Any, sample_weight: Any = None, counts: Any = None
) -> Iterator[Batch]:
    """Pair frames with labels, weights and counts, each a column's name or its values."""
    roles = {"y": y, "sample_weight": sample_weight, "counts": counts}
    given = {role: value for role, value in roles.items() if value is not None}
    inside = {role: value for role, value in given.items() if isinstance(value, str)}
    outside = {role: one_column(v, role) for role, v in given.items() if role not in inside}

    def check(rows: int, is_final: bool) -> None:
        for role, column in outside.items():
            check_length(role, len(column) if is_final else min(len(column), rows), rows)

    check(source.rows or 0, source.rows is not None)
    done = 0
    for frame in source.frames([*names, *inside.values()]):
        check(done + frame.num_rows, False)
        columns = {role: own.slice(done, frame.num_rows) for role, own in outside.items()}
        for j, role in enumerate(inside, len(names)):
            columns[role] = decoded(frame.column(j))
        features = frame.select(range(len(names))) if inside else frame
        weights = columns.get("sample_weight")
        if counts is None:
            yield Batch(features, columns["y"], weights)
        else:
            numbers = read_counts(columns["counts"])
            worth = numbers if weights is None else numbers * read_weights(weights)
            yield Batch(features, columns["y"], pa.array(worth), pa.array(numbers))
        done += frame.num_rows
    check(done, True)


def columns_of(batches: Sequence[Batch], names: Sequence[str]) -> list[Frame]:
    """Return each batch's frame, with just these columns."""
    positions = locate(batches[0].frame.schema.names, names)
    return [batch.frame.select(positions) for batch in batches]


def labels_of(batches: Sequence[Batch], classes: Sequence[Any]) -> np.ndarray:
    """Return each row's position among the classes."""
    coder = LabelCoder()
    return np.concatenate([coder.positions(batch.labels, classes) for batch in batches])


class Schema:
    """How the pass reads the frames of one Arrow schema. Its threads share it."""

    def __init__(self, schema: pa.Schema, options: FeatureOptions) -> None:
        self.arrow = schema
        self.specs = tuple(map(options.first_spec, schema))
        self.columns = Columns(self.specs)
        self.is_coded = [spec.categories is not None for spec in self.specs]
        marks = enumerate(map(storage.separator_of, schema))
        self.separators = {j: mark for j, mark in marks if mark is not None}


class _Tally:
    """The kernel's running sums for one schema and one set of groups."""

    def __init__(self, schema: Schema, labels: list[Hashable], skip: frozenset[int]) -> None:
        self.schema = schema
        self.labels = labels
        self._skip = skip
        self._vocabularies = Vocabularies(schema.is_coded)
        self._scanner = Scanner(schema.columns, self._vocabularies)
        self._owner = Owned(len(schema.specs), tally.TALLY, ["sums"])
        self._tallies = self._owner.records
        self._tallies["is_categories"] = schema.is_coded
        if not all(schema.is_coded):
            is_few = len(labels) <= tally.FEW_GROUPS
            step = tally.add_few_groups if is_few else tally.add_many_groups
            self._tallies["step"] = np.where(schema.is_coded, 0, step.address)
        for j in skip:
            self._tallies[j]["is_categories"] = self._tallies[j]["step"] = 0
        self._masses = np.zeros(len(labels))
        self._counts = np.zeros(len(labels))
        self._lines = 0
        self._moments = np.zeros((len(schema.specs), len(labels)), MOMENTS)
        self._numeric = np.flatnonzero(self._tallies["step"]).tolist()
        self._coded = np.flatnonzero(self._tallies["is_categories"]).tolist()
        for columns in (self._numeric, self._coded):
            self._tallies["row"][columns] = range(len(columns))
        self._samples: list[Sample] = []

    def add(self, batch: Batch, groups: np.ndarray, task: "_Task") -> None:
        frame = batch.frame
        weights = np.zeros(0) if batch.weights is None else read_weights(batch.weights)
        picks, priorities = sample.pick(task.first_row, frame.num_rows, task.limit)
        numbers = np.empty((len(self._numeric), len(picks)))
        codes = np.empty((len(self._coded), len(picks)), np.int32)
        masses = np.zeros(len(self.labels))
        inputs = self._tallies, read_only(groups), read_only(weights), picks
        outputs = masses, self._moments, numbers, codes
        held = self.schema.columns.storage_of(frame)
        self._scanner.run(tally.tally_rows, frame, held, task.epoch, *inputs, *outputs)
        self._masses += masses
        self._counts += np.bincount(groups, batch.counts, len(masses)) if len(weights) else masses
        self._lines += frame.num_rows
        own = weights[picks] if len(weights) else np.ones(len(picks))
        if task.limit:
            values = dict(zip(self._numeric, numbers, strict=True))
            spellings = dict(zip(self._coded, codes, strict=True))
            self._samples.append(Sample(values, spellings, priorities, groups[picks], own))
        if len(self._samples) > _MOST_SAMPLES:
            self._samples = [merged(self._samples, task.limit)]

    def is_full(self) -> bool:
        return max(self._vocabularies.sizes(), default=0) > MOST_CATEGORIES

    def summary(self) -> Summary:
        spellings = strings_from(*self._vocabularies.entries())
        bounds = list(itertools.accumulate(self._vocabularies.sizes(), initial=0))
        weights = np.empty((len(spellings), len(self.labels)))
        tally.copy_counts(self._scanner.address, self._tallies, weights)
        return Summary(
            labels=self.labels,
            masses=self._masses,
            counts=self._counts,
            lines=self._lines,
            specs=self.schema.specs,
            moments=self._moments,
            spellings=spellings,
            bounds=bounds,
            weights=weights,
            separators=self.schema.separators,
            overflowed=self._skip,
            samples=self._samples,
        )


class _Task(NamedTuple):
    """Rows of a batch, the number of the first among all rows, and the sample's priority limit."""

    start: int
    stop: int
    epoch: int
    first_row: int
    limit: int


class _Worker:
    """One thread's share of the pass."""

    def __init__(self, labels: list[Hashable] | None) -> None:
        self._labels = labels
        self._coder = LabelCoder() if labels is None else None
        self._tally: _Tally | None = None
        self._summaries: list[Summary] = []

    def add(self, batch: Batch, schema: Schema, task: _Task) -> None:
        batch = batch.slice(task.start, task.stop)
        if (weighed := batch.with_weight()) is not batch:
            batch = weighed
            task = task._replace(epoch=new_epoch())
        if not len(batch.labels):
            return
        groups = self._coder.code(batch.labels) if self._coder else batch.labels.to_numpy()
        known = list(self._coder.labels if self._coder else self._labels or ())
        last = self._tally
        if last and (len(known) > len(last.labels) or schema is not last.schema or last.is_full()):
            self._summaries = [combine(self.flush())]
        if self._tally is None:
            skip = self._summaries[0].overflowed if self._summaries else frozenset()
            self._tally = _Tally(schema, known, skip)
        self._tally.add(batch, groups, task)

    def flush(self) -> list[Summary]:
        if self._tally is not None:
            self._summaries.append(self._tally.summary())
            self._tally = None
        return self._summaries


def survey(
    batches: Iterable[Batch],
    options: FeatureOptions,
    n_jobs: int | None = None,
    first_row: int = 0,
    labels: list[Hashable] | None = None,
    sample_rows: int = SAMPLE_ROWS,
) -> list[Summary]:
    """Summarise batches, in a part or two for each thread; `combine` completes them.

    ``first_row`` numbers the rows for the sample, of which there is none if ``sample_rows`` is 0.
    With ``labels``, each batch's labels are already int32 positions in that list.
    """
    workers: list[_Worker] = []
    schema = None
    done = 0
    for batch in batches:
        rows = batch.frame.num_rows
        arrow = batch.frame.schema
        if schema is None or not arrow.equals(schema.arrow, check_metadata=True):
            schema = Schema(arrow, options)
        ranges, count = divide(rows, len(arrow) + 1, n_jobs)
        if rows > _TASK_ROWS * len(ranges):
            ranges = threads.split(rows, count * -(-rows // (count * _TASK_ROWS)))
        workers += [_Worker(labels) for _ in range(count - len(workers))]
        limit = sample.priority_limit(sample_rows, done + rows)
        epoch = new_epoch()
        lanes: list[list[Callable[[], None]]] = [[] for _ in range(count)]
        # Tasks are dealt out in turn, so that a fit adds its numbers in the same order every time.
        for i, (start, stop) in enumerate(ranges):
            task = _Task(start, stop, epoch, first_row + done + start, limit)
            lanes[i % count].append(functools.partial(workers[i % count].add, batch, schema, task))
        threads.run_in_order(lanes)
        done += rows
    return [summary for worker in workers for summary in worker.flush()]
