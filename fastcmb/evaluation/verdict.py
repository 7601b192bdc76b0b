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
from fastcmb.evaluation.plan import Plan, amount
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
_OVER_BUDGET = 1.25
_NO_SKILL = 0.55
#: Standard errors by which the best model must beat chance, and each of the others.
_BEYOND_CHANCE = 2.5
_BEYOND_RIVALS = 2
_LEAST_LEAD = 0.001  # of AUC, the last digit shown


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
    is_saved : bool
        Whether that table was given, with its own threshold.
    """

    results: dict[str, Result]
    holdouts: dict[str, Result]
    scheme: str
    rule: Rule | None
    leaks: Leaks
    notes: list[str]
    table: VoteTable | None
    is_saved: bool = False

    @functools.cached_property
    def best(self) -> str:
        """The name of the model with the highest mean AUC."""
        return max(self.results, key=lambda name: np.nan_to_num(self.results[name].metrics["auc"]))

    @functools.cached_property
    def plan(self) -> Plan | None:
        """What the best model's decisions earned; its threshold is the mean of the folds'."""
        return Plan.earned(self.results[self.best], self.rule) if self.rule else None

    @functools.cached_property
    def hindsight(self) -> Plan | None:
        """For a saved model, the threshold that the rule would choose, knowing the outcomes."""
        return (
            Plan.in_hindsight(self.results[self.best], self.rule)
            if self.rule and self.is_saved
            else None
        )

    @functools.cached_property
    def beats_chance(self) -> bool:
        """Whether the best model ranks usefully better than chance, and surely so."""
        result = self.results[self.best]
        return bool(result.metrics["auc"] >= max(_NO_SKILL, 0.5 + _BEYOND_CHANCE * result.noise()))

    @functools.cached_property
    def tied(self) -> list[str]:
        """The other models that the best one leads by less than the noise."""
        best = self.results[self.best]
        return [
            name
            for name, other in self.results.items()
            if other is not best
            and best.metrics["auc"] - other.metrics["auc"]
            <= max(_BEYOND_RIVALS * best.noise(other), _LEAST_LEAD)
        ]

    def verdict(self) -> list[str]:
        """Say which model to use, how far to trust it and how many to call, a paragraph each."""
        result = self.results[self.best]
        paragraphs = [self._which_model(result), self._trust(result)]
        if self.rule and self.plan:
            paragraphs.append(self._whom_to_call(result, self.rule, self.plan))
            if self.hindsight and self.hindsight.calls != self.plan.calls:
                paragraphs.append(_in_hindsight(result, self.rule, self.hindsight))
        return paragraphs

    def _which_model(self, result: Result) -> str:
        metrics = result.metrics
        top = (
            f"top tenth holds {metrics['gain_at_10']:.0%} of the “{spell(result.positive)}” rows, "
            f"{metrics['lift_at_10']:.1f} times as many as calling at random."
        )
        if not self.beats_chance:
            line = f"No model ranks these rows much better than chance; the best is {self.best}."
        elif self.tied:
            names = " and ".join([", ".join([self.best, *self.tied[:-1]]), self.tied[-1]])
            line = f"{names} differ by less than their noise, so any of them will do."
            line += f" For {self.best}, the {top}"
        else:
            line = f"Use {self.best}. Its {top}"
        line += f" Its AUC is {metrics['auc']:.3f}"
        areas = {name: other.metrics["auc"] for name, other in self.results.items()}
        if others := [f"{name} {auc:.3f}" for name, auc in areas.items() if name != self.best]:
            line += f" ({', '.join(others)})"
        return line + ", where 0.5 is chance and 1 is perfect."

    def _whom_to_call(self, result: Result, rule: Rule, plan: Plan) -> str:
        threshold = f"{plan.threshold:.6g}"
        if self.is_saved:
            line = f"The model's own threshold, {threshold}, called "
            if not plan.calls:
                return f"{line}nobody."
            return f"{line}{plan.share}. That {plan.outcome(rule, result.positive)}"
        if not plan.calls:
            return (
                f"No threshold suits {rule}: those chosen within each fold's training rows called "
                "nobody. To call a fixed number, use score --top."
            )
        budget = rule.for_rows(result.worth).budget
        is_over = budget is not None and plan.calls > _OVER_BUDGET * budget * plan.rows
        is_sound = self.beats_chance and not is_over and (plan.profit is None or plan.profit > 0)
        advice = "Call" if is_sound else "Its thresholds called"
        line = (
            f"{advice} {plan.share}, those scoring above about {threshold}, for {rule}. "
            "Each fold's threshold was chosen beforehand, within its training rows. "
            f"On held-out rows they {plan.outcome(rule, result.positive)}"
        )
        if is_over:
            line += " No threshold holds the budget on new rows; to keep to it, use score --top."
        return line

    def _trust(self, result: Result) -> str:
        areas = [fold["auc"] for fold in result.folds if not math.isnan(fold["auc"])]
        if len(areas) > 1:
            line = f"Over {self.scheme}, its AUC ran from {min(areas):.3f} to {max(areas):.3f}."
        else:
            line = f"It was measured on {self.scheme}."
        if self.best not in self.holdouts:
            return line
        later = {name: holdout.metrics["auc"] for name, holdout in self.holdouts.items()}
        own = later[self.best]
        line += f" Trained on the earlier rows and tested on the last fifth, it scored {own:.3f}"
        if own < result.metrics["auc"] - _NOTABLE_FALL:
            line += ": if the rows are in date order, expect the lower figure in the next campaign"
        rival = max(later, key=later.__getitem__)
        if later[rival] > own + _NOTABLE_FALL:
            line += f". There, {rival} did better ({later[rival]:.3f})"
        return line + "."

    def comparison(self) -> Grid:
        """Lay out every metric: mean and spread over the folds, then the hold-out's."""
        results = self.results.values()
        baseline = self.results[self.best].baseline
        rows = []
        for key, label in _LABELS.items():
            if any(key in result.metrics for result in results):
                majority = f"{baseline[key]:.3f}" if key in baseline else ""
                rows.append([label, *(_cell(result, key) for result in results), majority])
        if self.rule:
            plans = [Plan.earned(result, self.rule) for result in results]
            for key in ("calls", "hits", "profit")[: 2 + (self.rule.cost is not None)]:
                rows.append([f"{key}, in all", *(amount(getattr(own, key)) for own in plans), ""])
        if self.holdouts:
            for key in ("auc", "lift_at_10", "f1"):
                cells = [_cell(result, key) for result in self.holdouts.values()]
                rows.append([f"last fifth: {_LABELS[key]}", *cells, ""])
        return Grid(["", *self.results, "always majority"], rows)

    def confusion(self) -> Grid:
        """Lay out the best model's confusion matrix."""
        result = self.results[self.best]
        names = list(map(spell, result.classes))
        rows = []
        for name, counts in zip(names, result.confusion, strict=True):
            rows.append([f"truly {name}", *map(amount, counts.tolist())])
        return Grid([self.best, *(f"decided {name}" for name in names)], rows)

    def deciles(self) -> list[dict[str, float]]:
        """Return the best model's tenths, highest scores first, as means over the folds."""
        result = self.results[self.best]
        shares = np.arange(1, 11) / 10
        keys = ("share", "calls", "mean_score", "rate", "gain", "lift")
        means, rates = np.mean([curve.groups() for curve in result.curves], 0)
        gains = result.gain(shares)
        columns = shares, shares * result.confusion.sum(), means, rates, gains, gains / shares
        return [dict(zip(keys, row, strict=True)) for row in np.column_stack(columns).tolist()]

    def heading(self) -> str:
        """Say which class is positive, and how common it is."""
        result = self.results[self.best]
        rows = float(result.confusion.sum())
        share = result.confusion[result.classes.index(result.positive)].sum() / rows
        label = spell(result.positive)
        kind = "rows" if self.is_saved else "held-out rows"
        weighted = ", by weight" if result.confusion.dtype == float else ""
        return f"Positive class: {label} ({share:.1%} of {amount(rows)} {kind}{weighted})."

    def to_dict(self) -> dict[str, Any]:
        """Return the figures as plain data, ready for JSON; an undefined figure is None."""
        models = {}
        for name, result in self.results.items():
            models[name] = {
                "metrics": result.metrics,
                "spread": result.spread,
                "folds": result.folds,
                "confusion": result.confusion.tolist(),
                "holdout": self.holdouts[name].metrics if self.holdouts else None,
            }
        best = self.results[self.best]
        figures = {
            "rows": len(best.scores),
            "classes": list(map(plain_label, best.classes)),
            "positive": plain_label(best.positive),
            "scheme": self.scheme,
            "best": self.best,
            "beats_chance": self.beats_chance,
            "tied": self.tied,
            "verdict": self.verdict(),
            "plan": self.plan and {"rule": str(self.rule), **asdict(self.plan)},
            "hindsight": self.hindsight and asdict(self.hindsight),
            "models": models,
            "baseline": best.baseline,
            "deciles": self.deciles(),
            "leaks": asdict(self.leaks),
            "notes": self.notes,
        }
        return _without_nan(figures)

    def __repr__(self) -> str:
        warnings = [f"Warning: {message}" for message in self.leaks.messages()]
        paragraphs = map(printable, [self.heading(), *self.verdict(), *warnings])
        parts = [textwrap.fill(text, 100, break_on_hyphens=False) for text in paragraphs]
        parts += [self.comparison().text(), self.confusion().text()]
        if self.notes:
            parts.append("\n".join(map(printable, self.notes)))
        return "\n\n".join(parts)


def _in_hindsight(result: Result, rule: Rule, plan: Plan) -> str:
    line = f"In hindsight, for {rule}, a threshold of {plan.threshold:.6g} would have called "
    line += f"{plan.share}, and {plan.outcome(rule, result.positive)}" if plan.calls else "nobody."
    return f"{line} It was chosen on these same rows, so expect less of it."


def _cell(result: Result, key: str) -> str:
    mean = result.metrics.get(key, math.nan)
    if math.isnan(mean):
        return ""
    return f"{mean:.3f} ± {result.spread[key]:.3f}" if len(result.folds) > 1 else f"{mean:.3f}"


def _without_nan(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nan(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_without_nan, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
