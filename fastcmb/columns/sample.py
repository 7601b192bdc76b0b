"""The sample of training rows that a summary carries, for bins and for the profile."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fastcmb.columns import storage

SAMPLE_ROWS = 16_384
_MOST_PARTS = 16


@dataclass
class Picked:
    """Rows as a pass leaves them: ``columns x rows`` numbers, or positions among spellings.

    Column ``j`` has the spellings from ``bounds[j]`` to ``bounds[j + 1]``; any other position
    is missing.
    """

    readings: Sequence[storage.Reading]
    values: np.ndarray
    spellings: pa.Array
    bounds: Sequence[int]

    def filter(self, keep: np.ndarray) -> "Picked":
        """Keep some rows."""
        return Picked(self.readings, self.values.compress(keep, 1), self.spellings, self.bounds)

    def table(self) -> pa.Table:
        """Give each column its Arrow type."""
        columns = {}
        for reading, row, start, stop in zip(
            self.readings, self.values, self.bounds, self.bounds[1:], strict=False
        ):
            if reading.categories:
                at = pa.array(row.astype(np.int32), mask=(row < 0) | (row >= stop - start))
                columns[reading.name] = self.spellings[start:stop].take(at)
            else:
                columns[reading.name] = storage.as_unit(row, reading.unit)
        return pa.table(columns)


class SamplePart(NamedTuple):
    """Sampled rows that share a schema, with each row's priority, group and weight."""

    rows: pa.Table | Picked
    priorities: np.ndarray
    groups: np.ndarray
    weights: np.ndarray

    def table(self) -> pa.Table:
        """Return the rows as Arrow."""
        return self.rows.table() if isinstance(self.rows, Picked) else self.rows


def regrouped(part: SamplePart, target: np.ndarray, limit: int) -> SamplePart:
    """Move group ``g`` to ``target[g]``; drop the rows that go to -1 or are over the limit."""
    groups = target.take(part.groups)
    keep = (groups >= 0) & (part.priorities <= limit)
    rows = part.rows
    if isinstance(rows, Picked) and len(rows.spellings) > SAMPLE_ROWS:
        rows = rows.table()  # let go of the spellings that were not sampled
    if np.count_nonzero(keep) == len(keep):
        return SamplePart(rows, part.priorities, groups, part.weights)
    return SamplePart(rows.filter(keep), part.priorities[keep], groups[keep], part.weights[keep])


def joined(parts: list[SamplePart]) -> list[SamplePart]:
    """Once there are many parts, join those whose columns have the same types."""
    if len(parts) <= _MOST_PARTS:
        return parts
    alike: dict[tuple[pa.DataType, ...], list[SamplePart]] = {}
    for part in parts:
        table = part.table()
        alike.setdefault(tuple(table.schema.types), []).append(part._replace(rows=table))
    return list(map(_join, alike.values()))


def _join(parts: list[SamplePart]) -> SamplePart:
    tables, *rest = zip(*parts, strict=True)
    return SamplePart(pa.concat_tables(tables).combine_chunks(), *map(np.concatenate, rest))
