"""Find features that matter only together, among more than can be screened pair by pair.

Each feature becomes a few yes-or-no questions, held as a bit for each row. A pair stands out if
two of its questions go together differently in the class than outside it.
"""

from collections.abc import Sequence

import numpy as np

from fastcmb.learners.scorecard.axes import Axis
from fastcmb.learners.scorecard.pieces import Drawn

_MOST_QUESTIONS = 2048
_MOST_WORDS = 1 << 27  # of bits compared; more questions are asked of fewer rows
_FEWEST_ROWS = 1 << 12
_COMMONEST = 2  # categories that get a question
_MOST_PAIRS = 6
_MARGIN = 6  # how far under the squared z-score that the best of so many pairs gets by chance


def _questions(axis: Axis) -> list[np.ndarray]:
    """Return masks over a feature's bins: its lower half, or each of its commonest categories."""
    bins = np.arange(len(axis.shares))
    if ordered := len(axis.places):
        return [bins <= np.abs(np.cumsum(axis.shares[:ordered]) - 0.5).argmin()]
    count = min(_COMMONEST, np.count_nonzero(axis.shares) - 1)
    return [bins == i for i in np.argsort(-axis.shares, kind="stable")[:count]]


def _covariances(answers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the covariance of each question with each later one, and its sampling variance."""
    count, rows = answers.shape
    bits = np.packbits(np.pad(answers, ((0, 0), (0, -rows % 64))), 1).view(np.uint64)
    both = np.zeros((count, count), np.float32)
    for i, own in enumerate(bits):
        both[i, i:] = np.bitwise_count(own & bits[i:]).sum(1, np.uint32) / rows
    shares = both.diagonal()
    variances = shares * (1 - shares) + 4 / rows
    return both - np.outer(shares, shares), np.outer(variances, variances) / rows


def partners(
    axes: Sequence[Axis], drawn: Drawn, label: int, ranked: Sequence[int], n_known: int
) -> list[int]:
    """Return the features of the pairs that stand out in some rows, but not the first few."""
    asked = [(j, mask) for j in ranked for mask in _questions(axes[j])][:_MOST_QUESTIONS]
    size = max(128 * _MOST_WORDS // max(len(asked), 1) ** 2, _FEWEST_ROWS)
    is_inside = drawn.labels == label
    sides = [np.flatnonzero(mask)[: size // 2] for mask in (is_inside, ~is_inside)]
    if not asked or not min(map(len, sides)):
        return []
    (inside, noise), (outside, more_noise) = (
        _covariances(np.array([mask.take(drawn.bins(j).take(side)) for j, mask in asked]))
        for side in sides
    )
    scores = np.triu(np.square(inside - outside) / (noise + more_noise), 1)
    owners = np.array([j for j, _ in asked])
    is_known = np.isin(owners, ranked[:n_known])
    scores[(owners[:, None] == owners) | (is_known[:, None] & is_known)] = 0
    first, second = np.nonzero(scores > 4 * np.log(len(asked)) - _MARGIN)
    best = np.argsort(-scores[first, second], kind="stable")[:_MOST_PAIRS]
    found = np.column_stack([first[best], second[best]]).ravel()
    return list(dict.fromkeys(owners[found[~is_known[found]]].tolist()))
