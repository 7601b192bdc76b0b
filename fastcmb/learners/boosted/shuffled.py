"""The training rows in a random order that depends only on their content, and a hold-out."""

from collections.abc import Sequence

import numpy as np

from fastcmb.columns.spec import TIMESTAMP
from fastcmb.kernels import threads
from fastcmb.kernels.boosting.splits import WIDTH
from fastcmb.kernels.patterns import scrambled
from fastcmb.learners.boosted.twins import customer_hashes
from fastcmb.learners.scorecard.pieces import Binned, padded

_HELD_OUT = 1 / 6
_MANY = 4  # customers in the mean row
_THREADED_ROWS = 1 << 16


def _order(data: Binned, seed: int) -> np.ndarray:
    """Shuffle the rows, keeping each pattern's and each customer's together."""
    hashes = customer_hashes(data)
    labels = data.labels[: data.rows]
    if hashes is data.hashes:
        return np.argsort(scrambled(hashes, seed) ^ labels)
    return np.lexsort((labels, data.hashes, scrambled(hashes, seed)))


class Shuffled:
    """The rows of ``data`` are those at ``order`` in the input, so any range is a fair sample.

    The last ``n_held`` have a sixth of the customers. Rows that are alike fall on one side, since
    some may be copies. Only where each stands for many customers are those divided, into two rows.

    Attributes
    ----------
    combinable : list of int
        The features that may be in deep terms. Calendar dates may not: later rows have later dates.
    narrow : list of int
        Those of them whose bins are few enough to split, which are the rows of ``bins``.
    """

    def __init__(self, data: Binned, random: np.random.Generator, n_jobs: int | None) -> None:
        self.order = _order(data, int(random.integers(2**31)))
        self.n_held = int(data.rows * _HELD_OUT)
        shares: np.ndarray | float = 1.0
        if data.weights is not None and data.weights.sum() >= _MANY * data.rows:
            customers = data.customers(data.rows)[self.order]
            held = random.binomial(customers, _HELD_OUT) / customers
            self.n_held = int(np.count_nonzero(held))
            self.order = np.append(self.order[held < 1], self.order[held > 0])
            shares = np.append(1 - held[held < 1], held[held > 0])
        self.combinable = [j for j, a in enumerate(data.axes) if a.feature.spec.unit != TIMESTAMP]
        self.narrow = [j for j in self.combinable if len(data.axes[j].shares) <= WIDTH]
        rows = padded(self.order)
        self.bins = np.empty((len(self.narrow), len(rows)), np.uint8)
        room = dict(zip(self.narrow, self.bins, strict=True))
        bins = threads.run(
            lambda j: data.bins[j].take(rows, out=room.get(j), mode="clip"),
            range(len(data.axes)),
            threads.thread_count(n_jobs) if data.rows > _THREADED_ROWS else 1,
        )
        self.data = Binned(data.axes, bins, data.labels[self.order], data.hashes[self.order])
        if data.weights is not None:
            each = None if data.each is None else data.each[self.order]
            self.data = self.data.weighted(data.weights[self.order] * shares, each)


class HoldOut:
    """The rows that judge a trial, and the ``rest``: all the rows, with no weight on those."""

    def __init__(self, shuffled: Shuffled, labels: Sequence[int]) -> None:
        data = shuffled.data
        self._labels = labels
        self._rows = slice(data.rows - shuffled.n_held, data.rows)
        self._truth = data.labels[self._rows]
        weights = data.worth(data.rows)
        self._worth = weights[self._rows].copy()
        weights[self._rows] = 0
        self.rest = data.weighted(weights, data.each)

    def loss(self, strengths: np.ndarray) -> float:
        """Return the held-out customers' log loss in all, given ``outputs x rows`` strengths."""
        own = strengths[:, self._rows]
        if len(own) == 1:
            chances = np.where(self._truth == self._labels[0], own[0], 1) / (own[0] + 1)
        else:
            chances = own[self._truth, np.arange(own.shape[1])] / own.sum(0)
        return -float((np.log(chances + 1e-15) * self._worth).sum())
