"""From fitted pieces to a table that a person can read."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastcmb.columns.features import Feature
from fastcmb.kernels.scorecard.bins import merge_neighbours
from fastcmb.learners.scorecard.axes import Axis
from fastcmb.learners.scorecard.backfit import Backfit
from fastcmb.learners.scorecard.pieces import Piece
from fastcmb.learners.scorecard.training import Training
from fastcmb.statistics.profile import Scored
from fastcmb.table.parts import Term

#: Bins merge, and terms go, if that costs under this share of the deviance that the model
#: explains, and never more than this much deviance, which is well inside the noise.
_TOLERANCE = 5e-5
_MOST_TOLERANCE = 0.5
_CLOSE = 0.02  # points this near merge however many rows tell them apart
_DIGITS = 3
_MOST_LEVELS = 254


class Blend(NamedTuple):
    """A scorecard times each output's ``scales``, with ``levels`` and more ``terms`` added.

    Those terms are over the training's own features and bins. ``as_new`` is for the profile.
    """

    training: Training
    scales: Any = 1.0
    levels: Any = 0.0
    terms: Sequence[Term] = ()
    as_new: Scored | None = None


def _level(points: np.ndarray, hessians: np.ndarray, tolerance: float) -> np.ndarray:
    points = points.copy()
    ends = np.arange(1, len(points) + 1)
    merge_neighbours(points, hessians + 1e-9, tolerance, _CLOSE, ends)
    firsts = np.flatnonzero(ends)
    return points[firsts].repeat(ends[firsts] - firsts)


def _level_effect(points: np.ndarray, hessians: np.ndarray, axis: Axis, tolerance: float) -> None:
    """Merge, in place, neighbours among the ordered bins, or categories with like points."""
    ordered = len(axis.places)
    categories = min(len(points), axis.feature.missing_bin)
    if ordered:
        points[:ordered] = _level(points[:ordered], hessians[:ordered], tolerance)
    elif categories > 2:
        own = points[:categories]
        weights = hessians[:categories] + 1e-9
        levels = np.argsort(np.argsort(own))
        if categories > _MOST_LEVELS:
            steps = np.rint((own - own.min()) / (np.ptp(own) or 1) * _MOST_LEVELS)
            levels = np.unique(steps, return_inverse=True)[1]
        masses = np.bincount(levels, weights)
        own[:] = _level(np.bincount(levels, weights * own) / masses, masses, tolerance)[levels]


def _gain(points: np.ndarray, hessians: np.ndarray) -> tuple[float, float]:
    """Return the mean of some points, and the deviance that they explain around it."""
    points = points.ravel()
    hessians = hessians.ravel()
    mean = float(points @ hessians / (hessians.sum() or 1))
    return mean, float(np.square(points - mean) @ hessians)


def _tidy_pair(piece: Piece, singles: dict[int, np.ndarray], tolerance: float) -> np.ndarray:
    """Return a pair's points by bin; the rows of its largest group go to the single term."""
    table = piece.table()
    hessians = piece.hessians
    if piece.loads is None:
        table[0] = 0  # the group of bins that had no rows
        for points, weights in zip(table, hessians, strict=True):
            _level_effect(points, weights, piece.axis, tolerance)
    else:
        loads = piece.loads - piece.loads[0]
        effect = piece.points[:-1].copy()
        singles[piece.along] += table[0, piece.coarse]
        _level_effect(effect, np.square(loads) @ hessians, piece.axis, tolerance)
        table = np.outer(loads, effect)
    return table[piece.groups][:, piece.coarse]


def _tidy_class(fit: Backfit) -> tuple[float, list[tuple[tuple[int, ...], np.ndarray]]]:
    """Return what one class's pieces add to the base, and the points of those that earn a place."""
    gains = [_gain(piece.table(), piece.hessians)[1] for piece in (*fit.singles, *fit.pairs)]
    tolerance = min(_TOLERANCE * sum(gains), _MOST_TOLERANCE)
    singles = {piece.along: piece.points.copy() for piece in fit.singles}
    base = 0.0
    pairs = [
        ((piece.by or 0, piece.along), _tidy_pair(piece, singles, tolerance))
        for piece, gain in zip(fit.pairs, gains[len(singles) :], strict=True)
        if gain > tolerance
    ]
    kept: list[tuple[tuple[int, ...], np.ndarray]] = []
    for piece, points in zip(fit.singles, singles.values(), strict=True):
        hessians = piece.hessians[0]
        mean, gain = _gain(points, hessians)
        base += mean
        if gain > tolerance:
            points -= mean
            _level_effect(points, hessians, piece.axis, tolerance)
            unordered = slice(len(piece.axis.places), None)
            points[unordered] *= hessians[unordered] > 0  # no rows: neutral
            kept.append(((piece.along,), points))
    return base, [*kept, *pairs]


