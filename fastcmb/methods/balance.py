"""Hold rows out, and resample them, class by class."""

import numpy as np

from fastcmb.extras import need


def hold_out(truth: np.ndarray, share: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Split rows class by class. Each side gets some of every class."""
    random = np.random.default_rng(seed)
    kept = []
    held = []
    for k in np.unique(truth):
        rows = random.permutation(np.flatnonzero(truth == k))
        if len(rows) < 2:
            raise ValueError("a class has too few rows to hold some out: 1 sample is left to split")
        cut = min(max(round(share * len(rows)), 1), len(rows) - 1)
        kept.append(rows[cut:])
        held.append(rows[:cut])
    return np.sort(np.concatenate(kept)), np.sort(np.concatenate(held))


def resample(
    matrix: np.ndarray, truth: np.ndarray, how: str | None, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Balance training rows by undersampling or SMOTE; None leaves them as they are."""
    if how is None:
        return matrix, truth
    if how == "undersample":
        sampler = need("imblearn.under_sampling", "ensemble").RandomUnderSampler
        return sampler(random_state=seed).fit_resample(matrix, truth)
    if how != "smote":
        raise ValueError(f"resampling must be None, 'undersample' or 'smote', not {how!r}")
    neighbours = min(5, np.unique(truth, return_counts=True)[1].min() - 1)
    if not neighbours:
        raise ValueError("SMOTE needs two training rows of every class")
    sampler = need("imblearn.over_sampling", "ensemble").SMOTE
    return sampler(random_state=seed, k_neighbors=neighbours).fit_resample(matrix, truth)
