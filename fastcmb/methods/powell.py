"""A soft vote whose weights are found by Powell's method."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.validation import check_is_fitted

from fastcmb.columns.frames import Frame
from fastcmb.extras import need
from fastcmb.learners.base import check_range, estimator
from fastcmb.methods.balance import resample
from fastcmb.methods.base import Calibration, PreparedClassifier, log_odds
from fastcmb.methods.voting import fit_members, named_members, votes_of

_MOST_WEIGHT = 5


class _SteadyNeighbours(KNeighborsClassifier):
    """k-NN without ties in distance, which scikit-learn settles differently by batch size."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.n_neighbors: int = min(self.n_neighbors, len(X))
        return super().fit(X + np.random.default_rng(0).normal(0, 1e-4, X.shape), y)


@estimator
class PowellVotingClassifier(PreparedClassifier):
    """A soft vote, weighted to minimise the log loss of out-of-fold predictions.

    Parameters
    ----------
    estimators : list, optional
        Classifiers, or (name, classifier) pairs. Each gets standardised numbers and dummies.
        By default k-NN, CatBoost and a random forest, which need the ``ensemble`` extra.
        To tune members, search over lists of them: they have no nested parameters.
    method : {"powell", "nelder-mead"}, default="powell"
    resampling : {None, "undersample", "smote"}, default=None
        Applied to each member's training rows only.
    calibrate : bool, default=True
        After resampling, calibrate each member on its out-of-fold predictions.
    cv : int, default=3
    random_state : int, default=0
    ordinal, nominal, numeric, missing_values, exact_categories, decimal, date_format, n_jobs
        As in `CMBClassifier`.

    Attributes
    ----------
    weights_ : ndarray
        Each member's weight, from 0 to 5.
    estimators_ : dict
    out_of_fold_ : ndarray
        The ``members x rows x classes`` probabilities on which the weights were chosen.
    """

    estimators: Sequence[Any] | None = dataclasses.field(default=None, kw_only=False)
    method: str = "powell"
    resampling: str | None = None
    calibrate: bool = True
    cv: int = 3

    def _members(self, seed: int) -> dict[str, Any]:
        if self.estimators is not None:
            return named_members(self.estimators)
        boosted = need("catboost", "ensemble").CatBoostClassifier(
            300, random_seed=seed, verbose=0, allow_writing_files=False
        )
        return {
            "k-NN": _SteadyNeighbours(),
            "CatBoost": boosted,
            "random forest": RandomForestClassifier(n_jobs=1),
        }

    def _fit(self, frames: Sequence[Frame], truth: np.ndarray, seed: int) -> None:
        if self.method not in ("powell", "nelder-mead"):
            raise ValueError(f"method must be 'powell' or 'nelder-mead', not {self.method!r}")
        check_range("cv", self.cv, 2, 100)
        matrix = self._dummies(*frames)
        members = self._members(seed)
        count = len(self.classes_)
        if (fewest := np.bincount(truth).min()) < 2:
            raise ValueError(
                f"out-of-fold predictions need 2 rows of every class, but one has {fewest} sample"
            )

        def fitted(rows: np.ndarray | slice) -> dict[str, Any]:
            balanced = resample(matrix[rows], truth[rows], self.resampling, seed)
            return fit_members(members, *balanced, seed, self.n_jobs)

        held_out = np.empty((len(members), len(truth), count))
        folds = StratifiedKFold(min(self.cv, fewest), shuffle=True, random_state=seed)
        for train, test in folds.split(matrix, truth):
            held_out[:, test] = votes_of(fitted(train).values(), matrix[test], count)
        self._calibrations = []
        if self.resampling and self.calibrate:
            self._calibrations = [Calibration(log_odds(votes), truth) for votes in held_out]
        self.out_of_fold_ = self._calibrated(held_out)
        self.weights_ = best_weights(self.out_of_fold_, truth, self.method)
        self.estimators_ = fitted(slice(None))

    def _calibrated(self, votes: np.ndarray) -> np.ndarray:
        if not self._calibrations:
            return votes
        pairs = zip(self._calibrations, votes, strict=True)
        return np.array([calibration(log_odds(own)) for calibration, own in pairs])

    def _votes(self, frame: Frame) -> np.ndarray:
        votes = votes_of(self.estimators_.values(), self._dummies(frame), len(self.classes_))
        return self._calibrated(votes)

    def member_probabilities(self, X: Any) -> np.ndarray:
        """Return the ``members x rows x classes`` probabilities that the vote averages."""
        check_is_fitted(self)
        nothing = np.empty((len(self.estimators_), 0, len(self.classes_)))
        return np.concatenate([nothing, *map(self._votes, self._blocks(X))], axis=1)

    def _probabilities(self, frame: Frame) -> np.ndarray:
        return np.average(self._votes(frame), 0, self.weights_)


def best_weights(votes: np.ndarray, truth: np.ndarray, method: str) -> np.ndarray:
    """Return the weights, from 0 to 5, whose average of the votes has the least log loss."""
    right = votes[:, np.arange(len(truth)), truth]

    def loss(weights: np.ndarray) -> float:
        return -float(np.log(weights @ right / (weights.sum() + 1e-12) + 1e-12).mean())

    equal = np.ones(len(votes))
    bounds = [(0, _MOST_WEIGHT)] * len(votes)
    found = minimize(loss, equal, method=method, bounds=bounds, tol=1e-7).x
    return min([found, equal], key=loss)
