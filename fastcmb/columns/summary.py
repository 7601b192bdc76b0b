"""Statistics of a table by group of rows. They merge, and merging is the only thing done to them.

Threads, ``partial_fit``, files larger than memory, Spark and k-fold all go through `combine`.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastcmb.columns import text
from fastcmb.columns.spelling import CODE
from fastcmb.kernels.sample import priority_limit
from fastcmb.kernels.tally import MOMENTS

#: A text column with more distinct spellings is left out, unless they are numbers.
MOST_CATEGORIES = 250_000
SAMPLE_ROWS = 16_384


class Moments(NamedTuple):
    """One `MOMENTS` record."""

    varied: int
    weight: float
    origin: float
    first: float
    second: float
    low: float
    high: float


def listed(moments: np.ndarray) -> list[Moments]:
    """Return `MOMENTS` as named tuples, which are quicker than arrays for a few groups."""
    return list(map(Moments._make, moments.tolist()))


@dataclass(frozen=True)
class ColumnSummary:
    """One column: `MOMENTS` of its numbers by group, and the weight of its spellings by group.

    A column has both if its batches differ in type, or if its text held so many numbers that
    they were folded into moments. ``overflowed`` marks text that passed the cap otherwise, and
    ``untyped`` text from a file that has no types.
    """

    moments: np.ndarray | None = None
    spellings: pa.Array | None = None
    weights: np.ndarray | None = None
    unit: str | None = None
    overflowed: bool = False
    untyped: bool = False


@dataclass(frozen=True)
class SamplePart:
    """Sampled rows that share a schema, with each row's priority, group and weight."""

    table: pa.Table
    priorities: np.ndarray
    groups: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class Summary:
    """A table's rows, grouped by label: each group's weight, each column, and a sample."""

    labels: list[Any]
    masses: np.ndarray
    rows: int
    columns: dict[str, ColumnSummary]
    sample: list[SamplePart]


def pool_moments(moments: np.ndarray, groups: np.ndarray, n_groups: int) -> np.ndarray:
    """Pool `MOMENTS` into groups; those with the group -1 or no weight are dropped."""
    keep = (groups >= 0) & (moments["weight"] > 0)
    moments, groups = moments[keep], groups[keep]
    low, high, origin = np.full(n_groups, np.inf), np.full(n_groups, -np.inf), np.zeros(n_groups)
    np.minimum.at(low, groups, moments["low"])
    np.maximum.at(high, groups, moments["high"])
    origin[groups] = moments["origin"]
    weight, first = moments["weight"], moments["first"]
    ends = np.stack([moments["low"], moments["high"]])
    varied = (moments["varied"] != 0) | ((ends > low[groups]) & (ends < high[groups])).any(0)
    pooled = np.empty(n_groups, MOMENTS)
    pooled["low"], pooled["high"], pooled["origin"] = low, high, origin
    with np.errstate(over="ignore", invalid="ignore"):
        shift = moments["origin"] - origin[groups]
        second = moments["second"] + shift * (2 * first + weight * shift)
        sums = {
            "weight": weight,
            "first": first + weight * shift,
            "second": second,
            "varied": varied,
        }
    for field, values in sums.items():
        pooled[field] = np.bincount(groups, values, n_groups)
    return pooled


