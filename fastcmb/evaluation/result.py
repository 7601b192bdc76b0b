"""What a model did on held-out rows."""

import functools
import math
from typing import Any

import numpy as np

from fastcmb.evaluation import metrics
from fastcmb.evaluation.curve import Curve
from fastcmb.evaluation.decisions import Rule
from fastcmb.evaluation.judge import Judge, Outcome


class Result:
    """The result of `cross_validate`.

    Attributes
    ----------
    scores : ndarray
        Each row's held-out score, in input order; NaN for a row that no split tested. An aggregated
        row gets its score from one of the folds that its customers were dealt to.
    metrics, spread : dict
        Each metric's mean and standard deviation over the folds.
    folds : list of dict
        Each fold's metrics.
    confusion : ndarray
        Rows by true class and decided class, summed over the folds.
    baseline : dict
        The metrics of always deciding for the commonest class.
    worth : float
        The rows, or their weight, tested or not.
    classes : list
    positive : label
    """

    def __init__(self, judge: Judge, outcomes: list[Outcome]) -> None:
        self._judge = judge
        self._outcomes = outcomes
        self._positive = judge.positive
        self.classes = judge.classes
        self.positive = judge.classes[judge.positive]
        self.worth = float(judge.masses.sum())
        self.folds = [outcome.metrics for outcome in outcomes]
        self.confusion = np.sum([outcome.confusion for outcome in outcomes], axis=0)
        sources, rows = judge.sources or (None, len(judge.truth))
        self.scores = np.full((rows, *outcomes[0].scores.shape[1:]), np.nan)
        for outcome in outcomes:
            self.scores[outcome.rows if sources is None else sources[outcome.rows]] = outcome.scores
        values = np.array([list(fold.values()) for fold in self.folds])
        known = ~np.isnan(values)  # a fold that lacks a class has no AUC
        calls = np.array([fold["called"] > 0 for fold in self.folds])
        if calls.any():  # a fold that calls nobody says nothing of whom to call
            known[np.ix_(~calls, np.isin(list(self.folds[0]), ["precision", "threshold"]))] = False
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

    def _curve_of(self, outcomes: list[Outcome]) -> Curve:
        rows = np.concatenate([outcome.rows for outcome in outcomes])
        scores = np.concatenate([outcome.scores for outcome in outcomes])
        scores = scores if scores.ndim == 1 else scores[:, self._positive]
        # The folds' tables round their weights differently, which must not part equal votes.
        scores = scores if "log_loss" in self.metrics or len(outcomes) == 1 else scores.round(9)
        worth = self._judge.worth
        is_positive = self._judge.truth[rows] == self._positive
        return Curve.of(is_positive, scores, None if worth is None else worth[rows])

    @functools.cached_property
    def curve(self) -> Curve:
        """The ranking of all the held-out rows together, for the positive class."""
        return self._curve_of(self._outcomes)

    @functools.cached_property
    def curves(self) -> list[Curve]:
        """The ranking within each fold that has any of the positive class."""
        every = (self._curve_of([outcome]) for outcome in self._outcomes)
        return [curve for curve in every if curve.hits[-1]]

    def gain(self, share: Any) -> Any:
        """Return the folds' mean `Curve.gain`; each fold ranks its own rows, as in `metrics`."""
        return np.mean([curve.gain(share) for curve in self.curves], 0)

    def noise(self, other: "Result | None" = None) -> float:
        """Return the standard error of the mean AUC, or of its lead over another on these folds.

        Folds share training rows, which Nadeau and Bengio's correction allows for.
        """
        areas = np.array([fold["auc"] for fold in self.folds])
        areas -= [fold["auc"] for fold in other.folds] if other else 0
        count = len(areas := areas[~np.isnan(areas)])
        of_folds = areas.std(ddof=1) * math.sqrt(1 / count + 1 / (count - 1)) if count > 1 else 0
        known = np.sort(self._judge.customers[self._judge.customers > 0])
        tested = self.confusion.sum() / self._judge.masses.sum()
        by_chance = math.sqrt((1 / known[0] + 1 / known[1:].sum()) / (12 * min(tested, 1)))
        return float(of_folds if other and count > 1 else max(of_folds, by_chance))

    def threshold(self, rule: Rule | None = None) -> float:
        """Choose a threshold from the held-out scores and outcomes; by default, by F1."""
        return (rule or Rule()).for_rows(self.worth).threshold(self.curve)

    def __repr__(self) -> str:
        auc = f"AUC {self.metrics['auc']:.4f} ± {self.spread['auc']:.4f}"
        f1 = f"F1 {self.metrics['f1']:.4f}"
        return f"<Result of {len(self.folds)} folds, positive class {self.positive!r}: {auc}, {f1}>"
