"""Record how the training rows fall into a table's bins."""

import math
from collections.abc import Sequence

import numpy as np

from fastcmb.columns.features import Feature
from fastcmb.kernels.link import scores_of
from fastcmb.statistics.inference import Observed
from fastcmb.statistics.summary import Summary
from fastcmb.table.parts import Profile, Term, frozen, in_steps

_SCORE_BINS = 10


def _below(cuts: Sequence[float] | np.ndarray, values: np.ndarray) -> np.ndarray:
    """Count the cuts below each value. Comparing with a few beats searching them."""
    if len(cuts) > 32:
        return np.searchsorted(cuts, values)
    return np.add.reduce(values > np.array(cuts)[:, None], 0, np.uint8).astype(np.intp)


def _bins(feature: Feature, sampled: np.ndarray) -> np.ndarray:
    if feature.cuts is None:
        return np.array(feature.bins_by_code[:-1]).take(sampled)  # -1 is the missing bin
    bins = _below(feature.cuts, sampled)
    bins[np.isnan(sampled)] = feature.missing_bin
    return bins


def profile_of(
    summary: Summary,
    columns: Sequence[Observed],
    features: Sequence[Feature],
    terms: Sequence[Term],
    base: np.ndarray,
    logistic: bool,
    positive: int,
    lift: np.ndarray | None,
) -> Profile:
    """Measure a table on the summary's sample, with each class's weight multiplied by ``lift``."""
    (sample,) = summary.samples
    n_classes = len(summary.labels)
    weights = sample.weights if lift is None else sample.weights * lift[sample.groups]
    uneven = None if (weights == 1).all() else weights
    classes = sample.groups.astype(np.intp)

    def weigh(cells: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        found = np.bincount(cells * n_classes + classes, uneven, math.prod(shape) * n_classes)
        return frozen(found.reshape(*shape, n_classes))

    shared = {j for term in terms if len(term.features) > 1 for j in term.features}
    own_terms: dict[int, list[Term]] = {}
    for term in terms:
        own_terms.setdefault(term.features[0] if len(term.features) == 1 else -1, []).append(term)
    sums = np.tile(in_steps(base), (len(classes), 1))
    by_feature = []
    by_term: dict[Term, np.ndarray] = {}
    kept = {}
    for j, (feature, column) in enumerate(zip(features, columns, strict=True)):
        bins = _bins(feature, column.sampled)
        by_feature.append(weigh(bins, (feature.n_bins,)))
        if j in shared:
            kept[j] = bins
        for term in own_terms.get(j, ()):
            merged = np.zeros((len(term.points), n_classes))
            np.add.at(merged, term.groups[0], by_feature[j])
            by_term[term] = frozen(merged)
            sums += in_steps(term.by_bin(term.points)).take(bins, 0)
    for term in own_terms.get(-1, ()):
        cells = sum(offsets.take(kept[j]) for j, offsets in term.offsets)
        by_term[term] = weigh(np.asarray(cells), term.points.shape[:-1])
        sums += in_steps(term.points.reshape(-1, len(base))).take(cells, 0)
    scores = scores_of(sums, logistic)[:, positive if len(base) > 1 else 0]
    ranks = np.arange(1, _SCORE_BINS) * len(scores) // _SCORE_BINS
    cuts = np.unique(np.sort(scores)[ranks]) if len(scores) else scores
    mass = summary.masses.sum()
    sizes = (column.weights.sum(1) for column in columns)
    return Profile(
        rows=summary.rows,
        sampled=len(scores),
        features=tuple(by_feature),
        terms=tuple(map(by_term.__getitem__, terms)),
        score_cuts=frozen(cuts),
        scores=weigh(_below(cuts, scores), (len(cuts) + 1,)),
        novelty=tuple(float(own @ (own < 1.5 * mass / summary.rows) / mass) for own in sizes),
    )
