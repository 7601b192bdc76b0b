"""The pass over the training rows that produces their `Summary`."""

import functools
import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from fastcmb.columns.frames import Frame, Source, filter_rows
from fastcmb.columns.labels import LabelCoder, one_column, read_weights, spellings_of
from fastcmb.columns.options import FeatureOptions
from fastcmb.columns.plan import Plan
from fastcmb.columns.sample import SAMPLE_ROWS, Picked, SamplePart
from fastcmb.columns.scanner import Scanner, divide, new_epoch, rows_of
from fastcmb.columns.summary import MOST_CATEGORIES, Summary, combine
from fastcmb.kernels import sample, threads
from fastcmb.kernels.memory import Owned, address_of
from fastcmb.kernels.moments import MOMENTS
from fastcmb.kernels.tally import SKIPPED, TALLY, copy_counts, tally_rows
from fastcmb.kernels.vocabulary import Vocabularies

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
    return [name for name in source.names if name not in taken] if taken else list(source.names)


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

    def __init__(self, plan: Plan, labels: list[Hashable], skip: frozenset[int]) -> None:
        self.plan, self.labels, self.rows, self._skip = plan, labels, 0, skip
        self._vocabularies = Vocabularies(plan.categories)
        self._scanner = Scanner(plan.columns, self._vocabularies)
        self._tallies = Owned(len(plan.names), TALLY, 1)
        self._tallies.records[:] = plan.tallies
        for j in skip:
            self._tallies.records["kind"][j] = SKIPPED
        self._masses = np.zeros(len(labels))
        self._moments = np.zeros((len(plan.names), len(labels)), MOMENTS)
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
        values = np.empty((len(self.plan.names), len(picks)))
        self._scanner.run(
            tally_rows,
            frame,
            epoch,
            self._tallies.address,
            address_of(groups),
            len(self.labels),
            0 if weights is None else address_of(weights),
            address_of(self._masses),
            address_of(self._moments),
            address_of(picks),
            len(picks),
            address_of(values),
        )
        self.rows += frame.num_rows
        own = np.ones(len(picks)) if weights is None else weights[picks]
        self._picked.append((values, priorities, groups[picks], own))
        if len(self._picked) > 64:
            self._picked = [self._sampled(limit)]

    def is_full(self) -> bool:
        return max(self._vocabularies.sizes(), default=0) > MOST_CATEGORIES

    def _sampled(self, limit: int) -> tuple[np.ndarray, ...]:
        if len(self._picked) == 1:
            return self._picked[0]
        joined = [np.concatenate(part, axis=-1) for part in zip(*self._picked, strict=True)]
        keep = joined[1] <= limit
        return tuple(joined if keep.all() else (part.compress(keep, axis=-1) for part in joined))

    def summary(self, limit: int) -> Summary:
        sizes, spellings = self._vocabularies.sizes(), spellings_of(self._vocabularies)
        bounds = list(itertools.accumulate(sizes, initial=0))
        weights = np.empty((len(spellings), len(self.labels)))
        copy_counts(
            self._scanner.address, self._tallies.address, len(self.labels), address_of(weights)
        )
        values, *rest = self._sampled(limit)
        picked = Picked(self.plan.columns.readings, values, spellings, bounds)
        return Summary(
            self.labels,
            self._masses,
            self.rows,
            self.plan.names,
            self._moments,
            self.plan.units,
            spellings,
            bounds,
            weights,
            self.plan.untyped,
            self._skip,
            [SamplePart(picked, *rest)] if limit else [],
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
            or not frame.schema.equals(tally.plan.schema)
            or tally.is_full()
        ):
            self.summaries = [combine(self.flush(limit))]
        if self._tally is None:
            skip = self.summaries[0].overflowed if self.summaries else frozenset()
            self._tally = _Tally(Plan.of(frame.schema, self._options), known, skip)
        self._tally.add(frame, epoch, groups, weights, first_row + start, limit)

    def flush(self, limit: int) -> list[Summary]:
        if self._tally is not None:
            self.summaries.append(self._tally.summary(limit))
            self._tally = None
        return self.summaries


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
    if len(tasks) == 1:
        workers[0].add(batch, *tasks[0], *place)
        return
    lanes: list[list[Callable[[], None]]] = [
        [functools.partial(worker.add, batch, *task, *place) for task in tasks[i :: len(workers)]]
        for i, worker in enumerate(workers)
    ]
    threads.run_in_order(lanes)
