"""Bootstrap stacking over response-encoded features."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from fastcmb.columns.frames import Frame
from fastcmb.kernels import threads
from fastcmb.learners.base import estimator
from fastcmb.methods.balance import hold_out
from fastcmb.methods.base import PreparedClassifier
from fastcmb.methods.response_encoding import Responses

_STRENGTHS = (0.001, 0.01, 0.1, 1, 10)
_LARGEST = float(np.finfo(np.float32).max)


@estimator
class BootstrapStackingClassifier(PreparedClassifier):
    """Trees on bootstrap samples of one half of the rows, and a logistic model on the other half.

    Parameters
    ----------
    n_estimators : int, default=200
    min_samples_leaf : int or float, default=0.002
        The smallest leaf, as a count or as a share of the trees' half.
    random_state : int, default=0
    ordinal, nominal, numeric, missing_values, exact_categories, decimal, date_format, n_jobs
        As in `CMBClassifier`.

    Attributes
    ----------
    estimators_ : list of DecisionTreeClassifier
    final_estimator_ : LogisticRegression
        Its regularisation is chosen on a quarter of its own half.
    """

    n_estimators: int = 200
    min_samples_leaf: float = 0.002

    @property
    def _block_width(self) -> int:  # type: ignore[override]
        return self.n_estimators * (len(self.classes_) - 1)

    def _fit(self, frames: Sequence[Frame], truth: np.ndarray, seed: int) -> None:
        values = self._values(*frames)
        first, second = hold_out(truth, 0.5, seed)
        n_classes = len(self.classes_)
        self._responses = Responses(self.preparation_, values[first], truth[first], n_classes)
        # A forest that considers every feature at each split is plain bagging.
        forest = RandomForestClassifier(
            self.n_estimators,
            max_features=None,
            min_samples_leaf=self.min_samples_leaf,
            random_state=seed,
            n_jobs=threads.thread_count(self.n_jobs),
        )
        encoded = self._responses.cross_fitted(values[first], truth[first], 5, seed)
        self.estimators_ = forest.fit(_for_trees(encoded), truth[first]).estimators_
        votes = self._votes(values[second])
        truth = truth[second]

        def loss(strength: float) -> float:
            train, held = hold_out(truth, 0.25, seed)
            model = LogisticRegression(C=strength, max_iter=1000).fit(votes[train], truth[train])
            return log_loss(truth[held], model.predict_proba(votes[held]))

        strength = min(_STRENGTHS, key=loss) if np.bincount(truth).min() > 1 else _STRENGTHS[2]
        self.final_estimator_ = LogisticRegression(C=strength, max_iter=1000).fit(votes, truth)

    def _votes(self, values: np.ndarray) -> np.ndarray:
        matrix = _for_trees(self._responses(values))
        workers = threads.thread_count(self.n_jobs) if len(matrix) > 1000 else 1

        def vote(tree: Any) -> np.ndarray:
            return tree.predict_proba(matrix, check_input=False)[:, 1:]

        return np.hstack(threads.run(vote, self.estimators_, workers))

    def _probabilities(self, frame: Frame) -> np.ndarray:
        return self.final_estimator_.predict_proba(self._votes(self._values(frame)))


def _for_trees(matrix: np.ndarray) -> np.ndarray:
    if not matrix.shape[1]:
        return np.zeros((len(matrix), 1), np.float32)
    return np.ascontiguousarray(matrix.clip(-_LARGEST, _LARGEST), np.float32)
