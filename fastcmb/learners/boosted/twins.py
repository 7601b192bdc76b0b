"""Find rows that are one customer although they differ, as after a join or with a row number.

Deep terms can learn single customers, so a hold-out must keep such twins together. They are rows
that agree in all but one feature, or in all but the continuous ones, and whose outcomes differ far
less often than those of look-alikes do.
"""

import numpy as np

from fastcmb.kernels.patterns import draw
from fastcmb.kernels.profile import add_entries
from fastcmb.learners.boosted.crosses import is_continuous
from fastcmb.learners.scorecard.pieces import Binned
from fastcmb.statistics.repeats import Units

_CHECKED_ROWS = 1 << 15
_MANY_TWINS = 0.02  # of some class's rows
#: Patterns with more rows than this on average are segments, which a rule may well decide.
_MOST_ROWS = 10


def _twins(data: Binned, hashes: np.ndarray) -> float:
    """Return the largest share of a class's distinct rows that these hashes show to be twins."""
    rows = draw(hashes, _CHECKED_ROWS, 0)
    rows = rows[np.unique(data.hashes[rows] + data.labels[rows], return_index=True)[1]]
    if not len(rows):
        return 0
    units = Units.of(hashes[rows], data.labels[rows], None)
    if len(rows) > _MOST_ROWS * units.n_patterns or units.outcomes_differ(units.sizes):
        return 0
    found, every = (np.bincount(units.labels, own) for own in (units.sizes - 1, units.sizes))
    return float((found / np.maximum(every, 1)).max())


def customer_hashes(data: Binned) -> np.ndarray:
    """Return a hash for each row that its copies and twins share."""
    random = np.random.default_rng(0)
    limit = 2**63 // (len(data.axes) + 1)  # so that the sum fits
    tables = [random.integers(limit, size=len(axis.shares)) for axis in data.axes]
    every = np.zeros(data.rows, np.int64)
    for table, bins in zip(tables, data.bins, strict=True):
        add_entries(table, bins[: data.rows], every)
    continuous = [j for j, axis in enumerate(data.axes) if is_continuous(axis)]
    best = data.hashes
    most = _MANY_TWINS
    for left_out in (continuous, *([j] for j in range(len(tables)))):
        hashes = every.copy()
        for j in left_out:
            add_entries(-tables[j], data.bins[j][: data.rows], hashes)
        if (share := _twins(data, hashes)) > most:
            best = hashes
            most = share
    return best
