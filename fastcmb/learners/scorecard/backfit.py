"""Fit one class's pieces in turn, each to what the others leave unexplained."""

from collections.abc import Iterable

import numpy as np
from scipy.optimize import isotonic_regression

from fastcmb.kernels import threads
from fastcmb.kernels.lanes import SMALL_TABLE
from fastcmb.kernels.memory import address_of
from fastcmb.kernels.scorecard.gradients import COPIES, MOST_COPIED, ROWS, STRIP, advance
from fastcmb.kernels.scorecard.smoothing import N_PRIORS, PRIORS, smooth, take_step
from fastcmb.learners.scorecard.pieces import Binned, Coarse, Piece

_SHARD_ROWS = 1 << 16
_MOST_SHARDS = 16
_PRIOR_TERMS = 8  # the even mixture counts as this many features when the mixture is learnt
_PINNED = 0.0, 1e9  # the gradient and curvature of a cell that must stay at 0


def _mixture(chances: Iterable[np.ndarray]) -> np.ndarray:
    """Let terms teach each other how strong an effect to expect: empirical Bayes."""
    seen = sum(chances, np.full(N_PRIORS, _PRIOR_TERMS / N_PRIORS))
    return seen / seen.sum()


class Backfit:
    """The log odds of one class against the rest, as a sum of pieces.

    The rows are summed in shards that depend only on their number, so the thread count cannot
    change a result. ``scale`` multiplies the log likelihood.
    """

    def __init__(
        self, data: Binned, label: int, odds: np.ndarray, scale: float, n_jobs: int | None
    ) -> None:
        self.data, self.label, self.odds, self.scale = data, label, odds, scale
        self.singles = [Piece(data, j) for j in range(len(data.axes))]
        self.pairs: list[Piece] = []
        self._coarse: dict[int, Coarse] = {}
        weights = 0 if data.weights is None else address_of(data.weights)
        self._rows = np.array([(address_of(odds), address_of(data.labels), label, weights)], ROWS)
        shards = min(_MOST_SHARDS, 1 << max(data.rows // _SHARD_ROWS, 1).bit_length() - 1)
        self._ranges = threads.split(data.rows, shards)
        self._threads = min(threads.thread_count(n_jobs), shards) if shards > 1 else 1
        most = max([COPIES * MOST_COPIED, *(piece.size for piece in self.singles)])
        self._sums = np.zeros((len(self._ranges), 2 * most + 3 * STRIP))
        self._factors, self._space, self._work = (
            np.ones(most + SMALL_TABLE),
            np.zeros(5 * most),
            np.zeros(10 * N_PRIORS),
        )
        self._mixtures = np.full(
            (2, N_PRIORS), 1 / N_PRIORS
        )  # over the priors: for singles, for pairs
        names = ("rows", "sums", "factors", "space", "work", "mixtures")
        self._at = {name: address_of(getattr(self, f"_{name}")) for name in names}
        self._stepped: Piece | None = None

    def expect_pairs(self, chance: float) -> None:
        """Set the prior chance that a pair has any effect; those found say what it is like."""
        self._mixtures[1] = chance * _mixture(
            piece.chances * (PRIORS.any(1)) for piece in self.pairs
        )
        self._mixtures[1, 0] += 1 - chance

    def coarse(self, j: int) -> Coarse:
        """Return a feature's bins in pairs. They are chosen once, so that its pairs share cuts."""
        if j not in self._coarse:
            self._coarse[j] = self.data.axes[j].coarsen(self.singles[j].points)
        return self._coarse[j]

    def _gather(self, piece: Piece) -> None:
        """Apply the last step to the rows, and sum gradient and curvature by a piece's cells."""
        at, width, last = self._at, self._sums.strides[0], self._stepped or piece
        common = at["rows"], last.cells_at, at["factors"], piece.cells_at

        def shard(index: int) -> None:
            out = at["sums"] + index * width
            advance(*common, *self._ranges[index], out + width - 24 * STRIP, out)

        threads.run(shard, range(len(self._ranges)), self._threads)
        self._factors[: last.n_cells], self._stepped = 1, None
        if len(self._ranges) > 1:
            self._sums[0, : 2 * piece.n_cells] = self._sums[:, : 2 * piece.n_cells].sum(0)

    def catch_up(self) -> None:
        """Bring the odds up to date."""
        if self._stepped:
            self._gather(self._stepped)

    def propose(self, piece: Piece, sums: np.ndarray | None = None) -> float:
        """Work out a piece's best points, from the rows or from given sums; return its evidence."""
        own = self._sums[0, : 2 * piece.n_cells]
        if sums is None:
            self._gather(piece)
        else:
            own[:] = sums.ravel()
        np.multiply(own[1::2], self.scale, out=piece.curvature.ravel())
        if piece.loads is not None:
            slopes = piece.loads @ own[::2].reshape(piece.n_groups, -1)
            own[1 : 2 * piece.width : 2] = np.square(piece.loads) @ own[1::2].reshape(
                piece.n_groups, -1
            )
            own[: 2 * piece.width : 2] = slopes
            self._sums[0, 2 * piece.width : 2 * piece.size] = _PINNED
        at, points = self._at, piece.points_at
        mixture = at["mixtures"] + 8 * N_PRIORS * (piece.by is not None)
        piece.evidence = smooth(
            piece.chain_at,
            piece.size,
            at["sums"],
            self.scale,
            points,
            mixture,
            points + 8 * piece.size,
            at["work"],
            at["space"],
        )
        return piece.evidence

    def accept(self, piece: Piece, rate: float) -> float:
        """Take that share of the step to the points just proposed; return its size in deviance."""
        if piece.axis.direction:
            ordered = len(piece.axis.places)
            for start in range(0, piece.size - piece.width + 1, piece.width):
                curve, weights = (
                    self._space[start : start + ordered],
                    self._sums[0, 2 * start + 1 :: 2],
                )
                curve[:] = isotonic_regression(
                    curve, weights=weights[:ordered] + 1e-3, increasing=piece.axis.direction > 0
                ).x
        at, self._stepped = self._at, piece
        moved = take_step(piece.size, at["space"], at["sums"], piece.points_at, at["factors"], rate)
        if piece.loads is not None:
            self._factors[: piece.n_cells] = (
                self._factors[: piece.width] ** piece.loads[:, None]
            ).ravel()
        return moved

    def sweep(self, rate: float) -> float:
        """Step every piece once; return the deviance moved."""
        moved = 0.0
        for piece in (*self.singles, *self.pairs):
            self.propose(piece)
            moved += self.accept(piece, rate)
        self.catch_up()
        self._mixtures[0] = _mixture(piece.chances for piece in self.singles)
        return moved
