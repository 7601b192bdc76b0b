"""Plain, slow versions of the method and of scoring, to test the kernels against."""

import itertools
import math
import unicodedata
from collections import Counter
from fractions import Fraction
from statistics import mean

import numpy as np


def is_missing(value):
    return value is None or value != value or (isinstance(value, str) and not value.strip())


def fold(text):
    return unicodedata.normalize("NFD", text.strip().casefold())


def bin_of(feature, value):
    if is_missing(value):
        return feature.missing_bin
    if feature.cuts is not None:
        return sum(value > cut for cut in feature.cuts)
    for i, group in enumerate(feature.categories):
        if fold(value) in map(fold, group):
            return i
    return feature.missing_bin + 1


def points_of(term, bins):
    at = [group[bins[j]] for j, group in zip(term.features, term.groups, strict=True)]
    if term.combinations is None:
        return term.points[tuple(at)]
    listed = term.combinations.T.tolist()
    return term.points[listed.index(at) if at in listed else -1]


def shapley(points, weights, cell):
    """Average, over every order of the axes, what learning each adds to the weighted mean."""

    def mean(known):
        at = tuple(cell[axis] if axis in known else slice(None) for axis in range(len(cell)))
        return np.average(points[at], weights=weights[at])

    orders = list(itertools.permutations(range(len(cell))))
    shares = np.zeros(len(cell))
    for order in orders:
        for i, axis in enumerate(order):
            shares[axis] += mean(order[: i + 1]) - mean(order[:i])
    return shares / len(orders)


def raw_scores(table, rows):
    out = []
    for row in rows:
        bins = [bin_of(feature, row[feature.name]) for feature in table.features]
        out.append(sum((points_of(term, bins) for term in table.terms), table.base))
    out = np.reshape(out, (len(rows), len(table.base)))
    return out[:, 0] if len(table.base) == 1 else out


def _modes(values):
    counts = Counter(values)
    return [value for value, count in counts.items() if count == max(counts.values())]


def _fill(values, y, by_mean):
    """Eq. 1, as (value, class, weight) rows; tied modes share a gap."""
    seen = [value for value in values if value is not None]
    rows = []
    for value, label in zip(values, y, strict=True):
        own = [v for v, k in zip(values, y, strict=True) if k == label and v is not None] or seen
        fills = [value] if value is not None else [mean(own)] if by_mean else _modes(own)
        rows += [(fill, label, Fraction(1, len(fills))) for fill in fills]
    return rows


def _numeric(values, y, sizes):
    rows = _fill(
        [None if v is None else Fraction(v) for v in values], y, len(set(values) - {None}) > 2
    )
    centres = {k: sum(v * w for v, label, w in rows if label == k) / n for k, n in sizes.items()}
    overall = sum(v * w for v, _, w in rows) / len(y)
    between = sum(n * (centres[k] - overall) ** 2 for k, n in sizes.items())
    ratio = math.sqrt(between / sum(w * (v - overall) ** 2 for v, _, w in rows))  # Eq. 2

    def winners(value):  # Eq. 6
        distances = {k: abs(Fraction(value) - centre) for k, centre in centres.items()}
        return [k for k in sizes if distances[k] == min(distances.values())]

    return ratio, winners


def _nominal(values, y, sizes):
    counts = Counter()
    for value, label, weight in _fill(values, y, False):
        counts[value, label] += weight

    def winners(value):  # Eq. 4
        shares = {k: Fraction(counts[value, k]) / n for k, n in sizes.items()}
        return [k for k in sizes if shares[k] == max(shares.values())]

    belonging = sum(mean(Fraction(counts[v, k]) for k in winners(v)) for v in set(values) - {None})
    return float(belonging / len(y)), winners  # Eq. 5


def cmb(columns, y, rows, weighted=True, min_correlation=0.01):
    """Return each row's share of the vote for each class."""
    sizes, voters = dict(sorted(Counter(y).items())), []
    for name, values in columns.items():
        distinct = sorted(set(values) - {None})
        if len(distinct) < 2:
            continue
        if isinstance(distinct[0], str) and len(distinct) > 2:
            voters.append((name, *_nominal(values, y, sizes), {v: v for v in distinct}))
            continue
        codes = {v: i for i, v in enumerate(distinct)} if isinstance(distinct[0], str) else None
        ratio, winners = _numeric([codes.get(v) for v in values] if codes else values, y, sizes)
        if ratio >= min_correlation:
            voters.append((name, ratio, winners, codes))
    total = sum(weight if weighted else 1 for _, weight, *_ in voters)
    shares = (
        np.zeros((len(rows), len(sizes)))
        if total
        else np.full((len(rows), len(sizes)), 1 / len(sizes))
    )
    for i, row in enumerate(rows if total else []):
        for name, weight, winners, codes in voters:
            value = codes.get(row[name]) if codes else row[name]
            chosen = list(sizes) if value is None else winners(value)
            for k in chosen:
                shares[i, list(sizes).index(k)] += (
                    (weight if weighted else 1) / total / len(chosen)
                )  # Eq. 7, 8
    return shares
