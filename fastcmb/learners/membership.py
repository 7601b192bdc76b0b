"""Reduce the training columns to CMB's features, coefficients and votes."""

from dataclasses import dataclass

import numpy as np

from fastcmb.columns.kinds import BOOLEAN, NOMINAL, Findings
from fastcmb.kernels.membership import FREQUENCIES, MEANS, MEMBER, MODES, reduce_columns
from fastcmb.kernels.memory import address_of
from fastcmb.table.parts import Feature, check_cells

_METHODS = {NOMINAL: FREQUENCIES, BOOLEAN: MODES}


@dataclass(frozen=True)
class Membership:
    """The features that vote, and why each other column does not.

    ``members`` has a `MEMBER` for each feature, and ``centres`` its class means unless it is
    nominal. ``winners`` has a row for each bin of each feature in turn, marking the classes that
    share its vote; ``sizes`` counts those bins.
    """

    features: tuple[Feature, ...]
    members: np.ndarray
    centres: np.ndarray
    winners: np.ndarray
    sizes: list[int]
    left_out: dict[str, str]


def membership(findings: Findings, masses: np.ndarray, exact: bool, least: float) -> Membership:
    """Reduce every column, given each class's weight and the least correlation to keep."""
    columns, count = findings.columns, len(masses)
    members = np.zeros(len(columns), MEMBER)
    members["method"] = [_METHODS.get(column.kind, MEANS) for column in columns]
    members["start"], members["stop"] = findings.bounds[:-1], findings.bounds[1:]
    categories, moments = len(findings.weights), findings.moments.copy()
    work = np.empty((categories + 1) * (count + 1))
    centres, cuts = np.zeros((len(columns), count)), np.zeros((len(columns), 2 * count))
    by_bin = np.ones((len(columns), 2 * count * count), bool)  # the missing bin abstains
    by_category = np.empty(categories, f"V{count}")
    arrays = masses, moments, findings.weights, work, centres, cuts, by_bin, by_category
    reduce_columns(address_of(members), len(columns), count, *map(address_of, arrays))

    features, kept, runs, left_out = [], [], [], {}
    votes, patterns, abstain = by_bin.tobytes(), by_category.tolist(), b"\1" * count
    for j, (column, member, own) in enumerate(
        zip(columns, members.tolist(), cuts.tolist(), strict=True)
    ):
        method, start, stop, n_cuts, coefficient, low, high = member
        if coefficient != coefficient:
            raise ValueError(
                f"column {column.name!r} holds values too large to square, "
                f"up to {max(-low, high):g}"
            )
        if method != FREQUENCIES and coefficient < least:
            left_out[column.name] = f"correlation {coefficient:.2g}, under {least:g}"
            continue
        kept.append(j)
        if start == stop:
            first = 2 * count * count * j
            features.append(Feature.of(column, exact, own[:n_cuts]))
            runs.append(votes[first : first + (n_cuts + 2) * count])
            continue
        groups: dict[bytes, list[str]] = {}  # the categories that vote alike share a bin
        for pattern, category in zip(patterns[start:stop], column.categories, strict=True):
            groups.setdefault(pattern, []).append(category)
        features.append(Feature.of(column, exact, groups=groups.values()))
        runs.append(b"".join(groups) + 2 * abstain)
    winners = np.frombuffer(b"".join(runs), bool).reshape(-1, count)
    check_cells(winners.size if count > 2 else len(winners))
    at = np.array(kept, np.intp)
    sizes = [len(run) // count for run in runs]
    return Membership(
        tuple(features), members.take(at), centres.take(at, 0), winners, sizes, left_out
    )
