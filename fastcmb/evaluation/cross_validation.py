"""Cross-validate any classifier, with the folds in parallel."""

import contextlib
import dataclasses
import itertools
import time as clock
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.utils.validation import has_fit_parameter
from threadpoolctl import threadpool_limits

from fastcmb.columns import labels
from fastcmb.columns.frames import is_a, open_source, selectable
from fastcmb.evaluation.customers import by_customer, dealt
from fastcmb.evaluation.decisions import Rule
from fastcmb.evaluation.folds import Folds, Scheme
from fastcmb.evaluation.judge import Judge, Outcome
from fastcmb.evaluation.models import can
from fastcmb.evaluation.result import Result
from fastcmb.evaluation.runs import OnePass, Refit
from fastcmb.kernels import threads
from fastcmb.progress import Progress

_INNER_FOLDS = 3
_THREADED_ROWS = 200_000  # below this a merged fold is mostly Python, and threads only contend


def cross_validate(
    model: Any,
    X: Any,
    y: Any,
    cv: Any = 5,
    *,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
    counts: Any = None,
    rule: Rule | None = None,
    positive: Any = None,
    random_state: int = 0,
    n_jobs: int | None = None,
    progress: Progress | None = None,
) -> Result:
    """Fit a classifier on each training set and measure it on the rows held out.

    Parameters
    ----------
    model : estimator
        Any scikit-learn classifier. It is cloned, and the cores are shared among its folds.
    X : table
    y, groups, time : array-like or str
        Values, or the name of a column of ``X``, which is then not a feature. Rows of one group
        stay in one fold. With ``time`` each fold trains on earlier rows and tests on the next;
        ``time=True`` means the order of the rows.
    cv : int or splitter, default=5
        A count gives the folds of ``StratifiedKFold(cv, shuffle=True, random_state)``, unless many
        rows are copies: those share a fold.
    sample_weight, counts : array-like or str, optional
        As in `ScorecardClassifier.fit`. They weigh the fits and the metrics, and the model's
        ``base_rate`` weighs the metrics too.
    rule : Rule, optional
        Decide by a threshold that this rule chooses inside each training set, by splitting it
        again. By default the model's own ``predict`` decides.
    positive : label, optional
        By default the model's, else yes, true or 1, else the rarest label.
    random_state : int, default=0
    n_jobs : int, optional
    progress : callable, optional
        Called with the folds done and their number.

    Examples
    --------
    >>> import fastcmb
    >>> data = fastcmb.datasets.make_campaign(5_000)
    >>> result = fastcmb.cross_validate(fastcmb.CMBClassifier(), data, "y")
    >>> result.scores.shape, result.metrics["auc"] > 0.55
    ((5000,), True)
    """
    as_of = getattr(model, "as_of", None)
    X, (y, groups, time, *weights) = split_off(
        X, y, groups, time, sample_weight, counts, keep=[as_of]
    )
    positive = getattr(model, "positive", None) if positive is None else positive
    judge = Judge.of(y, positive, rule, weights, getattr(model, "base_rate", None))
    labels.check_length("y", len(judge.truth), X.shape[0] if hasattr(X, "shape") else len(X))
    scheme = Scheme.of(cv, groups, time, random_state, len(judge.truth))
    X = _readable(model, X)
    X, judge, scheme = dealt(X, *by_customer(model, X, judge, scheme, n_jobs))
    return validate(model, X, judge, scheme, scheme.folds(judge.truth), n_jobs, progress)


def _readable(model: Any, X: Any) -> Any:
    """Convert a table to Arrow once for all the folds, if the model writes a table."""
    is_converted = can(model, "writes_table") and not isinstance(X, np.ndarray)
    return selectable(open_source(X).table()) if is_converted else X


