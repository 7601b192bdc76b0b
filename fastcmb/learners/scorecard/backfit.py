"""Fit one class's pieces in turn, each to what the others leave unexplained."""

import math
from collections.abc import Iterable

import numpy as np
from scipy.optimize import isotonic_regression

from fastcmb.kernels.lanes import LANES
from fastcmb.kernels.scorecard import smoothing
from fastcmb.kernels.scorecard.gradients import (
    sum_misfits,
)
from fastcmb.kernels.scorecard.smoothing import N_PRIORS, PRIORS
from fastcmb.learners.scorecard.odds import Passes
from fastcmb.learners.scorecard.pieces import Binned, Coarse, Piece

_PRIOR_TERMS = 8  # the even mixture counts as this many features when the mixture is learnt
_PINNED = 1e9  # the hessian of a cell that must stay at 0
#: Where the odds are extreme the loss is far from quadratic, and a Newton step would overshoot.
_LONGEST_STEP = 1.5


def _mixture(chances: Iterable[np.ndarray]) -> np.ndarray:
    """Let terms teach each other how strong an effect to expect: empirical Bayes."""
    seen = sum(chances, np.full(N_PRIORS, _PRIOR_TERMS / N_PRIORS))
    return seen / seen.sum()


def _tempered(sums: np.ndarray) -> np.ndarray:
    """Shrink each gradient to the normal deviate with its tail chance, by Bennett's inequality.

    Three responses where a tenth of one was expected are not nine standard errors. Among
    thousands of candidate cells, some always look like that.
    """
    gradients, hessians = sums.T
    ratios = np.abs(gradients) / (hessians + 1e-12)
    deviates = np.sqrt(2 * np.maximum((1 + ratios) * np.log1p(ratios) - ratios, 0))
    return np.column_stack([np.copysign(hessians * deviates, gradients), hessians])


def rounded(evidence: float) -> float:
    """Drop the digits that depend on the order of the rows, so that equals stay equal."""
    return float(np.float32(round(evidence, 5)))


