"""Crosses: points for each combination of some features' values, from the rows that have it.

A cross offers two measures of a combination: how far its rows beat their expected odds, and how
common it is. A training row gets them from the *other* customers, as a new row will, so a small
regression can weigh them without learning any row's own outcome.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastcmb.kernels.boosting.crosses import TALLY, read_tallies, tally_rows
from fastcmb.kernels.patterns import lottery, number_hashes
from fastcmb.kernels.profile import add_entries
from fastcmb.kernels.vocabulary import GOLDEN
from fastcmb.learners.scorecard.axes import Axis
from fastcmb.learners.scorecard.pieces import Binned
from fastcmb.table.parts import BYTE_UNIT, Term, offsets_of

MOST_COMBINATIONS = 1 << 17
#: A number with more bins than this enters a cross in so many equal parts.
_MOST_VALUES = 33
_PARTS = 12
_PRIOR = 0.6  # the information, as a sum of hessians, at which a combination is half believed


def is_continuous(axis: Axis) -> bool:
    """Say whether a feature has too many ordered values to be crossed one by one."""
    return len(axis.places) > _MOST_VALUES


def groups_of(axis: Axis) -> np.ndarray:
    """Return each bin's position in a cross."""
    return axis.quantile_groups(_PARTS) if is_continuous(axis) else np.arange(len(axis.shares))


class Outcomes(NamedTuple):
    """Some rows' weights, that of one customer in each, their hits, and their chances before."""

    weights: np.ndarray
    each: np.ndarray
    is_hit: np.ndarray
    chances: np.ndarray
    rate: float

    @classmethod
    def of(cls, data: Binned, label: int, odds: np.ndarray) -> "Outcomes":
        """Describe the first rows, which have these odds for a label."""
        at = slice(len(odds))
        weights = data.worth(len(odds)).astype("f")
        each = np.minimum(weights, 1 if data.each is None else data.each[at], dtype="f")
        is_hit = data.labels[at] == label
        rate = (weights.sum(where=is_hit, dtype=float) + 1) / (weights.sum(dtype=float) + 2)
        return cls(weights, each, is_hit, (odds / (1 + odds)).astype("f"), rate)


class Cross:
    """The commonest combinations of some features in the first rows, and each row's cell."""

    def __init__(self, data: Binned, features: Sequence[int], rows: int) -> None:
        self.features = tuple(features)
        self._groups = tuple(groups_of(data.axes[j]) for j in features)
        self._shape = [int(group.max()) + 1 for group in self._groups]
        keys = np.zeros(rows, np.int64)
        for j, offsets in zip(features, offsets_of(self._groups, self._shape), strict=True):
            add_entries(offsets, data.bins[j][:rows], keys)
        # The key in the high half keeps hashes distinct, and the low half scatters them.
        self.cells, firsts = number_hashes(keys * GOLDEN >> 32 ^ keys << 32)
        self.keys = keys[firsts]
        if len(firsts) > MOST_COMBINATIONS:
            # A row for each outcome must not make a combination commoner. Ties go by lot.
            sizes = np.bincount(self.cells, data.customers(rows)) + lottery(self.keys, 0) / 2**32
            is_kept = sizes >= np.partition(sizes, -MOST_COMBINATIONS)[-MOST_COMBINATIONS]
            self.keys = self.keys[is_kept]
            places = np.where(is_kept, is_kept.cumsum() - 1, len(self.keys)).astype(np.int32)
            self.cells = places[self.cells]

    def measures(self, outcomes: Outcomes, rows: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the two measures for the first rows, and for each cell."""
        tallies = np.zeros(len(self.keys) + 1, TALLY)
        weights, each, is_hit, chances, rate = outcomes
        tally_rows(self.cells, weights, is_hit, chances, tallies)
        priors = _PRIOR / (1 - rate), _PRIOR / rate
        by_row, by_cell = (np.empty((2, size), "f") for size in (rows, len(tallies)))
        read_tallies(self.cells, each, is_hit, chances, tallies, *priors, by_row)
        cells = np.arange(len(tallies), dtype=np.int32)
        nobody = np.zeros(len(tallies), "f")
        read_tallies(cells, nobody, nobody > 0, nobody, tallies, *priors, by_cell)
        return np.log(by_row, out=by_row), np.log(by_cell, out=by_cell)

    def term(self, points: np.ndarray) -> Term:
        """Make the term with these ``cells x outputs`` points, less the cells that add nothing."""
        points = np.rint(points / BYTE_UNIT) * BYTE_UNIT
        order = np.argsort(self.keys)
        order = order[(points[order] != points[-1]).any(1)]
        listed = np.array(np.unravel_index(self.keys[order], self._shape))
        if len(self.features) > 1:
            return Term(self.features, points[np.append(order, -1)], self._groups, listed)
        by_group = points[-1:].repeat(self._shape[0], 0)
        by_group[listed[0]] = points[order]
        return Term(self.features, by_group, self._groups)
