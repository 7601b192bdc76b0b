"""What the table-writing estimators share: reading their input, and predicting from the table."""

import dataclasses
import os
import warnings
from collections.abc import Container, Mapping, Sequence
from numbers import Real
from typing import Any, TypeVar, cast, dataclass_transform

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.validation import check_is_fitted

from fastcmb.columns import labels
from fastcmb.columns.features import Feature
from fastcmb.columns.frames import Source, locate, open_source
from fastcmb.columns.options import FeatureOptions
from fastcmb.columns.spec import TIMESTAMP
from fastcmb.kernels.threads import check_n_jobs
from fastcmb.learners.dates import latest_for, with_late_bin
from fastcmb.statistics.dated import Dated
from fastcmb.statistics.inference import Findings
from fastcmb.statistics.profile import Scored, profile_of
from fastcmb.statistics.summary import Summary, combine
from fastcmb.table.parts import Term
from fastcmb.table.vote_table import VoteTable

Estimator = TypeVar("Estimator")

#: With this many rows for each class, one that has a single row is surely a stray.
_ROWS_A_CLASS = 15


def check_range(name: str, value: Any, low: float, high: float, optional: bool = False) -> None:
    """Refuse an argument that is not a number from ``low`` to ``high``."""
    is_inside = isinstance(value, Real) and low <= float(value) <= high
    if not is_inside and not (value is None and optional):
        raise ValueError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}")


@dataclass_transform(kw_only_default=True, eq_default=False)
def estimator(cls: type[Estimator]) -> type[Estimator]:
    """Give a class the ``__init__`` that scikit-learn expects, from its and its bases' fields."""
    return dataclasses.dataclass(kw_only=True, eq=False, repr=False)(cls)


