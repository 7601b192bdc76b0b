"""The CMB method: from every column's statistics to its coefficient and its votes.

Equation numbers are those of the paper that docs/methods.md names.
"""

import math

import numpy as np

from fastcmb.kernels.jit import inline, inner, kernel
from fastcmb.kernels.layout import just_below
from fastcmb.kernels.memory import (
    Pointer,
    Record,
    compare_bytes,
    copy_bytes,
    fill_bytes,
    layout,
    pointer,
    record,
)
from fastcmb.kernels.moments import MOMENTS, add_value
from fastcmb.kernels.vocabulary import GOLDEN, multiply_add

#: How a column is reduced: by its categories' frequencies, or by the centres of its classes with
#: gaps filled by the mean or, if it has two values, by the mode.
FREQUENCIES, MEANS, MODES = range(3)

#: A column: its method, and what is found. One that does not vote has no bins, and
#: ``coefficient`` is NaN if the values are too large to square.
MEMBER = layout("method n_bins", "coefficient low high")

_TIE = 1e-11  # quantities this close, for their scale, differ only by rounding
_SIZE = MOMENTS.itemsize
_just_below = inline(just_below)


@inner
def _frequencies(
    weights: Pointer, size: int, masses: Pointer, count: int, work: Pointer, winners: Pointer
) -> float:
    """Return a nominal feature's coefficient (Eq. 5), and write each value's classes (Eq. 4)."""
    for i in range(size):  # ``work`` takes the filled weights, after a total for each value
        work[i] = 0
        for k in range(count):
            work[i] += weights[i * count + k]
    total = 0.0
    for k in range(count):
        seen, most, modes = 0.0, 0.0, 0
        for i in range(size):
            seen += weights[i * count + k]
        for i in range(size):  # a class that has no values takes the overall mode
            own = work[size + i * count + k] = weights[i * count + k] if seen > 0 else work[i]
            most = own if own > most else most
        for i in range(size):
            modes += work[size + i * count + k] >= most * (1 - _TIE)
        for i in range(size):  # Eq. 1
            is_mode = work[size + i * count + k] >= most * (1 - _TIE)
            work[size + i * count + k] = (
                weights[i * count + k] + is_mode * (masses[k] - seen) / modes
            )
        total += masses[k]
    belonging = 0.0
    for i in range(size):
        most, won, ties = 0.0, 0.0, 0
        for k in range(count):
            share = work[size + i * count + k] / masses[k]
            most = share if share > most else most
        for k in range(count):
            filled = work[size + i * count + k]
            wins = winners[i * count + k] = filled / masses[k] >= most * (1 - _TIE)
            won, ties = won + wins * filled, ties + wins
        belonging += won / ties
    return belonging / total


@inner
def _centres(member: Record, moments: int, masses: Pointer, count: int, centres: Pointer) -> float:
    """Write the correlation ratio (Eq. 2), range and class means; return the deviation."""
    low, high, origin, present, overall = np.inf, -np.inf, 0.0, 0.0, 0.0
    for k in range(count):
        own = record(moments, MOMENTS, k)
        if own.weight > 0:
            # Means stay relative to one observed value: near 1e15 their own digits would be lost.
            origin = origin if present else own.origin
            low, high = own.low if own.low < low else low, own.high if own.high > high else high
            present += own.weight
            overall += own.weight * (own.origin - origin) + own.first
    within, between, centre, total, width = 0.0, 0.0, 0.0, 0.0, high - low
    for k in range(count):
        own, mean = record(moments, MOMENTS, k), overall / present
        if own.weight > 0:
            mean = own.origin - origin + own.first / own.weight
            squares = own.second - own.first * own.first / own.weight
            within += 0.0 if squares < 0 else squares
        if member.method == MODES and masses[k] > own.weight:  # Eq. 1; a tie fills half with each
            gaps, lean = masses[k] - own.weight, (mean - (low - origin)) / width - 0.5
            share = 0.5 if -_TIE < lean < _TIE else 1.0 * (lean > 0)
            step = low - origin + share * width - mean
            within += gaps * share * (1 - share) * width * width
            within += gaps * step * step * own.weight / masses[k]
            mean += step * gaps / masses[k]
        centres[k] = mean
        centre, total = centre + mean * masses[k], total + masses[k]
    for k in range(count):
        between += masses[k] * (centres[k] - centre / total) * (centres[k] - centre / total)
        centres[k] += origin
    ratio = math.sqrt(between / (between + within)) if between else 0.0
    member.coefficient = (ratio if ratio > _TIE else 0.0) if between + within < np.inf else np.nan
    member.low, member.high = low, high
    return math.sqrt((between + within) / total)


@inline
def _rounded(value: float, spread: float) -> float:
    """Round to ten decimal digits of the spread."""
    digits = 10.0 - np.floor(math.log10(spread))
    scale = 10.0 ** (digits if digits > 0 else -digits)
    scaled = value * scale if digits > 0 else value / scale
    if not -(2.0**52) < scaled < 2.0**52:  # it has no digits that fine
        return value + 0.0
    return (np.rint(scaled) / scale if digits > 0 else np.rint(scaled) * scale) + 0.0