def _alike(feature: Feature, rows: np.ndarray, with_gaps: bool) -> tuple[np.ndarray, np.ndarray]:
    """Group bins whose rows are equal: neighbours for numbers, any for categories.

    Returns each bin's group and each group's first bin. Missing and unseen stay apart from the
    other bins, and ``with_gaps`` lets them share a group with each other.
    """
    count = feature.missing_bin
    rows = np.ascontiguousarray(rows.reshape(feature.n_bins, -1) + 0.0)
    keys: list[Any] = rows.view(f"V{rows.strides[0]}").ravel().tolist()
    if feature.cuts is not None or feature.kind == "ordinal":
        runs = np.cumsum([0, *(a != b for a, b in itertools.pairwise(keys[:count]))])
        keys[:count] = runs.tolist()
    keys[count:] = [("gap", key if with_gaps else i) for i, key in enumerate(keys[count:])]
    firsts: dict[Any, tuple[int, int]] = {}
    groups = [firsts.setdefault(key, (len(firsts), i))[0] for i, key in enumerate(keys)]
    return np.array(groups), np.array([i for _, i in firsts.values()])


def _shrink(feature: Feature, tables: Sequence[np.ndarray]) -> tuple[Feature, np.ndarray]:
    """Merge the bins that no term tells apart; return the feature and each new bin's old one."""
    rows = np.hstack([table.reshape(feature.n_bins, -1) for table in tables])
    groups, firsts = _alike(feature, rows, False)
    if feature.cuts is not None:
        cuts = tuple(feature.cuts[i - 1] for i in firsts[1 : groups[feature.missing_bin]])
        return Feature(feature.spec, cuts=cuts), firsts
    bins = tuple(groups.take(feature.bins_by_code[:-2]).tolist())
    return Feature(feature.spec, bins=bins), firsts


def tidy(
    blend: Blend, columns: Sequence[str]
) -> tuple[np.ndarray, tuple[Feature, ...], tuple[Term, ...]]:
    """Return the base, the features in use, and the terms: single features, pairs, then others.

    The features, and their own terms, are in the order of ``columns``.
    """
    training = blend.training
    features = [axis.feature for axis in training.data.axes]
    base = training.start.copy()
    tables = dict[tuple[int, ...], np.ndarray]()
    for k, fit in enumerate(training.fits):
        level, parts = _tidy_class(fit)
        base[k] += level
        for key, points in parts:
            if points.round(_DIGITS).any():
                if key[::-1] in tables:
                    key = key[::-1]
                    points = points.T
                tables.setdefault(key, np.zeros((*points.shape, len(base))))[..., k] += points
    for table in tables.values():
        table *= blend.scales
    others = [term for term in blend.terms if len(term.features) > 1]
    for term in (own for own in blend.terms if len(own.features) == 1):
        tables[term.features] = tables.get(term.features, 0) + term.by_bin(term.points)
    views: dict[int, list[np.ndarray]] = {}
    for key, table in tables.items():
        table[:] = table.round(_DIGITS)
        for axis, j in enumerate(key):
            views.setdefault(j, []).append(table.swapaxes(0, axis))
    for term in others:
        for j, group in zip(term.features, term.groups, strict=True):
            views.setdefault(j, []).append(group)
    places = {name: i for i, name in enumerate(columns)}
    used = sorted(views, key=lambda j: places[features[j].name])
    shrunk = {j: _shrink(features[j], views[j]) for j in used}
    positions = {j: i for i, j in enumerate(shrunk)}
    terms = []
    for key in sorted(tables, key=lambda key: (len(key), positions[key[0]] * (len(key) == 1))):
        table = tables[key]
        groups = []
        for axis, j in enumerate(key):
            table = table.take(shrunk[j][1], axis)
            group, firsts = _alike(shrunk[j][0], table.swapaxes(0, axis), len(key) == 2)
            table = table.take(firsts, axis)
            groups.append(group)
        terms.append(Term(tuple(positions[j] for j in key), table, tuple(groups)))
    for term in others:
        axes = zip(term.features, term.groups, strict=True)
        kept = tuple(group[shrunk[j][1]] for j, group in axes)
        own = tuple(positions[j] for j in term.features)
        terms.append(dataclasses.replace(term, features=own, groups=kept))
    return (
        base * blend.scales + blend.levels,
        tuple(feature for feature, _ in shrunk.values()),
        tuple(terms),
    )
