"""The rows' odds while a fit changes them, and the passes that sum their gradients."""

from collections.abc import Callable, Iterator

import numpy as np

from fastcmb.kernels import threads
from fastcmb.kernels.lanes import SMALL_TABLE
from fastcmb.kernels.memory import address_of, filled
from fastcmb.kernels.scorecard.gradients import COPIES, MOST_COPIED, ROWS, SUMS, advance
from fastcmb.learners.scorecard.pieces import Binned

_SHARD_ROWS = 1 << 16
_MOST_SHARDS = 16


class Odds:
    """``outputs x rows`` ``strengths``: one class's odds, or a share of chance for each class.

    ``current`` has the odds of one output against the rest.
    """

    def __init__(self, strengths: np.ndarray) -> None:
        self.strengths = strengths
        self.current = strengths[0] if len(strengths) == 1 else np.empty(strengths.shape[1])

    def turns(self, first: int = 0) -> Iterator[int]:
        """Yield each output while the current odds are its own, and keep what was done to them."""
        if len(self.strengths) == 1:
            yield 0
            return
        for k in np.roll(np.arange(len(self.strengths)), -first).tolist():
            others = self.strengths[:k].sum(0) + self.strengths[k + 1 :].sum(0)
            np.divide(self.strengths[k], others, out=self.current)
            yield k
            np.multiply(self.current, others, out=self.strengths[k])


class Passes:
    """Applies a term's step to the odds of one label, and sums by the cells of the next term.

    The rows are summed in shards that depend only on their number, so the thread count cannot
    change a result. ``factors`` has the step for each cell, and ``records`` each shard's `SUMS`.
    """

    def __init__(
        self, data: Binned, label: int, odds: np.ndarray, n_cells: int, n_jobs: int | None
    ) -> None:
        shards = min(_MOST_SHARDS, 1 << max(data.rows // _SHARD_ROWS, 1).bit_length() - 1)
        self._ranges = threads.split(data.rows, shards)
        self._threads = min(threads.thread_count(n_jobs), shards) if shards > 1 else 1
        most = max(COPIES * MOST_COPIED, n_cells)
        # Kernels name the gradient and the hessian; NumPy sees them as two columns.
        self.shards = np.zeros((len(self._ranges), most, 2))
        self.records = list(self.shards.view(SUMS)[..., 0])
        self.factors = np.ones(most + SMALL_TABLE)
        self._rows = filled(
            ROWS,
            odds=address_of(odds),
            labels=address_of(data.labels),
            label=label,
            weights=0 if data.weights is None else address_of(data.weights),
            factors=address_of(self.factors),
        )
        self.rows_at = address_of(self._rows)

    def run(
        self,
        last_at: int,
        next_at: int,
        n_cells: int,
        before: Callable[[int, int], None] | None = None,
    ) -> np.ndarray:
        """Pass over the rows with two `CELLS` records, calling ``before`` on each range of them."""

        def shard(index: int) -> None:
            if before:
                before(*self._ranges[index])
            advance(self.rows_at, last_at, next_at, *self._ranges[index], self.records[index])

        threads.run(shard, range(len(self._ranges)), self._threads)
        return self.shards[:, :n_cells].sum(0)
