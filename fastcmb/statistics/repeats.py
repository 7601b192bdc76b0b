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
#: Rows of groups may lack a partner this many times as often as expected, and this share more.
_MORE_ALONE = 1.3
_FEW_ALONE = 0.07
_TELLING = 8  # so many sizes hardly share a divisor by chance
_OFTEN_ABSENT = 0.1  # of the patterns
#: In so sparse a class, the units up to the first of these quantiles are single customers. If they
#: have several rows, the second tells how many, as resampling at random spreads their sizes.
_SMALL_UNITS = (0.12, 0.3)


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

    def are_aggregated(self, weights: np.ndarray) -> bool:
        """Say whether the rows look like groups of so many customers, split by outcome.

        A large group gives a row for each outcome, where a customer who weighs much gives one.
        """
        if not self.outcomes_differ(self.worth):
            return False
        most = np.zeros(self.n_patterns)
        np.maximum.at(most, self.patterns, self.sizes)
        sizes = np.bincount(self.patterns, self.sizes)
        is_mixed = most < sizes
        alone = np.maximum(2 * most - sizes, 0)[is_mixed].sum()
        shares = self.worth / np.bincount(self.patterns, self.worth)[self.patterns]
        expected = (shares[self.unit_of_row] ** weights)[is_mixed[self.pattern_of_row]].sum()
        return bool(alone <= _MORE_ALONE * expected + _FEW_ALONE * sizes[is_mixed].sum())

    def are_multiples(self) -> bool:
        """Say whether outcomes vary, and yet some class's units all have a multiple of rows."""
        by_class = (self.sizes[self.labels == k].astype(int) for k in np.unique(self.labels))
        is_mixed = len(self.rows) > self.n_patterns
        return is_mixed and any(len(own) >= _TELLING and np.gcd.reduce(own) > 1 for own in by_class)

    def fewest_customers(self) -> np.ndarray:
        """Return the fewest separate customers that the outcomes show each unit's rows to be."""
        if len(self.rows) == self.n_patterns:
            return np.ones(len(self.rows))
        copies = np.ones(len(self.rows))
        for label in np.unique(self.labels):
            own = self.sizes[self.labels == label].astype(np.int64)
            is_sparse = len(own) < (1 - _OFTEN_ABSENT) * self.n_patterns
            small, typical = np.quantile(own, _SMALL_UNITS, method="lower")
            is_copied = is_sparse and small > 1
            copies[self.labels == label] = typical if is_copied else np.gcd.reduce(own)
        while True:
            counts = np.maximum(np.rint(self.sizes / copies), 1)
            if counts.max() == 1 or self.outcomes_differ(counts, _ROWS_DIFFER):
                return counts
            copies *= 1.5
