"""Matplotlib plots of results. Each draws on the axes given, or on a new figure, and returns them.

``results`` is a `Result`, a dict of them by name, or an `Evaluation`. Curves are drawn through a
bounded number of points, so the row count does not affect the drawing.
"""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.ticker import PercentFormatter

from fastcmb.columns.features import Feature
from fastcmb.columns.spelling import printable, spell
from fastcmb.evaluation.decisions import Rule
from fastcmb.evaluation.plan import Plan
from fastcmb.evaluation.result import Result
from fastcmb.table import wording
from fastcmb.table.vote_table import VoteTable

_GUIDE: dict[str, Any] = {"color": "0.6", "linestyle": "--", "linewidth": 1}
_DOTS: dict[str, Any] = {"marker": "o", "markersize": 3}
_MOST_BARS = 40


def literal(text: str) -> str:
    """Keep users' text from being read as mathematics or as control characters."""
    return printable(text).replace("$", r"\$")


def axes_for(ax: Any, title: str, x: str, y: str, percent: str = "") -> Any:
    """Label the axes given, or new ones; ``percent`` names those that show shares."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(layout="constrained")[1]
    ax.set(title=title, xlabel=x, ylabel=y)
    ax.grid(alpha=0.25)
    ax.spines[["top", "right"]].set_visible(False)
    for name in percent:
        getattr(ax, f"{name}axis").set_major_formatter(PercentFormatter(1, decimals=0))
    return ax


def _named(results: Any) -> dict[str, Result]:
    results = getattr(results, "results", results)
    if not isinstance(results, Mapping):
        return {"model": results}
    return {literal(name): result for name, result in results.items()}


def plot_gain(results: Any, ax: Any = None) -> Any:
    """Plot the share of positives reached against the share of rows called."""
    ax = axes_for(ax, "Cumulative gain", "share called", "share of positives reached", "xy")
    for name, result in _named(results).items():
        ax.plot(shares := np.linspace(0, 1, 201), result.gain(shares), label=name)
    ax.plot([0, 1], [0, 1], label="at random", **_GUIDE)
    ax.legend()
    return ax


def plot_lift(results: Any, ax: Any = None) -> Any:
    """Plot how many times better than random the top of the list responds."""
    ax = axes_for(ax, "Lift", "share called", "times the average response", "x")
    shares = np.linspace(0.01, 1, 100)
    for name, result in _named(results).items():
        ax.plot(shares, result.gain(shares) / shares, label=name)
    ax.axhline(1, **_GUIDE)
    ax.legend()
    return ax


def plot_roc(results: Any, ax: Any = None) -> Any:
    """Plot the ROC curve, as the mean over the folds."""
    ax = axes_for(ax, "ROC", "false positive rate", "true positive rate", "xy")
    for name, result in _named(results).items():
        rates = np.linspace(0, 1, 201) ** 2
        curves = (own for own in result.curves if own.misses[-1])
        found = [
            np.interp(rates * own.misses[-1], own.misses, own.hits / own.hits[-1]) for own in curves
        ]
        ax.plot([0, *rates], [0, *np.mean(found or [rates], 0)], label=name)
    ax.plot([0, 1], [0, 1], **_GUIDE)
    ax.legend()
    return ax


def plot_precision_recall(results: Any, ax: Any = None) -> Any:
    """Plot precision against recall."""
    ax = axes_for(ax, "Precision and recall", "recall", "precision", "xy")
    for name, result in _named(results).items():
        curve = result.curve.thinned()
        ax.plot(curve.hits[1:] / curve.hits[-1], curve.hits[1:] / curve.calls[1:], label=name)
    ax.axhline(curve.hits[-1] / curve.rows, **_GUIDE)
    ax.set_ylim(0, 1.02)
    ax.legend()
    return ax


def plot_calibration(results: Any, ax: Any = None) -> Any:
    """Plot the response rate against the mean probability, for models that give probabilities."""
    ax = axes_for(ax, "Calibration", "predicted probability", "response rate", "xy")
    for i, (name, result) in enumerate(_named(results).items()):
        if "log_loss" in result.metrics:
            ax.plot(*result.curve.groups(20), label=name, color=f"C{i}", **_DOTS)
    ax.axline((0, 0), slope=1, label="perfect", **_GUIDE)
    ax.legend()
    return ax


def plot_thresholds(result: Result, rule: Rule | None = None, ax: Any = None) -> Any:
    """Plot what each threshold gives, and mark the one that decided, or else the rule's."""
    ax = axes_for(ax, "Threshold", "call above this score", "", "y")
    curve = result.curve.thinned()
    hits = curve.hits[1:]
    calls = curve.calls[1:]
    lines = {
        "precision": hits / calls,
        "recall": hits / hits[-1],
        "F1": 2 * hits / (calls + hits[-1]),
        "share called": calls / curve.rows,
    }
    for i, (name, values) in enumerate(lines.items()):
        ax.plot(curve.scores, values, label=name, color=f"C{i + 2}")
    if "threshold" in result.metrics:
        ax.axvline(result.metrics["threshold"], label="chosen beforehand", **_GUIDE)
    else:
        ax.axvline(result.threshold(rule), label="best in hindsight", **_GUIDE)
    ax.legend()
    return ax


