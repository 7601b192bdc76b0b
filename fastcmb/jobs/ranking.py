"""Keep the best rows of a stream in memory bounded by their number."""

import numpy as np
import pyarrow as pa


class CallList:
    """The ``size`` highest scores so far; among equal scores, the earlier row wins."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._bar = -np.inf
        self._parts: list[pa.Table] = []
        self._held = 0

    def contenders(self, scores: np.ndarray) -> np.ndarray:
        """Mark the rows of the next batch that could make the list."""
        keep = scores > self._bar
        if np.count_nonzero(keep) > self._size:
            last = np.partition(scores, -self._size)[-self._size]
            keep = scores > last
            keep[np.flatnonzero(scores == last)[: self._size - np.count_nonzero(keep)]] = True
        return keep

    def add(self, rows: pa.RecordBatch) -> None:
        """Take contenders, in input order, with their ``score`` column."""
        if rows.num_rows or not self._parts:
            self._parts.append(pa.Table.from_batches([rows]))
            self._held += rows.num_rows
        if self._held >= 2 * self._size:
            best = self.best()
            self._parts = [best]
            self._held = best.num_rows
            self._bar = best["score"][-1].as_py()

    def best(self) -> pa.Table:
        """Return the list, highest score first."""
        rows = pa.concat_tables(self._parts, promote_options="permissive")
        return rows.take(np.argsort(-rows["score"].to_numpy(), kind="stable")[: self._size])
