"""Make folds split customers, where rows are copies of one or counts of many."""

import dataclasses
from typing import Any

import numpy as np

from fastcmb.columns.frames import open_source
from fastcmb.columns.options import FeatureOptions
from fastcmb.evaluation.folds import Scheme, take
from fastcmb.evaluation.judge import Judge
from fastcmb.evaluation.models import can
from fastcmb.learners.scorecard import evidence
from fastcmb.learners.scorecard.rows import Rows
from fastcmb.statistics.inference import infer
from fastcmb.statistics.summary import combine
from fastcmb.statistics.survey import batches_of, survey


def _rows(model: Any, X: Any, judge: Judge, n_jobs: int | None) -> Rows:
    source = open_source(X)
    options = (
        FeatureOptions.of(model, source.names)
        if can(model, "reads_any_table")
        else FeatureOptions()
    )
    classes: list[Any] = list(range(len(judge.classes)))
    batches = batches_of(source, source.names, judge.truth.astype(np.int32), judge.weights)
    weighed = [batch.with_weight() for batch in batches]
    summary = combine(survey(weighed, options, n_jobs, labels=classes, sample_rows=0))
    return Rows(weighed, infer(summary, options).columns, classes, n_jobs)


def by_customer(
    model: Any, X: Any, judge: Judge, scheme: Scheme, n_jobs: int | None
) -> tuple[Judge, Scheme]:
    """Apply the scorecard's rule for evidence to the rows, read as ``model`` reads them.

    Copies become a group of the scheme, and weights that are counts become the judge's counts.
    Groups, counts and splits that the caller gave are taken at their word.
    """
    if scheme.groups is not None or judge.counts is not None or not scheme.is_fold_number:
        return judge, scheme
    try:
        rows = _rows(model, X, judge, n_jobs)
    except (TypeError, ValueError):
        if can(model, "reads_any_table"):
            raise
        return judge, scheme  # such as sparse input or documents, which only the model can read
    if not rows.columns:
        return judge, scheme
    units = rows.units
    reading = evidence.read(rows)
    if reading.has_counts:
        return dataclasses.replace(judge, weights=None, counts=judge.weights), scheme
    if not reading.has_copies:
        return judge, scheme
    order = np.arange(len(judge.truth))
    kept = slice(None) if judge.weights is None else judge.weights > 0
    groups = np.full(len(order), units.n_patterns)  # rows without weight make one more
    groups[kept] = units.pattern_of_row
    times = scheme.times
    is_by_row = times is not None and np.array_equal(times, order)
    adjacent = np.count_nonzero(np.diff(units.unit_of_row) == 0)
    if 2 * adjacent < len(rows.labels) - reading.customers.sum():  # copies left their originals
        order = np.unique(groups, return_index=True)[1][groups]
    weighed = evidence.weigh(units.labels, reading.customers, units.worth, len(judge.classes))
    judge = dataclasses.replace(judge, known=np.bincount(units.labels, weighed.weights))
    return judge, dataclasses.replace(
        scheme, groups=groups, times=order if is_by_row else times, are_copies=True, order=order
    )


def dealt(X: Any, judge: Judge, scheme: Scheme) -> tuple[Any, Judge, Scheme]:
    """Deal the customers of aggregated rows out at random, to a row for each fold.

    Holding out a whole row would leave the fit with that pattern's other outcome alone.
    """
    if judge.counts is None or judge.counts.max() <= 1 or not scheme.is_stratified:
        return X, judge, scheme
    random = np.random.default_rng(scheme.seed)
    parts = random.multinomial(judge.counts.astype(np.int64), np.full(scheme.cv, 1 / scheme.cv))
    rows, blocks = parts.nonzero()
    pieces = dataclasses.replace(
        judge.take(rows), counts=parts[rows, blocks].astype(float), sources=(rows, len(parts))
    )
    return take(X, rows), pieces, dataclasses.replace(scheme, blocks=blocks.astype(np.uint8))
