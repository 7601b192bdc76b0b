"""The outcome of comparing models, and the verdict in plain words."""

import functools
import math
import textwrap
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from fastcmb.columns.spelling import printable, spell
from fastcmb.evaluation.decisions import Rule
from fastcmb.evaluation.leaks import Leaks
from fastcmb.evaluation.result import Result
from fastcmb.table.grid import Grid
from fastcmb.table.model_file import plain_label
from fastcmb.table.vote_table import VoteTable

_LABELS = {
    "auc": "ROC AUC",
    "average_precision": "average precision",
    "lift_area": "area under lift",
    "gain_at_10": "gain, top 10%",
    "lift_at_10": "lift, top 10%",
    "log_loss": "log loss",
    "brier": "Brier score",
    "calibration_error": "calibration error",
    "threshold": "threshold",
    "called": "share called",
    "accuracy": "accuracy",
    "precision": "precision",
    "recall": "recall",
    "specificity": "specificity",
    "fpr": "false positive rate",
    "fnr": "false negative rate",
    "f1": "F1",
    "macro_f1": "macro F1",
    "profit_per_row": "profit per row",
    "fit_time": "fit, seconds",
    "score_time": "score, seconds",
}
_NOTABLE_FALL = 0.03
_NO_SKILL = 0.55


