"""Weighted `MOMENTS` of numbers by group of rows: forming them, and pooling them."""

from typing import Any

import numpy as np

from fastcmb.kernels.layout import MOMENTS


def of_values(
    values: np.ndarray, weights: np.ndarray, starts: np.ndarray | None = None
) -> np.ndarray:
    """Return ``runs x groups`` moments of the finite values, which have a weight in each group.

    A run begins at each of ``starts``; by default the values are one run.
    """
    weights = np.where(np.isfinite(values), weights.T, 0)
    singles = dict.fromkeys(("origin", "low", "high"), np.nan_to_num(values))
    parts = {**singles, "weight": weights, "first": 0, "second": 0, "varied": 0}
    return _sum_runs(parts, starts).T.copy()


def pool(moments: np.ndarray, targets: np.ndarray, n_targets: int) -> np.ndarray:
    """Pool ``columns x groups`` moments, each group into its target; the target -1 drops it."""
    empty = np.zeros((len(moments), n_targets), MOMENTS)  # so that no target's run is empty
    targets = np.append(targets, np.arange(n_targets))
    order = np.argsort(targets, kind="stable")[np.count_nonzero(targets < 0) :]
    ranked = _words(side_by_side([moments, empty])).take(order, 1).view(MOMENTS)[..., 0]
    return _sum_runs(ranked, np.searchsorted(targets[order], np.arange(n_targets)))


def _words(moments: np.ndarray) -> np.ndarray:
    """View records as plain words, which NumPy copies many times faster."""
    return np.ascontiguousarray(moments)[..., None].view(np.int64)


def side_by_side(parts: list[np.ndarray]) -> np.ndarray:
    """Join moments of the same columns, the groups of each in turn."""
    return np.concatenate(list(map(_words, parts)), 1).view(MOMENTS)[..., 0]


def stacked(rows: list[np.ndarray]) -> np.ndarray:
    """Stack the moments of single columns."""
    joined = bytearray(b"".join(row.tobytes() for row in rows))
    return np.frombuffer(joined, MOMENTS).reshape(len(rows), -1)


def overall(moments: np.ndarray) -> np.ndarray:
    """Pool ``columns x groups`` moments over the groups."""
    return _sum_runs(moments, None)[:, 0]


def _sum_runs(parts: Any, starts: np.ndarray | None) -> np.ndarray:
    """Pool runs of records, or of their fields by name, about the lowest value of each run."""
    weight = np.asarray(parts["weight"])
    starts = np.zeros(1, np.intp) if starts is None else starts
    run = np.searchsorted(starts, np.arange(weight.shape[1]), "right") - 1
    seen = weight > 0
    out = np.zeros((len(weight), len(starts)), MOMENTS)
    out["low"] = low = np.minimum.reduceat(np.where(seen, parts["low"], np.inf), starts, 1)
    out["high"] = high = np.maximum.reduceat(np.where(seen, parts["high"], -np.inf), starts, 1)
    out["origin"] = origin = np.where(low <= high, low, 0)
    low = low.take(run, 1)
    high = high.take(run, 1)
    varied = parts["varied"] != 0
    for end in (parts["low"], parts["high"]):
        varied = varied | (low < end) & (end < high)
    out["varied"] = np.logical_or.reduceat(seen & varied, starts, 1)
    with np.errstate(over="ignore", invalid="ignore"):  # whoever needs the squares refuses these
        shift = np.where(seen, parts["origin"] - origin.take(run, 1), 0)
        first = parts["first"] + weight * shift
        second = parts["second"] + shift * (parts["first"] + first)
        for name, values in (("weight", weight), ("first", first), ("second", second)):
            out[name] = np.add.reduceat(values, starts, 1)
    return out
