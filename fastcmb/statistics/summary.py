"""Statistics of a table by group of rows. They merge, and merging is the only thing done to them.

Threads, ``partial_fit``, files larger than memory, Spark and k-fold all go through `combine`.
"""

import dataclasses
import itertools
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fastcmb.columns import dates
from fastcmb.columns.spec import NUMERIC, ColumnSpec
from fastcmb.kernels.sample import priority_limit
from fastcmb.statistics import moments, sample, written
from fastcmb.statistics.sample import SAMPLE_ROWS, Sample

#: A text column with more distinct spellings is left out, unless they are numbers or dates.
MOST_CATEGORIES = 250_000


class Summary(NamedTuple):
    """A table's rows, grouped by label. Each array covers every column.

    A column has both numbers and spellings if its batches differ in type, or if its text held so
    many numbers that they were folded into moments.

    Attributes
    ----------
    labels, masses, counts : list, ndarray, ndarray
        Each group's label, weight and number of rows.
    lines : int
        How many rows were read: fewer than ``counts`` says, if they were aggregated.
    specs : tuple of ColumnSpec
        How each column was read; the categories are yet to be found.
    moments : ndarray
        ``columns x groups`` `MOMENTS`.
    spellings, bounds, weights : Array, list of int, ndarray
        The text of column ``j`` is from ``bounds[j]`` to ``bounds[j + 1]``, and each spelling
        has a weight for each group.
    separators : mapping
        For each column that is text only because its file has no types, that file's separator.
    overflowed : frozenset
        The columns past the cap.
    samples : list of Sample
        After `combine`, one or none.
    """

    labels: list[Any]
    masses: np.ndarray
    counts: np.ndarray
    lines: int
    specs: tuple[ColumnSpec, ...]
    moments: np.ndarray
    spellings: pa.Array
    bounds: list[int]
    weights: np.ndarray
    separators: Mapping[int, str]
    overflowed: frozenset[int]
    samples: list[Sample]

    @property
    def rows(self) -> int:
        """The number of rows."""
        return round(self.counts.sum())

    @property
    def names(self) -> list[str]:
        """The columns' names."""
        return [spec.name for spec in self.specs]

    def texts(self) -> Iterator[tuple[int, slice]]:
        """Yield each column that has spellings, and where they are."""
        for j, (start, stop) in enumerate(itertools.pairwise(self.bounds)):
            if start < stop:
                yield j, slice(start, stop)

    def likely_readings(self, j: int) -> Iterator[written.Written]:
        """Yield the ways in which a column's spellings are likely to be numbers or dates."""
        at = slice(*self.bounds[j : j + 2])
        for found in written.attempts(self.specs[j], self.spellings[at]):
            if found.is_likely(self.weights[at].sum(1), j not in self.separators):
                yield found

    def add_numbers(self, j: int, values: np.ndarray) -> None:
        """Count a column's spellings as these values, NaN for none, changing this summary."""
        start, stop = self.bounds[j : j + 2]
        found = moments.of_values(values, self.weights[start:stop])
        if self.moments["weight"][j].any():
            groups = np.tile(np.arange(len(self.labels)), 2)
            both = moments.side_by_side([self.moments[j : j + 1], found])
            found = moments.pool(both, groups, len(self.labels))
        self.moments[j] = found[0]
        for part in self.samples:
            if (at := part.spellings.get(j)) is not None:
                numbers = np.append(values, np.nan).take(at)
                part.numbers[j] = np.fmax(numbers, part.numbers.get(j, np.nan))


def combine(
    summaries: Sequence[Summary],
    relabel: Callable[[Any], Hashable | None] = lambda label: label,
    labels: Sequence[Hashable] = (),
) -> Summary:
    """Merge summaries of different rows of the same columns.

    ``relabel`` gives each group's new label, or None to drop it. The result's groups are
    ``labels`` followed by any others in the order met.
    """
    index = {label: i for i, label in enumerate(labels)}
    targets = []
    for summary in summaries:
        relabelled = map(relabel, summary.labels)
        groups = [-1 if new is None else index.setdefault(new, len(index)) for new in relabelled]
        targets.append(np.array(groups, np.intp))
    spellings, bounds, places = _merge_spellings(summaries)
    masses, counts = np.zeros((2, len(index)))
    weights = np.zeros((len(index), len(spellings)))
    samples = []
    for summary, target, place in zip(summaries, targets, places, strict=True):
        for group in np.flatnonzero(target >= 0):
            own = summary.weights[:, group]
            own = own if place is None else np.bincount(place, own, len(spellings))
            masses[target[group]] += summary.masses[group]
            counts[target[group]] += summary.counts[group]
            weights[target[group]] += own
        for part in summary.samples:
            part = part._replace(groups=target.take(part.groups))
            samples.append(part if place is None else part.moved(place, summary.bounds, bounds))
    lines = sum(summary.lines for summary in summaries)
    every = moments.side_by_side([summary.moments for summary in summaries])
    merged = Summary(
        labels=list(index),
        masses=masses,
        counts=counts,
        lines=lines,
        specs=_merge_specs(summaries),
        moments=moments.pool(every, np.concatenate(targets), len(index)),
        spellings=spellings,
        bounds=bounds,
        weights=weights.T,
        separators={j: mark for summary in summaries for j, mark in summary.separators.items()},
        overflowed=frozenset().union(*(summary.overflowed for summary in summaries)),
        samples=[sample.merged(samples, priority_limit(SAMPLE_ROWS, lines))] if samples else [],
    )
    return _bounded(merged)


