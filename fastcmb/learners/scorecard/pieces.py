"""The terms of a scorecard while they are being fitted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fastcmb.kernels.lanes import LANES, SMALL_TABLE, STORED_TYPES
from fastcmb.kernels.memory import address_of
from fastcmb.kernels.scorecard.gradients import CELLS
from fastcmb.kernels.scorecard.smoothing import N_PRIORS
from fastcmb.learners.scorecard.axes import Axis


def padded(rows: int) -> int:
    """Round a row count up to whole vectors."""
    return -(-rows // LANES) * LANES


@dataclass(frozen=True)
class Binned:
    """The training rows. Arrays are `padded`; ``labels`` are class positions."""

    axes: Sequence[Axis]
    bins: Sequence[np.ndarray]
    labels: np.ndarray
    weights: np.ndarray | None
    rows: int

    def column(self, j: int) -> tuple[int, int]:
        """Return the address and the storage type of a feature's bins."""
        return address_of(self.bins[j]), _STORED[self.bins[j].itemsize]


#: Each fine bin's coarse one, and the axis of the coarse bins.
Coarse = tuple[np.ndarray, Axis]

_STORED = {1: STORED_TYPES.index("uint8"), 4: STORED_TYPES.index("int32")}


class Piece:
    """A curve of points along one feature.

    In a pair, the bins of the feature ``by`` fall into ``groups``. With ``loads``, each group
    takes that multiple of one curve; without, each has a curve of its own.

    Attributes
    ----------
    points : ndarray
        The curves, end to end.
    chances : ndarray
        The posterior chance of each prior.
    curvature : ndarray
        The second derivative of the loss in each cell, a row for each group.
    evidence : float
        The log Bayes factor against no effect.
    """

    def __init__(
        self,
        data: Binned,
        along: int,
        by: int | None = None,
        groups: np.ndarray | None = None,
        loads: np.ndarray | None = None,
        coarse: Coarse | None = None,
    ) -> None:
        self.along, self.by, self.loads, self.axis = along, by, loads, data.axes[along]
        self.chain, self.n_groups, second = self.axis.chain, 1, (0,) * 6
        if by is not None and groups is not None and coarse is not None:
            self.groups, self.n_groups = groups, int(groups.max()) + 1
            self.coarse, self.axis = coarse
            if loads is None:
                self.chain = np.tile(self.axis.chain, (self.n_groups, 1))
                self.chain[:, 3] = 0  # one straight line cannot serve curves that go their own ways
            else:  # the last cell is pinned to 0, so that the curve's level is not free
                self.chain = np.vstack([self.axis.chain, np.zeros(4)])
            self._maps = np.zeros(len(self.coarse) + len(groups) + SMALL_TABLE, np.int32)
            self._maps[:-SMALL_TABLE] = np.concatenate([self.coarse, groups * len(self.axis.chain)])
            maps = address_of(self._maps)
            second = (
                *data.column(by),
                maps,
                len(self.coarse),
                maps + 4 * len(self.coarse),
                len(groups),
            )
        self.width, self.size = len(self.axis.chain), len(self.chain)
        self.n_cells = self.n_groups * self.width
        self._cells = np.array([(self.n_cells, *data.column(along), *second)], CELLS)
        state = np.zeros(self.size + N_PRIORS + self.n_cells)
        self.points, self.chances = state[: self.size], state[self.size : self.size + N_PRIORS]
        self.curvature = state[self.size + N_PRIORS :].reshape(self.n_groups, self.width)
        self.cells_at, self.chain_at, self.points_at = (
            address_of(self._cells),
            address_of(self.chain),
            address_of(state),
        )
        self.evidence = 0.0

    def table(self) -> np.ndarray:
        """Return the points of each cell, a row for each group."""
        if self.loads is None:
            return self.points.reshape(self.n_groups, self.width).copy()
        return np.outer(self.loads, self.points[:-1])
