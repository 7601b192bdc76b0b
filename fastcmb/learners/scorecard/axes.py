"""Each feature's fine bins, and how alike neighbouring bins are expected to be."""

import functools
import itertools
from dataclasses import dataclass

import numpy as np

from fastcmb.columns.features import Feature
from fastcmb.columns.spec import ORDINAL, ColumnSpec
from fastcmb.kernels.scorecard.bins import choose_cuts, find_cells, sharpest_edge
from fastcmb.kernels.scorecard.interactions import SIDE
from fastcmb.kernels.scorecard.smoothing import LINK
from fastcmb.statistics.inference import Observed

MOST_BINS = 126
#: Over what share of a feature's range its points stay alike: a smooth prior and a rough one.
_REACHES = {"long": 2.0, "short": 0.2}
#: A column's bins are gathered from about this many cells. The rarest class may have more, so
#: that a cluster of its rows shows.
_CELLS = 2048
_RAREST_CELLS = 1 << 14
_RAREST_ROWS = 16  # in a cell
#: A range is decisive if it has at most this share of the rows, and this log likelihood ratio.
_RARE = 0.01
_DECISIVE = 20
_DECISIVE_VARIANCE = 100  # times that of the feature's other points
_MOST_EDGES = 8
_DIGITS = 14  # of a share; later ones depend on the order of the rows


@dataclass(frozen=True, eq=False)
class Axis:
    """A feature as the learner sees it.

    ``places`` runs from 0 to 1 over the bins that are in order, and ``shares`` holds every bin's
    share of the rows. ``direction`` is +1 or -1 if the points must rise or fall. The points of
    a bin among the ``edges`` owe nothing to those of the bin before.
    """

    feature: Feature
    places: np.ndarray
    shares: np.ndarray
    direction: int = 0
    edges: tuple[int, ...] = ()

    @functools.cached_property
    def chain(self) -> np.ndarray:
        """The prior's `LINK` for each bin."""
        links = np.zeros(len(self.shares), LINK)
        links["free"] = 1
        if (ordered := len(self.places)) > 1:
            for name, reach in _REACHES.items():
                links[name][1:ordered] = np.exp(-np.diff(self.places) / reach)
                links[name][list(self.edges)] = 0
            shares = self.shares[:ordered]
            for start, stop in itertools.pairwise((0, *self.edges, ordered) if self.edges else ()):
                links["free"][start:stop] = (
                    _DECISIVE_VARIANCE if shares[start:stop].sum() < _RARE else 1
                )
            links["position"][:ordered] = 3 * (self.places - self.places @ shares / shares.sum())
        return links

    def quantile_groups(self, count: int) -> np.ndarray:
        """Group the ordered bins, from 1, into about ``count`` equal parts; the others are 0."""
        shares = self.shares[: len(self.places)]
        parts = np.minimum((np.cumsum(shares) - shares / 2) / shares.sum() * count, count - 1)
        groups = np.unique(parts.astype(int), return_inverse=True)[1] + 1
        return np.append(groups, np.zeros(len(self.shares) - len(shares), int))

    def coarsen(self, points: np.ndarray) -> tuple[np.ndarray, "Axis"]:
        """Return each bin's place among at most `SIDE`, for use in pairs, and that coarser axis.

        Half the cuts are spread evenly, and half go where the feature's own points jump.
        """
        ordered = len(self.places)
        size = len(self.shares)
        if size <= SIDE:
            return np.arange(size), self
        groups = np.full(size, SIDE - 1)  # the rarest categories share the last
        if ordered:
            jumps = np.square(np.diff(points[:ordered]))
            reach = np.cumsum([0, *(jumps / (jumps.sum() or 1) + 1 / (ordered - 1)) / 2])
            steps = (reach * (SIDE - 1.001)).astype(int)
            groups[:ordered] = np.unique(steps, return_inverse=True)[1]
            groups[ordered:] = groups[ordered - 1] + 1
        else:
            groups[np.argsort(-self.shares, kind="stable")[: SIDE - 1]] = np.arange(SIDE - 1)
        places = np.bincount(groups[:ordered], self.places) / np.bincount(groups[:ordered])
        return groups, Axis(self.feature, places, np.bincount(groups, self.shares), self.direction)


