"""Cross-validate any classifier, with the folds in parallel."""

import contextlib
import time as clock
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.utils import _safe_indexing
from threadpoolctl import threadpool_limits

from fastcmb.columns import labels
from fastcmb.columns.frames import is_a, open_source, without_views
from fastcmb.columns.options import FeatureOptions
from fastcmb.columns.summary import combine
from fastcmb.columns.survey import batches_of, survey
from fastcmb.evaluation.decisions import Rule
from fastcmb.evaluation.folds import Folds, Scheme
from fastcmb.evaluation.result import Judge, Outcome, Result
from fastcmb.kernels import threads
from fastcmb.learners.base import TableClassifier, with_threads
from fastcmb.learners.cmb import CMBClassifier

Progress = Callable[[int, int | None], None]

_INNER_FOLDS = 3
_THREADED_ROWS = 200_000  # below this a CMB fold is mostly Python, and threads only contend


def cross_validate(
    model: Any,
    X: Any,
    y: Any,
    cv: Any = 5,
    *,
    groups: Any = None,
    time: Any = None,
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
        A count gives the folds of ``StratifiedKFold(cv, shuffle=True, random_state)``.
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
    X, (y, groups, time) = split_off(X, y, groups, time)
    judge = judge_of(y, getattr(model, "positive", None) if positive is None else positive, rule)
    scheme = Scheme.of(cv, groups, time, random_state, len(judge.truth))
    return validate(model, X, judge, scheme, scheme.folds(judge.truth), n_jobs, progress)


def split_off(X: Any, *columns: Any) -> tuple[Any, list[Any]]:
    """Take the columns given by name out of a table; return the rest, and every column's values."""
    names = [column for column in columns if isinstance(column, str)]
    if (
        not (hasattr(X, "shape") or isinstance(X, list))
        or isinstance(X, pa.RecordBatch)
        or (names and isinstance(X, list | np.ndarray))
    ):
        X = open_source(X).table()
    if not names:
        return X, list(columns)
    named = open_source(X).table(list(dict.fromkeys(names)))
    rest = (
        X.drop_columns(named.column_names)
        if isinstance(X, pa.Table)
        else X.drop(columns=names)
        if is_a(X, "pandas", "DataFrame")
        else X.drop(names)
    )
    return rest, [named[column] if isinstance(column, str) else column for column in columns]


def judge_of(y: Any, positive: Any, rule: Rule | None) -> Judge:
    """Read labels, and settle the positive class once for all folds."""
    truth, classes, counts = labels.code_classes(y)
    labels.require_two(classes)
    if rule and len(classes) > 2:
        raise ValueError("choosing a threshold needs exactly two classes")
    return Judge(
        truth,
        classes,
        labels.positive_index(classes, counts, positive),
        rule and rule.for_rows(len(truth)),
    )


def gives_probabilities(model: Any) -> bool:
    """Say whether a model's scores are probabilities; vote shares are not."""
    model = getattr(model, "best_estimator_", model)
    last = model.steps[-1][1] if hasattr(model, "steps") else model
    return hasattr(model, "predict_proba") and not isinstance(last, CMBClassifier)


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
    rows = X.shape[0] if hasattr(X, "shape") else len(X)
    if rows != len(judge.truth):
        raise ValueError(
            f"inconsistent numbers of samples: X has {rows:,} rows but the length of y is "
            f"{len(judge.truth):,}"
        )
    own = isinstance(model, TableClassifier)
    if own and not isinstance(X, np.ndarray):
        X = open_source(X).table()
    cores = threads.thread_count(n_jobs)
    one_pass = type(model) is CMBClassifier and model.device == "cpu" and folds.blocks is not None
    workers = 1 if one_pass and rows < _THREADED_ROWS else min(cores, len(folds))
    run = (_OnePass if one_pass else _Refit)(model, X, judge, folds, cores, cores // workers)
    done = []

    def fold(index: int) -> Outcome:
        # OpenMP's limit belongs to the thread that sets it.
        with contextlib.nullcontext() if own else threadpool_limits(cores // workers, "openmp"):
            outcome = _run_fold(run, index, scheme)
        done.append(index)
        if progress:
            progress(len(done), len(folds))
        return outcome

    with contextlib.nullcontext() if own else threadpool_limits(cores // workers, "blas"):
        return Result(judge, threads.run(fold, range(len(folds)), workers))


def _run_fold(run: "_Refit", index: int, scheme: Scheme) -> Outcome:
    judge, test, started = run.judge, run.folds.test(index), clock.perf_counter()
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


def _inner_threshold(run: "_Refit", train: np.ndarray, scheme: Scheme) -> float:
    """Choose a threshold on rows held out within the training set: one split for slow models."""
    judge = Judge(run.judge.truth[train], run.judge.classes, run.judge.positive)
    inner = scheme.within(train, _INNER_FOLDS)
    folds = inner.folds(judge.truth)
    if not isinstance(run.model, TableClassifier):
        folds = Folds(folds.splits[-1:], folds.blocks)
    return validate(run.model, run.take(train), judge, inner, folds, run.threads).threshold(
        run.judge.rule
    )


class _Refit:
    """Fits the model afresh for each fold."""

    shared_seconds = 0.0

    def __init__(
        self, model: Any, X: Any, judge: Judge, folds: Folds, cores: int, threads: int
    ) -> None:
        self.model, self.judge, self.folds, self.threads = model, judge, folds, threads
        self.X, self._classes = X, labels.class_array(judge.classes)

    def take(self, rows: np.ndarray) -> Any:
        return (
            without_views(self.X).take(rows)
            if isinstance(self.X, pa.Table)
            else _safe_indexing(self.X, rows)
        )

    def fresh(self) -> Any:
        model = with_threads(self.model, self.threads)
        if isinstance(model, TableClassifier):
            model.positive = self.judge.classes[self.judge.positive]
        return model

    def fit(self, index: int) -> Any:
        train = self.folds.train(index)
        truth = self.judge.truth[train]
        if isinstance(self.model, TableClassifier):
            return self.fresh().fit(
                self.take(train),
                pa.DictionaryArray.from_arrays(
                    truth.astype(np.int16), pa.array(self.judge.classes)
                ),
            )
        return self.fresh().fit(self.take(train), self._classes[truth])

    def predict(self, fitted: Any, test: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the test rows' scores, and the positions of the classes decided for."""
        known = np.array(
            [labels.find_class(self.judge.classes, label) for label in fitted.classes_], np.uint8
        )
        if isinstance(fitted, TableClassifier):
            scores = self.table_scores(fitted, test)
            decisions = known[fitted.table_.decide(scores)]
            if len(self.judge.classes) == 2:
                return scores, decisions
            columns = fitted.by_class(scores)
        else:
            rows = self.take(test)
            coder = labels.LabelCoder()
            decisions = coder.positions(
                labels.one_column(np.ravel(fitted.predict(rows)), "y"), self.judge.classes
            )
            if hasattr(fitted, "predict_proba"):
                columns = fitted.predict_proba(rows)
            else:
                columns = (
                    fitted.decision_function(rows)
                    if hasattr(fitted, "decision_function")
                    else decisions[:, None] == known
                )
                columns = np.column_stack([-columns, columns]) if columns.ndim == 1 else columns
        scores = np.full(
            (len(test), len(self.judge.classes)), min(float(np.min(columns)), 0.0)
        )  # for a class not met in training
        scores[:, known] = columns
        return scores[:, self.judge.positive] if len(self.judge.classes) == 2 else scores, decisions

    def table_scores(self, fitted: Any, test: np.ndarray) -> np.ndarray:
        return fitted.table_.score(self.take(test), n_jobs=self.threads)


class _OnePass(_Refit):
    """Reads the rows once, by block and class; a training set is the other blocks merged."""

    def __init__(
        self, model: Any, X: Any, judge: Judge, folds: Folds, cores: int, threads: int
    ) -> None:
        super().__init__(model, X, judge, folds, cores, threads)
        started, blocks, count = clock.perf_counter(), np.asarray(folds.blocks), len(judge.classes)
        source = open_source(X)
        groups = np.multiply(blocks, count, dtype=np.int32)
        groups += judge.truth
        names = [
            (block, label) for block in range(int(blocks.max()) + 1) for label in judge.classes
        ]
        batches = batches_of(source, source.names, groups, None)
        self._summary = combine(
            survey(
                batches,
                FeatureOptions.of(model, source.names),
                cores,
                labels=list(names),
                sample_rows=0,
            )
        )
        self.shared_seconds = (clock.perf_counter() - started) / len(folds)

    def fit(self, index: int) -> Any:
        train, whole = self.folds.splits[index][0], self._summary
        rows = round(
            sum(
                mass
                for (block, _), mass in zip(whole.labels, whole.masses, strict=True)
                if block in train
            )
        )
        part = combine(
            [whole], lambda label: label[1] if label[0] in train else None, self.judge.classes, rows
        )
        return self.fresh().fit_summaries([part])

    def table_scores(self, fitted: Any, test: np.ndarray) -> np.ndarray:
        # Scoring every row costs less than picking a fifth of them out of each column.
        return fitted.table_.score(self.X, n_jobs=self.threads)[test]
