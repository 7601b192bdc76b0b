"""The shape of a small table, and the search for one."""

import functools
from collections.abc import Sequence

import numpy as np
from scipy.optimize import isotonic_regression

from fastcmb.kernels.boosting import splits as search
from fastcmb.kernels.boosting.rows import draw_rows
from fastcmb.kernels.memory import filled
from fastcmb.learners.boosted.shuffled import Shuffled
from fastcmb.learners.scorecard.axes import Axis
from fastcmb.learners.scorecard.pieces import Binned
from fastcmb.table.parts import Term

RIDGE = 5.0
_ROW_SHARE = 0.5
_MOST_ROWS = 1 << 17  # that a search draws
#: With many rows, a search draws from a range of them that has this sum of hessians.
_ENOUGH = 1 << 14
_FEATURE_SHARE = 0.75
_FEWEST_FEATURES = 4
_MOST_FEATURES = 32
_NO_WEIGHTS = np.zeros(0)


class Splits:
    """Up to `DEPTH` splits. Split ``d`` gives bit ``d`` of a row's cell: its bin's side.

    ``features`` are positions among all the features, and ``columns`` among `Shuffled.narrow`.
    """

    def __init__(
        self, columns: np.ndarray, sides: np.ndarray, features: Sequence[int], axes: Sequence[Axis]
    ) -> None:
        self.columns = columns
        self.sides = sides
        self.features = features
        self._axes = {j: axes[j] for j in features}
        self._is_monotone = any(axis.direction for axis in self._axes.values())

    @functools.cached_property
    def _table(self) -> tuple[tuple[np.ndarray, ...], np.ndarray]:
        """Return the term's groups, and the cell at each of its positions."""
        groups = []
        cells = np.zeros((), int)
        for j, axis in self._axes.items():
            own = [side << d for d, side in enumerate(self.sides) if self.features[d] == j]
            bits = np.bitwise_or.reduce(own)[: len(axis.shares)]
            is_used = np.bincount(bits) > 0
            groups.append(is_used.cumsum()[bits] - 1)
            cells = cells[..., None] + is_used.nonzero()[0]
        return tuple(groups), cells

    def term(self, points: np.ndarray) -> Term:
        """Make the term with these ``cells x outputs`` points."""
        groups, cells = self._table
        return Term(tuple(self._axes), points[cells], groups)

    def keep_order(self, steps: np.ndarray, hessians: np.ndarray) -> None:
        """Change each cell's step, in place, to rise or fall along each monotone feature."""
        if not self._is_monotone:
            return
        groups, cells = self._table
        lines = []
        for i, (axis, group) in enumerate(zip(self._axes.values(), groups, strict=True)):
            if axis.direction:
                places = list(dict.fromkeys(group[: len(axis.places)][:: axis.direction].tolist()))
                lines.append(np.moveaxis(cells, i, -1)[..., places].reshape(-1, len(places)))
        for line in (line for own in lines for line in own):
            steps[line] = isotonic_regression(steps[line], weights=hessians[line] + RIDGE).x
        for own in lines:  # one feature's order may have undone another's; this undoes none
            steps[own] = np.maximum.accumulate(steps[own], 1)


class Search:
    """Finds the splits that best fit a draw of rows and features. One thread uses it at a time."""

    def __init__(self, shuffled: Shuffled, data: Binned) -> None:
        self._shuffled = shuffled
        self._data = data
        axes = [data.axes[j] for j in shuffled.narrow]
        self._candidates = filled(
            search.CANDIDATE,
            row=[*range(len(axes)), 0],
            size=[*(len(axis.shares) for axis in axes), 0],
            ordered=[*(len(axis.places) for axis in axes), 0],
            direction=[*(axis.direction for axis in axes), 0],
        )
        #: The unordered bins that no training row is in.
        self._empty = [
            len(axis.places) + np.flatnonzero(axis.shares[len(axis.places) :] == 0) for axis in axes
        ]
        share = max(round(_FEATURE_SHARE * len(axes)), _FEWEST_FEATURES)
        self._n_features = min(share, _MOST_FEATURES, len(axes))
        self._chosen = np.full(self._n_features + -self._n_features % search.TOGETHER, -1)
        room = min(data.rows, _MOST_ROWS * 5 // 4)
        self._rows = np.empty(2 * room, np.uint32)
        self._cells = np.empty(2 * room, np.uint8)
        self._derivatives = np.empty((2 * room, 2), np.float32)
        shape = len(self._chosen), 1 << search.DEPTH - 1, search.WIDTH, 2
        self._sums = np.zeros(shape, np.float32)

    def _draw(
        self, odds: np.ndarray, is_hit: np.ndarray, hessian: float, random: np.random.Generator
    ) -> tuple[int, float]:
        """Draw rows by their misfit; return their number, and how many rows each stands for."""
        data = self._data
        size = int(min(max(_MOST_ROWS / _ROW_SHARE, data.rows * _ENOUGH / hessian), data.rows))
        start = random.integers(data.rows - size + 1)
        at = slice(start, start + size)
        share = min(_ROW_SHARE, _MOST_ROWS / size)
        usual = 2 * hessian / data.rows / share  # the mean misfit is twice the mean hessian
        weights = _NO_WEIGHTS if data.weights is None else data.weights[at]
        rows = self._rows[: len(self._rows) // 2]
        seed = random.integers(2**62)
        count = draw_rows(odds[at], is_hit[at], weights, usual, seed, rows, self._derivatives)
        rows[:count] += np.uint32(start)
        return count, 1 / share

    def find(
        self, odds: np.ndarray, is_hit: np.ndarray, hessian: float, uses: np.ndarray, seed: int
    ) -> Splits | None:
        """Search, given the sum of hessians. Of many features, those with ``uses`` come first."""
        random = np.random.default_rng(seed)
        count, scale = self._draw(odds, is_hit, hessian, random)
        waits = random.exponential(size=len(uses))
        waits /= np.sqrt(1 + uses) if self._n_features == _MOST_FEATURES else 1
        self._chosen[: self._n_features] = np.argsort(waits)[: self._n_features]
        columns = np.zeros(search.DEPTH, np.int64)
        sides = np.zeros((search.DEPTH, search.WIDTH), np.uint8)
        depth = count and search.find_splits(
            self._shuffled.bins,
            self._candidates[self._chosen],
            RIDGE * scale,
            self._rows[: 2 * count],
            self._cells,
            self._derivatives.ravel(),
            self._sums,
            self._sums.ravel(),
            np.empty(search.WIDTH, np.uint8),
            np.empty((search.N_SCRATCH, search.WIDTH)),
            columns,
            sides,
        )
        if not depth:
            return None
        columns = columns[:depth]
        for j, size, side in zip(columns, self._candidates["size"][columns], sides, strict=False):
            side[self._empty[j]] = 0  # what training never saw goes with most rows
            side[size:] = side[size - 1]
        features = [self._shuffled.narrow[j] for j in columns]
        return Splits(columns, sides[:depth], features, self._data.axes)
