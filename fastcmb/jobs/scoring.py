"""Score a file into another, in bounded memory."""

import contextlib
import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow as pa

from fastcmb.columns import storage
from fastcmb.columns.days import HOW_TO_SAY
from fastcmb.columns.frames import filter_rows
from fastcmb.columns.options import listed
from fastcmb.columns.spelling import quote, spell
from fastcmb.columns.text_reader import TextReader
from fastcmb.files.margins import named_columns
from fastcmb.files.options import ReadOptions
from fastcmb.files.paths import refuse_overwrite
from fastcmb.files.reading import DataFile
from fastcmb.files.writing import format_to_write, open_output
from fastcmb.jobs.overlap import ahead, in_order
from fastcmb.jobs.ranking import CallList
from fastcmb.kernels.threads import thread_count
from fastcmb.progress import Progress
from fastcmb.table.feed import Feed, Glance
from fastcmb.table.gpu import on_gpu
from fastcmb.table.model_file import plain_label
from fastcmb.table.vote_table import VoteTable, load

#: What a model of format version 1 takes for missing in a file without types, and nowhere else.
_FILE_GAPS = ("NA", "N/A", "#N/A", "NaN", "NULL", "na", "n/a", "#n/a", "null")
_MOST_READERS = 4  # enough to keep the one writer busy, and each holds its own batches


class BrokenFeedError(ValueError):
    """The file is empty, or a feature is unlike anything that drift or a segment would give."""


@dataclass(frozen=True)
class ScoreSummary:
    """What a scoring job did.

    ``missing`` and ``unseen`` hold each feature's share of the rows, and ``late`` the share of each
    calendar date that is past the training range.
    """

    rows: int
    written: int
    seconds: float
    missing: dict[str, float]
    unseen: dict[str, float]
    notes: list[str]
    positive: Any
    late: dict[str, float]


def for_day(table: VoteTable, as_of: Any) -> VoteTable:
    """Return the table for a job's day. A job never assumes the day of the fit."""
    if as_of is not None:
        return table.as_of(as_of)
    if table.day and table.day.is_assumed:
        raise ValueError(
            f"the model counts dates in days, and was fitted as of {table.day}; {HOW_TO_SAY}"
        )
    return table


def open_for(
    table: VoteTable,
    path: str | os.PathLike[str],
    also: Sequence[str] = (),
    options: ReadOptions | None = None,
    missing_values: Sequence[str] | None = None,
    as_of: Any = None,
) -> tuple[VoteTable, DataFile]:
    """Open a file to be scored. Return it with the table, which now reads as the options say."""
    options = options or ReadOptions()
    table = for_day(table, as_of)
    data = DataFile(path, [*(own.name for own in table.features), *also], options)
    if table.day and table.day.column:
        table.binner.check_day(
            [own for own in table.feature_names if named_columns(data.names, [own])]
        )
    words = listed(missing_values)
    if data.untyped and any(spec.legacy for spec in table.binner.specs):
        words += _FILE_GAPS
    conventions = {"decimal": options.decimal, "date_format": options.date_format}
    return table.read_as(**conventions, missing_values=words), data


