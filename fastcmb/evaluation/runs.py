"""Fit and score one fold: by fitting afresh or by merging one pass's statistics."""

import dataclasses
import itertools
import time as clock
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from fastcmb.columns import labels
from fastcmb.columns.frames import open_source
from fastcmb.columns.options import FeatureOptions
from fastcmb.evaluation.folds import Folds, take
from fastcmb.evaluation.judge import Judge
from fastcmb.evaluation.models import can
from fastcmb.learners.base import with_threads
from fastcmb.statistics.summary import combine
from fastcmb.statistics.survey import batches_of, survey


@dataclass(eq=False)
class Refit:
    """Fits the model afresh for each fold, on ``threads`` threads."""

    model: Any
    X: Any
    judge: Judge
    folds: Folds
    threads: int
    shared_seconds = 0.0

    def take(self, rows: np.ndarray) -> Any:
        """Return some rows."""
        return take(self.X, rows)

    def fresh(self) -> Any:
        """Return an unfitted copy of the model."""
        model = with_threads(self.model, self.threads)
        if can(model, "writes_table"):
            model.positive = self.judge.classes[self.judge.positive]
            if hasattr(model, "verbose"):  # the folds report their own progress
                model.verbose = False
        return model

    def fit(self, index: int) -> Any:
        """Fit on one split's training rows."""
        train = self.folds.train(index)
        judge = self.judge.take(train)
        truth = judge.truth
        given = {"sample_weight": judge.weights, "counts": judge.counts}
        if can(self.model, "writes_table"):
            y = pa.DictionaryArray.from_arrays(truth.astype(np.int16), pa.array(self.judge.classes))
        else:
            y = labels.class_array(self.judge.classes)[truth]
            given = {"sample_weight": dataclasses.replace(judge, factors=None).worth}
        given = {name: values for name, values in given.items() if values is not None}
        return self.fresh().fit(self.take(train), y, **given)

    def predict(self, fitted: Any, test: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the test rows' scores, and the positions of the classes decided for."""
        classes = self.judge.classes
        known = np.array([labels.find_class(classes, label) for label in fitted.classes_], np.uint8)
        if can(fitted, "writes_table"):
            scores = self.table_scores(fitted, test)
            decisions = known[fitted.table_.decide(scores)]
            if len(classes) == 2:
                return scores, decisions
            columns = fitted.class_scores(scores)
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
        return (scores[:, self.judge.positive] if len(classes) == 2 else scores), decisions

    def table_scores(self, fitted: Any, test: np.ndarray) -> np.ndarray:
        """Score some rows with a fitted table."""
        table = fitted.table_
        table = table.as_of(table.day.date) if table.day and table.day.date else table
        return table.score(self.take(test), n_jobs=self.threads)


@dataclass(eq=False)
class OnePass(Refit):
    """Reads the rows once, by block and class; a training set is the other blocks merged."""

    cores: int

    def __post_init__(self) -> None:
        started = clock.perf_counter()
        blocks = np.asarray(self.folds.blocks)
        source = open_source(self.X)
        groups = np.multiply(blocks, len(self.judge.classes), dtype=np.int32)
        groups += self.judge.truth
        names: list[Any] = list(itertools.product(range(int(blocks.max()) + 1), self.judge.classes))
        batches = batches_of(source, source.names, groups, self.judge.weights, self.judge.counts)
        options = FeatureOptions.of(self.model, source.names)
        self._summary = combine(survey(batches, options, self.cores, labels=names, sample_rows=0))
        self.shared_seconds = (clock.perf_counter() - started) / len(self.folds)

    def fit(self, index: int) -> Any:
        """Fit from the statistics of one split's training blocks."""
        train = self.folds.splits[index][0]

        def class_of(group: Any) -> Any:
            block, label = group
            return label if block in train else None

        return self.fresh().fit_summaries([combine([self._summary], class_of, self.judge.classes)])

    def table_scores(self, fitted: Any, test: np.ndarray) -> np.ndarray:
        """Score every row: that costs less than picking a fifth of them out of each column."""
        return fitted.table_.score(self.X, n_jobs=self.threads)[test]
