"""Fit a table from a file."""

import contextlib
import dataclasses
import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from fastcmb.columns import labels, storage
from fastcmb.columns.frames import without_views
from fastcmb.columns.options import FeatureOptions
from fastcmb.columns.plain import plain_types
from fastcmb.columns.spelling import quote
from fastcmb.evaluation.cross_validation import cross_validate
from fastcmb.evaluation.decisions import Rule
from fastcmb.evaluation.leaks import CHECKED_ROWS, Leaks, find_identifiers, find_suspects
from fastcmb.evaluation.models import model_named
from fastcmb.files.options import ReadOptions
from fastcmb.jobs.loading import TrainingFile, join
from fastcmb.kernels import sample
from fastcmb.progress import Progress
from fastcmb.table.vote_table import VoteTable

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
        self._size, self.rows = size, 0
        self._parts: list[tuple[pa.Table, np.ndarray]] = []

    def watch(
        self, batches: Iterable[pa.RecordBatch], progress: Progress | None
    ) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            picks, priorities = sample.pick(
                self.rows, len(batch), sample.priority_limit(self._size, self.rows + len(batch))
            )
            self._parts.append((without_views(pa.table(batch)).take(picks), priorities))
            self.rows += len(batch)
            if sum(len(kept) for _, kept in self._parts) > 2 * self._size:
                self.table()
            if progress:
                progress(self.rows, None)
            yield batch

    def table(self) -> pa.Table:
        priorities = np.concatenate([kept for _, kept in self._parts])
        keep = priorities <= sample.priority_limit(self._size, self.rows)
        self._parts = [
            (
                join([rows for rows, _ in self._parts]).filter(keep).combine_chunks(),
                priorities[keep],
            )
        ]
        return self._parts[0][0]


def fit_file(
    data: str | os.PathLike[str],
    target: str,
    model: str = "scorecard",
    *,
    ignore: Sequence[str] = (),
    weight: str | None = None,
    rule: Rule | None = None,
    options: ReadOptions | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Fitted:
    """Fit a table from a file, leaving identifier columns out. CMB reads it in bounded memory.

    Parameters
    ----------
    data : path
    target : str
    model : {"scorecard", "cmb"}
    ignore : list of str
    weight : str, optional
        The column of sample weights.
    rule : Rule, optional
        Store the threshold that this rule chooses from cross-validated scores. Of a long file, a
        uniform sample of 200,000 rows is used for this and for the leak check.
    options : ReadOptions, optional
    progress : callable, optional
    **settings
        Arguments of the model, such as ``positive`` or ``missing_values``.
    """
    if model not in ("scorecard", "cmb"):
        raise ValueError(f"only scorecard and cmb write a table, not {model!r}")
    if unknown := [
        key
        for key, value in settings.items()
        if value is not None and key not in model_named(model).get_params()
    ]:
        raise ValueError(f"the {model} model takes no {quote(unknown)}")
    if rule and (weight or settings.get("base_rate") or settings.get("threshold") is not None):
        raise ValueError(
            "a threshold can be chosen only from rows as they are: without weights, a "
            "base rate or a given threshold"
        )
    file = TrainingFile(data, target, ignore, options, settings, needed=[weight] if weight else [])
    weight = weight and file.data.resolve([weight])[0]
    with contextlib.closing(file.batches()) as batches:
        return _fit(file, batches, model_named(model, **file.settings), weight, rule, progress)


def _fit(
    file: TrainingFile,
    batches: Iterator[pa.RecordBatch],
    estimator: Any,
    weight: str | None,
    rule: Rule | None,
    progress: Progress | None,
) -> Fitted:
    declared, names = (
        FeatureOptions.of(estimator, file.names),
        [name for name in file.names if name != weight],
    )
    size, head = (
        min(CHECKED_ROWS, max(_CHECKED_CELLS // (len(file.names) + 1), 10_000)),
        [],
    )
    for batch in batches:
        head.append(batch)
        if sum(map(len, head)) >= size:
            break
    first = plain_types(join(head).slice(0, size).select(names), declared)[0]
    # Text is judged by the fit itself, which sees every row.
    numbers = first.select(
        [field.name for field in first.schema if not storage.is_text(field.type)]
    )
    identifiers = find_identifiers(
        numbers, [*declared.numeric, *declared.nominal, *declared.ordinal]
    )
    if isinstance(estimator.missing_values, dict):
        estimator.missing_values = {
            name: words
            for name, words in estimator.missing_values.items()
            if name not in (weight, *identifiers)
        }
    watched = _Sample(size)
    stream = watched.watch(
        (batch.drop_columns(list(identifiers)) for batch in itertools.chain(head, batches)),
        progress,
    )
    table = estimator.fit(stream, file.target, weight).table_
    rows = watched.table()
    features = plain_types(
        rows.select(table.columns),
        dataclasses.replace(
            declared, numeric=frozenset(f.name for f in table.features if f.cuts is not None)
        ),
    )[0]
    if rule:
        result = cross_validate(
            estimator, features, rows[file.target], positive=table.positive, n_jobs=estimator.n_jobs
        )
        table = table.replace(
            threshold=min(max(result.threshold(rule.for_rows(watched.rows)), 0.0), 1.0)
        )
    truth, classes, _ = labels.code_classes(rows[file.target])
    suspects = find_suspects(
        features.select(table.feature_names), truth == labels.find_class(classes, table.positive)
    )
    table = table.replace(left_out={**identifiers, **table.left_out}, columns=tuple(names))
    return Fitted(table, Leaks(identifiers, suspects), file.data.notes)
