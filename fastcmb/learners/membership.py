"""Reduce the training columns to CMB's features, coefficients and votes."""

import math
from typing import NamedTuple

import numpy as np

from fastcmb.columns.kinds import BOOLEAN, NOMINAL, NUMERIC, ORDINAL, Findings
from fastcmb.kernels.layout import GRID
from fastcmb.kernels.membership import (
    FREQUENCIES,
    MEANS,
    MEMBER,
    MODES,
    reduce_columns,
    share_votes,
)
from fastcmb.kernels.memory import address_of
from fastcmb.table.parts import Feature, Term, check_cells

_METHODS = {NOMINAL: FREQUENCIES, BOOLEAN: MODES, NUMERIC: MEANS, ORDINAL: MEANS}


class Membership(NamedTuple):
    """The features that vote, and why each other column does not.

    ``members`` has a `MEMBER` for each usable column, and ``centres`` its class means unless it is
    nominal. ``winners`` has a row for each bin of each feature in turn, marking the classes that
    share its vote.
    """

    features: tuple[Feature, ...]
    members: np.ndarray
    centres: np.ndarray
    winners: np.ndarray
    left_out: dict[str, str]


def membership(findings: Findings, masses: np.ndarray, exact: bool, least: float) -> Membership:
    """Reduce every column, given each class's weight and the least correlation to keep."""
    columns, bounds, (size, count) = findings.columns, findings.bounds, findings.weights.shape
    members = np.zeros(len(columns), MEMBER)
    members["method"] = [_METHODS[column.kind] for column in columns]
    centres, cuts = np.zeros((len(columns), count)), np.zeros((len(columns), 2 * count))
    winners = np.empty((2 * count * len(columns) + 2 * size, count), bool)
    bins, work = np.empty(size, np.int64), np.empty((size + 1) * (count + 1))
    arrays = members, np.array(bounds), masses, findings.moments.copy(), findings.weights
    rows = reduce_columns(
        len(columns),
        count,
        float(least),
        *map(address_of, (*arrays, work, centres, cuts, bins, winners)),
    )
    check_cells(rows * (count if count > 2 else 1))

    features, left_out = [], {}
    sizes, coefficients = members["n_bins"].tolist(), members["coefficient"].tolist()
    places, every_cut = iter(bins.tolist()), tuple(cuts.ravel().tolist())
    for j, (column, n_bins) in enumerate(zip(columns, sizes, strict=True)):
        if not n_bins:
            if math.isnan(coefficients[j]):
                raise ValueError(
                    f"column {column.name!r} holds values too large to square, "
                    f"up to {max(-members[j]['low'], members[j]['high']):g}"
                )
            left_out[column.name] = f"correlation {coefficients[j]:.2g}, under {least:g}"
        elif column.categories:
            groups: list[list[str]] = [[] for _ in range(n_bins - 2)]
            for word in column.categories:
                groups[next(places)].append(word)
            features.append(Feature.of(column, exact, (), groups))
        else:
            first = 2 * count * j
            features.append(Feature.of(column, exact, every_cut[first : first + n_bins - 2]))
    return Membership(tuple(features), members, centres, winners[:rows].copy(), left_out)


def votes(found: Membership, weighted: bool, positive: int) -> tuple[np.ndarray, tuple[Term, ...]]:
    """Return the base and the terms: each feature's weight (Eq. 8), shared by its winners."""
    members, winners, count = found.members, found.winners, found.winners.shape[1]
    points = np.empty((len(winners) + 1, 1 if count == 2 else count))
    # Weights split evenly on the grid, so ties are exact; the base makes up the remainder.
    unit = GRID * math.lcm(count, *range(1, min(count, 4) + 1))
    first = positive if count == 2 else 0
    share_votes(
        len(members),
        count,
        bool(weighted),
        unit,
        first,
        *map(address_of, (members, winners, points)),
    )
    return points[-1], Term.for_each(points, list(filter(None, members["n_bins"].tolist())))
