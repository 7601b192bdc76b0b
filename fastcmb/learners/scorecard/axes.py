"""Each feature's fine bins, and how alike neighbouring bins are expected to be."""

import functools
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from fastcmb.columns import storage
from fastcmb.columns.kinds import ORDINAL, Findings, Observed
from fastcmb.columns.sample import SamplePart
from fastcmb.kernels.memory import address_of
from fastcmb.kernels.scorecard.bins import choose_cuts
from fastcmb.kernels.scorecard.interactions import SIDE
from fastcmb.table.parts import Feature

MOST_BINS = 126
#: Over what share of a feature's range its points stay alike: a smooth prior and a rough one.
_REACHES = np.array([2.0, 0.2])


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
        links, ordered = np.zeros((len(self.shares), 4)), len(self.places)
        links[:, 2] = 1
        if ordered > 1:
            links[1:ordered, :2] = np.exp((self.places[:-1] - self.places[1:])[:, None] / _REACHES)
            shares = self.shares[:ordered]
            links[:ordered, 3] = 3 * (self.places - self.places @ shares / shares.sum())
        return links

    def coarsen(self, points: np.ndarray) -> tuple[np.ndarray, "Axis"]:
        """Return each bin's place among at most `SIDE`, for use in pairs, and that coarser axis.

        Half the cuts are spread evenly, and half go where the feature's own points jump.
        """
        ordered, size = len(self.places), len(self.shares)
        if size <= SIDE:
            return np.arange(size), self
        groups = np.full(size, SIDE - 1)  # the rarest categories share the last
        if ordered:
            jumps = np.square(np.diff(points[:ordered]))
            reach = np.cumsum([0, *(jumps / (jumps.sum() or 1) + 1 / (ordered - 1)) / 2])
            groups[:ordered] = np.unique((reach * (SIDE - 1.001)).astype(int), return_inverse=True)[
                1
            ]
            groups[ordered:] = groups[ordered - 1] + 1
        else:
            groups[np.argsort(-self.shares, kind="stable")[: SIDE - 1]] = np.arange(SIDE - 1)
        places = (
            np.bincount(groups[:ordered], self.places) / np.bincount(groups[:ordered])
            if ordered
            else self.places
        )
        return groups, Axis(self.feature, places, np.bincount(groups, self.shares), self.direction)


def _sampled_numbers(
    column: Observed, moments: np.ndarray, sample: list[SamplePart]
) -> tuple[np.ndarray, np.ndarray]:
    """Return a column's sampled values in order, without the missing, and their weights."""
    reading, parts = storage.Reading(column.name, False, column.unit, column.missing), []
    for part in sample:
        values = part.table()[column.name]
        if storage.is_text(values.type):
            values = storage.convert(reading, values)
        parts.append(
            (values.cast(pa.int64()) if column.unit else values)
            .to_numpy()
            .astype(float, copy=False)
        )
    values, weights = (
        np.concatenate(parts),
        np.concatenate([part.weights for part in sample]),
    )
    keep = np.isfinite(values)
    if reading.sentinels:
        keep &= ~np.isin(values, reading.sentinels)
    if not keep.all():
        values, weights = values[keep], weights[keep]
    if not len(values):  # too rare to be sampled: its extremes stand in
        seen = moments[moments["weight"] > 0]
        return np.array([seen["low"].min(), seen["high"].max()]), np.full(2, 1e-9)
    if weights.min() == weights.max():
        return np.sort(values), weights
    order = np.argsort(values)
    return values[order], weights[order]


def axis_of(
    findings: Findings, j: int, sample: list[SamplePart], mass: float, exact: bool, direction: int
) -> Axis:
    """Bin a column: each category alone, and numbers at quantiles of the sample."""
    column, moments = findings.columns[j], findings.moments[j]
    if column.categories:
        feature = Feature.of(column, exact)
        shares = findings.weights_of(j).sum(1) / mass
        places = np.linspace(0, 1, len(shares) if column.kind == ORDINAL or direction else 0)
        return Axis(feature, places, np.append(shares, [max(1 - shares.sum(), 0), 0]), direction)
    values, weights = _sampled_numbers(column, moments, sample)
    bins = np.empty((MOST_BINS, 3))
    bins = bins[
        : choose_cuts(
            address_of(values), address_of(weights), len(values), MOST_BINS, address_of(bins)
        )
    ]
    feature = Feature.of(column, exact, bins[:-1, 0].tolist())
    shares, means = bins[:, 1] / bins[:, 1].sum(), bins[:, 2] / 2
    # Half by rank and half by value: a crowded range gets room, and so does the jump to a sentinel.
    ranks = np.cumsum(shares) - shares / 2
    places = np.mean(
        [(scale - scale[0]) / (scale[-1] - scale[0] or 1) for scale in (ranks, means)], 0
    )
    present = moments["weight"].sum() / mass
    return Axis(feature, places, np.append(shares * present, max(1 - present, 0)), direction)