def category_axis(column: Observed, mass: float, direction: int) -> Axis:
    """Give each category a bin."""
    shares = (column.weights.sum(1) / mass).round(_DIGITS)
    places = np.linspace(0, 1, len(shares) if column.spec.kind == ORDINAL or direction else 0)
    shares = np.append(shares, [round(max(1 - shares.sum(), 0), _DIGITS - 5), 0])
    return Axis(Feature.finest(column.spec), places, shares, direction)


def _cells(
    values: np.ndarray, bounds: np.ndarray, counts: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Sort each class's values; return the fine cells' spans, and each class's rows before each."""
    ends = []
    for at in map(slice, bounds, bounds[1:]):
        if counts is None:
            values[at].sort()
        else:
            order = values[at].argsort()
            values[at] = values[at][order]
            counts[at] = counts[at][order]
        ends.append(at.start + values[at].searchsorted([-np.finfo(float).max, np.inf]))
    sizes = np.diff(bounds)
    steps = np.full(len(sizes), _CELLS // len(sizes))
    steps[sizes.argmin()] = min(max(sizes.min() // _RAREST_ROWS, steps[0]), _RAREST_CELLS)
    room = min(len(values), 4 * steps.sum())
    spans = np.empty((room, 2))
    stops = np.empty((room + 1, len(ends)), np.int64)
    stops[0], finite = np.transpose(ends)
    n_cells = find_cells(values, finite.copy(), steps, stops, spans)
    below = stops[: n_cells + 1].T
    below = below if counts is None else np.append(0, counts.cumsum())[below]
    return spans[:n_cells], np.array(below - below[:, :1], float, order="C")


def _edges(below: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Mark the cells at which a rare, decisive range of values starts or has ended."""
    is_edge = np.zeros(len(rows) - 1, bool)
    ranges = [(0, len(is_edge))]
    classes = below[:1] if len(below) == 2 else below
    for start, stop in ranges:
        gain, cell = max(sharpest_edge(own, rows, start, stop, _RARE * rows[-1]) for own in classes)
        if gain > _DECISIVE and len(ranges) < 2 * _MOST_EDGES:
            is_edge[cell] = True
            ranges += [(start, cell), (cell, stop)]
    return is_edge


def number_axis(
    spec: ColumnSpec,
    values: np.ndarray,
    bounds: np.ndarray,
    counts: np.ndarray | None,
    direction: int,
) -> Axis:
    """Cut numbers at their quantiles, and around rare values that decide the outcome.

    The ``values`` are class by class, between ``bounds``, and each stands for ``counts`` rows. They
    are sorted in place.
    """
    spans, below = _cells(values, bounds, None if counts is None else counts.copy())
    if not len(spans):  # every number is infinite
        return Axis(Feature(spec, cuts=(0.0,)), np.array([0.0, 1]), np.array([0.5, 0.5, 0]))
    rows = below.sum(0)
    is_edge = _edges(below, rows)
    cuts, masses, means = np.empty((3, MOST_BINS))
    n_bins = choose_cuts(spans, np.diff(rows), is_edge, cuts, masses, means)
    cuts = cuts[: n_bins - 1]
    shares = (masses[:n_bins] / rows[-1]).round(_DIGITS)
    means = means[:n_bins] / 2
    # Half by rank and half by value: a crowded range gets room, and so does the jump to a sentinel.
    ranks = np.cumsum(shares) - shares / 2
    scales = [(own - own[0]) / (own[-1] - own[0] or 1) for own in (ranks, means)]
    present = round(rows[-1] / (len(values) if counts is None else counts.sum()), _DIGITS - 5)
    return Axis(
        Feature(spec, cuts=tuple(cuts.tolist())),
        places=(scales[0] + scales[1]) / 2,
        shares=np.append(shares * present, 1 - present),
        direction=direction,
        edges=tuple(cuts.searchsorted(spans[is_edge, 0]).tolist()),
    )
