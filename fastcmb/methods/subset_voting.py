"""The XmCNN paper's search over soft votes of its members."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.metrics import f1_score, log_loss

from fastcmb.columns.frames import Frame
from fastcmb.learners.base import check_range, estimator
from fastcmb.methods.balance import hold_out
from fastcmb.methods.base import PreparedClassifier
from fastcmb.methods.voting import fit_members, named_members, votes_of
from fastcmb.methods.xmcnn import paper_variants

_MOST_MEMBERS = 10


@estimator
class SubsetVotingClassifier(PreparedClassifier):
    """Try the plain average of every two or more members, and keep the best on validation rows.

    Parameters
    ----------
    estimators : list, optional
        Up to ten classifiers, or (name, classifier) pairs. By default the paper's five networks.
    scoring : {"f1", "log_loss"}, default="f1"
        Macro F1 is the paper's choice; log loss breaks its ties.
    validation_fraction : float, default=0.15
        The share of rows that no member is fitted on.
    random_state : int, default=0
    ordinal, nominal, numeric, missing_values, exact_categories, decimal, date_format, n_jobs
        As in `CMBClassifier`.

    Attributes
    ----------
    estimators_ : dict
        Every fitted member.
    chosen_ : tuple of str
    search_ : list of dict
        Each subset's validation figures, the best first.
    """

    estimators: Sequence[Any] | None = dataclasses.field(default=None, kw_only=False)
    scoring: str = "f1"
    validation_fraction: float = 0.15

    def _fit(self, frames: Sequence[Frame], truth: np.ndarray, seed: int) -> None:
        if self.estimators is None:
            members = paper_variants(random_state=seed)
        else:
            members = named_members(self.estimators)
        check_range("the number of estimators", len(members), 2, _MOST_MEMBERS)
        check_range("validation_fraction", self.validation_fraction, 0.01, 0.5)
        if self.scoring not in ("f1", "log_loss"):
            raise ValueError(f"scoring must be 'f1' or 'log_loss', not {self.scoring!r}")
        matrix = self._dummies(*frames)
        train, held = hold_out(truth, self.validation_fraction, seed)
        self.estimators_ = fit_members(members, matrix[train], truth[train], seed, self.n_jobs)
        stacked = votes_of(self.estimators_.values(), matrix[held], len(self.classes_))
        votes = dict(zip(members, stacked, strict=True))
        self.search_: list[dict[str, Any]] = []
        for size in range(2, len(members) + 1):
            for subset in itertools.combinations(members, size):
                average = np.mean([votes[name] for name in subset], 0)
                f1 = f1_score(truth[held], average.argmax(1), average="macro", zero_division=0)
                loss = log_loss(truth[held], average)
                self.search_.append({"members": subset, "f1": f1, "log_loss": loss})
        self.search_.sort(key=lambda row: row["log_loss"])
        if self.scoring == "f1":  # the sort is stable, so log loss breaks the ties
            self.search_.sort(key=lambda row: -row["f1"])
        self.chosen_ = self.search_[0]["members"]

    def _probabilities(self, frame: Frame) -> np.ndarray:
        chosen = [self.estimators_[name] for name in self.chosen_]
        return votes_of(chosen, self._dummies(frame), len(self.classes_)).mean(0)