def moments_of(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the `MOMENTS` by group of values that have a ``values x groups`` table of weights."""
    rows, groups = np.nonzero(weights * np.isfinite(values)[:, None])
    single = np.zeros(len(rows), MOMENTS)
    single["origin"] = single["low"] = single["high"] = values[rows]
    single["weight"] = weights[rows, groups]
    return pool_moments(single, groups, weights.shape[1])


def add_moments(first: np.ndarray | None, second: np.ndarray) -> np.ndarray:
    """Pool two sets of `MOMENTS` group by group."""
    if first is None:
        return second
    return pool_moments(
        np.concatenate([first, second]), np.tile(np.arange(len(first)), 2), len(first)
    )


def combine(
    summaries: Sequence[Summary],
    relabel: Callable[[Any], Hashable | None] = lambda label: label,
    labels: Sequence[Hashable] = (),
    rows: int | None = None,
) -> Summary:
    """Merge summaries of different rows.

    ``relabel`` gives each group's new label, or None to drop it; ``rows`` then says how many are
    left. The result's groups are ``labels`` followed by any others in the order met.
    """
    index = {label: i for i, label in enumerate(labels)}
    targets = [
        np.array(
            [
                -1 if (new := relabel(old)) is None else index.setdefault(new, len(index))
                for old in summary.labels
            ],
            np.intp,
        )
        for summary in summaries
    ]
    count = len(index)
    maps = [(target[:, None] == np.arange(count)).astype(float) for target in targets]
    masses = sum(
        (summary.masses @ onto for summary, onto in zip(summaries, maps, strict=True)),
        np.zeros(count),
    )
    parts = {
        name: [summary.columns[name] for summary in summaries] for name in summaries[0].columns
    }
    pooled = _pool_columns(parts, targets, count)
    columns = {
        name: _combine_column(name, own, pooled.get(name), maps) for name, own in parts.items()
    }
    rows = sum(summary.rows for summary in summaries) if rows is None else rows
    return Summary(list(index), masses, rows, columns, _combine_samples(summaries, targets))


def _pool_columns(
    parts: dict[str, list[ColumnSummary]], targets: list[np.ndarray], count: int
) -> dict[str, np.ndarray]:
    """Pool the moments of all the columns in one go, as if each column had groups of its own."""
    names = [name for name, own in parts.items() if any(part.moments is not None for part in own)]
    found = [
        (j, part.moments, target)
        for j, name in enumerate(names)
        for part, target in zip(parts[name], targets, strict=True)
        if part.moments is not None
    ]
    if not found:
        return {}
    positions, moments, groups = zip(*found, strict=True)
    joined, shifts = np.concatenate(groups), np.repeat(positions, list(map(len, groups))) * count
    records = np.frombuffer(
        b"".join(part.tobytes() for part in moments), MOMENTS
    )  # far quicker than concatenate
    pooled = pool_moments(records, np.where(joined < 0, -1, joined + shifts), count * len(names))
    return dict(zip(names, pooled.reshape(len(names), count), strict=True))


def _combine_column(
    name: str, parts: list[ColumnSummary], moments: np.ndarray | None, maps: list[np.ndarray]
) -> ColumnSummary:
    if any(part.overflowed for part in parts):
        return ColumnSummary(overflowed=True)
    units = {part.unit for part in parts if part.moments is not None}
    if len(units) > 1:
        units = {
            part.unit for part in parts if part.moments is not None and part.moments["weight"].any()
        }
    if len(units) > 1:
        raise TypeError(f"column {name!r} holds times in one batch and something else in another")
    unit = next(iter(units), None)
    spelled = [
        (part.spellings, part.weights @ onto)
        for part, onto in zip(parts, maps, strict=True)
        if part.spellings is not None
    ]
    if not spelled:
        return ColumnSummary(moments, unit=unit)
    spellings, weights = spelled[0]
    if all(other.equals(spellings) for other, _ in spelled[1:]):
        weights = sum((other for _, other in spelled[1:]), weights)
    else:
        encoded = pa.concat_arrays([part[0] for part in spelled]).dictionary_encode()
        spellings, codes = encoded.dictionary, encoded.indices.to_numpy()
        stacked = np.concatenate([part[1] for part in spelled])
        weights = np.stack([np.bincount(codes, group, len(spellings)) for group in stacked.T], 1)
    return bounded(
        ColumnSummary(
            moments, spellings, weights, unit, untyped=any(part.untyped for part in parts)
        )
    )


def bounded(column: ColumnSummary) -> ColumnSummary:
    """Drop spellings without weight and, past the cap, fold those that are numbers into moments."""
    spellings, weights, moments = column.spellings, column.weights, column.moments
    if spellings is None or weights is None:
        return column
    keep = weights.any(1)
    if np.count_nonzero(keep) > MOST_CATEGORIES:
        values = text.numbers_in(spellings)
        coded = pc.match_substring_regex(pc.ascii_trim(spellings, " "), CODE).to_numpy(
            zero_copy_only=False
        )
        moments = add_moments(moments, moments_of(np.where(coded, np.nan, values), weights))
        keep &= np.isnan(values) | coded
        if np.count_nonzero(keep) > MOST_CATEGORIES:
            return ColumnSummary(overflowed=True)
    if not keep.all():
        spellings, weights = spellings.filter(keep), weights[keep]
    return ColumnSummary(moments, spellings, weights, column.unit, untyped=column.untyped)


def _combine_samples(summaries: Sequence[Summary], targets: list[np.ndarray]) -> list[SamplePart]:
    limit = priority_limit(SAMPLE_ROWS, sum(summary.rows for summary in summaries))
    alike: dict[tuple[pa.DataType, ...], list[SamplePart]] = {}
    for summary, target in zip(summaries, targets, strict=True):
        for part in summary.sample:
            groups = target[part.groups]
            keep = (groups >= 0) & (part.priorities <= limit)
            table = part.table if keep.all() else part.table.filter(keep)
            kept = SamplePart(table, part.priorities[keep], groups[keep], part.weights[keep])
            alike.setdefault(tuple(table.schema.types), []).append(kept)
    return [parts[0] if len(parts) == 1 else _join(parts) for parts in alike.values()]


def _join(parts: list[SamplePart]) -> SamplePart:
    table = pa.concat_tables([part.table for part in parts])
    return SamplePart(
        table.combine_chunks() if table.num_columns and table.column(0).num_chunks > 16 else table,
        np.concatenate([part.priorities for part in parts]),
        np.concatenate([part.groups for part in parts]),
        np.concatenate([part.weights for part in parts]),
    )
