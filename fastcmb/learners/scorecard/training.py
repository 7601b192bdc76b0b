"""The order of a fit: single features, then rounds of pairs, for each class."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastcmb.learners.scorecard.axes import MOST_BINS
from fastcmb.learners.scorecard.backfit import Backfit
from fastcmb.learners.scorecard.odds import Odds
from fastcmb.learners.scorecard.pairs import PairSearch
from fastcmb.learners.scorecard.pieces import Binned, Drawn

#: Short steps at first let correlated features share an effect, whatever their order.
_RATE = 0.7
_FIRST_RATES = (0.3, 0.4, _RATE, _RATE, _RATE)
_ROUNDS = 5
_SETTLED = 1.0  # a sweep that moves a class's fit by less deviance than this ends the sweeps
_MOST_SWEEPS = 40
_NEARLY_SETTLED = 1e-3  # so does one that moves it by less than this share of all movement so far
_SCREENED_ROWS = 1 << 17
_PAIR_CELLS = 1 << 24


def seed_of(random_state: Any) -> int:
    """Turn any ``random_state`` into a whole number."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    return int(np.random.default_rng(random_state).integers(2**31))


class Training:
    """The fit of every scored class; of more than two, each is fitted against the rest in turn."""

    def __init__(
        self, data: Binned, n_classes: int, positive: int = 1, n_jobs: int | None = 1
    ) -> None:
        self.data = data
        is_binary = n_classes == 2
        scored = [positive] if is_binary else list(range(n_classes))
        weights = None if data.weights is None else data.weights[: data.rows]
        masses = np.maximum(np.bincount(data.labels[: data.rows], weights, n_classes), 1e-9)
        self.masses = masses
        others = masses[1 - positive] if is_binary else masses.mean()
        self.start = np.log(masses[scored] / others)
        self.odds = Odds(np.exp(self.start)[:, None].repeat(len(data.labels), 1))
        self.fits = [Backfit(data, label, self.odds.current, n_jobs) for label in scored]
        #: Each feature's evidence when it is fitted alone.
        self.alone = np.max([fit.rank() for fit in self.turns()], 0)
        self._moved = 0.0

    def turns(self) -> Iterator[Backfit]:
        """Yield each class's fit while the shared odds are that class's."""
        return (self.fits[k] for k in self.odds.turns())

    def strengths(self) -> np.ndarray:
        """Return ``classes x rows`` numbers, in proportion to each row's chances."""
        rows = self.data.rows
        if len(self.fits) > 1:
            return self.odds.strengths[:, :rows]
        both = np.ones((2, rows))
        both[self.fits[0].label] = self.odds.current[:rows]
        return both

    def _sweep(self, rate: float) -> bool:
        """Step every piece of every class; say whether the fit is still on the move."""
        moved = sum(fit.sweep(rate) for fit in self.turns())
        self._moved += moved
        return moved > max(_SETTLED * len(self.fits), _NEARLY_SETTLED * self._moved)

    def run(self, max_pairs: int, seed: Any) -> None:
        """Fit the points."""
        drawn = Drawn(self.data, _SCREENED_ROWS, seed_of(seed))
        taken = set[frozenset[int]]()
        # Each class cuts a pair in its own places, so with many its table nears the finest bins.
        max_pairs = min(max_pairs, _PAIR_CELLS // (len(self.fits) * MOST_BINS**2))
        for rate in _FIRST_RATES:
            self._sweep(rate)
        searches = [PairSearch(fit, taken, max_pairs, drawn) for fit in self.fits]
        for _ in range(_ROUNDS if max_pairs and len(self.data.used) > 1 else 0):
            if not sum(search.add(_RATE) for _, search in zip(self.turns(), searches, strict=True)):
                break
            self._sweep(_RATE)
        for done in range(_MOST_SWEEPS):
            if not self._sweep(_RATE) and done >= 2:
                break
