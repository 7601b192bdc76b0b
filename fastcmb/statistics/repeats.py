"""Rows that repeat, and how many separate customers they can be.

A *pattern* is a row's values, and a *unit* is the rows with one pattern and one outcome. Copies
share their outcome, so separate customers who look alike show in patterns that have several.
"""

from typing import NamedTuple

import numpy as np

from fastcmb.kernels.patterns import number_hashes
from fastcmb.kernels.vocabulary import GOLDEN

#: Features explain some of the outcome, so look-alikes differ less often than any two rows do.
#: They are believed if they differ at least this share as often.
_ROWS_DIFFER = 0.5
_COUNTS_DIFFER = 0.1
_OFTEN_ABSENT = 0.1  # of the patterns; so sparse a class has some unit of one customer


class Units(NamedTuple):
    """The distinct rows. All but the first two arrays have an item for each unit.

    Attributes
    ----------
    pattern_of_row, unit_of_row : ndarray
    rows : ndarray
        Each unit's first row.
    sizes, worth : ndarray
        Its number of rows, and their weight.
    patterns, labels : ndarray
    """

    pattern_of_row: np.ndarray
    unit_of_row: np.ndarray
    rows: np.ndarray
    sizes: np.ndarray
    worth: np.ndarray
    patterns: np.ndarray
    labels: np.ndarray

    @classmethod
    def of(cls, hashes: np.ndarray, labels: np.ndarray, weights: np.ndarray | None) -> "Units":
        """Group rows, given each one's hash and class position."""
        patterns, rows = number_hashes(hashes)
        if len(rows) == len(hashes):
            ones = np.broadcast_to(1.0, len(rows))
            worth = ones if weights is None else weights
            return cls(patterns, patterns, rows, ones, worth, patterns, labels)
        units, rows = number_hashes(hashes + labels.astype(np.int64) * GOLDEN)
        sizes = np.bincount(units).astype(float)
        worth = sizes if weights is None else np.bincount(units, weights)
        return cls(patterns, units, rows, sizes, worth, patterns[rows], labels[rows])

    @property
    def n_patterns(self) -> int:
        """The number of patterns."""
        return int(self.patterns.max()) + 1

    def effective(self, weights: np.ndarray, counts: np.ndarray | None = None) -> np.ndarray:
        """Return how many equal rows would tell as much as each unit's own (Kish's formula)."""
        shares = weights / self.worth[self.unit_of_row]
        squares = shares * shares if counts is None else shares * shares / counts
        return 1 / np.bincount(self.unit_of_row, squares)

    def outcomes_differ(self, counts: np.ndarray, enough: float = _COUNTS_DIFFER) -> bool:
        """Say whether patterns have several outcomes as often as so many customers would give."""
        mixed = np.count_nonzero(np.bincount(self.patterns) > 1)
        if not mixed:
            return False
        totals = np.bincount(self.patterns, counts)
        shares = np.bincount(self.labels, counts / totals[self.patterns]) / len(totals)
        sizes, times = np.unique(totals, return_counts=True)
        expected = (times * (1 - (shares[:, None] ** sizes).sum(0))).sum()
        return bool(mixed >= enough * expected)

    def fewest_customers(self) -> np.ndarray:
        """Return the fewest separate customers that the outcomes show each unit's rows to be."""
        if len(self.rows) == self.n_patterns:
            return np.ones(len(self.rows))
        copies = np.ones(len(self.rows))
        for label in np.unique(self.labels):
            own = self.sizes[self.labels == label].astype(np.int64)
            is_sparse = len(own) < (1 - _OFTEN_ABSENT) * self.n_patterns
            copies[self.labels == label] = own.min() if is_sparse else np.gcd.reduce(own)
        while True:
            counts = np.maximum(np.rint(self.sizes / copies), 1)
            if counts.max() == 1 or self.outcomes_differ(counts, _ROWS_DIFFER):
                return counts
            copies *= 1.5
