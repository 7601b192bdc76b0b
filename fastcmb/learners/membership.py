"""Reduce the training columns to CMB's features, coefficients and votes."""

import itertools
from typing import NamedTuple

import numpy as np

from fastcmb.columns.kinds import BOOLEAN, NOMINAL, NUMERIC, ORDINAL, Findings
from fastcmb.kernels.membership import FREQUENCIES, MEANS, MEMBER, MODES, reduce_columns
from fastcmb.kernels.memory import address_of
from fastcmb.table.parts import Feature, check_cells

_METHODS = {NOMINAL: FREQUENCIES, BOOLEAN: MODES, NUMERIC: MEANS, ORDINAL: MEANS}


class Membership(NamedTuple):
    """The features that vote, and why each other column does not.

    ``members`` has a `MEMBER` for each feature, and ``centres`` its class means unless it is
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

    features, left_out, places = [], {}, bins.tolist()
    sizes = members["n_bins"].tolist()
    for j, (column, n_bins, own) in enumerate(zip(columns, sizes, cuts.tolist(), strict=True)):
        if not n_bins:
            left_out[column.name] = _why_not(column.name, members[j], least)
        elif column.categories:
            groups: list[list[str]] = [[] for _ in range(n_bins - 2)]
            for word, place in zip(
                column.categories, places[bounds[j] : bounds[j + 1]], strict=True
            ):
                groups[place].append(word)
            features.append(Feature.of(column, exact, groups=groups))
        else:
            features.append(Feature.of(column, exact, own[: n_bins - 2]))
    if left_out:
        kept = np.fromiter(itertools.compress(itertools.count(), sizes), np.intp)
        members, centres = members.take(kept), centres.take(kept, 0)
    return Membership(tuple(features), members, centres, winners[:rows].copy(), left_out)


def _why_not(name: str, member: np.void, least: float) -> str:
    *_, coefficient, low, high = member.item()
    if coefficient != coefficient:
        raise ValueError(
            f"column {name!r} holds values too large to square, up to {max(-low, high):g}"
        )
    return f"correlation {coefficient:.2g}, under {least:g}"
