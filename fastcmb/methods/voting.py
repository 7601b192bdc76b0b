"""What the two soft votes share: their members."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from fastcmb.kernels.threads import thread_count
from fastcmb.learners.base import with_threads


def named_members(estimators: Sequence[Any]) -> dict[str, Any]:
    """Name estimators that are given alone or as (name, estimator) pairs."""
    pairs = [
        item if isinstance(item, tuple) else (f"{type(item).__name__.lower()}-{i}", item)
        for i, item in enumerate(estimators)
    ]
    members: dict[str, Any] = dict(pairs)
    if not members or len(members) < len(pairs):
        raise ValueError("estimators must be one or more classifiers with distinct names")
    for name, member in members.items():
        if not hasattr(member, "predict_proba"):
            raise TypeError(f"a soft vote needs predict_proba, which {name!r} lacks")
    return members


def fit_members(
    members: dict[str, Any], matrix: np.ndarray, truth: np.ndarray, seed: int, n_jobs: int | None
) -> dict[str, Any]:
    """Fit a copy of each member; it gets the seed unless it has its own."""
    fitted = {}
    for name, member in members.items():
        copy = with_threads(member, thread_count(n_jobs))
        unset = [key for key, value in copy.get_params().items() if value is None]
        seeds = {key: seed for key in unset if key.endswith("random_state")}
        fitted[name] = copy.set_params(**seeds).fit(matrix.astype(float), truth)
    return fitted


def votes_of(members: Iterable[Any], matrix: np.ndarray, n_classes: int) -> np.ndarray:
    """Return ``members x rows x classes`` probabilities, also of a class that a member missed."""
    votes = []
    for member in members:
        own = np.zeros((len(matrix), n_classes))
        rows = matrix.astype(float)  # in float32, batch size would show
        own[:, np.asarray(member.classes_, np.intp)] = member.predict_proba(rows)
        votes.append(own / own.sum(1, keepdims=True))
    return np.array(votes)
