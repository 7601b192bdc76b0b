"""The CMB method: from every column's statistics to its coefficient and its votes.

Equation numbers are those of the paper that docs/methods.md names. Each array covers all the
columns of a kind, and has a row for each class.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fastcmb.columns.features import Feature
from fastcmb.columns.spec import BOOLEAN, NOMINAL
from fastcmb.kernels.layout import GRID, just_below
from fastcmb.statistics import moments
from fastcmb.statistics.inference import Observed
from fastcmb.table.parts import Term, check_cells

_TIE = 1e-11  # quantities this close, for their scale, differ only by rounding


class Member(NamedTuple):
    """A feature, its coefficient, and for each of its values' bins the classes that get its vote.

    Unless it is nominal, it has each class's centre, and the range of its values.
    """

    feature: Feature
    coefficient: float
    winners: np.ndarray
    centres: np.ndarray | None = None
    extent: tuple[float, float] = (0, 1)


def _belonging(
    weights: np.ndarray, sizes: list[int], masses: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return nominal columns' coefficients and each value's classes, from ``classes x values``."""
    starts = np.cumsum(sizes) - sizes

    def by_column(operation: np.ufunc, values: np.ndarray) -> np.ndarray:
        return operation.reduceat(values, starts, 1).repeat(sizes, 1)

    # Eq. 1: a class's gaps go to its mode, or to the overall mode if it has no values.
    seen = by_column(np.add, weights)
    counts = np.where(seen > 0, weights, weights.sum(0))
    is_mode = counts >= by_column(np.maximum, counts) * (1 - _TIE)
    filled = weights + is_mode * (masses - seen) / by_column(np.add, is_mode)
    # Eq. 4: a value belongs to the class in which it is most frequent.
    frequencies = filled / masses
    winners = frequencies >= frequencies.max(0) * (1 - _TIE)
    # Eq. 5: the share of the rows that are in their value's class.
    belonging = (winners * filled).sum(0) / winners.sum(0)
    return np.add.reduceat(belonging, starts) / masses.sum(), winners


