"""How new rows differ from the training rows."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from fastcmb.columns.frames import Frame, rows_of
from fastcmb.columns.scanner import divide
from fastcmb.kernels import threads
from fastcmb.table.parts import Profile

if TYPE_CHECKING:
    from fastcmb.table.vote_table import VoteTable

SCORE = "(score)"
#: The customary readings of the population stability index.
SOME_SHIFT = 0.1
LARGE_SHIFT = 0.25
_DRAWS = 500
_SMALLEST_SHARE = 1e-4  # stands in for an empty bin, whose index would be infinite


def stability_index(expected: np.ndarray, found: np.ndarray) -> float:
    """Return the population stability index between two sets of counts by bin."""
    old, new = (np.maximum(counts / counts.sum(), _SMALLEST_SHARE) for counts in (expected, found))
    return float(((new - old) * np.log(new / old)).sum())


def by_chance(profile: Profile, rows: int) -> list[float]:
    """Return about the highest index that so few training rows get, for each row of `measure`."""
    random = np.random.default_rng(0)
    found = []
    for expected in (weights.sum(1) for weights in (*profile.features, profile.scores)):
        draws = (random.multinomial(rows, expected / expected.sum()) for _ in range(_DRAWS))
        found.append(max(stability_index(expected, counts) for counts in draws))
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
    indices = list(map(stability_index, expected, counts))
    return pa.table(
        {"feature": [*(own.name for own in table.features), SCORE], "psi": indices, **columns}
    )
