"""What a model did on held-out rows."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastcmb.columns import labels
from fastcmb.evaluation import metrics
from fastcmb.evaluation.curve import Curve
from fastcmb.evaluation.decisions import Rule


@dataclass(frozen=True, eq=False)
class Outcome:
    """One split: its test rows, their scores, and the metrics."""

    rows: np.ndarray
    scores: np.ndarray
    confusion: np.ndarray
    metrics: dict[str, float]


@dataclass(frozen=True, eq=False)
class Judge:
    """The truth that outcomes are held against: each row's position among the classes."""

    truth: np.ndarray
    classes: list[Any]
    positive: int
    rule: Rule | None = None

    @classmethod
    def of(cls, y: Any, positive: Any, rule: Rule | None) -> "Judge":
        """Read labels, and settle the positive class once for all folds."""
        truth, classes, counts = labels.code_classes(y)
        labels.require_two(classes)
        if rule and len(classes) > 2:
            raise ValueError("choosing a threshold needs exactly two classes")
        positive = labels.positive_index(classes, counts, positive)
        return cls(truth, classes, positive, rule and rule.for_rows(len(truth)))

    def outcome(
        self,
        rows: np.ndarray,
        scores: np.ndarray,
        decisions: np.ndarray,
        probabilities: bool,
        **figures: float,
    ) -> Outcome:
        """Measure the scores and decisions of some rows."""
        truth = self.truth[rows]
        confusion = metrics.confusion_matrix(truth, decisions, len(self.classes))
        found = metrics.score_metrics(truth, scores, self.positive, probabilities)
        found |= metrics.decision_metrics(confusion, self.positive)
        if self.rule and self.rule.cost is not None:
            called = confusion[:, self.positive]
            profit = self.rule.profit(called[self.positive], called.sum())
            found["profit_per_row"] = float(profit / len(rows))
        return Outcome(rows, scores, confusion, found | figures)


class Result:
    """The result of `cross_validate`.

    Attributes
    ----------
    scores : ndarray
        Each row's held-out score, in input order; NaN for a row that no split tested.
    metrics, spread : dict
        Each metric's mean and standard deviation over the folds.
    folds : list of dict
        Each fold's metrics.
    confusion : ndarray
        Rows by true class and decided class, summed over the folds.
    baseline : dict
        The metrics of always deciding for the commonest class.
    classes : list
    positive : label
    """

    def __init__(self, judge: Judge, outcomes: list[Outcome]) -> None:
        self._truth = judge.truth
        self._positive = judge.positive
        self.classes = judge.classes
        self.positive = judge.classes[judge.positive]
        self.folds = [outcome.metrics for outcome in outcomes]
        self.confusion = np.sum([outcome.confusion for outcome in outcomes], axis=0)
        self.scores = np.full((len(judge.truth), *outcomes[0].scores.shape[1:]), np.nan)
        for outcome in outcomes:
            self.scores[outcome.rows] = outcome.scores
        values = np.array([list(fold.values()) for fold in self.folds])
        known = ~np.isnan(values)  # a fold that lacks a class has no AUC
        with np.errstate(invalid="ignore"):
            means = values.sum(0, where=known) / known.sum(0)
            deviations = np.sqrt(np.square(values - means).sum(0, where=known) / known.sum(0))
        self.metrics: dict[str, float] = dict(zip(self.folds[0], means.tolist(), strict=True))
        self.spread: dict[str, float] = dict(zip(self.folds[0], deviations.tolist(), strict=True))

    @functools.cached_property
    def baseline(self) -> dict[str, float]:
        """The metrics of always deciding for the commonest class."""
        counts = self.confusion.sum(1)
        always = np.outer(counts, np.arange(len(counts)) == counts.argmax())
        hits = np.array([0, counts[self._positive]], float)
        misses = np.array([0, counts.sum()]) - hits
        constant = Curve(hits[1:] / counts.sum(), hits, misses)
        ranking = {
            "auc": constant.auc(),
            "average_precision": constant.average_precision(),
            "lift_area": constant.lift_area(),
            "lift_at_10": float(constant.lift(0.1)),
        }
        return ranking | metrics.decision_metrics(always, self._positive)

    @functools.cached_property
    def curve(self) -> Curve:
        """The ranking of all the held-out rows together, for the positive class."""
        scores = self.scores if self.scores.ndim == 1 else self.scores[:, self._positive]
        tested = ~np.isnan(scores)
        # The folds' tables round their weights differently, which must not part equal votes.
        scores = scores[tested] if "log_loss" in self.metrics else scores[tested].round(9)
        return Curve.of(self._truth[tested] == self._positive, scores)

    def threshold(self, rule: Rule | None = None) -> float:
        """Choose a threshold from the held-out scores and outcomes; by default, by F1."""
        return (rule or Rule()).for_rows(len(self.scores)).threshold(self.curve)

    def __repr__(self) -> str:
        auc = f"AUC {self.metrics['auc']:.4f} ± {self.spread['auc']:.4f}"
        f1 = f"F1 {self.metrics['f1']:.4f}"
        return f"<Result of {len(self.folds)} folds, positive class {self.positive!r}: {auc}, {f1}>"
