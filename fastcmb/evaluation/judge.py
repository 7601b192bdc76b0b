"""The truth that scores and decisions are held against."""

import dataclasses
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastcmb.columns import labels
from fastcmb.columns.spelling import quote
from fastcmb.evaluation import metrics
from fastcmb.evaluation.decisions import Rule
from fastcmb.learners.population import class_factors
from fastcmb.table.vote_table import VoteTable


@dataclass(frozen=True, eq=False)
class Outcome:
    """One split: its test rows, their scores, and the metrics."""

    rows: np.ndarray
    scores: np.ndarray
    confusion: np.ndarray
    metrics: dict[str, float]


@dataclass(frozen=True, eq=False)
class Judge:
    """Each row's position among the classes, and what it is worth.

    Attributes
    ----------
    weights, counts : ndarray or None
        As the fits get them.
    factors : ndarray or None
        On each class's weight, to give the real population's base rate.
    known : ndarray or None
        The effective number of customers in each class, where the rows are copies.
    sources : tuple or None
        If aggregated rows were dealt out: the input row of each piece, and the number of those.
    """

    truth: np.ndarray
    classes: list[Any]
    positive: int
    rule: Rule | None = None
    weights: np.ndarray | None = None
    counts: np.ndarray | None = None
    factors: np.ndarray | None = None
    known: np.ndarray | None = None
    sources: tuple[np.ndarray, int] | None = None

    @classmethod
    def of(
        cls,
        y: Any,
        positive: Any,
        rule: Rule | None,
        weights: Sequence[Any] = (None, None),
        base_rate: Any = None,
    ) -> "Judge":
        """Read labels and `weighted`'s arguments; settle the positive class once for all folds."""
        truth, classes, _ = labels.code_classes(y)
        judge = cls(truth, classes, 0).weighted(*weights).with_two_classes()
        positive = labels.positive_index(classes, judge.masses, positive)
        return dataclasses.replace(judge, positive=positive).at_rate(base_rate).ruled(rule)

    @classmethod
    def of_table(cls, table: VoteTable, y: Any) -> "Judge":
        """Read labels as a fitted table's classes."""
        truth, found, _ = labels.code_classes(y)
        positions = [labels.find_class(table.classes, label) for label in found]
        if None in positions:
            raise ValueError(
                f"y holds {found[positions.index(None)]!r}, but the model's classes are "
                f"{quote(table.classes)}"
            )
        truth = np.array(positions, np.uint8)[truth]
        return cls(truth, list(table.classes), table.classes.index(table.positive))

    def with_two_classes(self) -> "Judge":
        """Refuse rows that do not have two classes with any weight."""
        labels.require_two([self.classes[k] for k in np.flatnonzero(self.masses)])
        return self

    def at_rate(self, base_rate: Any) -> "Judge":
        """Weigh the classes as they are in the real population, if that is given."""
        if base_rate is None:
            return self
        factors = class_factors(base_rate, self.classes, self.masses, self.positive)
        return dataclasses.replace(self, factors=factors)

    def weighted(self, sample_weight: Any, counts: Any) -> "Judge":
        """Give the rows weights and counts."""

        def read(name: str, values: Any, reader: Any) -> np.ndarray | None:
            if values is None:
                return None
            column = labels.one_column(values, name)
            labels.check_length(name, len(column), len(self.truth))
            return reader(column)

        weights = read("sample_weight", sample_weight, labels.read_weights)
        return dataclasses.replace(
            self, weights=weights, counts=read("counts", counts, labels.read_counts)
        )

    def ruled(self, rule: Rule | None) -> "Judge":
        """Decide by a rule, whose budget becomes a share so that it suits any fold."""
        if rule and len(self.classes) > 2:
            raise ValueError("choosing a threshold needs exactly two classes")
        if rule:
            rule.check_budget(len(self.truth), self.masses.sum())
        return dataclasses.replace(self, rule=rule and rule.for_rows(self.masses.sum()))

    @functools.cached_property
    def worth(self) -> np.ndarray | None:
        """What each row counts for in the metrics; None if each is one."""
        factors = None if self.factors is None else self.factors[self.truth]
        given = [own for own in (self.weights, self.counts, factors) if own is not None]
        return functools.reduce(np.multiply, given) if given else None

    @functools.cached_property
    def masses(self) -> np.ndarray:
        """The worth of each class."""
        return np.bincount(self.truth, self.worth, len(self.classes))

    @property
    def customers(self) -> np.ndarray:
        """The number of equal, separate customers that would tell as much as each class does."""
        if self.known is not None or self.worth is None:
            return self.masses if self.known is None else self.known
        squares = self.worth**2 / (1 if self.counts is None else np.maximum(self.counts, 1))
        return self.masses**2 / np.maximum(
            np.bincount(self.truth, squares, len(self.classes)), 1e-300
        )

    def take(self, rows: np.ndarray) -> "Judge":
        """Keep some rows."""
        weights, counts = (
            None if own is None else own[rows] for own in (self.weights, self.counts)
        )
        return dataclasses.replace(
            self, truth=self.truth[rows], weights=weights, counts=counts, sources=None
        )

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
        worth = None if self.worth is None else self.worth[rows]
        if not len(rows) or (worth is not None and not worth.any()):
            raise ValueError("a fold has no rows with any weight; use fewer folds")
        confusion = metrics.confusion_matrix(truth, decisions, len(self.classes), worth)
        found = metrics.score_metrics(truth, scores, self.positive, probabilities, worth)
        found |= metrics.decision_metrics(confusion, self.positive)
        if self.rule and self.rule.cost is not None:
            called = confusion[:, self.positive]
            profit = self.rule.profit(called[self.positive], called.sum())
            found["profit_per_row"] = float(profit / confusion.sum())
        return Outcome(rows, scores, confusion, found | figures)