@dataclass(frozen=True)
class Plan:
    """Whom to call: those above ``threshold``, and what that gave on the held-out rows."""

    threshold: float
    rows: int
    calls: int
    hits: int
    positives: int
    profit: float | None


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """The result of `evaluate`. Printing it gives the verdict and the comparison.

    Attributes
    ----------
    results, holdouts : dict of Result
        Each model over the folds, and on the last fifth of the rows.
    scheme : str
        How the rows were split, in words.
    rule : Rule or None
        How thresholds were chosen; None with more than two classes.
    leaks : Leaks
    notes : list of str
    table : VoteTable or None
        The best table model, fitted on all the rows.
    """

    results: dict[str, Result]
    holdouts: dict[str, Result]
    scheme: str
    rule: Rule | None
    leaks: Leaks
    notes: list[str]
    table: VoteTable | None

    @functools.cached_property
    def best(self) -> str:
        """The name of the model with the highest mean AUC."""
        return max(self.results, key=lambda name: np.nan_to_num(self.results[name].metrics["auc"]))

    @functools.cached_property
    def plan(self) -> Plan | None:
        """The rule applied to the best model's held-out scores."""
        if self.rule is None:
            return None
        result = self.results[self.best]
        curve = result.curve
        point = self.rule.for_rows(len(result.scores)).choose(curve)
        calls = int(curve.calls[point])
        hits = int(curve.hits[point])
        profit = None if self.rule.cost is None else float(self.rule.profit(hits, calls))
        return Plan(
            curve.threshold(point), int(curve.rows), calls, hits, int(curve.hits[-1]), profit
        )

    def verdict(self) -> list[str]:
        """Say which model to use, how far to trust it and how many to call, a paragraph each."""
        result = self.results[self.best]
        auc = result.metrics["auc"]
        curve = result.curve
        label = spell(result.positive)
        others = ", ".join(
            f"{name} {other.metrics['auc']:.3f}"
            for name, other in self.results.items()
            if name != self.best
        )
        if auc >= _NO_SKILL:
            opening = (
                f"Use {self.best}. Its top tenth holds {result.metrics['gain_at_10']:.0%} of "
                f"the “{label}” rows, {result.metrics['lift_at_10']:.1f} times as many as "
                "calling at random."
            )
        else:
            opening = f"No model ranks these rows much better than chance; the best is {self.best}."
        lines = [
            f"{opening} Its AUC is {auc:.3f}"
            + (f" ({others})" if others else "")
            + ", where 0.5 is chance and 1 is perfect.",
            self._trust(result),
        ]
        if (plan := self.plan) and not plan.calls:
            lines.append(
                f"No threshold suits {self.rule}: the {curve.calls[1]:,.0f} rows that "
                "share the top score already fail it. To call a fixed number, use score "
                "--top."
            )
        elif plan:
            lines.append(
                f"Call {plan.calls:,} of {plan.rows:,} ({plan.calls / plan.rows:.0%}), "
                f"those scoring above {plan.threshold:.6g}, for {self.rule}. "
                f"On held-out rows that reached {plan.hits:,} of the {plan.positives:,} "
                f"“{label}” rows; {plan.hits / max(plan.calls, 1):.0%} of the calls were "
                f"hits, against {curve.hits[-1] / curve.rows:.0%} at random."
                + (
                    ""
                    if plan.profit is None
                    else (
                        f" The profit was {plan.profit:,.0f}, against "
                        f"{self.rule and self.rule.profit(plan.positives, plan.rows):,.0f} "
                        "for calling everyone."
                    )
                )
            )
        return lines

    def _trust(self, result: Result) -> str:
        auc = result.metrics["auc"]
        areas = [fold["auc"] for fold in result.folds if not math.isnan(fold["auc"])]
        line = (
            f"Over {self.scheme}, its AUC ran from {min(areas):.3f} to {max(areas):.3f}."
            if len(areas) > 1
            else f"It was measured on {self.scheme}."
        )
        if self.best in self.holdouts:
            later = self.holdouts[self.best].metrics["auc"]
            line += (
                f" Trained on the earlier rows and tested on the last fifth, it scored {later:.3f}"
            )
            line += (
                ": if the rows are in date order, expect the lower figure in the next campaign."
                if later < auc - _NOTABLE_FALL
                else "."
            )
            rival = max(self.holdouts, key=lambda name: self.holdouts[name].metrics["auc"])
            if (lead := self.holdouts[rival].metrics["auc"]) > later + _NOTABLE_FALL:
                line += f" There, {rival} did better ({lead:.3f})."
        return line

    def comparison(self) -> Grid:
        """Lay out every metric: mean and spread over the folds, then the hold-out's."""
        results = self.results.values()
        first = self.results[self.best]

        def cell(result: Result, key: str) -> str:
            if math.isnan(result.metrics.get(key, math.nan)):
                return ""
            return f"{result.metrics[key]:.3f}" + (
                f" ± {result.spread[key]:.3f}" if len(result.folds) > 1 else ""
            )

        rows = [
            [
                label,
                *(cell(result, key) for result in results),
                f"{first.baseline[key]:.3f}" if key in first.baseline else "",
            ]
            for key, label in _LABELS.items()
            if any(key in result.metrics for result in results)
        ]
        if self.holdouts:
            rows += [
                [
                    f"last fifth: {_LABELS[key]}",
                    *(cell(result, key) for result in self.holdouts.values()),
                    "",
                ]
                for key in ("auc", "lift_at_10", "f1")
            ]
        return Grid(["", *self.results, "always majority"], rows)

    def confusion(self) -> Grid:
        """Lay out the best model's confusion matrix."""
        result = self.results[self.best]
        names = list(map(spell, result.classes))
        rows = [
            [f"truly {name}", *(f"{count:,}" for count in row)]
            for name, row in zip(names, result.confusion, strict=True)
        ]
        return Grid([self.best, *(f"decided {name}" for name in names)], rows)

    def deciles(self) -> list[dict[str, float]]:
        """Return the best model's tenths, highest scores first."""
        curve = self.results[self.best].curve
        shares = np.arange(1, 11) / 10
        columns = {
            "share": shares,
            "calls": shares * curve.rows,
            **dict(zip(("mean_score", "rate"), curve.groups(), strict=True)),
            "gain": curve.gain(shares),
            "lift": curve.lift(shares),
        }
        return [
            dict(zip(columns, row, strict=True))
            for row in np.column_stack(list(columns.values())).tolist()
        ]

    def heading(self) -> str:
        """Say which class is positive, and how common it is."""
        result = self.results[self.best]
        return (
            f"Positive class: {spell(result.positive)} "
            f"({result.curve.hits[-1] / result.curve.rows:.1%} of {result.curve.rows:,.0f} "
            "held-out rows)."
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the figures as plain data, ready for JSON; an undefined figure is None."""

        def figures(result: Result) -> dict[str, Any]:
            return {
                "metrics": result.metrics,
                "spread": result.spread,
                "folds": result.folds,
                "confusion": result.confusion.tolist(),
            }

        first = self.results[self.best]
        return _without_nan(
            {
                "rows": len(first.scores),
                "classes": list(map(plain_label, first.classes)),
                "positive": plain_label(first.positive),
                "scheme": self.scheme,
                "best": self.best,
                "verdict": self.verdict(),
                "plan": self.plan and {"rule": str(self.rule), **asdict(self.plan)},
                "models": {
                    name: figures(result)
                    | {"holdout": self.holdouts[name].metrics if self.holdouts else None}
                    for name, result in self.results.items()
                },
                "baseline": first.baseline,
                "deciles": self.deciles(),
                "leaks": asdict(self.leaks),
                "notes": self.notes,
            }
        )

    def __repr__(self) -> str:
        paragraphs = [
            self.heading(),
            *self.verdict(),
            *(f"Warning: {message}" for message in self.leaks.messages()),
        ]
        wrapped = [
            textwrap.fill(printable(text), 100, break_on_hyphens=False) for text in paragraphs
        ]
        return "\n\n".join(
            [
                *wrapped,
                self.comparison().text(),
                self.confusion().text(),
                *filter(None, ["\n".join(map(printable, self.notes))]),
            ]
        )


def _without_nan(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nan(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_without_nan, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
