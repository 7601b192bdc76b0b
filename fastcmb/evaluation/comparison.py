"""Compare models on one table, or judge a saved one on a later table."""

import itertools
import os
import time as clock
from collections.abc import Container, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.base import clone

from fastcmb.columns import labels
from fastcmb.columns.frames import locate, open_source
from fastcmb.columns.options import FeatureOptions, listed
from fastcmb.columns.spec import ORDINAL
from fastcmb.columns.spelling import quote
from fastcmb.evaluation.cross_validation import split_off, validate
from fastcmb.evaluation.customers import by_customer, dealt
from fastcmb.evaluation.decisions import Rule
from fastcmb.evaluation.folds import Folds, Scheme, take
from fastcmb.evaluation.judge import Judge
from fastcmb.evaluation.leaks import Leaks, find_identifiers, suspects_among
from fastcmb.evaluation.models import can, model_named
from fastcmb.evaluation.result import Result
from fastcmb.evaluation.verdict import Evaluation
from fastcmb.progress import Progress
from fastcmb.statistics.dated import day_column
from fastcmb.statistics.inference import Findings, doubt_about
from fastcmb.statistics.plain import plain_types
from fastcmb.table.drift import LARGE_SHIFT
from fastcmb.table.vote_table import VoteTable, load

_FEWEST_OF_A_CLASS = 5


