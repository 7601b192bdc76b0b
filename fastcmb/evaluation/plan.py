"""What a way of choosing whom to call earned on held-out rows."""

from dataclasses import dataclass

from fastcmb.columns.spelling import spell
from fastcmb.evaluation.decisions import Rule
from fastcmb.evaluation.result import Result


@dataclass(frozen=True)
class Plan:
    """Calling those above ``threshold``, and what that gave. With weights, rows count as those."""

    threshold: float
    rows: float
    calls: float
    hits: float
    positives: float
    profit: float | None

    @classmethod
    def earned(cls, result: Result, rule: Rule) -> "Plan":
        """Add up the decisions that were made before their outcomes were seen."""
        k = result.classes.index(result.positive)
        confusion = result.confusion
        counts = confusion.sum(), confusion[:, k].sum(), confusion[k, k], confusion[k].sum()
        return cls._priced(result.metrics["threshold"], rule, *(own.item() for own in counts))

    @classmethod
    def in_hindsight(cls, result: Result, rule: Rule) -> "Plan":
        """Choose the best threshold for the very rows that it is judged on."""
        curve = result.curve
        point = rule.choose(curve)
        counts = curve.rows, curve.calls[point], curve.hits[point], curve.hits[-1]
        kind = float if result.confusion.dtype == float else int
        return cls._priced(curve.threshold(point), rule, *map(kind, counts))

    @classmethod
    def _priced(
        cls, threshold: float, rule: Rule, rows: float, calls: float, hits: float, positives: float
    ) -> "Plan":
        profit = None if rule.cost is None else float(rule.profit(hits, calls))
        return cls(threshold, rows, calls, hits, positives, profit)

    @property
    def share(self) -> str:
        """The calls, in words."""
        return f"{amount(self.calls)} of {amount(self.rows)} ({self.calls / self.rows:.0%})"

    def outcome(self, rule: Rule, positive: object) -> str:
        """Say what the calls reached and earned."""
        line = (
            f"reached {amount(self.hits)} of the {amount(self.positives)} “{spell(positive)}” "
            f"rows; {self.hits / self.calls:.0%} of the calls were hits, against "
            f"{self.positives / self.rows:.0%} at random."
        )
        if self.profit is not None:
            everyone = float(rule.profit(self.positives, self.rows))
            line += f" The profit was {amount(self.profit)}, against {amount(everyone)}"
            line += " for calling everyone."
        return line


def amount(value: float) -> str:
    """Write a count or a sum, with decimals only where small weights need them."""
    return f"{value:,.0f}" if abs(value) >= 10 or value == round(value) else f"{value:.3g}"
