"""Statistics of a table by group of rows. They merge, and merging is the only thing done to them.

Threads, ``partial_fit``, files larger than memory, Spark and k-fold all go through `combine`.
"""

import itertools
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastcmb.columns import text
from fastcmb.columns.sample import SAMPLE_ROWS, SamplePart, joined, regrouped
from fastcmb.columns.spelling import CODE
from fastcmb.kernels.moments import MOMENTS, add_moments, add_values, add_weights
from fastcmb.kernels.sample import priority_limit

#: A text column with more distinct spellings is left out, unless they are numbers.
MOST_CATEGORIES = 250_000


class Summary(NamedTuple):
    """A table's rows, grouped by label. Each array covers every column, so width costs no Python.

    A column has both numbers and spellings if its batches differ in type, or if its text held so
    many numbers that they were folded into moments.

    Attributes
    ----------
    labels, masses : list, ndarray
        Each group's label and weight.
    moments : ndarray
        ``columns x groups`` `MOMENTS`.
    units : mapping
        By position, the unit of each column of times.
    spellings, bounds, weights : Array, list of int, ndarray
        The text of column ``j`` is from ``bounds[j]`` to ``bounds[j + 1]``, and each spelling
        has a weight for each group.
    untyped, overflowed : frozenset
        The columns that are text only because their file has no types, and those past the cap.
    """

    labels: list[Any]
    masses: np.ndarray
    rows: int
    names: tuple[str, ...]
    moments: np.ndarray
    units: Mapping[int, str]
    spellings: pa.Array
    bounds: list[int]
    weights: np.ndarray
    untyped: frozenset[int]
    overflowed: frozenset[int]
    sample: list[SamplePart]


def combine(
    summaries: Sequence[Summary],
    relabel: Callable[[Any], Hashable | None] = lambda label: label,
    labels: Sequence[Hashable] = (),
    rows: int | None = None,
) -> Summary:
    """Merge summaries of different rows of the same columns.

    ``relabel`` gives each group's new label, or None to drop it; ``rows`` then says how many are
    left. The result's groups are ``labels`` followed by any others in the order met.
    """
    index = {label: i for i, label in enumerate(labels)}
    targets = [
        [-1 if new is None else index.setdefault(new, len(index)) for new in map(relabel, s.labels)]
        for s in summaries
    ]
    spellings, bounds, places = _merge_spellings(summaries)
    names, every = summaries[0].names, sum(summary.rows for summary in summaries)
    masses, moments = np.zeros((1, len(index))), np.zeros((len(names), len(index)), MOMENTS)
    weights, limit = np.zeros((len(spellings), len(index))), priority_limit(SAMPLE_ROWS, every)
    sample: list[SamplePart] = []
    untyped = overflowed = frozenset[int]()
    for summary, listed, place in zip(summaries, targets, places, strict=True):
        target = np.array(listed, np.intp)
        add_weights(masses, summary.masses[None], np.zeros(1, np.intp), target)
        add_moments(moments, summary.moments, target)
        add_weights(weights, summary.weights, place, target)
        sample += [regrouped(part, target, limit) for part in summary.sample]
        untyped, overflowed = untyped | summary.untyped, overflowed | summary.overflowed
    merged = Summary(
        list(index),
        masses[0],
        every if rows is None else rows,
        names,
        moments,
        _merge_units(summaries),
        spellings,
        bounds,
        weights,
        untyped,
        overflowed,
        joined(sample),
    )
    return _bounded(merged)


def _merge_spellings(summaries: Sequence[Summary]) -> tuple[pa.Array, list[int], list[np.ndarray]]:
    """Return each column's distinct spellings, their bounds, and where each summary's are."""
    first, *others = summaries
    if all(s.bounds == first.bounds and s.spellings.equals(first.spellings) for s in others):
        return first.spellings, first.bounds, [np.arange(len(first.spellings))] * len(summaries)
    encoded = pa.concat_arrays([summary.spellings for summary in summaries]).dictionary_encode()
    starts = np.arange(len(first.bounds)) * len(encoded.dictionary)
    owners = np.concatenate([starts[:-1].repeat(np.diff(summary.bounds)) for summary in summaries])
    keys, places = np.unique(owners + encoded.indices.to_numpy(), return_inverse=True)
    ends = list(itertools.accumulate(len(summary.spellings) for summary in summaries))
    return (
        encoded.dictionary.take(keys % len(encoded.dictionary)),
        np.searchsorted(keys, starts).tolist(),
        np.split(places, ends[:-1]),
    )


def _merge_units(summaries: Sequence[Summary]) -> Mapping[int, str]:
    """Give each column the unit of the batches in which it has numbers."""
    units = {j: unit for summary in summaries for j, unit in summary.units.items()}
    for j in [j for j in units if any(s.units.get(j) != units[j] for s in summaries)]:
        found = {s.units.get(j) for s in summaries if s.moments["weight"][j].any()}
        if len(found) > 1:
            raise TypeError(
                f"column {summaries[0].names[j]!r} holds times in one batch and something else "
                "in another"
            )
        if unit := next(iter(found), None):
            units[j] = unit
        else:
            del units[j]
    return units


def _bounded(summary: Summary) -> Summary:
    """Drop spellings without weight and, past the cap, fold those that are numbers into moments."""
    totals, overflowed = np.zeros((len(summary.weights), 1)), set(summary.overflowed)
    add_weights(totals, summary.weights, np.arange(len(totals)), np.zeros(len(summary.labels), int))
    keep = totals[:, 0] > 0  # ``any`` along so short an axis is slow
    if overflowed or len(keep) > MOST_CATEGORIES:
        for j, (start, stop) in enumerate(itertools.pairwise(summary.bounds)):
            own, spellings = keep[start:stop], summary.spellings[start:stop]
            if j not in overflowed and np.count_nonzero(own) > MOST_CATEGORIES:
                coded = text.matches(pc.ascii_trim(spellings, " "), CODE)
                values = np.where(coded, np.nan, text.numbers_in(spellings))
                add_values(summary.moments[j], values, summary.weights[start:stop])
                own &= np.isnan(values)
            if j in overflowed or np.count_nonzero(own) > MOST_CATEGORIES:
                overflowed.add(j)
                own[:] = False
    if np.count_nonzero(keep) == len(keep):
        return summary
    return summary._replace(
        spellings=summary.spellings.filter(keep),
        bounds=np.append(0, keep.cumsum())[summary.bounds].tolist(),
        weights=summary.weights[keep],
        overflowed=frozenset(overflowed),
    )
