"""Response encoding: each category becomes its class probabilities."""

from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import TargetEncoder
from sklearn.utils.validation import check_is_fitted

from fastcmb.columns.spelling import spell
from fastcmb.learners.base import check_range, estimator
from fastcmb.methods.base import Prepared
from fastcmb.methods.preparation import Preparation


class Responses:
    """Encodes a preparation's values; `cross_fitted` is for the rows that it was fitted on."""

    def __init__(
        self, preparation: Preparation, values: np.ndarray, truth: np.ndarray, n_classes: int
    ) -> None:
        self._preparation = preparation
        self._n_classes = n_classes
        self._encoders = []
        if preparation.categories:  # a class's probability is the smoothed mean of its indicator
            codes = values[:, preparation.categories]
            self._encoders = [
                TargetEncoder(target_type="continuous").fit(codes, 1.0 * (truth == k))
                for k in range(n_classes == 2, n_classes)
            ]

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Return the numbers with their gaps filled, then each category's class probabilities."""
        numbers = self._preparation.filled(values)
        codes = values[:, self._preparation.categories]
        if not codes.size:
            return np.hstack([numbers, np.zeros((len(codes), codes.shape[1] * self._n_classes))])
        by_class = [encoder.transform(codes) for encoder in self._encoders]
        if self._n_classes == 2:
            by_class.insert(0, 1 - by_class[0])
        shares = np.stack(by_class, -1)
        shares /= np.maximum(shares.sum(-1, keepdims=True), 1e-12)
        return np.hstack([numbers, shares.reshape(len(values), -1)])

    def cross_fitted(self, values: np.ndarray, truth: np.ndarray, cv: int, seed: int) -> np.ndarray:
        """Encode each training row by the other folds, so that no row sees its own label."""
        encoded = self(values)
        if self._encoders:
            count = max(min(cv, np.bincount(truth).max()), 2)
            folds = StratifiedKFold(count, shuffle=True, random_state=seed)
            for train, test in folds.split(values, truth):
                others = Responses(self._preparation, values[train], truth[train], self._n_classes)
                encoded[test] = others(values[test])
        return encoded


@estimator
class ResponseEncoder(TransformerMixin, Prepared):
    """Replace each category by its smoothed class probabilities, with scikit-learn's encoder.

    Numbers come first in the output, unchanged but for gaps, which get the training mean. Unseen
    categories get the class shares. `fit_transform` is cross-fitted, so it differs from `fit`
    followed by `transform`.

    Parameters
    ----------
    cv : int, default=5
    random_state : int, default=0
    ordinal, nominal, numeric, missing_values, exact_categories, decimal, date_format, n_jobs
        As in `CMBClassifier`.
    """

    cv: int = 5

    def _fit(self, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
        check_range("cv", self.cv, 2, 100)
        frames, truth = self._prepare(X, y)
        values = self._values(*frames)
        self._responses = Responses(self.preparation_, values, truth, len(self.classes_))
        return values, truth

    def fit(self, X: Any, y: Any) -> Self:
        """Learn each category's class probabilities."""
        self._fit(X, y)
        return self

    def fit_transform(self, X: Any, y: Any) -> np.ndarray:
        """Fit, and encode each row by the other folds."""
        values, truth = self._fit(X, y)
        return self._responses.cross_fitted(values, truth, self.cv, self._seed())

    def transform(self, X: Any) -> np.ndarray:
        """Encode new rows."""
        check_is_fitted(self)
        blocks = self._blocks(X)
        return self._responses(self._values(*blocks))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the output's columns."""
        check_is_fitted(self)
        names = self.preparation_.names
        out = [names[j] for j in self.preparation_.numbers]
        for j in self.preparation_.categories:
            out += [f"{names[j]}_{spell(label)}" for label in self.classes_]
        return np.array(out, object)
