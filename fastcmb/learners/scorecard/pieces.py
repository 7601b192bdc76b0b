"""The terms of a scorecard while they are being fitted."""

import copy
import functools
from collections.abc import Sequence

import numpy as np

from fastcmb.kernels.lanes import LANES, SMALL_TABLE
from fastcmb.kernels.memory import address_of, filled
from fastcmb.kernels.patterns import draw
from fastcmb.kernels.scorecard.gradients import CELLS
from fastcmb.kernels.scorecard.smoothing import LINK, N_PRIORS
from fastcmb.kernels.stored import STORED_TYPES
from fastcmb.learners.scorecard.axes import Axis


def padded(values: np.ndarray) -> np.ndarray:
    """Append zeros, up to a whole number of vectors."""
    return np.append(values, np.zeros(-len(values) % LANES, values.dtype))


class Binned:
    """The training rows; ``labels`` are class positions.

    The bins, labels and ``weights`` are padded to whole vectors. Where a row stands for customers
    of uneven worth, ``each`` is the weight of one of them. A scorecard takes the ``used`` features.
    """

    def __init__(
        self,
        axes: Sequence[Axis],
        bins: Sequence[np.ndarray],
        labels: np.ndarray,
        hashes: np.ndarray,
    ) -> None:
        self.axes = axes
        self.bins = bins
        self.labels = padded(labels)
        self.hashes = hashes
        self.rows = len(labels)
        self.used = list(range(len(axes)))
        self.weights: np.ndarray | None = None
        self.each: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> "Binned":
        """Keep some rows, without weights."""
        bins = [own.take(padded(rows)) for own in self.bins]
        return Binned(self.axes, bins, self.labels[rows], self.hashes[rows])

    def weighted(self, weights: np.ndarray, each: np.ndarray | None = None) -> "Binned":
        """Give the rows weights."""
        other = copy.copy(self)
        other.weights = padded(weights)
        other.each = each
        return other

    def worth(self, rows: int) -> np.ndarray:
        """Return a copy of the weights of the first rows."""
        return np.ones(rows) if self.weights is None else self.weights[:rows].copy()

    def customers(self, rows: int) -> np.ndarray:
        """Return the whole number of customers in each of the first rows."""
        return np.rint(self.worth(rows) / (1 if self.each is None else self.each[:rows])).astype(
            int
        )

    def without(self, features: Sequence[int]) -> "Binned":
        """Use all the features but some."""
        other = copy.copy(self)
        other.used = [j for j in self.used if j not in features]
        return other

    def column(self, j: int, side: str) -> dict[str, int]:
        """Return the fields of `CELLS` that say where a feature's bins are."""
        stored = STORED_TYPES.index(self.bins[j].dtype.name)
        return {side: address_of(self.bins[j]), f"{side}_stored": stored}


class Drawn:
    """About ``size`` of the rows, chosen and ordered by their content and not by their place."""

    def __init__(self, data: Binned, size: int, seed: int) -> None:
        rows = draw(data.hashes, size, seed)
        self.rows = rows[np.argsort(data.hashes[rows] + data.labels[rows])]
        self.labels = data.labels[self.rows]
        #: A feature's bins in these rows.
        self.bins = functools.cache(lambda j, rows=self.rows: data.bins[j].take(rows))


#: Each fine bin's coarse one, and the axis of the coarse bins.
Coarse = tuple[np.ndarray, Axis]


class Piece:
    """The effect of one feature.

    In a pair, the bins of the feature ``by`` fall into ``groups``. With ``loads``, each group
    takes that multiple of one effect; without, each has an effect of its own.

    Attributes
    ----------
    points : ndarray
        The effects, end to end.
    chances : ndarray
        The posterior chance of each prior.
    hessians : ndarray
        The second derivative of the loss in each cell, a row for each group.
    evidence : float
        The log Bayes factor against no effect.
    trust : ndarray or None
        With uneven weights, the customers that a unit of weight is worth as evidence in each cell.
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
        self.along = along
        self.by = by
        self.loads = loads
        self.axis = data.axes[along]
        self.chain = self.axis.chain
        self.n_groups = 1
        fields = data.column(along, "first")
        if by is not None and groups is not None and coarse is not None:
            self.groups = groups
            self.n_groups = int(groups.max()) + 1
            self.coarse, self.axis = coarse
            copies = self.n_groups if loads is None else 1
            width = len(self.axis.chain)
            # With loads, a last cell is pinned to 0, so that the effect's level is not free.
            self.chain = np.zeros(copies * width + (loads is not None), LINK)
            self.chain[: copies * width].reshape(copies, width)[:] = self.axis.chain
            if loads is None:  # one straight line cannot serve effects that go their own ways
                self.chain["position"] = 0
            maps = [self.coarse, groups * width, np.zeros(SMALL_TABLE, int)]
            self._maps = np.concatenate(maps, dtype=np.int32)
            fields |= data.column(by, "second") | {
                "first_map": address_of(self._maps),
                "first_size": len(self.coarse),
                "second_map": address_of(self._maps[len(self.coarse) :]),
                "second_size": len(groups),
            }
        self.width = len(self.axis.chain)
        self.size = len(self.chain)
        self.n_cells = self.n_groups * self.width
        self._cells = filled(CELLS, size=self.n_cells, **fields)
        self.cells_at = address_of(self._cells)
        self.points = np.zeros(self.size)
        self.chances = np.zeros(N_PRIORS)
        self.hessians = np.zeros((self.n_groups, self.width))
        self.evidence = 0.0
        self.trust: np.ndarray | None = None

    def table(self) -> np.ndarray:
        """Return the points of each cell, a row for each group."""
        if self.loads is None:
            return self.points.reshape(self.n_groups, self.width).copy()
        return np.outer(self.loads, self.points[:-1])