def evaluate(
    X: Any,
    y: Any,
    models: Sequence[str] | Mapping[str, Any] = ("cmb", "scorecard"),
    cv: Any = 5,
    *,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
    counts: Any = None,
    holdout: bool = True,
    rule: Rule | None = None,
    ignore: Sequence[str] = (),
    random_state: int = 0,
    n_jobs: int | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Evaluation:
    """Find out which model to use, how far to trust it, and how many people to call.

    Identifier columns are left out, and features that predict suspiciously well are named.

    Parameters
    ----------
    X, y, cv, groups, time, sample_weight, counts, random_state, n_jobs, progress
        As in `cross_validate`.
    models : list of str, or dict
        Names as on the command line, or a name for each of your own classifiers.
    holdout : bool, default=True
        Also train on the first four fifths of the rows and test on the last.
    rule : Rule, optional
        How to choose whom to call; by default, by F1.
    ignore : list of str
        Columns to leave out.
    **settings
        Arguments for the named models, such as ``positive``, ``nominal`` or ``missing_values``.
    """
    known = {*model_named("cmb").get_params(), *model_named("boosted").get_params()}
    if unknown := set(settings) - known:
        raise TypeError(f"evaluate takes no argument {quote(sorted(unknown))}")
    as_of = settings.get("as_of")
    X, (y, groups, time, *weights) = split_off(
        X, y, groups, time, sample_weight, counts, keep=[as_of]
    )
    source = open_source(X)
    ignore = list(map(str, listed(ignore)))
    locate(source.names, ignore)
    judge = _checked(
        Judge.of(y, settings.get("positive"), rule, weights, settings.get("base_rate"))
    )
    labels.check_length("y", len(judge.truth), source.rows or 0)
    day = day_column(as_of, source.names)
    names = [name for name in source.names if name not in ignore or name == day]
    options = FeatureOptions.of(model_named("cmb", **settings), names)
    table, findings = plain_types(source.table(names), options)
    identifiers = findings.identifiers | find_identifiers(table, options.names)
    table = table.drop_columns(list(identifiers))
    if not table.num_columns:
        raise ValueError("no feature columns are left")
    findings.left_out.pop(day or "", None)
    notes = _column_notes(findings, identifiers)
    settings = _by_column_name(settings, options, identifiers)

    scheme = Scheme.of(cv, groups, time, random_state, len(judge.truth))
    had_counts = judge.counts is not None
    judge, scheme = by_customer(model_named("cmb", **settings), table, judge, scheme, n_jobs)
    if judge.counts is not None and not had_counts:
        notes.append(
            "The weights were read as counts of customers, since they are whole numbers on rows "
            "that come with both outcomes. If they are amounts, give them in a larger unit."
        )
    if scheme.are_copies:
        notes.append(
            "Many rows are copies of others. Copies share a fold, so none is tested on itself."
        )
    is_aggregated = judge.counts is not None and judge.counts.max() > 1
    has_order = scheme.times is not None or not is_aggregated
    last_fifth = scheme.last_fifth(len(judge.truth)) if holdout and has_order else None
    if last_fifth and not _has_every_class(judge, last_fifth):
        last_fifth = None
        notes.append(
            "No hold-out: the last fifth of the rows, or the rest, has too few of "
            "some class. Is the file sorted by label?"
        )

    if not isinstance(models, Mapping):
        chosen = [models] if isinstance(models, str) else models
        models = {name: model_named(name, random_state=random_state, **settings) for name in chosen}
    takes_device = any(hasattr(model, "device") for model in models.values())
    if settings.get("device") == "cuda" and not takes_device:
        raise ValueError("none of these models runs on a GPU; only cmb and xmcnn do")
    positions, pieces, by_piece = dealt(np.arange(len(table)), judge, scheme)
    folds = by_piece.folds(pieces.truth)
    total = len(models) * (len(folds) + (1 if last_fifth else 0))
    done = itertools.count(1)

    def step(*_: Any) -> None:
        if progress:
            progress(next(done), total)

    results = {}
    holdouts = {}
    for name, model in models.items():
        data = table if can(model, "reads_any_table") else _as_given(X, table)
        results[name] = validate(
            model,
            data if pieces is judge else take(data, positions),
            pieces,
            by_piece,
            folds,
            n_jobs,
            step,
        )
        if last_fifth:
            holdouts[name] = validate(model, data, judge, scheme, last_fifth, n_jobs, step)
    leaks = Leaks(
        identifiers, suspects_among(table.drop_columns([day] if day else []), judge, scheme)
    )

    final = None
    if readable := [name for name, model in models.items() if can(model, "writes_table")]:
        model = clone(models[max(readable, key=lambda name: results[name].metrics["auc"])])
        model.set_params(positive=judge.classes[judge.positive], n_jobs=n_jobs)
        model.fit(table, y, judge.weights, judge.counts)
        # It met the numbers already parsed, so it must be told how their text was written.
        parsed = {spec.name for spec in model.specs_ if spec.categories is None}
        specs = (
            spec for spec in findings.readable if spec.name in parsed and spec.categories is None
        )
        final = model.table_.with_specs(specs).replace(columns=tuple(source.names))
    return Evaluation(results, holdouts, str(scheme), rule or judge.rule, leaks, notes, final)


def _checked(judge: Judge) -> Judge:
    """Refuse too few rows of a class. Two classes get a rule, by default F1."""
    counts = np.bincount(judge.truth, judge.counts).astype(int)
    if counts.min() < _FEWEST_OF_A_CLASS:
        raise ValueError(
            f"the class {judge.classes[counts.argmin()]!r} has {counts.min()} rows; "
            f"evaluating needs at least {_FEWEST_OF_A_CLASS} of each"
        )
    return judge if judge.rule or len(judge.classes) > 2 else judge.ruled(Rule())


def _column_notes(findings: Findings, identifiers: dict[str, str]) -> list[str]:
    notes = []
    for name, reason in (identifiers | findings.left_out).items():
        notes.append(f"Left out {name!r}: {reason}.")
    for name, words in findings.stray_words.items():
        notes.append(f"Read {quote(words)} in {name!r} as missing.")
    for spec in findings.specs:
        if spec.kind != ORDINAL and (doubt := doubt_about(spec.name, spec.categories or ())):
            notes.append(f"{doubt}.")
    return notes


def _by_column_name(
    settings: dict[str, Any], options: FeatureOptions, dropped: Container[str]
) -> dict[str, Any]:
    """Name the columns that the settings refer to: positions would shift as columns go."""
    named: dict[str, Any] = {
        "nominal": sorted(options.nominal) or None,
        "numeric": sorted(options.numeric) or None,
        "ordinal": dict(options.ordinal) or None,
    }
    if isinstance(settings.get("missing_values"), Mapping):
        missing = options.missing.items()
        named["missing_values"] = {name: words for name, words in missing if name not in dropped}
    return settings | named


def _has_every_class(judge: Judge, folds: Folds) -> bool:
    train = np.bincount(judge.truth[folds.train(0)], minlength=len(judge.classes))
    test = np.bincount(judge.truth[folds.test(0)], minlength=len(judge.classes))
    return bool(train.min() >= _FEWEST_OF_A_CLASS and test.min() > 0)


def _as_given(X: Any, table: pa.Table) -> Any:
    """Return the kept columns in the caller's own kind of table, which their model expects."""
    if isinstance(X, pa.Table):
        return table
    positions = locate(open_source(X).names, table.column_names)
    if hasattr(X, "iloc"):
        return X.iloc[:, positions]
    return (np.asarray(X) if isinstance(X, list) else X)[:, positions]


def evaluate_saved(
    model: VoteTable | str | os.PathLike[str],
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    counts: Any = None,
    base_rate: Any = None,
    rule: Rule | None = None,
    n_jobs: int | None = None,
) -> Evaluation:
    """Judge a fitted table on other rows, such as a later campaign's.

    Its own threshold makes the decisions that are measured; ``rule`` prices them, and proposes
    another threshold in hindsight. ``base_rate`` is as in `ScorecardClassifier`.
    """
    table = model if isinstance(model, VoteTable) else load(model)
    X, (y, *weights) = split_off(X, y, sample_weight, counts)
    judge = Judge.of_table(table, y)
    truth = judge.truth
    judge = judge.weighted(*weights).with_two_classes().at_rate(base_rate).ruled(rule)
    started = clock.perf_counter()
    scores = table.score(X, n_jobs=n_jobs)
    labels.check_length("y", len(truth), len(scores))
    decisions = table.decide(scores).astype(np.uint8)
    seconds = clock.perf_counter() - started
    rows = np.arange(len(truth))
    figures = {"score_time": seconds}
    if len(table.classes) == 2:
        figures["threshold"] = 0.5 if table.threshold is None else table.threshold
    outcome = judge.outcome(rows, scores, decisions, table.link == "logistic", **figures)
    drift = table.drift(X, n_jobs=n_jobs).to_pylist() if table.profile else []
    notes = [
        f"{row['feature']!r} has shifted since training (PSI {row['psi']:.2f})."
        for row in drift
        if row["psi"] > LARGE_SHIFT
    ]
    name = f"saved {table.learner}".strip()
    scheme = (
        f"the {len(truth):,} rows given; if the model was fitted on them, its figures flatter it"
    )
    rule = (rule or Rule()) if len(table.classes) == 2 else None
    return Evaluation(
        {name: Result(judge, [outcome])}, {}, scheme, rule, Leaks(), notes, table, is_saved=True
    )
