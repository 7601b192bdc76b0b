"""Fit a table from a file."""

import contextlib
import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from fastcmb.columns.frames import join, selectable
from fastcmb.columns.options import FeatureOptions
from fastcmb.columns.spelling import quote
from fastcmb.evaluation.cross_validation import validate
from fastcmb.evaluation.customers import by_customer, dealt
from fastcmb.evaluation.decisions import Rule
from fastcmb.evaluation.folds import Scheme
from fastcmb.evaluation.judge import Judge
from fastcmb.evaluation.leaks import CHECKED_ROWS, Leaks, find_identifiers, suspects_among
from fastcmb.evaluation.models import MODELS, can, model_named
from fastcmb.files.options import ReadOptions
from fastcmb.jobs.loading import TrainingFile, named
from fastcmb.kernels import sample
from fastcmb.progress import Progress
from fastcmb.statistics.plain import plain_types, typed_as, with_plain_numbers
from fastcmb.table.vote_table import VoteTable

_FOLDS = 5
_CHECKED_CELLS = 1 << 23  # bounds the rows kept for the checks when there are many columns


@dataclass(frozen=True)
class Fitted:
    """A table, the leak check of its training rows, and what the reader skipped."""

    table: VoteTable
    leaks: Leaks
    notes: list[str]


class _Sample:
    """Watches batches go by, and keeps a bounded uniform sample of their rows."""

    def __init__(self, size: int) -> None:
        self._size = size
        self.rows = 0
        self._parts: list[tuple[pa.Table, np.ndarray]] = []

    def watch(
        self, batches: Iterable[pa.RecordBatch], progress: Progress | None
    ) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            limit = sample.priority_limit(self._size, self.rows + len(batch))
            picks, priorities = sample.pick(self.rows, len(batch), limit)
            self._parts.append((selectable(pa.table(batch)).take(picks), priorities))
            self.rows += len(batch)
            if sum(len(kept) for _, kept in self._parts) > 2 * self._size:
                self.table()
            if progress:
                progress(self.rows, None)
            yield batch

    def table(self) -> pa.Table:
        priorities = np.concatenate([kept for _, kept in self._parts])
        keep = priorities <= sample.priority_limit(self._size, self.rows)
        rows = selectable(join([rows for rows, _ in self._parts]))
        rows = rows if keep.all() else rows.filter(keep).combine_chunks()
        self._parts = [(rows, priorities[keep])]
        return rows


def fit_file(
    data: str | os.PathLike[str],
    target: str,
    model: str = "scorecard",
    *,
    ignore: Sequence[str] = (),
    weight: str | None = None,
    counts: str | None = None,
    rule: Rule | None = None,
    groups: str | None = None,
    time: str | bool | None = None,
    options: ReadOptions | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Fitted:
    """Fit a table from a file, leaving identifier columns out. CMB reads it in bounded memory.

    Parameters
    ----------
    data : path
    target : str
    model : {"scorecard", "boosted", "cmb"}
    ignore : list of str
    weight, counts : str, optional
        The columns of sample weights, and of the customers that aggregated rows stand for.
    rule : Rule, optional
        Store the threshold that this rule chooses from cross-validated scores. Of a long file, a
        uniform sample of 200,000 rows is used for this and for the leak check.
    groups, time : str, optional
        How the rows are split for that, as in `cross_validate`. These columns are no features.
    options : ReadOptions, optional
    progress : callable, optional
    **settings
        Arguments of the model, such as ``positive`` or ``missing_values``.
    """
    if model not in MODELS or not can(model_named(model), "writes_table"):
        raise ValueError(f"only scorecard, boosted and cmb write a table, not {model!r}")
    known = model_named(model).get_params()
    if unknown := [key for key in settings if key not in known and settings[key] is not None]:
        raise ValueError(f"the {model} model takes no {quote(unknown)}")
    if rule and settings.get("threshold") is not None:
        raise ValueError("give either a threshold or a rule that chooses one, not both")
    if not rule and (groups or time):
        raise ValueError(
            "--time, --forward and --group say how a threshold is chosen, so they need a rule "
            "such as --best-f1; to leave a column out, use --ignore"
        )
    needed = named(time, weight, counts)
    file = TrainingFile(data, target, ignore, options, settings, named(groups), needed)
    groups, time, weight, counts = map(file.resolve, (groups, time, weight, counts))
    estimator = model_named(model, **file.settings)
    declared = FeatureOptions.of(estimator, file.names)
    others = [name for name in named(time, weight, counts) if name != file.day]
    names = [name for name in file.names if name not in others]
    size = min(CHECKED_ROWS, max(_CHECKED_CELLS // (len(file.names) + 1), 10_000))
    watched = _Sample(size)
    with contextlib.closing(file.batches(weight, counts)) as batches:
        head = []
        for batch in batches:
            head.append(batch)
            if sum(map(len, head)) >= size:
                break
        else:  # these are all the rows
            rows = join(head)
            parsed = with_plain_numbers(rows.select(file.names), declared)
            for name in named(file.target, groups):
                parsed = parsed.append_column(name, rows[name])
            head = [parsed]
        # Text is judged by the fit itself, which sees every row.
        first = plain_types(join(head).slice(0, size).select(names), declared)[0]
        identifiers = find_identifiers(first, declared.names)
        if isinstance(estimator.missing_values, dict):
            for name in (*others, *identifiers):
                estimator.missing_values.pop(name, None)
        stream = (batch.drop_columns(list(identifiers)) for batch in itertools.chain(head, batches))
        stream = (file.without(batch, groups, time) for batch in watched.watch(stream, progress))
        table = estimator.fit(stream, file.target, weight, counts).table_
    rows = watched.table()
    features = typed_as(
        rows.select(table.columns if rule else table.feature_names), estimator.specs_
    )
    weights = (name and rows[name] for name in (weight, counts))
    judge = Judge.of_table(table, rows[file.target]).weighted(*weights)
    scheme = Scheme.of(_FOLDS, groups and rows[groups], file.times(rows, time), 0, len(rows))
    if rule:
        judge = judge.with_two_classes().at_rate(settings.get("base_rate"))
        worth = judge.masses.sum() * watched.rows / len(rows)
        rule.check_budget(watched.rows, worth)
        rule = rule.for_rows(worth)
        judge, scheme = by_customer(estimator, features, judge, scheme, estimator.n_jobs)
        X, pieces, by_piece = dealt(features, judge, scheme)
        result = validate(
            estimator, X, pieces, by_piece, by_piece.folds(pieces.truth), estimator.n_jobs
        )
        table = table.replace(threshold=min(max(result.threshold(rule), 0.0), 1.0))
    suspects = suspects_among(features.select([own.name for own in table.features]), judge, scheme)
    table = table.replace(left_out={**identifiers, **table.left_out}, columns=tuple(names))
    return Fitted(table, Leaks(identifiers, suspects), file.data.notes)