@inner
def _nearest(
    centres: Pointer, count: int, spread: float, order: Pointer, cuts: Pointer, winners: Pointer
) -> int:
    """Write the cuts between neighbouring centres and each bin's nearest classes (Eq. 6).

    A midpoint is a tie, so it gets a bin of its own. It is rounded, so that an observed value is
    on it, or not, however the sums were batched. Returns the number of cuts.
    """
    for k in range(count):
        rank = 0
        for other in range(count):
            rank += (centres[other] < centres[k]) | (centres[other] == centres[k]) & (other < k)
        order[rank] = k
    n_cuts, lower, upper = 0, 0, 0  # classes from ``lower`` and from ``upper`` share a centre
    while upper < count:
        stop, centre = upper + 1, centres[order[upper]]
        while stop < count and centres[order[stop]] - centre <= _TIE * spread:
            stop += 1
        middle = _rounded(centres[order[lower]] / 2 + centre / 2, spread)
        for side in range(0 if upper else 1, 2):
            cut = middle if side else _just_below(middle)
            if upper and not (n_cuts and cut <= cuts[n_cuts - 1]):  # an ulp apart: no room for it
                cuts[n_cuts] = cut
                n_cuts += 1
            first = upper if side else lower
            for rank in range(count):
                winners[n_cuts * count + order[rank]] = (first <= rank) & (rank < stop)
        lower, upper = upper, stop
    return n_cuts


@inner
def _share_bins(votes: int, size: int, count: int, slots: Pointer, bins: Pointer) -> int:
    """Give the categories that vote alike one bin; move the bins' votes up, and count them."""
    found, room = 0, size + size // 2 + 1
    for slot in range(room):
        slots[slot] = -1
    for i in range(size):
        own, hashed = votes + i * count, 0
        for k in range(count):
            hashed = multiply_add(hashed + pointer(own, np.uint8)[k], GOLDEN, k) >> 1
        slot = (hashed >> 31 & 0x7FFFFFFF) * room >> 31
        while slots[slot] >= 0 and compare_bytes(votes + slots[slot] * count, own, count):
            slot = slot + 1 if slot + 1 < room else 0
        if slots[slot] < 0:
            if found < i:
                copy_bytes(votes + found * count, own, count)
            slots[slot] = found
            found += 1
        bins[i] = slots[slot]
    return found


@kernel
def reduce_columns(
    n_columns: int,
    count: int,
    least: float,
    members: int,
    bounds_at: int,
    masses_at: int,
    moments: int,
    weights_at: int,
    work: int,
    centres_at: int,
    cuts_at: int,
    bins: int,
    winners: int,
) -> int:
    """Complete each `MEMBER` from its `MOMENTS`, or its categories' weights, in ``count`` classes.

    Writes a column's ``count`` centres, its ``2 * count`` cuts at most, and its categories' bins.
    ``winners`` gets a row for each bin in turn, with a byte for each class that is 1 if it shares
    the vote; the number of rows is returned. It needs room for two rows a category, and for
    ``2 * count`` a column. ``work`` has ``(categories + 1) * (count + 1)`` words.
    """
    masses, bounds, rows = pointer(masses_at, np.float64), pointer(bounds_at, np.int64), 0
    for j in range(n_columns):
        member, size = record(members, MEMBER, j), bounds[j + 1] - bounds[j]
        weights, out = (
            pointer(weights_at + 8 * bounds[j] * count, np.float64),
            winners + rows * count,
        )
        if member.method == FREQUENCIES:
            member.coefficient = _frequencies(
                weights, size, masses, count, pointer(work, np.float64), pointer(out, np.uint8)
            )
        else:
            centres = pointer(centres_at + 8 * j * count, np.float64)
            cuts, own = pointer(cuts_at + 16 * j * count, np.float64), moments + _SIZE * j * count
            for i in range(size * count):  # categories stand for their ranks
                if weights[i] > 0:
                    add_value(record(own, MOMENTS, i % count), 1.0 * (i // count), weights[i])
            spread = _centres(member, own, masses, count, centres)
            if not member.coefficient >= least:
                continue
            by_bin, place = out + size * count, 0
            n_cuts = _nearest(
                centres, count, spread, pointer(work, np.int64), cuts, pointer(by_bin, np.uint8)
            )
            member.n_bins = n_cuts + 2
            for rank in range(size):
                while place < n_cuts and cuts[place] < rank:
                    place += 1
                copy_bytes(out + rank * count, by_bin + place * count, count)
        if size:
            places, bins = pointer(bins, np.int64), bins + 8 * size
            member.n_bins = _share_bins(out, size, count, pointer(work, np.int64), places) + 2
        rows += member.n_bins
        abstain = 2 if size else 1  # the bins for missing and for unseen
        fill_bytes(winners + (rows - abstain) * count, 1, abstain * count)
    return rows


@kernel
def share_votes(
    n_columns: int,
    count: int,
    weighted: bool,
    unit: float,
    first: int,
    members: int,
    winners_at: int,
    points_at: int,
) -> None:
    """Write each bin's points and then the base, for all classes or, of two, for ``first``.

    A feature's weight (Eq. 8) is a whole number of units.
    """
    winners, points = pointer(winners_at, np.uint8), pointer(points_at, np.float64)
    total, rest, row, outputs = 0.0, 1.0, 0, 1 if count == 2 else count
    for j in range(n_columns):
        member = record(members, MEMBER, j)
        total += (member.coefficient if weighted else 1.0) if member.n_bins else 0.0
    for j in range(n_columns):
        member = record(members, MEMBER, j)
        share = (member.coefficient if weighted else 1.0) / total if total else 0.0
        weight = np.floor(share / unit + 0.01) * unit if member.n_bins else 0.0
        rest -= weight
        for _ in range(member.n_bins):
            ties = 0
            for k in range(count):
                ties += winners[row * count + k]
            for k in range(outputs):
                points[row * outputs + k] = weight / ties * winners[row * count + first + k]
            row += 1
    for k in range(outputs):
        points[row * outputs + k] = rest / count if rest > 0 else 0.0