def _correlation(
    found: np.ndarray, masses: np.ndarray, is_boolean: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return columns' correlation ratios, class centres, deviations and ranges."""
    weight = found["weight"]
    seen = weight > 0
    low = found["low"].min(0, where=seen, initial=np.inf)
    high = found["high"].max(0, where=seen, initial=-np.inf)
    # Means stay relative to the lowest value: near 1e15 their own digits would be lost.
    steps = found["first"] / np.where(seen, weight, 1)
    means = np.where(seen, found["origin"] - low + steps, 0)
    means = np.where(seen, means, (weight * means).sum(0) / weight.sum(0))
    within = np.maximum(found["second"] - found["first"] * steps, 0).sum(0)
    # Eq. 1: gaps take the class's mean, which changes nothing, or a Boolean's mode; ties split.
    gaps = np.maximum(masses - weight, 0) * is_boolean
    width = (high - low) * is_boolean
    lean = means / (high - low) - 0.5
    mode = np.where(np.abs(lean) < _TIE, 0.5, lean > 0)
    shift = (mode * width - means) * is_boolean
    within += (gaps * (mode * (1 - mode) * width**2 + shift**2 * weight / masses)).sum(0)
    means += shift * gaps / masses
    # Eq. 2, as the correlation ratio, which is |r| for two classes.
    between = (masses * (means - (masses * means).sum(0) / masses.sum()) ** 2).sum(0)
    variance = (between + within) / masses.sum()
    ratio = np.sqrt(between / np.where(between, between + within, 1))
    ratio = np.where(np.isfinite(variance), ratio * (ratio > _TIE), np.nan)
    return ratio, low + means, np.sqrt(variance), np.array([low, high])


def _rounded(values: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    """Round to ten decimal digits of the deviation, where the values have digits that fine."""
    digits = 10 - np.floor(np.log10(deviations))
    up = 10 ** np.maximum(digits, 0)
    down = 10 ** np.maximum(-digits, 0)
    scaled = values * up / down
    return np.where(np.abs(scaled) < 2.0**52, np.rint(scaled) / up * down, values) + 0.0


def _nearest(
    centres: np.ndarray, deviations: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each column's cuts, and the classes whose centres are nearest to each bin (Eq. 6).

    A midpoint is a tie, so it gets a bin of its own. It is rounded, so that an observed value is
    on it, or not, however the sums were batched.
    """
    order = np.argsort(centres, 0, kind="stable")
    ranked = np.take_along_axis(centres, order, 0)
    is_apart = np.diff(ranked, axis=0) > _TIE * deviations
    middles = _rounded(ranked[:-1] / 2 + ranked[1:] / 2, deviations)
    cuts = np.stack([just_below(middles), middles], 1).reshape(-1, len(deviations))
    cuts[~is_apart.repeat(2, 0)] = -np.inf
    lowest = np.full((1, len(deviations)), -np.inf)
    is_used = np.vstack([cuts, -lowest]) > np.maximum.accumulate(np.vstack([lowest, cuts]))
    places = np.vstack([np.zeros_like(is_apart[:1]), is_apart]).cumsum(0)  # tied centres share one
    own = np.take_along_axis(places, np.argsort(order, 0), 0)
    sides = places.repeat(2, 0)[:, None]
    winners = (own == sides[:-1]) | (own == sides[1:])
    for j, used in enumerate(is_used.T):
        yield cuts[used[:-1], j], winners[used, :, j]


def _grouped(column: Observed, winners: np.ndarray) -> tuple[Feature, np.ndarray]:
    """Give the categories that vote alike one bin; return the feature and each bin's winners."""
    votes = np.ascontiguousarray(winners).view(f"V{winners.shape[1]}").ravel().tolist()
    bins = {vote: i for i, vote in enumerate(dict.fromkeys(votes))}
    distinct = np.frombuffer(b"".join(bins), bool).reshape(len(bins), -1)
    return Feature(column.spec, bins=tuple(map(bins.__getitem__, votes))), distinct


def _nominal_members(columns: Sequence[Observed], masses: np.ndarray) -> Iterator[Member]:
    sizes = [len(column.weights) for column in columns]
    coefficients, winners = _belonging(np.hstack([c.weights.T for c in columns]), sizes, masses)
    stop = 0
    for column, coefficient, size in zip(columns, coefficients.tolist(), sizes, strict=True):
        stop += size
        feature, votes = _grouped(column, winners[:, stop - size : stop].T)
        yield Member(feature, coefficient, votes)


def _ordered_members(columns: Sequence[Observed], masses: np.ndarray) -> Iterator[Member]:
    found = moments.stacked([column.moments for column in columns])
    if coded := [j for j, column in enumerate(columns) if len(column.weights)]:
        ranks = np.concatenate([np.arange(float(len(columns[j].weights))) for j in coded])
        weights = np.vstack([columns[j].weights for j in coded])
        found[coded] = moments.of_values(ranks, weights, np.flatnonzero(ranks == 0))
    is_boolean = np.array([column.spec.kind == BOOLEAN for column in columns])
    with np.errstate(all="ignore"):
        ratios, centres, deviations, extents = _correlation(found.T, masses, is_boolean)
        bins = list(_nearest(centres, deviations))
    for j, (column, ratio) in enumerate(zip(columns, ratios.tolist(), strict=True)):
        cuts, winners = bins[j]
        if math.isnan(ratio):
            problem = f"column {column.spec.name!r} holds values too large to square"
            raise ValueError(f"{problem}, up to {np.abs(extents[:, j]).max():g}")
        if size := len(column.weights):  # categories stand for their ranks
            feature, winners = _grouped(column, winners[np.searchsorted(cuts, range(size))])
        else:
            feature = Feature(column.spec, cuts=tuple(cuts.tolist()))
        yield Member(feature, ratio, winners, centres[:, j], tuple(extents[:, j]))


def membership(columns: Sequence[Observed], masses: np.ndarray) -> list[Member]:
    """Reduce every column, given each class's weight."""
    nominal = _nominal_members([c for c in columns if c.spec.kind == NOMINAL], masses[:, None])
    ordered = _ordered_members([c for c in columns if c.spec.kind != NOMINAL], masses[:, None])
    return [next(nominal if column.spec.kind == NOMINAL else ordered) for column in columns]


def votes(
    members: Sequence[Member], n_classes: int, weighted: bool, positive: int
) -> tuple[np.ndarray, list[Term]]:
    """Return the base and the terms: each feature's weight (Eq. 8), shared by its winners.

    A feature abstains on a missing or unseen value, by sharing its weight among all the classes.
    """
    scored = [positive] if n_classes == 2 else list(range(n_classes))
    sizes = [member.feature.n_bins for member in members]
    check_cells(sum(sizes) * len(scored))
    shares = np.array([member.coefficient if weighted else 1.0 for member in members])
    # Weights split evenly on the grid, so ties are exact; the base makes up the remainder.
    unit = GRID * math.lcm(n_classes, *range(1, min(n_classes, 4) + 1))
    weights = np.floor(shares / (shares.sum() or 1) / unit + 0.01) * unit
    starts = np.cumsum([0, *sizes]).tolist()
    winners = np.ones((starts[-1], n_classes))
    for member, start in zip(members, starts, strict=False):
        winners[start : start + len(member.winners)] = member.winners
    points = (weights.repeat(sizes) / winners.sum(1))[:, None] * winners[:, scored]
    terms = [Term((j,), points[starts[j] : starts[j + 1]]) for j in range(len(members))]
    return np.full(len(scored), max(1 - weights.sum(), 0) / n_classes), terms
