"""Add small tables a few at a time, each fitted to what all before it leave unexplained."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from fastcmb.kernels import threads
from fastcmb.kernels.boosting.rows import write_cells
from fastcmb.kernels.boosting.splits import DEPTH
from fastcmb.kernels.memory import address_of, filled
from fastcmb.kernels.scorecard.gradients import CELLS
from fastcmb.kernels.stored import STORED_TYPES
from fastcmb.learners.boosted.shuffled import Shuffled
from fastcmb.learners.boosted.splits import RIDGE, Search, Splits
from fastcmb.learners.scorecard.odds import Odds, Passes
from fastcmb.learners.scorecard.pieces import Binned
from fastcmb.table.parts import BYTE_UNIT, Term

#: The terms of a round are searched for side by side, and then fitted in turn.
ROUND = 4
_N_CELLS = 1 << DEPTH
#: The share of each step that is taken. Few rows need many short steps, to average their noise;
#: the rate grows with the cube root of the customers beyond so many.
_RATES = (0.1, 0.2)
_FEW_CUSTOMERS = 15_000
_MOST_UNITS = 127  # of `BYTE_UNIT`, either way
#: A class gets points in a term that was found for another if it gains this many times chance.
_BEYOND_CHANCE = 1.5
_LEVELLINGS = 4


class Boosting:
    """The rows' odds, as small tables change them.

    Attributes
    ----------
    levels : ndarray
        What has been added to each output in every row.
    """

    def __init__(
        self,
        shuffled: Shuffled,
        data: Binned,
        labels: Sequence[int],
        odds: Odds,
        n_jobs: int | None,
    ) -> None:
        self._shuffled = shuffled
        self._data = data
        self._labels = labels
        self.odds = odds
        self._n_jobs = n_jobs
        self._passes = [Passes(data, label, odds.current, _N_CELLS, n_jobs) for label in labels]
        self._cells = np.zeros((2, len(data.labels)), np.uint8)  # the last term's, and the next's
        stored = STORED_TYPES.index("uint8")
        addresses = list(map(address_of, self._cells))
        self._records = filled(CELLS, first=addresses, size=_N_CELLS, first_stored=stored)
        self._hessians = np.zeros(len(labels))
        self._searches: list[Search] = []
        self.levels = np.zeros(len(labels))
        self._rounds = 0
        customers = shuffled.data.worth(data.rows).sum()
        self._rate = np.clip(_RATES[0] * np.cbrt(customers / _FEW_CUSTOMERS), *_RATES)

    def _gather(self, output: int, index: int, splits: Splits | None) -> np.ndarray:
        """Apply the last step, and sum by the cells of the term with this place in its round."""
        cells = self._cells[index % 2]

        def find(start: int, stop: int) -> None:
            if splits:
                write_cells(
                    self._shuffled.bins, splits.columns, splits.sides, start, cells[start:stop]
                )

        last, following = (address_of(self._records[i % 2 :]) for i in (index + 1, index))
        passes = self._passes[output]
        sums = passes.run(last, following, _N_CELLS, find)
        passes.factors[:_N_CELLS] = 1
        self._hessians[output] = sums[:, 1].sum()
        return sums

    def level(self) -> None:
        """Make each class's mean chance its share of the rows."""
        for _ in range(_LEVELLINGS):
            for k in self.odds.turns():
                gradient, hessian = self._gather(k, 0, None).sum(0)
                step = np.clip(gradient / (hessian + 1e-9), -1, 1)
                self.odds.current *= np.exp(step)
                self.levels[k] += step

    def _search(self, uses: np.ndarray, seeds: list[int], output: int) -> list[Splits]:
        """Find splits for the output whose turn it is, and count their features' uses."""
        is_hit = self._data.labels == self._labels[output]
        hessian = self._hessians[output] + 1e-9

        def find(seed: int) -> Splits | None:
            try:
                own = self._searches.pop()
            except IndexError:
                own = Search(self._shuffled, self._data)
            splits = own.find(self.odds.current, is_hit, hessian, uses, seed)
            self._searches.append(own)
            return splits

        found = list(filter(None, threads.run(find, seeds, threads.thread_count(self._n_jobs))))
        for splits in found:
            uses[splits.columns] += 1
        return found

    def add_new(self, uses: np.ndarray, seeds: list[int]) -> list[Splits]:
        """Search for a term with each seed, and fit them; return their splits."""
        return [splits for splits, _ in self._add(functools.partial(self._search, uses, seeds))]

    def add_known(self, found: list[Splits]) -> list[Term]:
        """Fit a round that another boosting has found; return the terms that got points."""
        return [
            splits.term(points) for splits, points in self._add(lambda _: found) if points.any()
        ]

    def _add(self, choose: Callable[[int], list[Splits]]) -> list[tuple[Splits, np.ndarray]]:
        """Fit the round that is chosen for the next output; return ``cells x outputs`` points."""
        first = self._rounds % len(self._labels)
        self._rounds += 1
        terms: list[tuple[Splits, np.ndarray]] = []
        for k in self.odds.turns(first):
            if k == first:
                terms = [(own, np.zeros((_N_CELLS, len(self._labels)))) for own in choose(k)]
            for index, (splits, points) in enumerate(terms):
                gradients, hessians = self._gather(k, index, splits).T
                steps = gradients / (hessians + RIDGE)
                by_chance = (hessians / (hessians + RIDGE)).sum()
                if k == first or (steps * gradients).sum() > _BEYOND_CHANCE * by_chance:
                    splits.keep_order(steps, hessians)
                    units = np.rint(steps * (self._rate / BYTE_UNIT)).clip(
                        -_MOST_UNITS, _MOST_UNITS
                    )
                    points[:, k] = units * BYTE_UNIT
                    self._passes[k].factors[:_N_CELLS] = np.exp(points[:, k])
            self._gather(k, len(terms), None)
        return terms