class Backfit:
    """The log odds of one class against the rest, as a sum of pieces."""

    def __init__(self, data: Binned, label: int, odds: np.ndarray, n_jobs: int | None) -> None:
        self.data = data
        self.label = label
        self.odds = odds
        self.n_jobs = n_jobs
        self.singles = [Piece(data, j) for j in data.used]
        self._by_column = {piece.along: piece for piece in self.singles}
        self.pairs: list[Piece] = []
        self._coarse: dict[int, Coarse] = {}
        most = max((piece.size for piece in self.singles), default=0)
        self._passes = Passes(data, label, odds, most, n_jobs)
        self._moments = np.zeros((smoothing.N_MOMENTS, LANES))
        self._fits = np.zeros(N_PRIORS, smoothing.FIT)
        self._states = np.zeros(len(self._passes.records[0]), smoothing.STATE)
        self._single_mixture = self._pair_mixture = _mixture([])
        self._stepped: Piece | None = None
        self._untrusted = np.zeros((0, 2))

    def expect_pairs(self, chance: float) -> None:
        """Set the prior chance that a pair has any effect; those found say what it is like."""
        self._pair_mixture = chance * _mixture(pair.chances * PRIORS.any(1) for pair in self.pairs)
        self._pair_mixture[0] += 1 - chance

    def coarse(self, j: int) -> Coarse:
        """Return a feature's bins in pairs. They are chosen once, so that its pairs share cuts."""
        if j not in self._coarse:
            self._coarse[j] = self.data.axes[j].coarsen(self._by_column[j].points)
        return self._coarse[j]

    def _gather(self, piece: Piece) -> np.ndarray:
        """Apply the last step to the rows, and sum gradient and hessian by a piece's cells."""
        last = self._stepped or piece
        sums = self._passes.run(last.cells_at, piece.cells_at, piece.n_cells)
        self._passes.factors[: last.n_cells] = 1
        self._stepped = None
        return sums

    def catch_up(self) -> None:
        """Bring the odds up to date."""
        if self._stepped:
            self._gather(self._stepped)

    def _trusted(self, piece: Piece) -> np.ndarray:
        """Sum the rows, scaling each cell to its effective number of customers.

        One scale for all cells would let a single heavy row speak for a small one.
        """
        sums = self._untrusted = self._gather(piece)
        if self.data.each is None:
            return sums
        if piece.trust is None:
            misfits = np.zeros((piece.n_cells, 2))
            sum_misfits(self._passes.rows_at, piece.cells_at, self.data.each, misfits)
            piece.trust = misfits[:, :1] / np.maximum(misfits[:, 1:], 1e-300)
        return sums * piece.trust

    def propose(self, piece: Piece, sums: np.ndarray | None = None) -> float:
        """Weigh a piece's priors, from the rows or from given sums; return its evidence."""
        sums = self._trusted(piece) if sums is None else sums.reshape(-1, 2)
        if piece.by is not None and not piece.points.any():
            sums = _tempered(sums)
        piece.hessians = sums[:, 1].reshape(piece.n_groups, piece.width)
        records = self._passes.records[0]
        if piece.loads is None:
            self._passes.shards[0, : piece.size] = sums
        else:
            own = records[: piece.size]
            own["gradient"] = np.append(piece.loads @ sums[:, 0].reshape(piece.n_groups, -1), 0)
            own["hessian"] = np.append(piece.loads**2 @ piece.hessians, _PINNED)
        smoothing.weigh_priors(piece.chain, records, piece.points, self._moments, self._fits)
        evidence = self._fits["evidence"]
        best = evidence.max()
        mixture = self._single_mixture if piece.by is None else self._pair_mixture
        chances = mixture * np.exp(evidence - best) + 1e-300
        total = chances.sum()
        piece.chances = chances / total
        piece.evidence = math.log(total) + best - evidence[0]  # against the prior of no effect
        return piece.evidence

    def accept(self, piece: Piece, rate: float) -> float:
        """Take that share of the step for the piece just proposed; return its size in deviance."""
        sums = self._passes.records[0]
        smoothing.smooth(piece.chain, sums, piece.points, self._fits, piece.chances, self._states)
        target = self._states["target"][: piece.size]
        hessians = sums["hessian"][: piece.size]
        if piece.axis.direction:
            for start in range(0, piece.size - piece.width + 1, piece.width):
                at = slice(start, start + len(piece.axis.places))
                rises = piece.axis.direction > 0
                weights = hessians[at] + 1e-3
                target[at] = isotonic_regression(target[at], weights=weights, increasing=rises).x
        if piece.trust is not None and piece.loads is None:  # all pieces must seek the same level
            gradient, hessian = self._untrusted.T
            target += (gradient - hessian * (target - piece.points)).sum() / (hessian.sum() or 1)
        step = np.minimum(np.maximum(rate * (target - piece.points), -_LONGEST_STEP), _LONGEST_STEP)
        piece.points += step
        by_cell = step if piece.loads is None else np.outer(piece.loads, step[:-1]).ravel()
        np.exp(by_cell, out=self._passes.factors[: piece.n_cells])
        self._stepped = piece
        return float((hessians * step * step).sum())  # BLAS would leave its threads spinning

    def rank(self) -> np.ndarray:
        """Put the features in the order of their evidence alone; return that, by column."""
        alone = np.zeros(len(self.data.axes))
        alone[self.data.used] = list(map(self.propose, self.singles))
        self.singles.sort(key=lambda piece: -rounded(piece.evidence))
        return alone

    def sweep(self, rate: float) -> float:
        """Step every piece once; return the deviance moved."""
        moved = 0.0
        for piece in (*self.singles, *self.pairs):
            self.propose(piece)
            moved += self.accept(piece, rate)
        self.catch_up()
        self._single_mixture = _mixture(piece.chances for piece in self.singles)
        return moved
