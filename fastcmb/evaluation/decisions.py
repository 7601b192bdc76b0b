"""Rules that turn a ranking of held-out outcomes into a threshold."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from fastcmb.evaluation.curve import Curve
from fastcmb.learners.base import check_range


@dataclass(frozen=True)
class Rule:
    """How to choose whom to call. With no arguments, the threshold with the best F1.

    Limits and a profit can be combined: the most profitable threshold within the limits wins.
    With limits alone, it is the one that reaches the most positives.

    Parameters
    ----------
    max_fpr : float, optional
        Call at most this share of the negatives.
    budget : int or float, optional
        Call at most this many of the rows or, if it is a float up to 1, this share of them.
        With weights or counts, a row is as many calls as it stands for.
    cost, value : float, optional
        The cost of a call and the value of a sale, to maximise the profit.
    """

    max_fpr: float | None = None
    budget: float | None = None
    cost: float | None = None
    value: float | None = None

    def __post_init__(self) -> None:
        check_range("max_fpr", self.max_fpr, 0, 1, optional=True)
        for name in ("budget", "cost", "value"):
            check_range(name, getattr(self, name), 0, 1e15, optional=True)
        if self.budget is not None and self.budget > 1 and self.budget % 1:
            raise ValueError(f"the budget must be a whole number or a share, not {self.budget}")
        if (self.cost is None) != (self.value is None):
            raise ValueError("profit needs both a cost per call and a value per sale")

    @property
    def _budget_is_share(self) -> bool:
        return isinstance(self.budget, float) and self.budget <= 1

    def check_budget(self, rows: float, worth: float) -> None:
        """Refuse a number of calls that only small weights make enough for every row."""
        if self.budget and not self._budget_is_share and worth <= self.budget < rows:
            raise ValueError(
                f"the weights add up to {worth:.6g}, so a budget of {self.budget:,.0f} calls is "
                "everyone; give the budget as a share"
            )

    def for_rows(self, rows: float) -> "Rule":
        """Return the rule with its budget as a share of that many rows, so that it suits a fold."""
        if self.budget is None or self._budget_is_share:
            return self
        return dataclasses.replace(self, budget=min(self.budget / rows, 1.0))

    def profit(self, hits: np.ndarray | float, calls: np.ndarray | float) -> np.ndarray | float:
        """Return the value of the sales less the cost of the calls."""
        return (self.value or 0) * hits - (self.cost or 0) * calls

    def choose(self, curve: Curve) -> int:
        """Return the best point of the curve; among equals, the one with the fewest calls."""
        calls = curve.calls
        budget = self.for_rows(curve.rows).budget
        allowed = np.ones(len(calls), bool)
        if self.max_fpr is not None:
            allowed &= curve.misses <= self.max_fpr * curve.misses[-1] * (1 + 1e-12)
        if budget is not None:
            allowed &= calls <= budget * curve.rows * (1 + 1e-12)
        if self.cost is not None:
            merit = self.profit(curve.hits, calls)
        elif self.max_fpr is None and budget is None:
            merit = 2 * curve.hits / np.maximum(calls + curve.hits[-1], 1e-300)
        else:
            merit = curve.hits
        return int(np.argmax(np.where(allowed, merit, -np.inf)))

    def threshold(self, curve: Curve) -> float:
        """Return the score above which to call."""
        return curve.threshold(self.choose(curve))

    def __str__(self) -> str:
        parts = []
        if self.cost is not None:
            parts.append(f"the most profit at {self.cost:g} a call and {self.value:g} a sale")
        if self._budget_is_share:
            parts.append(f"calls to at most {self.budget:.1%} of the rows")
        elif self.budget is not None:
            parts.append(f"at most {self.budget:,.0f} calls")
        if self.max_fpr is not None:
            parts.append(f"a false positive rate of at most {self.max_fpr:.1%}")
        return ", with ".join(parts) or "the best F1"