def _merge_spellings(summaries: Sequence[Summary]) -> tuple[pa.Array, list[int], list[Any]]:
    """Return each column's distinct spellings, their bounds, and where any summary's moved to."""
    first, *others = summaries
    if all(s.bounds == first.bounds and s.spellings.equals(first.spellings) for s in others):
        return first.spellings, first.bounds, [None] * len(summaries)
    encoded = pa.concat_arrays([summary.spellings for summary in summaries]).dictionary_encode()
    starts = np.arange(len(first.bounds)) * len(encoded.dictionary)
    owners = np.concatenate([starts[:-1].repeat(np.diff(summary.bounds)) for summary in summaries])
    pairs = pa.array(owners + encoded.indices.to_numpy()).dictionary_encode()
    columns, entries = np.divmod(pairs.dictionary.to_numpy(), len(encoded.dictionary))
    order = np.argsort(columns, kind="stable")
    places = np.argsort(order, kind="stable").take(pairs.indices.to_numpy())
    ends = list(itertools.accumulate(len(summary.spellings) for summary in summaries))
    bounds = np.searchsorted(columns[order], range(len(starts))).tolist()
    return encoded.dictionary.take(entries[order]), bounds, np.split(places, ends[:-1])


def _merge_specs(summaries: Sequence[Summary]) -> tuple[ColumnSpec, ...]:
    """Read each column as do the parts in which it has numbers."""
    specs = list(summaries[0].specs)
    if all(summary.specs == summaries[0].specs for summary in summaries[1:]):
        return summaries[0].specs
    for j, spec in enumerate(specs):
        counted = [summary.specs[j] for summary in summaries if summary.moments["weight"][j].any()]
        if len({own.unit for own in counted}) > 1:
            raise TypeError(f"column {spec.name!r} holds times in one batch and numbers in another")
        if len({own.convention for own in counted} - {None}) > 1:
            raise ValueError(f"column {spec.name!r} changes its convention between batches")
        specs[j] = max(counted, key=lambda own: bool(own.convention), default=spec)
    return tuple(specs)


def _bounded(summary: Summary) -> Summary:
    """Drop spellings without weight and, past the cap, fold numbers and dates into moments."""
    keep = summary.weights.sum(1) > 0
    overflowed = set(summary.overflowed)
    specs = list(summary.specs)
    for j, at in summary.texts() if overflowed or len(keep) > MOST_CATEGORIES else ():
        own = keep[at]
        if j not in overflowed and np.count_nonzero(own) > MOST_CATEGORIES:
            specs[j], is_folded = _fold(summary, j, summary.spellings[at])
            own &= ~is_folded
        if j in overflowed or np.count_nonzero(own) > MOST_CATEGORIES:
            overflowed.add(j)
            own[:] = False
    if keep.all():
        return summary
    places = keep.cumsum()
    bounds = np.append(0, places)[summary.bounds].tolist()
    places = np.where(keep, places - 1, -1)
    return summary._replace(
        specs=tuple(specs),
        spellings=summary.spellings.filter(keep),
        bounds=bounds,
        weights=summary.weights[keep],
        overflowed=frozenset(overflowed),
        samples=[part.moved(places, summary.bounds, bounds) for part in summary.samples],
    )


def _fold(summary: Summary, j: int, cells: pa.Array) -> tuple[ColumnSpec, np.ndarray]:
    """Move a column's numbers or dates to its moments; return its spec, and mark those cells."""
    spec = summary.specs[j]
    attempts = written.attempts(spec, cells) if spec.kind == NUMERIC else ()
    if summary.moments["weight"][j].any():
        attempts = [written.parse(spec, cells, spec.unit)]
    for found in attempts:
        if (is_folded := found.is_read & ~found.is_code()).mean() > 0.5:
            likely = (own for k, _ in summary.texts() for own in summary.likely_readings(k))
            others = ((own.spec, own.evidence) for own in likely) if found.evidence.doubt else ()
            spec, values = found.settled(others, summary.separators.get(j))
            summary.add_numbers(j, np.where(is_folded, values, np.nan))
            year = dates.latest_year() if spec.unit else None
            return dataclasses.replace(spec, categories=(), last_year=year), is_folded
    return spec, np.zeros(len(cells), bool)
