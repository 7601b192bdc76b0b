"""Record how the training rows fall into a table's bins."""

import math

import numpy as np

from fastcmb.columns.kinds import Findings
from fastcmb.columns.sample import SamplePart
from fastcmb.table.parts import Profile, Term, frozen
from fastcmb.table.vote_table import VoteTable

_SCORE_BINS = 10


def cells_of(term: Term, bins: np.ndarray) -> np.ndarray:
    """Return each row's position in a term's flattened points, from ``features x rows`` bins."""
    cells = term.groups[0].take(bins[term.features[0]])
    if len(term.features) == 2:
        cells = cells * term.points.shape[1] + term.groups[1].take(bins[term.features[1]])
    return cells


def profile_of(
    table: VoteTable, sample: list[SamplePart], findings: Findings, rows: int, total: float
) -> Profile:
    """Measure the profile on a sample, by class, of ``rows`` rows that weigh ``total``."""
    sizes = findings.weights.sum(1)
    once = np.append(0, np.cumsum(sizes * (sizes < 1.5 * total / rows)))
    shares = (np.diff(once[findings.bounds]) / total).tolist()
    novelty = {column.name: share for column, share in zip(findings.columns, shares, strict=True)}
    frames = [part.table().select(table.feature_names) for part in sample]
    bins = np.concatenate([table.engine.bins(frame, 1) for frame in frames], axis=1)
    scores = np.concatenate(
        [table.positive_scores(table.score(frame, n_jobs=1)) for frame in frames]
    )
    classes = np.concatenate([part.groups for part in sample])
    weights = np.concatenate([part.weights for part in sample])
    count = len(table.classes)

    def weigh(cells: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        size = math.prod(shape)
        return frozen(
            np.bincount(classes * size + cells, weights, size * count)
            .reshape(count, size)
            .T.reshape(*shape, count)
        )

    features = tuple(
        weigh(row, (feature.n_bins,)) for row, feature in zip(bins, table.features, strict=True)
    )
    terms = []
    for term in table.terms:
        if len(term.features) == 1:
            merged = np.zeros((len(term.points), count))
            np.add.at(merged, term.groups[0], features[term.features[0]])
            terms.append(frozen(merged))
        else:
            terms.append(weigh(cells_of(term, bins), term.points.shape[:-1]))
    ranked = np.sort(scores)
    cuts = (
        np.unique(ranked[np.arange(1, _SCORE_BINS) * len(ranked) // _SCORE_BINS])
        if len(ranked)
        else ranked
    )
    by_score = weigh(np.searchsorted(cuts, scores), (len(cuts) + 1,))
    new = tuple(novelty[name] for name in table.feature_names)
    return Profile(rows, len(scores), features, tuple(terms), frozen(cuts), by_score, new)
