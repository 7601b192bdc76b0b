"""What the two soft votes share: their members."""

from collections.abc import Sequence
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
    if lacking := [
        name for name, member in members.items() if not hasattr(member, "predict_proba")
    ]:
        raise TypeError(f"a soft vote needs predict_proba, which {lacking[0]!r} lacks")
    return members


def fit_member(
    member: Any, matrix: np.ndarray, truth: np.ndarray, seed: int, n_jobs: int | None
) -> Any:
    """Fit a copy of a member; it gets the seed unless it has its own."""
    member = with_threads(member, thread_count(n_jobs))
    unseeded = [
        key
        for key, value in member.get_params().items()
        if key.endswith("random_state") and value is None
    ]
    return member.set_params(**dict.fromkeys(unseeded, seed)).fit(matrix.astype(float), truth)


def probabilities_of(member: Any, matrix: np.ndarray, n_classes: int) -> np.ndarray:
    """Return a column for every class, also one that the member's training rows lacked."""
    out = np.zeros((len(matrix), n_classes))
    out[:, np.asarray(member.classes_, np.intp)] = member.predict_proba(
        matrix.astype(float)
    )  # in float32, batch size would show
    return out / out.sum(1, keepdims=True)
