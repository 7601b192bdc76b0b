"""Record how the training rows fall into a table's bins."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastcmb.columns.features import Feature
from fastcmb.kernels.layout import GRID
from fastcmb.kernels.link import scores_of
from fastcmb.kernels.profile import add_entries, add_rows
from fastcmb.statistics.inference import Observed
from fastcmb.statistics.summary import Summary
from fastcmb.table.magnitudes import ROWS, magnitudes_of
from fastcmb.table.parts import Profile, Term, frozen, in_steps
from fastcmb.table.shares import divide

_SCORE_BINS = 10


class Scored(NamedTuple):
    """Training rows' ``rows x outputs`` sums as if they were new, their classes and weights.

    Within a class, the weights are in proportion to the real ones.
    """

    sums: np.ndarray
    classes: np.ndarray
    weights: np.ndarray


def _below(cuts: Sequence[float] | np.ndarray, values: np.ndarray) -> np.ndarray:
    """Count the cuts below each value. Comparing with a few beats searching them."""
    if len(cuts) > 64:
        return np.searchsorted(cuts, values).astype(np.uint32)
    return np.add.reduce(values > np.array(cuts)[:, None], 0, np.uint8).astype(np.uint32)


def _bins(feature: Feature, sampled: np.ndarray) -> np.ndarray:
    if feature.cuts is None:
        bins = np.fromiter(feature.bins_by_code, np.uint32, len(feature.bins or ()) + 1)
        return bins.take(sampled)  # -1 is the missing bin
    bins = _below(feature.cuts, sampled)
    bins[np.isnan(sampled)] = feature.missing_bin
    return bins


def _cells(term: Term, bins: Sequence[np.ndarray]) -> np.ndarray:
    """Return the cell of each row, given every feature's bins."""
    cells = np.zeros(len(bins[0]), np.uint32)
    for j, offsets in term.offsets:
        add_entries(offsets, bins[j], cells)
    if (keys := term.keys) is not None:
        found = keys.searchsorted(cells)
        cells[:] = np.where(np.append(keys, -1)[found] == cells, found, len(keys))
    return cells


def _importances(
    terms: Sequence[Term],
    masses: Sequence[np.ndarray],
    bins: Sequence[np.ndarray],
    weights: np.ndarray,
) -> np.ndarray | None:
    """Measure the mean size of each feature's points, where its terms may cancel in a row."""
    if all(len(term.features) == 1 for term in terms):
        return None
    sizes = np.zeros((len(bins), terms[0].points.shape[-1]))
    for k in range(sizes.shape[1]):
        points = np.zeros((len(bins), len(weights)), np.int64)
        for term, shares in zip(terms, divide(terms, masses, k)[1], strict=True):
            if shares.any():
                cells = _cells(term, bins)
                for j, own in zip(term.features, shares.T.copy(), strict=True):
                    add_entries(own, cells, points[j])
        sizes[:, k] = [(np.abs(own) * weights).sum() for own in points]
    return frozen(sizes * GRID / (weights.sum() or 1))


def _evenly_by_weight(weights: np.ndarray) -> np.ndarray | slice:
    """Choose a bounded number of rows, each as often as its weight calls for."""
    if not len(weights) or weights.min() == weights.max():
        return slice(None, None, max(len(weights) // ROWS, 1))
    totals = weights.cumsum()
    return totals.searchsorted((np.arange(ROWS) + 0.5) * totals[-1] / ROWS)


def profile_of(
    summary: Summary,
    columns: Sequence[Observed],
    features: Sequence[Feature],
    terms: Sequence[Term],
    base: np.ndarray,
    link: str,
    positive: int,
    reweighting: np.ndarray | None,
    as_new: Scored | None = None,
) -> Profile:
    """Measure a table on the summary's sample, with a factor on each class's weight.

    A table that knows its training rows needs them scored ``as_new``, or all others would drift.
    """
    (sample,) = summary.samples
    classes = sample.groups.astype(np.uint8)
    weights = sample.weights if reweighting is None else sample.weights * reweighting[classes]
    sums = np.tile(in_steps(base), (len(classes), 1))

    def weigh(cells: np.ndarray, size: int, points: np.ndarray | None = None) -> np.ndarray:
        out = np.zeros((size, len(summary.labels)))
        steps = np.zeros((size, 0)) if points is None else points.reshape(size, -1)
        add_rows(cells, classes, weights, in_steps(steps), sums, out)
        out.flags.writeable = False
        return out

    bins = list(map(_bins, features, (column.sampled for column in columns)))
    by_feature: dict[int, np.ndarray] = {}
    by_term = []
    for term in terms:
        first, *others = term.features
        if not others and term.groups[0].tolist() == list(range(len(term.points))):
            by_term.append(weigh(bins[first], len(term.points), term.points))
            by_feature[first] = by_term[-1]
        else:
            cells = _cells(term, bins)
            by_term.append(
                weigh(cells, term.n_cells, term.points).reshape(*term.points.shape[:-1], -1)
            )
    scores = scores_of(sums if as_new is None else in_steps(as_new.sums), link == "logistic")[
        :, positive if len(base) > 1 else 0
    ]
    ranks = np.arange(1, _SCORE_BINS) * len(scores) // _SCORE_BINS
    cuts = np.unique(np.sort(scores)[ranks]) if len(scores) else scores
    if as_new is None:
        by_score = weigh(_below(cuts, scores), len(cuts) + 1)
    else:
        by_score = np.zeros((len(cuts) + 1, len(summary.labels)))
        np.add.at(by_score, (_below(cuts, scores), as_new.classes), as_new.weights)
        by_score *= np.bincount(classes, weights, len(summary.labels)) / (by_score.sum(0) + 1e-300)
    mass = summary.masses.sum()
    one_row = 1.5 * mass / summary.rows
    sizes = [column.weights.sum(1) for column in columns]
    for j in set(range(len(features))) - set(by_feature):
        by_feature[j] = weigh(bins[j], features[j].n_bins)
    rows = _evenly_by_weight(weights)
    numbers = [own.sampled[rows] for own in columns if own.spec.categories is None]
    return Profile(
        rows=summary.rows,
        sampled=len(classes),
        features=tuple(by_feature[j] for j in range(len(features))),
        terms=tuple(by_term),
        score_cuts=frozen(cuts),
        scores=frozen(by_score),
        novelty=tuple(float(own[own < one_row].sum() / mass) if len(own) else 0.0 for own in sizes),
        magnitudes=frozen(magnitudes_of(np.array(numbers))),
        importances=_importances(terms, by_term, bins, weights),
    )
