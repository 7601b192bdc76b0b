"""The training rows in a random order that depends only on their content, and a hold-out."""

import numpy as np

from fastcmb.columns.spec import TIMESTAMP
from fastcmb.kernels import threads
from fastcmb.kernels.boosting.splits import WIDTH
from fastcmb.learners.scorecard.pieces import Binned, padded

_HELD_OUT = 1 / 6


class Shuffled:
    """The rows of ``data`` are those at ``order`` in the input, so any range is a fair sample.

    Attributes
    ----------
    combinable : list of int
        The features that may be in deep terms. Calendar dates may not: later rows have later dates.
    narrow : list of int
        Those of them whose bins are few enough to split, which are the rows of ``bins``.
    """

    def __init__(self, data: Binned, random: np.random.Generator, n_jobs: int | None) -> None:
        factor = random.integers(2**63, dtype=np.uint64) * np.uint64(2) + np.uint64(1)
        self.order = np.argsort(data.hashes.view(np.uint64) * factor ^ data.labels[: data.rows])
        self.combinable = [j for j, a in enumerate(data.axes) if a.feature.spec.unit != TIMESTAMP]
        self.narrow = [j for j in self.combinable if len(data.axes[j].shares) <= WIDTH]
        rows = padded(self.order)
        self.bins = np.empty((len(self.narrow), len(rows)), np.uint8)
        room = dict(zip(self.narrow, self.bins, strict=True))
        bins = threads.run(
            lambda j: data.bins[j].take(rows, out=room.get(j), mode="clip"),
            range(len(data.axes)),
            threads.thread_count(n_jobs) if data.rows > 1 << 16 else 1,
        )
        self.data = Binned(data.axes, bins, data.labels[self.order], data.hashes[self.order])
        if data.weights is not None:
            each = None if data.each is None else data.each[self.order]
            self.data = self.data.weighted(data.weights[self.order], each)

    def split(self, random: np.random.Generator) -> tuple[Binned, np.ndarray, np.ndarray]:
        """Hold out a sixth of the customers, whose weight the rows then lack.

        Also returns the rows that hold them, and their weight in each.
        """
        data = self.data
        weights = np.ones(data.rows) if data.weights is None else data.weights[: data.rows].copy()
        held = np.arange(data.rows - int(data.rows * _HELD_OUT), data.rows)
        worth = weights[held]
        if data.weights is not None:
            customers = np.rint(weights / (1 if data.each is None else data.each)).astype(int)
            shares = np.zeros(data.rows)
            shares[held] = 1
            (many,) = (customers > 1).nonzero()
            shares[many] = random.binomial(customers[many], _HELD_OUT) / customers[many]
            (held,) = shares.nonzero()
            worth = weights[held] * shares[held]
        weights[held] -= worth
        return data.weighted(weights, data.each), held, worth
