"""Each feature's fine bins, and how alike neighbouring bins are expected to be."""

import functools
from dataclasses import dataclass

import numpy as np

from fastcmb.columns.features import Feature
from fastcmb.columns.spec import ORDINAL
from fastcmb.kernels.scorecard.bins import choose_cuts
from fastcmb.kernels.scorecard.interactions import SIDE
from fastcmb.kernels.scorecard.smoothing import LINK
from fastcmb.statistics.inference import Observed

MOST_BINS = 126
#: Over what share of a feature's range its points stay alike: a smooth prior and a rough one.
_REACHES = {"long": 2.0, "short": 0.2}


@dataclass(frozen=True, eq=False)
class Axis:
    """A feature as the learner sees it.

    ``places`` runs from 0 to 1 over the bins that are in order, and ``shares`` holds every bin's
    share of the rows. ``direction`` is +1 or -1 if the points must rise or fall.
    """

    feature: Feature
    places: np.ndarray
    shares: np.ndarray
    direction: int = 0

    @functools.cached_property
    def chain(self) -> np.ndarray:
        """The prior's `LINK` for each bin."""
        links = np.zeros(len(self.shares), LINK)
        links["free"] = 1
        if (ordered := len(self.places)) > 1:
            for name, reach in _REACHES.items():
                links[name][1:ordered] = np.exp(-np.diff(self.places) / reach)
            shares = self.shares[:ordered]
            links["position"][:ordered] = 3 * (self.places - self.places @ shares / shares.sum())
        return links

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


def _distinct_numbers(column: Observed, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a column's distinct sampled values in order, and the weight of each."""
    keep = np.isfinite(column.sampled)
    if not keep.any():  # too rare to be sampled: its extremes stand in
        seen = column.moments[column.moments["weight"] > 0]
        values = np.unique([seen["low"].min(), seen["high"].max()])
        return values, np.full(len(values), 1e-9)
    if weights.min() == weights.max():
        values, counts = np.unique(column.sampled[keep], return_counts=True)
        return values, counts * weights[0]
    values, which = np.unique(column.sampled[keep], return_inverse=True)
    return values, np.bincount(which, weights[keep])


def axis_of(column: Observed, weights: np.ndarray, mass: float, direction: int) -> Axis:
    """Bin a column: each category alone, and numbers at quantiles of the sample so weighted."""
    if column.spec.categories is not None:
        shares = column.weights.sum(1) / mass
        places = np.linspace(0, 1, len(shares) if column.spec.kind == ORDINAL or direction else 0)
        shares = np.append(shares, [max(1 - shares.sum(), 0), 0])
        return Axis(Feature.finest(column.spec), places, shares, direction)
    cuts, masses, means = np.empty((3, MOST_BINS))
    n_bins = choose_cuts(*_distinct_numbers(column, weights), cuts, masses, means)
    feature = Feature(column.spec, cuts=tuple(cuts[: n_bins - 1].tolist()))
    shares = masses[:n_bins] / masses[:n_bins].sum()
    means = means[:n_bins] / 2
    # Half by rank and half by value: a crowded range gets room, and so does the jump to a sentinel.
    ranks = np.cumsum(shares) - shares / 2
    scales = [(own - own[0]) / (own[-1] - own[0] or 1) for own in (ranks, means)]
    places = np.mean(scales, 0)
    present = column.moments["weight"].sum() / mass
    return Axis(feature, places, np.append(shares * present, max(1 - present, 0)), direction)
