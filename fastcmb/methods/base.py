"""What the methods' estimators build on: from a raw table in, to calibrated probabilities out."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from fastcmb.columns import labels
from fastcmb.columns.frames import Frame, open_source
from fastcmb.learners.base import TableInput, by_class, estimator
from fastcmb.learners.dates import latest_for
from fastcmb.methods.preparation import Preparation
from fastcmb.statistics.inference import infer
from fastcmb.statistics.survey import batches_of, columns_of, labels_of, survey


@estimator
class Prepared(TableInput):
    """An estimator that works on a `Preparation` of its input."""

    random_state: Any = 0

    def _prepare(self, X: Any, y: Any) -> tuple[list[Frame], np.ndarray]:
        """Fit the preparation; return the features' frames, and each row's class position."""
        source, names = self._in_days(*self._open_training(X, y))
        options = self._options(names)
        batches = list(batches_of(source, names, y, None))
        summary = by_class(survey(batches, options, self.n_jobs))
        labels.require_two(summary.labels)
        findings = infer(summary, options)
        self.preparation_ = Preparation(summary, findings)
        if dated := self._dated:
            days = (own for own in findings.columns if own.spec.name in dated.specs)
            dated.latest.update({own.spec.name: latest_for(dated.day, own) for own in days})
        self.left_out_ = findings.left_out
        self.classes_ = labels.class_array(summary.labels, y)
        self._remember_columns(source, names)
        truth = labels_of(batches, summary.labels).astype(np.intp)
        return columns_of(batches, self.preparation_.names), truth

    def _blocks(self, X: Any, width: int = 0) -> Iterator[Frame]:
        """Yield `Preparation.blocks` of new rows, with their dates read as in the fit."""
        if self._dated:
            X = self._dated.on(self.as_of).source(open_source(X).called(self._dated.columns))
        return self.preparation_.blocks(X, width)

    def _values(self, *frames: Frame) -> np.ndarray:
        return self.preparation_.values(frames, self.n_jobs)

    def _seed(self) -> int:
        return int(check_random_state(self.random_state).randint(2**31 - 1))


class PreparedClassifier(ClassifierMixin, Prepared):
    """A classifier over prepared values. It scores in blocks, so its memory is bounded."""

    _block_width = 0

    def _fit(self, frames: Sequence[Frame], truth: np.ndarray, seed: int) -> None:
        raise NotImplementedError

    def _probabilities(self, frame: Frame) -> np.ndarray:
        raise NotImplementedError

    def _dummies(self, *frames: Frame) -> np.ndarray:
        return self.preparation_.dummies(self._values(*frames))

    def fit(self, X: Any, y: Any) -> Self:
        """Fit on a raw table; ``y`` is the labels, or the name of their column."""
        self._fit(*self._prepare(X, y), self._seed())
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each row's probability of each class, in the order of ``classes_``."""
        check_is_fitted(self)
        blocks = self._blocks(X, self._block_width)
        nothing = np.empty((0, len(self.classes_)))
        return np.concatenate([nothing, *map(self._probabilities, blocks)])

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's likeliest class."""
        likeliest = self.predict_proba(X).argmax(1)
        return self.classes_[likeliest]


class Calibration:
    """Turns scores into probabilities at the class balance of rows that the fit did not touch."""

    def __init__(self, scores: np.ndarray, truth: np.ndarray) -> None:
        self._model = LogisticRegression(C=10, max_iter=1000).fit(scores.astype(float), truth)

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """Return the probabilities."""
        return np.asarray(self._model.predict_proba(scores.astype(float)))


def log_odds(probabilities: np.ndarray) -> np.ndarray:
    """Return logarithms that suit `Calibration`, finite even for a certain vote."""
    return np.log(probabilities + 1e-3)
