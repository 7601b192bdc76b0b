"""A ranking of rows by score, from which every ranking metric follows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastcmb.columns.labels import check_length, one_column, read_weights
from fastcmb.kernels.ranking import count_down


@dataclass(frozen=True, eq=False)
class Curve:
    """Calling down the list: after each distinct score, the positives and negatives reached.

    Rows with equal scores are taken together, so their order cannot matter; between two points,
    the counts grow in a straight line. ``hits`` and ``misses`` start with a 0 for calling nobody.
    """

    scores: np.ndarray
    hits: np.ndarray
    misses: np.ndarray

    @classmethod
    def of(cls, positive: Any, scores: Any, weights: Any = None) -> "Curve":
        """Rank scores, given which rows are positive and, if they differ, what each is worth."""
        positive = np.asarray(positive)
        scores = np.asarray(scores, np.float64)
        if scores.ndim != 1 or scores.shape != positive.shape:
            raise ValueError(
                f"there must be one score for each row, but their shapes are {scores.shape} and "
                f"{positive.shape}; of predict_proba's output, pass the positive class's column"
            )
        if positive.dtype != bool and not np.isin(positive, (0, 1)).all():
            raise ValueError("say which rows are positive with Booleans, or with 1 and 0")
        positive = positive.astype(bool, copy=False)
        if weights is not None:
            return cls._weighted(
                positive, scores, read_weights(one_column(weights, "weights"), "weights")
            )
        hits = scores.compress(positive)
        misses = scores.compress(~positive)
        hits.sort()
        misses.sort()
        if np.isnan(hits[-1:]).any() or np.isnan(misses[-1:]).any():
            raise ValueError("the scores hold NaN")
        out = np.empty((3, len(scores) + 1))
        out[:, 0] = 0
        out = out[:, : count_down(hits, misses, out) + 1].copy()
        return cls(out[0, 1:], out[1], out[2])

    @classmethod
    def _weighted(cls, positive: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> "Curve":
        check_length("weights", len(weights), len(scores))
        if np.isnan(scores).any():
            raise ValueError("the scores hold NaN")
        keep = weights > 0
        distinct, places = np.unique(-scores[keep], return_inverse=True)
        sides = (np.bincount(places, (weights * own)[keep]) for own in (positive, ~positive))
        return cls(-distinct, *(np.append(0, side.cumsum()) for side in sides))

    @property
    def calls(self) -> np.ndarray:
        """The rows reached at each point."""
        return self.hits + self.misses

    @property
    def rows(self) -> float:
        """The number of rows."""
        return float(self.hits[-1] + self.misses[-1])

    def auc(self) -> float:
        """Return the area under the ROC curve, or NaN without both classes."""
        return ratio(_area(self.misses, self.hits), self.hits[-1] * self.misses[-1], np.nan)

    def average_precision(self) -> float:
        """Return the precision averaged over the positive rows."""
        precisions = np.diff(self.hits) * self.hits[1:] / self.calls[1:]
        return ratio(precisions.sum(), self.hits[-1], np.nan)

    def lift_area(self) -> float:
        """Return the area under the cumulative gain curve (ALIFT); calling at random gives 0.5."""
        return ratio(_area(self.calls, self.hits), self.hits[-1] * self.rows, np.nan)

    def gain(self, share: Any) -> Any:
        """Return the share of the positives reached by calling the top ``share`` of the rows."""
        reached = np.interp(np.multiply(share, self.rows), self.calls, self.hits)
        return reached / (self.hits[-1] or np.nan)

    def lift(self, share: Any) -> Any:
        """Return the response rate of the top ``share`` over that of all rows."""
        return self.gain(share) / share

    def log_loss(self) -> float:
        """Return the mean log loss, if the scores are probabilities."""
        chances = np.clip(self.scores, np.finfo(float).eps, 1 - np.finfo(float).eps)
        losses = np.diff(self.hits) * np.log(chances) + np.diff(self.misses) * np.log1p(-chances)
        return -float(losses.sum()) / self.rows

    def brier(self) -> float:
        """Return the mean squared error, if the scores are probabilities."""
        errors = np.diff(self.hits) * (1 - self.scores) ** 2 + np.diff(self.misses) * self.scores**2
        return float(errors.sum()) / self.rows

    def groups(self, count: int = 10) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean score and the response rate of equal groups, best first."""
        calls = self.calls
        edges = np.linspace(0, self.rows, count + 1)
        expected = np.concatenate([[0], np.cumsum(np.diff(calls) * self.scores)])
        means = np.diff(np.interp(edges, calls, expected)) * count / self.rows
        rates = np.diff(np.interp(edges, calls, self.hits)) * count / self.rows
        return means, rates

    def threshold(self, point: int) -> float:
        """Return a threshold that just the first ``point`` distinct scores are above."""
        if point == 0:
            return max(float(self.scores[0]), 1.0)
        above = float(self.scores[point - 1])
        lowest = 0.0 if above > 0 else above - 1
        below = float(self.scores[point]) if point < len(self.scores) else lowest
        middle = above / 2 + below / 2
        return middle if middle < above else below

    def thinned(self, points: int = 400) -> "Curve":
        """Return the curve through a bounded number of its points, for drawing."""
        steps = np.linspace(0, 1, points // 2)
        ends = [np.searchsorted(counts, steps * counts[-1]) for counts in (self.calls, self.hits)]
        kept = np.unique(ends)
        return Curve(self.scores[kept[1:] - 1], self.hits[kept], self.misses[kept])


def _area(x: np.ndarray, y: np.ndarray) -> float:
    return float((np.diff(x) * (y[1:] + y[:-1])).sum() / 2)


def ratio(top: float, bottom: float, otherwise: float = 0.0) -> float:
    """Divide, with a stand-in for a zero divisor."""
    return float(top / bottom) if bottom else otherwise
