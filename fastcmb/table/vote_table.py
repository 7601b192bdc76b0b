"""The table that every learner writes and one engine scores."""

import dataclasses
import functools
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from numbers import Integral
from types import MappingProxyType
from typing import Any

import numpy as np
import pyarrow as pa

from fastcmb.columns.binner import Binner
from fastcmb.columns.days import Day, date_in
from fastcmb.columns.features import Feature
from fastcmb.columns.frames import locate, open_source
from fastcmb.columns.labels import find_class
from fastcmb.columns.options import listed
from fastcmb.columns.spec import TIMESTAMP, ColumnSpec, require
from fastcmb.columns.spelling import spell_cell
from fastcmb.kernels.threads import check_n_jobs
from fastcmb.table import drift, importance, listing, model_file, sql
from fastcmb.table.engine import Engine
from fastcmb.table.explanation import Explainer, Reasoner
from fastcmb.table.gpu import on_gpu
from fastcmb.table.layout import Layout, for_scoring
from fastcmb.table.one_row import RowScorer
from fastcmb.table.parts import Profile, Term, check_terms, on_grid


@dataclass(frozen=True, eq=False, repr=False)
class VoteTable:
    """An immutable model: each value falls in a bin, and a row's score is the sum of its points.

    Get one from a fitted estimator's ``table_`` or from `load`. Threads may share it.

    Attributes
    ----------
    classes : tuple
        The labels, sorted.
    positive : object
        The label that a two-class table scores.
    link : {"identity", "logistic"}
        Whether a score is the sum itself (a vote share) or the probability with those log odds.
    base : ndarray
        The points that every row starts with: one number for two classes, else one a class.
    features : tuple of Feature
    terms : tuple of Term
    threshold : float or None
        A row is positive when its score is above this. None decides for the highest score.
    columns : tuple of str
        Every input column of the fit, in order. A matrix is matched to them by position.
    left_out : mapping
        Why each of those columns that is not a feature was left out.
    stray_words : mapping
        The words found among a column's numbers, which count as missing.
    profile : Profile or None
        The training rows by bin, for reasons and drift.
    learner : str
    target : str or None
        The name of the label column, where it had one.
    day : Day or None
        What dates are counted back from, if the fit had ``as_of``.
    """

    classes: tuple[Any, ...]
    positive: Any
    link: str
    base: np.ndarray
    features: tuple[Feature, ...]
    terms: tuple[Term, ...]
    threshold: float | None = None
    columns: tuple[str, ...] = ()
    left_out: Mapping[str, str] = field(default_factory=dict)
    stray_words: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    profile: Profile | None = None
    learner: str = ""
    target: str | None = None
    day: Day | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "base", on_grid(self.base))
        for name in ("left_out", "stray_words"):
            object.__setattr__(self, name, MappingProxyType(dict(getattr(self, name))))
        object.__setattr__(self, "columns", self.binner.columns)
        count = len(self.classes)
        require(len(set(self.classes)) == count >= 2, "a table needs two or more distinct classes")
        require(self.positive in self.classes, "the positive class is not one of the classes")
        require(self.link in ("identity", "logistic"), f"unknown link {self.link!r}")
        outputs = 1 if count == 2 else count
        require(self.base.shape == (outputs,), "the base does not match the classes")
        if (threshold := self.threshold) is not None:
            require(count == 2, "a threshold needs exactly two classes")
            require(0 <= threshold <= 1, f"the threshold must be from 0 to 1, not {threshold}")
        check_terms(self.terms, self.features, self.base)
        if self.profile is not None:
            self.profile.check(self.features, self.terms, count)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the fields alone; the engine holds addresses that mean nothing elsewhere."""
        values = (getattr(self, item.name) for item in dataclasses.fields(self))
        return VoteTable, tuple(dict(v) if isinstance(v, Mapping) else v for v in values)

    def __repr__(self) -> str:
        return (
            f"<VoteTable from {self.learner or 'no learner'}: {len(self.features)} features, "
            f"{len(self.terms)} terms, positive class {self.positive!r}>"
        )

    def __str__(self) -> str:
        return listing.for_terminal(self)

    def _repr_html_(self) -> str:
        return listing.for_notebook(self)

    @property
    def feature_names(self) -> list[str]:
        """The columns that scoring needs."""
        return list(self.binner.names)

    @functools.cached_property
    def binner(self) -> Binner:
        """What reads the features' columns, and puts them in their bins."""
        return Binner(self.features, self.columns, self.day)

    @functools.cached_property
    def _layout(self) -> Layout:
        return for_scoring(self.binner, self.terms, self.base)

    @functools.cached_property
    def engine(self) -> Engine:
        """The table laid out for the kernels."""
        return Engine(self.binner, self._layout)

    @functools.cached_property
    def gpu_engine(self) -> Any:
        """The same layout on the GPU."""
        on_gpu("cuda")
        from fastcmb.table.gpu.engine import GpuEngine

        return GpuEngine(self.binner, self._layout)

    @functools.cached_property
    def _row_scorer(self) -> RowScorer:
        return RowScorer(self.binner, self._layout, self.link == "logistic")

    @functools.cached_property
    def _explainers(self) -> dict[tuple[Any, int], Any]:
        return {}

    def replace(self, **changes: Any) -> "VoteTable":
        """Return a copy with some attributes changed, such as ``threshold``."""
        return dataclasses.replace(self, **changes)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the table as JSON. The file appears whole or not at all."""
        model_file.write(self, path)

    def as_of(self, day: Any) -> "VoteTable":
        """Return the table for another day: a date, ISO text, ``"today"``, or a column's name."""
        date = None if isinstance(day, str) and day in self.columns else date_in(day)
        if self.day is None:
            if dates := [own.name for own in self.features if own.spec.unit == TIMESTAMP]:
                raise ValueError(
                    f"the fit had no as_of, so {dates[0]!r} is calendar time on any day"
                )
            return self
        if date:
            return self.replace(day=Day(date=date))
        like = self.day.column or next(own.spec for own in self.features if own.in_days)
        columns = tuple(dict.fromkeys((*self.columns, day)))
        return self.replace(day=Day(dataclasses.replace(like, name=day)), columns=columns)

    def read_as(
        self,
        *,
        decimal: str | None = None,
        date_format: str | None = None,
        missing_values: Any = (),
    ) -> "VoteTable":
        """Return a copy for data whose text has other conventions, or more missing values."""
        words = tuple(map(spell_cell, listed(missing_values)))

        def changed(spec: ColumnSpec) -> ColumnSpec:
            if spec.categories is not None:  # a known category stays one
                new = [word for word in words if spec.code_of(word) > len(spec.categories)]
                return dataclasses.replace(spec, missing=(*spec.missing, *new))
            changes: dict[str, Any] = {"missing": tuple(dict.fromkeys((*spec.missing, *words)))}
            if decimal and not spec.unit:
                changes["decimal"] = decimal
            if date_format and spec.unit == TIMESTAMP:
                changes["date_format"] = date_format
            return dataclasses.replace(spec, **changes)

        is_changed = decimal or date_format or words
        return self.with_specs(map(changed, self.binner.specs)) if is_changed else self

    def with_specs(self, specs: Iterable[ColumnSpec]) -> "VoteTable":
        """Return a copy that reads the features which these specs name as they say."""
        named = {spec.name: spec for spec in specs}
        features = (dataclasses.replace(f, spec=named.get(f.name, f.spec)) for f in self.features)
        day = self.day
        if day and day.column:
            day = Day(named.get(day.column.name, day.column))
        return self.replace(features=tuple(features), day=day)

    def score(
        self, X: Any, out: Any = None, device: str = "cpu", *, n_jobs: int | None = None
    ) -> np.ndarray:
        """Score every row.

        Parameters
        ----------
        X : table
            Arrow, pandas, Polars, NumPy, a dict of columns, or a stream of record batches.
        out : ndarray, optional
            A contiguous float64 array of the result's shape, to fill and return.
        device : {"cpu", "cuda"}
            On "cuda", ``X`` may also be a dict of device columns, and the result stays there.
        n_jobs : int, optional
            The number of threads; by default, as many as the process may use.

        Returns
        -------
        ndarray of float64
            The positive class's score, ``(rows,)``, or ``(rows, classes)`` for more than two.
        """
        return self._run(X, out, device, n_jobs, self.link == "logistic")

    def raw_score(
        self, X: Any, out: Any = None, device: str = "cpu", *, n_jobs: int | None = None
    ) -> np.ndarray:
        """Return each row's sum of points, before the link; the arguments are those of `score`."""
        return self._run(X, out, device, n_jobs, False)

    def score_one(self, record: Mapping[str, Any]) -> float | np.ndarray:
        """Score one record, a mapping from column name to value, exactly as `score` would."""
        try:
            score = self._row_scorer.score(record)
        except KeyError:
            self.binner.check_day(list(record.keys()))
            locate(list(record.keys()), self.feature_names)
            raise
        if score is None:
            score = self.score(
                {name: [record[name]] for name in self.feature_names if name in record}
            )[0]
            return score if len(self.base) > 1 else float(score)
        return score

    def explain(
        self, X: Any, by: str = "term", *, label: Any = None, n_jobs: int | None = None
    ) -> pa.Table:
        """Return a column of points for each term, and ``base``; they sum to the raw score.

        With ``by="feature"`` there is a column for each feature instead, which has its shares of
        its terms' points, and ``base`` is the training rows' mean.
        With more than two classes, the points are those of ``label`` (default: the positive one).
        """
        require(by in ("term", "feature"), f'by must be "term" or "feature", not {by!r}')
        k = self.output_of(label)
        if (by, k) not in self._explainers:
            build = Explainer.by_term if by == "term" else Explainer.by_feature
            self._explainers[by, k] = build(self, k)
        return self._explainers[by, k].explain(self.binner.frames(X)[0], n_jobs)

    def importances(self, *, label: Any = None) -> pa.Table:
        """Return a row for each ``feature``, the most important first.

        Its ``importance`` is the mean size of its column of ``explain(by="feature")`` over the
        training rows. Its ``information_value`` says how well its bins alone part the classes.
        ``label`` is as in `explain`.
        """
        return importance.importances(self, self._need_profile(), self.output_of(label))

    def reasons(
        self, X: Any, top: int = 3, *, label: Any = None, n_jobs: int | None = None
    ) -> pa.Table:
        """Name the terms that raised each row's score most above the training average.

        Returns the dictionary columns ``reason_1`` to ``reason_<top>``, with entries such as
        ``"poutcome = success"``. A row with fewer has nulls. ``label`` is as in `explain`.
        """
        is_count = isinstance(top, Integral) and 1 <= top <= 100
        require(is_count, f"top must be a whole number from 1 to 100, not {top!r}")
        k = self.output_of(label)
        if (Reasoner, k) not in self._explainers:
            points = [term.points[..., k] for term in self.terms]
            if len(self.base) > 1 and self.link == "logistic":  # only the lead over others counts
                points = [term.points[..., k] - term.points.mean(-1) for term in self.terms]
            reasoner = Reasoner(self.binner, self.terms, points, self._need_profile())
            self._explainers[Reasoner, k] = reasoner
        return self._explainers[Reasoner, k].reasons(self.binner.frames(X)[0], int(top), n_jobs)

    def drift(self, X: Any, *, n_jobs: int | None = None) -> pa.Table:
        """Compare rows with the training rows.

        Returns a row for each feature and one for ``"(score)"``, with the population stability
        index ``psi`` and the shares ``missing``, ``training_missing`` and ``unseen``.
        """
        return drift.measure(self, self._need_profile(), self.binner.frames(X)[0], n_jobs)

    def to_sql(self, dialect: str = "duckdb", *, label: Any = None) -> str:
        """Write the score as one SQL expression over the feature columns.

        ``dialect`` is duckdb, postgresql, sqlite or spark. ``label`` is as in `explain`.
        """
        return sql.expression(self, dialect, self.output_of(label))

    def _need_profile(self) -> Profile:
        if self.profile is None:
            raise ValueError("this table has no training profile")
        return self.profile

    def output_of(self, label: Any = None) -> int:
        """Return which of the table's outputs scores a class (default: the positive one)."""
        positive = self.classes.index(self.positive)
        index = positive if label is None else find_class(self.classes, label)
        if index is None or (len(self.base) == 1 and index != positive):
            raise ValueError(f"the table does not score the class {label!r}")
        return index if len(self.base) > 1 else 0

    def positive_scores(self, scores: np.ndarray) -> np.ndarray:
        """Return the positive class's column of what `score` returned."""
        return scores if scores.ndim == 1 else scores[:, self.output_of()]

    def decide(self, scores: np.ndarray) -> np.ndarray:
        """Return the position in ``classes`` that each score decides for; ties go to the first."""
        scores = np.asarray(scores)
        if scores.shape[1:] != self.base.shape * (len(self.base) > 1) or not scores.ndim:
            raise ValueError(f"decide takes what score returns, not the shape {scores.shape}")
        if scores.ndim == 2:
            return scores.argmax(1)
        first_is_positive = self.positive == self.classes[0]
        if self.threshold is None:
            return (scores < 0.5 if first_is_positive else scores > 0.5).view(np.int8)
        return ((scores > self.threshold) != first_is_positive).view(np.int8)

    def _run(self, X: Any, out: Any, device: str, n_jobs: int | None, logistic: bool) -> np.ndarray:
        check_n_jobs(n_jobs)
        is_gpu = device != "cpu" and on_gpu(device)
        engine: Any = self.gpu_engine if is_gpu else self.engine
        if is_gpu and (X := open_source(X)).on_device:
            return engine.score_in_place(*self.binner.frames(X, True), out, logistic)
        frames, rows = self.binner.frames(X)
        tail = () if len(self.base) == 1 else self.base.shape
        if out is None and rows is None:
            parts = [np.empty((0, *tail))]
            for frame in frames:
                parts.append(np.empty((frame.num_rows, *tail)))
                engine.score(frame, parts[-1], logistic, n_jobs)
            return np.concatenate(parts)
        if out is None:
            out = np.empty((rows, *tail))
        else:
            _check_out(out, (len(out) if rows is None else rows, *tail))
        if isinstance(frames, list) and len(frames) == 1:
            engine.score(frames[0], out, logistic, n_jobs)
            return out
        done = 0
        for frame in frames:
            stop = done + frame.num_rows
            require(stop <= len(out), f"out has {len(out):,} rows, but the stream has more")
            engine.score(frame, out[done:stop], logistic, n_jobs)
            done = stop
        require(done == len(out), f"out has {len(out):,} rows, but the stream has {done:,}")
        return out


def _check_out(out: Any, shape: tuple[int, ...]) -> None:
    is_array = isinstance(out, np.ndarray) and out.dtype == np.float64
    if not (is_array and out.shape == shape and out.flags.carray):
        raise ValueError(f"out must be a writable, contiguous float64 array of shape {shape}")


def load(path: str | os.PathLike[str]) -> VoteTable:
    """Read a model file. It runs no code; a damaged or newer file raises ``ValueError``."""
    return model_file.read(path, VoteTable)
