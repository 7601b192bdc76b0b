"""The sample of training rows that a summary carries, for bins and for the profile."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastcmb.columns.spec import ColumnSpec

SAMPLE_ROWS = 16_384


class Sample(NamedTuple):
    """Sampled rows, each with its priority, group and weight.

    By column, ``numbers`` has NaN where there is no number, and ``spellings`` a position among the
    summary's spellings, or -1.
    """

    numbers: dict[int, np.ndarray]
    spellings: dict[int, np.ndarray]
    priorities: np.ndarray
    groups: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(
        cls,
        values: np.ndarray,
        specs: Sequence[ColumnSpec],
        bounds: Sequence[int],
        *rest: np.ndarray,
    ) -> "Sample":
        """Take ``columns x rows`` numbers, or positions among each column's own spellings."""
        sample = cls({}, {}, *rest)
        for j, (spec, row) in enumerate(zip(specs, values, strict=True)):
            if spec.categories is None:
                sample.numbers[j] = row
            else:
                is_known = (row >= 0) & (row < bounds[j + 1] - bounds[j])
                sample.spellings[j] = np.where(is_known, row.astype(np.intp) + bounds[j], -1)
        return sample

    def moved(self, places: np.ndarray) -> "Sample":
        """Follow each spelling to its new position, or to -1."""
        places = np.append(places, -1)
        return self._replace(spellings={j: places.take(at) for j, at in self.spellings.items()})


def merged(samples: Sequence[Sample], limit: int) -> Sample:
    """Join samples, without the rows whose group is -1 or whose priority is over the limit."""
    priorities = np.concatenate([sample.priorities for sample in samples])
    groups = np.concatenate([sample.groups for sample in samples])
    keep = (groups >= 0) & (priorities <= limit)
    is_whole = keep.all()

    def joined(parts: list[np.ndarray]) -> np.ndarray:
        values = parts[0] if len(parts) == 1 else np.concatenate(parts)
        return values if is_whole else values[keep]

    def columns(parts: list[dict[int, np.ndarray]], gap: float) -> dict[int, np.ndarray]:
        gaps = [np.full(len(sample.groups), gap) for sample in samples]
        return {
            j: joined(list(map(dict.get, parts, [j] * len(parts), gaps)))
            for j in set().union(*parts)
        }

    return Sample(
        columns([sample.numbers for sample in samples], np.nan),
        columns([sample.spellings for sample in samples], -1),
        joined([priorities]),
        joined([groups]),
        joined([sample.weights for sample in samples]),
    )
