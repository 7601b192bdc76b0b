"""The sample of training rows that a summary carries, for bins and for the profile."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

SAMPLE_ROWS = 16_384


class Sample(NamedTuple):
    """Sampled rows, each with its priority, group and weight.

    By column, ``numbers`` has NaN where there is no number, and ``spellings`` a position among the
    column's spellings, or -1.
    """

    numbers: dict[int, np.ndarray]
    spellings: dict[int, np.ndarray]
    priorities: np.ndarray
    groups: np.ndarray
    weights: np.ndarray

    def moved(self, places: np.ndarray, before: Sequence[int], after: Sequence[int]) -> "Sample":
        """Follow each of a summary's spellings to its place or to -1, given both their bounds."""

        def follow(j: int, at: np.ndarray) -> np.ndarray:
            own = np.maximum(places[before[j] : before[j + 1]] - after[j], -1)
            return np.append(own, -1).astype(np.int32).take(at)

        return self._replace(spellings={j: follow(j, at) for j, at in self.spellings.items()})


def merged(samples: Sequence[Sample], limit: int) -> Sample:
    """Join samples, without the rows whose group is -1 or whose priority is over the limit."""
    priorities = np.concatenate([sample.priorities for sample in samples])
    groups = np.concatenate([sample.groups for sample in samples])
    keep = (groups >= 0) & (priorities <= limit)
    is_whole = keep.all()

    def joined(parts: list[np.ndarray]) -> np.ndarray:
        values = parts[0] if len(parts) == 1 else np.concatenate(parts)
        return values if is_whole else values[keep]

    def columns(parts: list[dict[int, np.ndarray]], gap: Any) -> dict[int, np.ndarray]:
        gaps = [np.broadcast_to(gap, len(sample.groups)) for sample in samples]
        return {
            j: joined(list(map(dict.get, parts, [j] * len(parts), gaps)))
            for j in set().union(*parts)
        }

    return Sample(
        columns([sample.numbers for sample in samples], np.nan),
        columns([sample.spellings for sample in samples], np.int32(-1)),
        joined([priorities]),
        joined([groups]),
        joined([sample.weights for sample in samples]),
    )
