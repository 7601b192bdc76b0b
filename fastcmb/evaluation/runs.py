"""Fit and score one fold: by fitting afresh or, for CMB, by merging one pass's statistics."""

import time as clock
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.utils import _safe_indexing

from fastcmb.columns import labels
from fastcmb.columns.frames import open_source, without_views
from fastcmb.columns.options import FeatureOptions
from fastcmb.columns.summary import combine
from fastcmb.columns.survey import batches_of, survey
from fastcmb.evaluation.folds import Folds
from fastcmb.evaluation.result import Judge
from fastcmb.learners.base import TableClassifier, with_threads


class Refit:
    """Fits the model afresh for each fold."""

    shared_seconds = 0.0

    def __init__(
        self, model: Any, X: Any, judge: Judge, folds: Folds, cores: int, threads: int
    ) -> None:
        self.model, self.judge, self.folds, self.threads = model, judge, folds, threads
        self.X, self._classes = X, labels.class_array(judge.classes)

    def take(self, rows: np.ndarray) -> Any:
        """Return some rows."""
        return (
            without_views(self.X).take(rows)
            if isinstance(self.X, pa.Table)
            else _safe_indexing(self.X, rows)
        )

    def fresh(self) -> Any:
        """Return an unfitted copy of the model."""
        model = with_threads(self.model, self.threads)
        if isinstance(model, TableClassifier):
            model.positive = self.judge.classes[self.judge.positive]
        return model

    def fit(self, index: int) -> Any:
        """Fit on one split's training rows."""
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
        """Score some rows with a fitted table."""
        return fitted.table_.score(self.take(test), n_jobs=self.threads)


class OnePass(Refit):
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
        """Fit from the statistics of one split's training blocks."""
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
        """Score every row: that costs less than picking a fifth of them out of each column."""
        return fitted.table_.score(self.X, n_jobs=self.threads)[test]
