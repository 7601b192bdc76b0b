"""The training rows in memory, read so that neither their order nor the columns' can matter."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fastcmb.columns import labels
from fastcmb.columns.binner import Binner
from fastcmb.columns.features import Feature
from fastcmb.kernels import threads
from fastcmb.kernels.lanes import LANES
from fastcmb.learners.scorecard.axes import Axis, category_axis, number_axis
from fastcmb.statistics.inference import Observed
from fastcmb.statistics.repeats import Units
from fastcmb.statistics.survey import Batch, columns_of, labels_of

_READ_CELLS = 1 << 22  # of numbers, by each thread at a time; a matrix in row order likes many


def _content(column: Observed) -> tuple[bytes, str]:
    """Key a column by its statistics, without the digits that the order of sums changes."""
    figures = column.weights
    if column.spec.categories is None:
        figures = np.array([column.moments[name] for name in ("weight", "first", "low", "high")])
    with np.errstate(over="ignore"):
        return figures.astype(np.float32).tobytes(), column.spec.name


def _joined(columns: Sequence[Any]) -> np.ndarray | None:
    return None if columns[0] is None else np.concatenate(list(map(labels.read_weights, columns)))


class Rows:
    """Batches whose rows all have weight, with the columns in an order set by their content."""

    def __init__(
        self,
        batches: Sequence[Batch],
        columns: Sequence[Observed],
        classes: Sequence[Any],
        n_jobs: int | None,
    ) -> None:
        self.columns = sorted(columns, key=_content)
        self.n_classes = len(classes)
        self.n_jobs = n_jobs
        self.labels = labels_of(batches, classes)
        self.weights = _joined([batch.weights for batch in batches])
        self.counts = _joined([batch.counts for batch in batches])
        binner = Binner([Feature.finest(column.spec) for column in self.columns])
        self._frames = list(binner.typed(columns_of(batches, binner.names), n_jobs))
        self.hashes = np.zeros(len(self.labels), np.int64)
        if columns:
            self.hashes = binner.hashes(self._frames, n_jobs)
        self.units = Units.of(self.hashes, self.labels, self.weights)

    def _select(self, positions: Sequence[int]) -> list[Any]:
        return [frame.select(positions) for frame in self._frames]

    def axes(
        self, rows: np.ndarray | None, counts: np.ndarray | None, directions: Mapping[str, int]
    ) -> list[Axis]:
        """Choose each column's bins from some rows, which stand for ``counts`` customers."""
        classes = self.labels if rows is None else self.labels[rows]
        by_class = np.argsort(classes, kind="stable")
        bounds = np.append(0, np.bincount(classes, minlength=self.n_classes).cumsum())
        counts = None if counts is None or counts.max() == 1 else counts[by_class]
        by_class = by_class if rows is None else rows[by_class]
        mass = len(self.labels) if self.weights is None else self.weights.sum()
        signs = [directions.get(column.spec.name, 0) for column in self.columns]
        axes = {
            j: category_axis(column, mass, signs[j])
            for j, column in enumerate(self.columns)
            if column.spec.categories is not None
        }
        numeric = [j for j in range(len(self.columns)) if j not in axes]
        workers = threads.thread_count(self.n_jobs) if len(self.labels) > 20_000 else 1
        workers = max(min(workers, len(numeric) // 2), 1)  # each holds two columns or more
        most = max(_READ_CELLS // len(self.labels), 1)
        n_groups = workers * -(-len(numeric) // (workers * most))
        groups = [
            numeric[i * len(numeric) // n_groups : (i + 1) * len(numeric) // n_groups]
            for i in range(n_groups)
        ]
        groups = list(filter(None, groups))
        width = max(map(len, groups), default=0)
        room = [np.empty((width + 1, len(self.labels))) for _ in range(workers)]

        def cut(chosen: list[int], buffer: np.ndarray) -> None:
            binner = Binner([Feature.finest(self.columns[j].spec) for j in chosen])
            values = binner.values(self._select(chosen), 1, buffer[: len(chosen)])
            for j, own in zip(chosen, values, strict=True):
                own = own.take(by_class, out=buffer[-1, : len(by_class)], mode="clip")
                axes[j] = number_axis(self.columns[j].spec, own, bounds, counts, signs[j])

        threads.run_in_order(
            [
                [functools.partial(cut, chosen, buffer) for chosen in groups[i::workers]]
                for i, buffer in enumerate(room)
            ]
        )
        return [axes[j] for j in range(len(axes))]

    def bins(self, axes: Sequence[Axis]) -> list[np.ndarray]:
        """Put every row in its bins: a byte each, or four for a feature with many categories."""
        bins: dict[int, np.ndarray] = {}
        for is_wide in (False, True):
            if chosen := [j for j, own in enumerate(axes) if (own.feature.n_bins > 256) == is_wide]:
                binner = Binner([axes[j].feature for j in chosen])
                found = binner.bins(self._select(chosen), self.n_jobs, pad=LANES)
                bins |= zip(chosen, found, strict=True)
        return [bins[j] for j in range(len(axes))]
