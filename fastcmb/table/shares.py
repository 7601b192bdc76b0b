"""Divide each cell's points among its term's features.

A feature gets its Shapley value: what learning its bin adds to the term's mean over the training
rows, averaged over the orders in which the bins can be learnt.
"""

import collections
import math
from collections.abc import Sequence

import numpy as np

from fastcmb.table.parts import COARSE_STEPS, Term, in_steps, is_coarse

_MOST_FEATURES = 8  # each more doubles the work, so a longer term is divided evenly
_EMPTY = 1e-6  # the weight of a cell with no training rows, beside the mean cell's


def _shapley(terms: Sequence[Term], points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return ``features x cells`` for terms of one length, with their cells end to end."""
    count = len(terms[0].features)
    if count == 1 or count > _MOST_FEATURES:
        return np.tile(points / count, (count, 1))
    positions = np.hstack([term.positions for term in terms])
    owners = np.arange(len(terms)).repeat([term.n_cells for term in terms])
    is_listed = positions[0] >= 0
    shares = np.zeros((count, len(points)))
    weighted = points * weights

    def chance(others: int) -> float:
        return 1 / (count * math.comb(count - 1, others))

    def learn(known: tuple[int, ...], alike: np.ndarray) -> None:
        """Credit the means of the cells that are ``alike`` in the known features; learn more."""
        means = (np.bincount(alike, weighted) / (np.bincount(alike, weights) + 1e-300))[alike]
        for axis, own in enumerate(shares if known else ()):
            own += means * (chance(len(known) - 1) if axis in known else -chance(len(known)))
        for axis in range(known[-1] + 1 if known else 0, count):
            learn((*known, axis), _numbered(alike, positions[axis] + 1))

    learn((), owners)
    return np.where(is_listed, shares, points / count)


def _numbered(groups: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Give a number to each distinct pair of a group and a position."""
    keys = groups * (positions.max() + 1) + positions
    if keys.max() > 16 * len(keys):
        return np.unique(keys, return_inverse=True)[1]
    is_used = np.zeros(keys.max() + 1, bool)
    is_used[keys] = True
    return is_used.cumsum()[keys] - 1


def divide(
    terms: Sequence[Term], masses: Sequence[np.ndarray] | None, output: int
) -> tuple[int, list[np.ndarray]]:
    """Return the sum of the terms' means, and each term's ``cells x features`` shares of the rest.

    All are in steps of the grid, so they add up to the points exactly. ``masses`` has each term's
    training weight by cell and class; without it, cells weigh alike.
    """
    base = 0
    shares = [np.zeros((term.n_cells, len(term.features)), np.int64) for term in terms]
    by_length = collections.defaultdict(list)
    for t, term in enumerate(terms):
        steps = in_steps(term.points[..., output]).ravel()
        if steps.any():
            weights = np.ones(len(steps)) if masses is None else masses[t].sum(-1).ravel()
            weights = weights / (weights.mean() or 1) + _EMPTY
            unit = COARSE_STEPS if is_coarse(steps) else 1  # coarse shares are quicker to add
            mean = unit * round(float((steps * weights).sum() / weights.sum()) / unit)
            base += mean
            by_length[len(term.features)].append((t, steps - mean, weights, unit))
    for chosen, parts, every, units in (zip(*own, strict=True) for own in by_length.values()):
        steps = np.concatenate(parts)
        sizes = list(map(len, parts))
        found = _shapley([terms[t] for t in chosen], steps.astype(float), np.concatenate(every)).T
        grid = np.repeat(units, sizes)[:, None]
        whole = np.rint(found / grid).astype(np.int64) * grid
        whole[np.arange(len(whole)), np.abs(whole).argmax(1)] += steps - whole.sum(1)
        for t, own in zip(chosen, np.split(whole, np.cumsum(sizes)), strict=False):
            shares[t] = own
    return base, shares
