"""How new rows differ from the training rows."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from fastcmb.columns.features import Feature
from fastcmb.columns.frames import Frame, rows_of
from fastcmb.columns.scanner import divide
from fastcmb.columns.spec import NOMINAL
from fastcmb.kernels import threads
from fastcmb.table.parts import Profile

if TYPE_CHECKING:
    from fastcmb.table.vote_table import VoteTable

SCORE = "(score)"
#: The customary readings of the population stability index.
SOME_SHIFT = 0.1
LARGE_SHIFT = 0.25
#: A feature with more bins is compared in about so many pools of equal share.
_MOST_BINS = 32
_POOLS = 20
_RARE_ROWS = 10  # in the profile's sample
_DRAWS = 500
_SMALLEST_SHARE = 1e-4  # stands in for an empty bin, whose index would be infinite


def stability_index(expected: np.ndarray, found: np.ndarray) -> float:
    """Return the population stability index between two sets of counts by bin."""
    old, new = (np.maximum(counts / counts.sum(), _SMALLEST_SHARE) for counts in (expected, found))
    return float(((new - old) * np.log(new / old)).sum())


def _pools(feature: Feature, weights: np.ndarray, sampled: int) -> np.ndarray:
    """Return the pool of each bin. Over very many bins, any sample would seem to have drifted.

    Neighbours are pooled, or categories with like outcomes. Rare ones go with the unseen.
    """
    pools = np.arange(feature.n_bins)
    if feature.n_bins <= _MOST_BINS or feature.spec.legacy:
        return pools
    shares = weights.sum(1)[: feature.missing_bin] / weights.sum()
    order = pools[: feature.missing_bin].copy()
    if feature.kind == NOMINAL:
        order = order[shares * sampled >= _RARE_ROWS]
        order = order[np.argsort(weights[order, 0] / shares[order], kind="stable")]
    pools[:] = _POOLS + 1
    pools[order] = (shares[order].cumsum() - shares[order] / 2) * (_POOLS - 1e-6)
    pools[feature.missing_bin] = _POOLS
    return pools


def _indices(table: "VoteTable", profile: Profile) -> list[Callable[[np.ndarray], float]]:
    """Make what turns counts by bin into an index, for each feature and for the score."""

    def index(pools: np.ndarray, weights: np.ndarray) -> Callable[[np.ndarray], float]:
        expected = np.bincount(pools, weights.sum(1))
        return lambda counts: stability_index(expected, np.bincount(pools, counts))

    pools = [
        _pools(feature, weights, profile.sampled)
        for feature, weights in zip(table.features, profile.features, strict=True)
    ]
    pools.append(np.arange(len(profile.scores)))
    return list(map(index, pools, (*profile.features, profile.scores)))


def by_chance(table: "VoteTable", profile: Profile, rows: int) -> list[float]:
    """Return about the highest index that so few training rows get, for each row of `measure`."""
    random = np.random.default_rng(0)
    found = []
    every = (weights.sum(1) for weights in (*profile.features, profile.scores))
    for index, expected in zip(_indices(table, profile), every, strict=True):
        shares = expected / expected.sum()
        found.append(max(index(random.multinomial(rows, shares)) for _ in range(_DRAWS)))
    return found


def missing_shares(table: "VoteTable", profile: Profile) -> list[float]:
    """Return the share of the training rows in which each feature is missing."""
    return [
        float(weights[feature.missing_bin].sum() / weights.sum())
        for feature, weights in zip(table.features, profile.features, strict=True)
    ]


def measure(
    table: "VoteTable", profile: Profile, frames: Iterable[Frame], n_jobs: int | None
) -> pa.Table:
    """Compare the rows' bins and scores with the profile."""
    expected = [weights.sum(1) for weights in (*profile.features, profile.scores)]
    counts = [np.zeros(len(weights), np.int64) for weights in expected]

    def count(frame: Frame) -> list[np.ndarray]:
        scores = np.empty((frame.num_rows, table.engine.outputs))
        table.engine.score(frame, scores, table.link == "logistic", 1)
        places = np.searchsorted(profile.score_cuts, scores[:, table.output_of()])
        bins = zip([*table.binner.bins([frame], 1), places], expected, strict=True)
        return [np.bincount(row, minlength=len(weights)) for row, weights in bins]

    for frame in table.binner.typed(frames, n_jobs):
        tasks, workers = divide(frame.num_rows, 4 * len(counts), n_jobs)
        for found in threads.run(count, [rows_of(frame, *task) for task in tasks], workers):
            counts = [total + part for total, part in zip(counts, found, strict=True)]
    rows = counts[-1].sum()
    if not rows:
        raise ValueError("there are no rows to compare with the training rows")
    gaps = [counts[j][feature.missing_bin :] / rows for j, feature in enumerate(table.features)]
    shares = {
        "missing": [own[0] for own in gaps],
        "training_missing": missing_shares(table, profile),
        "unseen": [own[1:].sum() for own in gaps],
    }
    columns = {name: pa.array([*own, None], pa.float64()) for name, own in shares.items()}
    indices = [index(own) for index, own in zip(_indices(table, profile), counts, strict=True)]
    return pa.table(
        {"feature": [*(own.name for own in table.features), SCORE], "psi": indices, **columns}
    )
