"""Fit and score one fold: by fitting afresh or by merging one pass's statistics."""

import time as clock
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.utils import _safe_indexing

from fastcmb.columns import labels
from fastcmb.columns.frames import open_source, selectable
from fastcmb.columns.options import FeatureOptions
from fastcmb.evaluation.folds import Folds
from fastcmb.evaluation.models import can
from fastcmb.evaluation.result import Judge
from fastcmb.learners.base import with_threads
from fastcmb.statistics.summary import combine
from fastcmb.statistics.survey import batches_of, survey


class Refit:
    """Fits the model afresh for each fold."""

    shared_seconds = 0.0

    def __init__(
        self, model: Any, X: Any, judge: Judge, folds: Folds, cores: int, threads: int
    ) -> None:
        self.model = model
        self.judge = judge
        self.folds = folds
        self.threads = threads
        self.X = X
        self._classes = labels.class_array(judge.classes)

    def take(self, rows: np.ndarray) -> Any:
        """Return some rows."""
        if isinstance(self.X, pa.Table):
            return selectable(self.X).take(rows)
        return _safe_indexing(self.X, rows)

    def fresh(self) -> Any:
        """Return an unfitted copy of the model."""
        model = with_threads(self.model, self.threads)
        if can(model, "writes_table"):
            model.positive = self.judge.classes[self.judge.positive]
        return model

    def fit(self, index: int) -> Any:
        """Fit on one split's training rows."""
        train = self.folds.train(index)
        truth = self.judge.truth[train]
        if can(self.model, "writes_table"):
            y = pa.DictionaryArray.from_arrays(truth.astype(np.int16), pa.array(self.judge.classes))
            return self.fresh().fit(self.take(train), y)
        return self.fresh().fit(self.take(train), self._classes[truth])

    def predict(self, fitted: Any, test: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the test rows' scores, and the positions of the classes decided for."""
        classes = self.judge.classes
        known = np.array([labels.find_class(classes, label) for label in fitted.classes_], np.uint8)
        if can(fitted, "writes_table"):
            scores = self.table_scores(fitted, test)
            decisions = known[fitted.table_.decide(scores)]
            if len(self.judge.classes) == 2:
                return scores, decisions
            columns = fitted.by_class(scores)
        else:
            rows = self.take(test)
            predicted = labels.one_column(np.ravel(fitted.predict(rows)), "y")
            decisions = labels.LabelCoder().positions(predicted, classes)
            if hasattr(fitted, "predict_proba"):
                columns = fitted.predict_proba(rows)
            elif hasattr(fitted, "decision_function"):
                columns = fitted.decision_function(rows)
                columns = np.column_stack([-columns, columns]) if columns.ndim == 1 else columns
            else:
                columns = decisions[:, None] == known
        lowest = min(float(np.min(columns)), 0.0)  # for a class not met in training
        scores = np.full((len(test), len(classes)), lowest)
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
        started = clock.perf_counter()
        blocks = np.asarray(folds.blocks)
        count = len(judge.classes)
        source = open_source(X)
        groups = np.multiply(blocks, count, dtype=np.int32)
        groups += judge.truth
        names = [
            (block, label) for block in range(int(blocks.max()) + 1) for label in judge.classes
        ]
        batches = batches_of(source, source.names, groups, None)
        options = FeatureOptions.of(model, source.names)
        self._summary = combine(survey(batches, options, cores, labels=list(names), sample_rows=0))
        self.shared_seconds = (clock.perf_counter() - started) / len(folds)

    def fit(self, index: int) -> Any:
        """Fit from the statistics of one split's training blocks."""
        train = self.folds.splits[index][0]
        part = combine(
            [self._summary],
            lambda label: label[1] if label[0] in train else None,
            self.judge.classes,
        )
        return self.fresh().fit_summaries([part])

    def table_scores(self, fitted: Any, test: np.ndarray) -> np.ndarray:
        """Score every row: that costs less than picking a fifth of them out of each column."""
        return fitted.table_.score(self.X, n_jobs=self.threads)[test]
