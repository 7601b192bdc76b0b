"""The order of a fit: single features, then rounds of pairs, for each class."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastcmb.kernels.scorecard.gradients import hash_rows
from fastcmb.learners.scorecard.axes import MOST_BINS
from fastcmb.learners.scorecard.backfit import Backfit
from fastcmb.learners.scorecard.pairs import add_pairs
from fastcmb.learners.scorecard.pieces import Binned

#: Short steps at first let correlated features share an effect, whatever their order.
_FIRST_RATES = (0.3, 0.4)
_RATE = 0.7
_ROUNDS = 5
_SETTLED = 1.0  # a sweep that moves a class's fit by less deviance than this ends the sweeps
_MOST_SWEEPS = 40
_NEARLY_SETTLED = 1e-3  # so does one that moves it by less than this share of all movement so far
_FEWEST_PATTERNS = 200  # fewer distinct rows are the cells of a design, however they agree
_AGREEING = 0.5  # dispersion, as a share of what exact copies would give
_PAIR_CELLS = 1 << 24
_PATTERN_ROWS = 1 << 17


class Training:
    """The fit of every scored class; of more than two, each is fitted against the rest in turn."""

    def __init__(
        self, data: Binned, masses: np.ndarray, scored: list[int], n_jobs: int | None
    ) -> None:
        self._data = data
        counted = data.rows if data.weights is None else np.count_nonzero(data.weights)
        is_binary = len(scored) == 1
        others = masses.sum() - masses[scored] if is_binary else masses.mean()
        self.start = np.log(masses[scored] / others)
        self._odds = np.full(len(data.labels), np.exp(self.start[0]))
        self._strengths = np.exp(self.start)[:, None].repeat(0 if is_binary else len(self._odds), 1)
        self._scale = max(counted / masses.sum(), 1.0)  # small weights do not discount rows
        self.fits = [Backfit(data, label, self._odds, self._scale, n_jobs) for label in scored]
        self._moved = 0.0

    def turns(self) -> Iterator[Backfit]:
        """Yield each class's fit while the shared odds are that class's."""
        if len(self.fits) == 1:
            yield self.fits[0]
            return
        for k, fit in enumerate(self.fits):
            others = self._strengths[:k].sum(0) + self._strengths[k + 1 :].sum(0)
            np.divide(self._strengths[k], others, out=self._odds)
            yield fit
            np.multiply(self._odds, others, out=self._strengths[k])

    def _sweep(self, rate: float) -> bool:
        """Step every piece of every class; say whether the fit is still on the move."""
        moved = sum(fit.sweep(rate) for fit in self.turns())
        self._moved += moved
        return moved > max(_SETTLED * len(self.fits), _NEARLY_SETTLED * self._moved)

    def run(self, max_pairs: int, seed: Any) -> None:
        """Fit the points."""
        seed = seed.randint(2**31) if isinstance(seed, np.random.RandomState) else seed
        random = np.random.default_rng(seed)
        taken = set[frozenset[int]]()
        # Each class cuts a pair in its own places, so with many its table nears the finest bins.
        max_pairs = min(max_pairs, _PAIR_CELLS // (len(self.fits) * MOST_BINS**2))
        for rate in _FIRST_RATES:
            self._sweep(rate)
        self._discount_copies()
        for _ in range(3):
            self._sweep(_RATE)
        for _ in range(_ROUNDS if max_pairs and len(self._data.axes) > 1 else 0):
            if not sum(add_pairs(fit, taken, max_pairs, _RATE, random) for fit in self.turns()):
                break
            self._sweep(_RATE)
        for done in range(_MOST_SWEEPS):
            if not self._sweep(_RATE) and done >= 2:
                break

    def _discount_copies(self) -> None:
        """Count copies of a row as one row's evidence.

        An oversampled extract, a customer listed often or large weights give rows with the same
        bins and the same outcome. Pearson's dispersion over the distinct rows tells those from
        rows that merely look alike; the likelihood is then divided by the mean number of copies.
        """
        data = self._data
        hashes = np.zeros(len(self._data.labels), np.int64)
        for j in range(len(data.axes)):
            hash_rows(data.bins[j], hashes)
        share = min(_PATTERN_ROWS / data.rows, 1)  # sampling by hash keeps all of a row's copies
        rows = np.flatnonzero(hashes[: data.rows].view(np.uint64) <= int(share * (2**64 - 2**12)))
        rows = rows if data.weights is None else rows[data.weights[rows] > 0]
        patterns, inverse = np.unique(hashes[rows], return_inverse=True)
        weights = self._scale * (np.ones(len(rows)) if data.weights is None else data.weights[rows])
        if len(patterns) < _FEWEST_PATTERNS * share or not len(patterns):
            return
        errors = expected = 0.0
        for fit in self.turns():
            chance = self._odds[rows] / (1 + self._odds[rows])
            residuals = (data.labels[rows] == fit.label) - chance
            errors += np.square(np.bincount(inverse, weights * residuals)).sum()
            expected += (weights * chance * (1 - chance)).sum()
        copies = weights.sum() / len(patterns)
        if errors > _AGREEING * copies * expected:
            for fit in self.fits:
                fit.scale = self._scale / max(float(copies), 1.0)