def plot_profit(result: Result, rule: Rule | None = None, ax: Any = None) -> Any:
    """Plot profit against the share called. Without prices, plot it for a few, in sales' worth."""
    curve = result.curve.thinned()
    if rule and rule.cost is not None:
        ax = axes_for(ax, "Profit", "share called", "profit, in hindsight", "x")
        prices = {str(rule): rule}
    else:
        ax = axes_for(ax, "Profit", "share called", "profit, in sales' worth", "x")
        typical = max(round(curve.rows / curve.hits[-1]), 2)
        ratios = (2 * typical, typical, max(typical / 2, 1.5))
        prices = {f"a sale pays for {n:g} calls": Rule(cost=1 / n, value=1) for n in ratios}
    for i, (name, priced) in enumerate(prices.items()):
        profits = priced.profit(curve.hits, curve.calls)
        ax.plot(curve.calls / curve.rows, profits, label=name, color=f"C{i + 2}")
    if rule and "threshold" in result.metrics:
        plan = Plan.earned(result, rule)
        ax.axvline(plan.calls / plan.rows, label="called", **_GUIDE)
        if plan.profit is not None:
            ax.plot(plan.calls / plan.rows, plan.profit, "ko", label="earned")
    elif rule:
        called = result.curve.calls[np.count_nonzero(result.curve.scores > result.threshold(rule))]
        ax.axvline(called / curve.rows, label="best in hindsight", **_GUIDE)
    ax.axhline(0, color="0.3", linewidth=0.8)
    ax.legend(fontsize="small")
    return ax


def plot_feature(table: VoteTable, name: str, axes: Any = None) -> Any:
    """Plot a feature's training distribution, response rate and own points on three axes."""
    names = [feature.name for feature in table.features]
    if name not in names or table.profile is None:
        raise ValueError(f"{name!r} is not a feature of a table with a training profile")
    j = names.index(name)
    feature = table.features[j]
    counts = table.profile.features[j]
    points = np.zeros(feature.n_bins)
    for term in table.terms:
        if term.features == (j,):
            points += term.by_bin(term.points)[:, table.output_of()]
    used = np.flatnonzero(counts.sum(1))
    if feature.cuts is None and feature.kind != "ordinal":
        used = used[np.argsort(points[used], kind="stable")]
    parts = np.array_split(used, min(len(used), _MOST_BARS))  # if many, neighbours share a bar
    masses = np.array([counts[part].sum() for part in parts])
    positives = counts[:, table.classes.index(table.positive)]
    rates = np.array([positives[part].sum() for part in parts]) / masses
    means = np.array([points[part] @ counts[part].sum(1) for part in parts]) / masses
    if axes is None:
        import matplotlib.pyplot as plt

        axes = plt.subplots(3, sharex=True, layout="constrained")[1]
    positions = np.arange(len(parts))
    top = axes_for(axes[0], literal(name), "", "share", "y")
    top.bar(positions, masses / masses.sum(), color="0.65")
    middle = axes_for(axes[1], "", "", literal(f"“{spell(table.positive)[:8]}” rate"), "y")
    middle.plot(positions, rates, color="C2", **_DOTS)
    bottom = axes_for(axes[2], "", "", "points")
    bottom.bar(positions, means, color=np.where(means > 0, "C0", "C3"))
    ticks = positions[:: math.ceil(len(parts) / 8)]
    labels = [_tick_label(feature, parts[i].tolist()) for i in ticks]
    bottom.set_xticks(ticks, labels, rotation=30, ha="right", fontsize="small")
    return axes


def _tick_label(feature: Feature, bins: list[int]) -> str:
    """Describe some bins briefly, without the feature's name."""
    unnamed = dataclasses.replace(feature, spec=dataclasses.replace(feature.spec, name="\0"))
    words = wording.describe(unnamed, bins, 2)
    words = words.replace(" up to ", " to ").removeprefix("\0 ").replace("\0", "x")
    words = words.removeprefix("= ").removeprefix("is ").removeprefix("in ").removeprefix("above ")
    return literal(words if len(words) < 24 else words[:22] + "…")


def plot_embedding(model: Any, ax: Any = None) -> Any:
    """Plot a `TSNESVMClassifier`'s embedded rows, and the SVM's decision boundary."""
    ax = axes_for(ax, "t-SNE embedding and SVM boundary", "", "")
    for k, label in enumerate(model.classes_):
        places = model.embedding_[model.embedded_classes_ == k]
        ax.scatter(*places.T, s=5, alpha=0.6, label=literal(spell(label)))
    steps = np.linspace(model.embedding_.min(0) - 0.2, model.embedding_.max(0) + 0.2, 150)
    x, y = np.meshgrid(*steps.T)
    for margins in model.margins(np.column_stack([x.ravel(), y.ravel()])).T:
        ax.contour(x, y, margins.reshape(x.shape), [0], colors="k", linewidths=1)
    ax.legend(markerscale=3)
    return ax


def plot_kl_divergence(model: Any, ax: Any = None) -> Any:
    """Plot a `TSNESVMClassifier`'s KL divergence by iteration."""
    ax = axes_for(ax, "t-SNE convergence", "iteration", "KL divergence")
    ax.plot(list(model.kl_divergence_), list(model.kl_divergence_.values()), **_DOTS)
    return ax