def score_file(
    model: VoteTable | str | os.PathLike[str],
    data: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    keep: Sequence[str] = (),
    reasons: int = 0,
    top: int | None = None,
    as_of: Any = None,
    check_feed: bool = True,
    allow_empty: bool = False,
    missing_values: Sequence[str] = (),
    options: ReadOptions | None = None,
    output_format: str | None = None,
    device: str = "cpu",
    n_jobs: int | None = None,
    progress: Progress | None = None,
) -> ScoreSummary:
    """Score a file into another, reading, scoring and writing at the same time.

    The output holds the kept columns, ``score``, ``decision`` and any reasons; with more than two
    classes, also ``score_<class>`` for each. On any failure an earlier output stays as it was.

    Parameters
    ----------
    model : VoteTable or path
    data, output : path
        ``-`` is standard input or output.
    keep : list of str
        Columns to pass through unchanged.
    reasons : int
        How many reasons to add.
    top : int, optional
        Write only this many rows, highest score first, ties in input order.
    as_of : str or date, optional
        The day from which dates are counted back, as in `VoteTable.as_of`.
    check_feed : bool, default=True
        Raise `BrokenFeedError` if there are no rows, if a feature is rescaled or is missing,
        unseen or zero far more than in training, or if most dates are past the training range.
    allow_empty : bool, default=False
        Let a file without rows pass that check.
    missing_values : list of str
        More words that mean missing in this file.
    options : ReadOptions, optional
    output_format : str, optional
        The output's format, where its name does not say.
    device : {"cpu", "cuda"}
    n_jobs : int, optional
    progress : callable, optional
        Called with the rows done and, if known, the total.
    """
    started = time.perf_counter()
    if top is not None and not (isinstance(top, Integral) and top > 0):
        raise ValueError(f"top must be a whole number of 1 or more, not {top!r}")
    if not (isinstance(reasons, Integral) and 0 <= reasons <= 100):
        raise ValueError(f"reasons must be a whole number up to 100, not {reasons!r}")
    format_to_write(output, output_format)
    refuse_overwrite(output, [data] if isinstance(model, VoteTable) else [data, model])
    keep = list(dict.fromkeys(listed(keep)))
    table = model if isinstance(model, VoteTable) else load(model)
    table, source = open_for(table, data, keep, options, missing_values, as_of)
    job = _Job(table, reasons, top, device)
    feed = job.feed
    parts = source.parts(table.feature_names, keep)
    shared = None if source.untyped else TextReader(table.binner.specs)  # else one for each file
    if len(source.files) == 1 and source.rows is None:  # one part: read it while it is scored
        results = ahead(job.results(ahead(next(parts)), shared, n_jobs))
    else:
        workers = min(thread_count(n_jobs) + 1, _MOST_READERS)
        runs = (job.results(part, shared, 1) for part in parts)
        results = in_order(runs, workers, 2 if keep else 8)
    with contextlib.closing(results), open_output(output, output_format) as write:
        for batch, glance in results:
            feed.add(glance)
            if job.calls:
                job.calls.add(batch)
            else:
                write(batch)
            if progress:
                progress(feed.rows, source.rows)
        if check_feed and not feed.rows and not allow_empty:
            raise BrokenFeedError(
                "the feed looks broken: it has no rows. If that is right, pass --allow-empty"
            )
        if check_feed and (problems := feed.problems()):
            raise BrokenFeedError(
                f"the feed looks broken: {'; '.join(problems[:10])}. To score it anyway, "
                "pass --no-feed-check"
            )
        if job.calls:
            best = job.calls.best()
            for batch in best.to_batches(1 << 16) or [pa.RecordBatch.from_pylist([], best.schema)]:
                write(batch)
    rows = feed.rows
    names = [feature.name for feature in table.features]
    missing, unseen = (feed.gaps.T / max(rows, 1)).tolist()
    return ScoreSummary(
        rows=rows,
        written=min(rows, top or rows),
        seconds=time.perf_counter() - started,
        missing=dict(zip(names, missing, strict=True)),
        unseen=dict(zip(names, unseen, strict=True)),
        notes=source.notes,
        positive=table.positive,
        late={name: count / max(rows, 1) for name, count in feed.late.items()},
    )


class _Job:
    """The middle stage, from batches of features to batches of output. Threads share it."""

    def __init__(self, table: VoteTable, reasons: int, top: int | None, device: str) -> None:
        self._engine = table.gpu_engine if on_gpu(device) else table.engine
        self._table = table
        self._reasons = reasons
        self.feed = Feed(table)
        self.calls = CallList(top) if top else None
        labels = [plain_label(label) for label in table.classes]
        is_mixed = len(set(map(type, labels))) > 1
        self._labels = pa.array(list(map(spell, labels)) if is_mixed else labels)

    def results(
        self, batches: Any, reader: TextReader | None, n_jobs: int | None
    ) -> Iterator[tuple[pa.RecordBatch, Glance]]:
        """Yield each batch's output (when ranking, its contenders), and a glance at its rows."""
        table = self._table
        logistic = table.link == "logistic"
        reader = reader or TextReader(table.binner.specs)
        with contextlib.closing(batches):
            for texts, kept in batches:
                features = reader.read(texts)
                scores = np.empty((len(texts), *table.base.shape * (len(table.base) > 1)))
                gaps = self._engine.score(features, scores, logistic, n_jobs, gaps=True)
                glance = self.feed.glance(features, sum(gaps))
                if self.calls:
                    chosen = self.calls.contenders(table.positive_scores(scores))
                    features = filter_rows(features, chosen)
                    kept = filter_rows(kept, chosen)
                    scores = scores[chosen]
                yield self._output(features, kept, scores, n_jobs), glance

    def _output(
        self, features: pa.RecordBatch, kept: pa.RecordBatch, scores: np.ndarray, n_jobs: int | None
    ) -> pa.RecordBatch:
        table = self._table
        decisions = pa.DictionaryArray.from_arrays(table.decide(scores), self._labels, safe=False)
        if not storage.is_text(decisions.type):
            decisions = decisions.dictionary_decode()
        added = {"score": pa.array(table.positive_scores(scores)), "decision": decisions}
        if scores.ndim == 2:
            for label, column in zip(table.classes, scores.T, strict=True):
                added[f"score_{spell(label)}"] = pa.array(column)
        if self._reasons:
            words = table.reasons(features, self._reasons, n_jobs=n_jobs)
            added |= dict(zip(words.column_names, words.columns, strict=True))
        if clash := [name for name in kept.schema.names if name in added]:
            raise ValueError(f"cannot keep {quote(clash)}: the output has a column of that name")
        arrays = []
        fields = []
        for name, array in [*zip(kept.schema.names, kept.columns, strict=True), *added.items()]:
            # A dictionary may change from batch to batch, which some output formats do not allow.
            if name not in added and pa.types.is_dictionary(array.type):
                array = array.cast(array.type.value_type)
            arrays.append(array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array)
            # A column that cannot be null is written faster.
            fields.append(pa.field(name, array.type, name not in ("score", "decision")))
        return pa.record_batch(arrays, pa.schema(fields))