@estimator
class TableInput(BaseEstimator):
    """An estimator that takes raw tables and the feature arguments, and remembers the columns."""

    ordinal: Mapping[Any, Sequence[Any]] | None = None
    nominal: Sequence[Any] | None = None
    numeric: Sequence[Any] | None = None
    missing_values: Sequence[Any] | Mapping[Any, Sequence[Any]] | None = None
    exact_categories: bool = False
    decimal: str | None = None
    date_format: str | None = None
    as_of: Any = None
    n_jobs: int | None = None

    #: It reads Arrow tables by the column rules, so it needs no table of the caller's own kind.
    reads_any_table = True
    _dated = cast(Any, None)  # a fit's `Dated`; without an annotation it is no parameter

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        return tags

    def _open_training(self, X: Any, y: Any, *weights: Any) -> tuple[Source, list[str]]:
        """Open training data; return it with the names of its feature columns."""
        check_n_jobs(self.n_jobs)
        if y is None:
            name = type(self).__name__
            raise ValueError(f"{name} requires y to be passed, but the target y is None")
        source = open_source(X)
        taken = [column for column in (y, *weights) if isinstance(column, str)]
        names = [name for name in source.names if name not in taken]
        locate(source.names, names)
        if not names:
            raise ValueError(
                f"Found array with 0 feature(s) (shape=({source.rows}, 0)) while a "
                "minimum of 1 is required."
            )
        return source, names

    def _in_days(self, source: Source, names: list[str]) -> tuple[Source, list[str]]:
        """Start a fit. With ``as_of``, return the training data with its dates as days."""
        self._dated = None
        if self.as_of is None:
            return source, names
        self._dated, source = Dated.of(self.as_of, source, names, FeatureOptions.of(self, names))
        return self._dated.source(source), self._dated.names

    def _options(self, names: Sequence[str]) -> FeatureOptions:
        """Return the feature arguments, for the columns that `_in_days` gave."""
        if self._dated is None:
            return FeatureOptions.of(self, names)
        return self._dated.options(FeatureOptions.of(self, self._dated.columns))

    def _remember_columns(self, source: Source, names: Sequence[str]) -> None:
        names = self._dated.columns if self._dated else names
        self.n_features_in_ = len(names)
        if source.named:
            self.feature_names_in_ = np.array(names, object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_


def with_threads(model: Any, count: int) -> Any:
    """Clone any estimator, held to ``count`` threads."""
    model = clone(model)
    values = model.get_params().values()
    inner = (own for own in values if hasattr(own, "get_params") and not isinstance(own, type))
    for part in (model, *inner):
        library = type(part).__module__.partition(".")[0]
        settings = part.get_params(deep=False)
        if library == "catboost":
            part.set_params(thread_count=count)
        elif "n_jobs" in settings and (settings["n_jobs"] is not None or library != "sklearn"):
            part.set_params(n_jobs=count)  # outside scikit-learn, None means every core
    return model


def by_class(summaries: Sequence[Summary]) -> Summary:
    """Merge summaries into one whose groups are the sorted classes."""
    if not summaries:
        raise ValueError("there are no rows to fit: X is empty, or every sample_weight is zero")
    masses: dict[Any, float] = {}
    for summary in summaries:
        for label, mass in zip(summary.labels, summary.masses.tolist(), strict=True):
            masses[label] = masses.get(label, 0.0) + mass
    classes = labels.classes_of(list(masses), list(masses.values()))
    by_key = {labels.label_key(label): label for label in classes}
    return combine(summaries, lambda label: by_key.get(labels.label_key(label)), classes)


def _with_stand_in(term: Term, j: int, feature: Feature, category: int) -> Term:
    """Give a feature's missing values the points of the category that they stand for."""
    if j not in term.features:
        return term
    groups = [group.copy() for group in term.groups]
    own = groups[term.features.index(j)]
    own[feature.missing_bin] = own[feature.bins_by_code[category]]
    return dataclasses.replace(term, groups=tuple(groups))


class TableClassifier(ClassifierMixin, TableInput):
    """A classifier whose fitted state is a `VoteTable`."""

    #: Once fitted, it has a ``table_``.
    writes_table = True

    _learner: str
    _link: str
    table_: VoteTable
    classes_: np.ndarray
    positive: Any
    threshold: float | None

    def __sklearn_is_fitted__(self) -> bool:
        return "table_" in vars(self)

    def _positive_of(self, summary: Summary) -> int:
        """Check the classes, and return the position of the positive one."""
        labels.require_two(summary.labels)
        check_range("threshold", self.threshold, 0, 1, optional=True)
        return labels.positive_index(summary.labels, summary.masses, self.positive)

    def _refuse_strays(self, summary: Summary, is_final: bool = True) -> None:
        """Never fit a class of one row silently: it is usually a note or a typing slip."""
        strays = [summary.labels[k] for k in np.flatnonzero(summary.counts == 1)]
        if not strays or len(summary.labels) < 2:
            return
        problem = f"the class {strays[0]!r} has just one row"
        is_large = summary.rows >= _ROWS_A_CLASS * len(summary.labels)
        if is_final and is_large and self.positive is None:
            raise ValueError(
                f"{problem}; remove that row if it is no customer's, or name the positive class "
                "to fit it anyway"
            )
        warnings.warn(problem, stacklevel=3)

    def _set_table(
        self,
        summary: Summary,
        findings: Findings,
        features: Sequence[Feature],
        terms: Sequence[Term],
        base: np.ndarray,
        y: Any,
        reweighting: np.ndarray | None = None,
        monotone: Container[str] = (),
        as_new: Scored | None = None,
    ) -> None:
        """Complete a learner's features and terms with their profile, as ``table_``."""
        by_name = {column.spec.name: column for column in findings.columns}
        columns = [by_name[feature.name] for feature in features]
        features = list(features)
        dated = self._dated
        for j, column in enumerate(columns):
            name = column.spec.name
            if dated and name in dated.specs:
                latest = latest_for(dated.day, column)
                features[j] = Feature(dated.specs[name], features[j].cuts, None, True, latest)
            elif column.spec.unit == TIMESTAMP:
                if dated:
                    raise ValueError(
                        f"{name!r} holds dates, but the stream's first rows do not show it"
                    )
                features[j], terms = with_late_bin(
                    features[j], j, column, terms, self._link, name in monotone
                )
            if column.stand_in is not None:
                terms = [_with_stand_in(term, j, features[j], column.stand_in) for term in terms]
        positive = self._positive_of(summary)
        profile = None
        if summary.samples:
            profile = profile_of(
                summary, columns, features, terms, base, self._link, positive, reweighting, as_new
            )
        target = y if isinstance(y, str) else getattr(y, "name", None)
        self.table_ = VoteTable(
            classes=tuple(summary.labels),
            positive=summary.labels[positive],
            base=base,
            features=tuple(features),
            terms=tuple(terms),
            threshold=self.threshold,
            columns=dated.columns if dated else tuple(summary.names),
            day=dated.day if dated and any(own.in_days for own in features) else None,
            left_out=findings.left_out,
            stray_words=findings.stray_words,
            profile=profile,
            target=target if isinstance(target, str) and target else None,
            link=self._link,
            learner=self._learner,
        )
        self.specs_ = findings.specs
        if dated:
            others = [spec for spec in findings.specs if spec.name not in dated.specs]
            self.specs_ = [*others, *dated.specs.values(), *filter(None, [dated.day.column])]
        self.classes_ = labels.class_array(summary.labels, y)

    def _score(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        device = getattr(self, "device", "cpu")
        scores = self.table_.score(X, device=device, n_jobs=self.n_jobs)
        return scores if isinstance(scores, np.ndarray) else scores.copy_to_host()

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each row's score for each class, in the order of ``classes_``."""
        return self.class_scores(self._score(X))

    def class_scores(self, scores: np.ndarray) -> np.ndarray:
        """Spread the table's scores over a column for each class."""
        if scores.ndim == 2:
            return scores
        positive = self.table_.classes.index(self.table_.positive)
        both = np.empty((2, len(scores)))
        both[positive] = scores
        np.subtract(1, scores, out=both[1 - positive])
        return both.T

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's class: the best scored, or the positive one above ``threshold``."""
        scores = self._score(X)
        return self.classes_.take(self.table_.decide(scores))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted table to a model file, which `fastcmb.load` reads."""
        check_is_fitted(self)
        self.table_.save(path)
