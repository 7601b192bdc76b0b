"""How large a feature's numbers are, so that a change of unit or a fill with zeros shows."""

from typing import NamedTuple

import numpy as np

#: The figures come from about this many rows.
ROWS = 4096
_QUANTILES = np.array([0, 0.002, 0.1, 0.5, 0.9, 0.998, 1])
_FEWEST = 20


class Magnitudes(NamedTuple):
    """The share of rows that are zero, and quantiles of the others' sizes; 0 if there are few."""

    zeros: float
    lowest: float
    very_low: float
    low: float
    median: float
    high: float
    very_high: float
    highest: float


def magnitudes_of(values: np.ndarray) -> np.ndarray:
    """Return a row of `Magnitudes` for each row of ``features x rows`` numbers."""
    out = np.zeros((len(values), len(Magnitudes._fields)))
    if not values.size:
        return out
    with np.errstate(over="ignore"):
        sizes = np.abs(values, dtype=np.float32)  # they sort twice as fast
    sizes.sort()
    zeros, finite = np.array([own.searchsorted((1e-44, np.inf)) for own in sizes]).T
    ranks = zeros[:, None] + np.rint((finite - zeros - 1)[:, None] * _QUANTILES).astype(np.intp)
    enough = finite - zeros >= _FEWEST
    out[:, 0] = zeros / sizes.shape[1]
    out[enough, 1:] = sizes[np.flatnonzero(enough)[:, None], ranks[enough]]
    return out