def split_off(X: Any, *columns: Any, keep: Sequence[Any] = ()) -> tuple[Any, list[Any]]:
    """Take the columns given by name out of a table; return the rest, and every column's values.

    Those to ``keep`` stay in the table too.
    """
    names = [column for column in columns if isinstance(column, str)]
    is_indexable = hasattr(X, "shape") or isinstance(X, list)
    lacks_names = names and isinstance(X, list | np.ndarray)
    if not is_indexable or isinstance(X, pa.RecordBatch) or lacks_names:
        X = open_source(X).table()
    if not names:
        return X, list(columns)
    named = open_source(X).table(list(dict.fromkeys(names)))
    names = [
        name
        for name in named.column_names
        if not any(own == name for own in keep if isinstance(own, str))
    ]
    if isinstance(X, pa.Table):
        rest = X.drop_columns(names)
    else:
        rest = X.drop(columns=names) if is_a(X, "pandas", "DataFrame") else X.drop(names)
    return rest, [named[column] if isinstance(column, str) else column for column in columns]


def gives_probabilities(model: Any) -> bool:
    """Say whether a model's scores are probabilities; vote shares are not."""
    model = getattr(model, "best_estimator_", model)
    last = model.steps[-1][1] if hasattr(model, "steps") else model
    return hasattr(model, "predict_proba") and getattr(last, "gives_probabilities", True)


def validate(
    model: Any,
    X: Any,
    judge: Judge,
    scheme: Scheme,
    folds: Folds,
    n_jobs: int | None,
    progress: Progress | None = None,
) -> Result:
    """Run given folds."""
    rows = len(judge.truth)
    own = can(model, "writes_table")
    is_weighted = judge.weights is not None or judge.counts is not None
    if is_weighted and not has_fit_parameter(model, "sample_weight"):
        raise ValueError(f"{type(model).__name__} cannot be fitted with weights or counts")
    X = _readable(model, X)
    cores = threads.thread_count(n_jobs)
    one_pass = can(model, "merges_summaries") and folds.blocks is not None
    workers = 1 if one_pass and rows < _THREADED_ROWS else min(cores, len(folds))
    each = cores // workers
    if one_pass:
        run: Refit = OnePass(model, X, judge, folds, each, cores)
    else:
        run = Refit(model, X, judge, folds, each)
    done = itertools.count(1)

    def fold(index: int) -> Outcome:
        # OpenMP's limit belongs to the thread that sets it.
        with contextlib.nullcontext() if own else threadpool_limits(each, "openmp"):
            outcome = _run_fold(run, index, scheme)
        if progress:
            progress(next(done), len(folds))
        return outcome

    with contextlib.nullcontext() if own else threadpool_limits(each, "blas"):
        return Result(judge, threads.run(fold, range(len(folds)), workers))


def _run_fold(run: Refit, index: int, scheme: Scheme) -> Outcome:
    judge = run.judge
    test = run.folds.test(index)
    started = clock.perf_counter()
    fitted = run.fit(index)
    middle = clock.perf_counter()
    scores, decisions = run.predict(fitted, test)
    figures = {
        "fit_time": middle - started + run.shared_seconds,
        "score_time": clock.perf_counter() - middle,
    }
    if judge.rule:
        figures["threshold"] = threshold = _inner_threshold(run, run.folds.train(index), scheme)
        decisions = ((scores > threshold) == bool(judge.positive)).view(np.uint8)
    return judge.outcome(test, scores, decisions, gives_probabilities(fitted), **figures)


def _inner_threshold(run: Refit, train: np.ndarray, scheme: Scheme) -> float:
    """Choose a threshold on rows held out within the training set: one split for slow models."""
    judge = dataclasses.replace(run.judge.take(train), rule=None)
    X, judge, inner = dealt(run.take(train), judge, scheme.within(train, _INNER_FOLDS))
    folds = inner.folds(judge.truth)
    if not can(run.model, "writes_table"):
        folds = Folds(folds.splits[-1:], folds.blocks)
    result = validate(run.model, X, judge, inner, folds, run.threads)
    return result.threshold(run.judge.rule)
