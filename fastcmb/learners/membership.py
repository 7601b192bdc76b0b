"""The CMB method: from one column's statistics to its coefficient and its votes.

Equation numbers are those of the paper that docs/methods.md names.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from fastcmb.columns.kinds import BOOLEAN, NOMINAL, Observed
from fastcmb.columns.summary import listed, moments_of
from fastcmb.table.parts import Feature, just_below

_TIE = 1e-11  # quantities this close, for their scale, differ only by rounding


@dataclass(frozen=True)
class Membership:
    """A feature's coefficient, and for each of its bins the classes that share its vote.

    ``centres`` and ``span`` are the class means and the range, for all but nominal features.
    """

    feature: Feature
    coefficient: float
    winners: np.ndarray
    centres: tuple[float, ...] | None = None
    span: tuple[float, float] | None = None


def membership(column: Observed, masses: np.ndarray, exact: bool) -> Membership:
    """Reduce a column, given the weight of each class."""
    if column.kind == NOMINAL:
        coefficient, winners = _frequencies(column.weights, masses)
        return _by_category(column, coefficient, winners, exact)
    ranks = np.arange(len(column.categories), dtype=float)
    moments = moments_of(ranks, column.weights) if column.moments is None else column.moments
    coefficient, centres, spread, span = _centres(column, moments, masses.tolist())
    cuts, winners = _nearest(centres, spread)
    if column.moments is None:
        return _by_category(
            column, coefficient, winners[np.searchsorted(cuts, ranks)], exact, centres, span
        )
    feature = Feature.of(column, exact, cuts)
    return Membership(
        feature, coefficient, np.vstack([winners, np.ones(len(masses), bool)]), centres, span
    )


def _frequencies(weights: np.ndarray, masses: np.ndarray) -> tuple[float, np.ndarray]:
    """Return a nominal feature's coefficient (Eq. 5) and each value's classes (Eq. 4)."""
    seen = weights.sum(0)
    counts = np.where(seen > 0, weights, weights.sum(1, keepdims=True))  # else the overall mode
    modes = counts >= counts.max(0) * (1 - _TIE)
    filled = weights + modes * ((masses - seen) / modes.sum(0))  # Eq. 1
    shares = filled / masses
    winners = shares >= shares.max(1, keepdims=True) * (1 - _TIE)
    return float(((filled * winners).sum(1) / winners.sum(1)).sum() / masses.sum()), winners


def _centres(
    column: Observed, moments: np.ndarray, masses: list[float]
) -> tuple[float, tuple[float, ...], float, tuple[float, float]]:
    """Return the correlation ratio (Eq. 2), class means, deviation and range after filling."""
    rows = [(m.weight, m.origin, m.first, m.second, m.low, m.high) for m in listed(moments)]
    seen = [row for row in rows if row[0] > 0]
    low, high = min(row[4] for row in seen), max(row[5] for row in seen)
    origin = seen[0][1]  # means stay relative to it: near 1e15 their own digits would be lost
    overall = sum(w * (own - origin) + first for w, own, first, *_ in seen) / sum(
        row[0] for row in seen
    )
    means, within = [], 0.0
    for (weight, own, first, second, *_), mass in zip(rows, masses, strict=True):
        mean = own - origin + first / weight if weight else overall
        within += max(second - first * first / weight, 0.0) if weight else 0.0
        if column.kind == BOOLEAN:  # Eq. 1 fills with the mode; a tie fills half with each value
            gaps, lean = max(mass - weight, 0.0), (mean - (low - origin)) / (high - low) - 0.5
            share = 0.5 if abs(lean) < _TIE else float(lean > 0)
            step = low - origin + share * (high - low) - mean
            within += gaps * (
                share * (1 - share) * (high - low) * (high - low) + step * step * weight / mass
            )
            mean += step * gaps / mass
        means.append(mean)
    centre = sum(mean * mass for mean, mass in zip(means, masses, strict=True)) / sum(masses)
    between = sum(
        mass * (mean - centre) * (mean - centre) for mean, mass in zip(means, masses, strict=True)
    )
    if not math.isfinite(between + within):
        raise ValueError(
            f"column {column.name!r} holds values too large to square, up to {max(-low, high):g}"
        )
    ratio = math.sqrt(between / (between + within)) if between else 0.0
    deviation = math.sqrt((between + within) / sum(masses))
    return (
        ratio if ratio > _TIE else 0.0,
        tuple(origin + mean for mean in means),
        deviation,
        (low, high),
    )


def _nearest(centres: tuple[float, ...], spread: float) -> tuple[list[float], np.ndarray]:
    """Return the cuts between neighbouring centres, and the classes nearest in each bin (Eq. 6).

    A midpoint is a tie, so it gets a bin of its own. It is rounded to ten digits of the spread,
    so that an observed value is on it, or not, however the sums were batched.
    """
    digits = 10 - math.floor(math.log10(spread)) if spread else 300
    clusters: list[list[int]] = []
    for k in sorted(range(len(centres)), key=centres.__getitem__):
        if clusters and centres[k] - centres[clusters[-1][0]] <= _TIE * spread:
            clusters[-1].append(k)
        else:
            clusters.append([k])
    cuts: list[float] = []
    members = [clusters[0]]
    for lower, upper in itertools.pairwise(clusters):
        middle = round(centres[lower[0]] / 2 + centres[upper[0]] / 2, digits) + 0.0
        for cut, above in ((just_below(middle), lower + upper), (middle, upper)):
            if cuts and cut <= cuts[-1]:  # centres an ulp apart leave no room for a bin
                members[-1] = above
            else:
                cuts.append(cut)
                members.append(above)
    winners = np.zeros((len(members), len(centres)), bool)
    for row, classes in zip(winners, members, strict=True):
        row[classes] = True
    return cuts, winners


def _by_category(
    column: Observed,
    coefficient: float,
    winners: np.ndarray,
    exact: bool,
    centres: tuple[float, ...] | None = None,
    span: tuple[float, float] | None = None,
) -> Membership:
    """Put the categories that vote alike in one bin; missing and unseen ones abstain."""
    groups: dict[bytes, list[str]] = {}
    patterns = np.ascontiguousarray(winners).view(f"V{winners.shape[1]}").ravel().tolist()
    for pattern, category in zip(patterns, column.categories, strict=True):
        groups.setdefault(pattern, []).append(category)
    feature = Feature.of(column, exact, groups=groups.values())
    votes = np.frombuffer(b"".join(groups) + b"\1" * 2 * winners.shape[1], bool)
    return Membership(feature, coefficient, votes.reshape(-1, winners.shape[1]), centres, span)
