"""Weighted moments of numbers and weights of categories, by group of rows, and how they merge."""

import numpy as np

from fastcmb.kernels.jit import inline, kernel
from fastcmb.kernels.layout import widened
from fastcmb.kernels.memory import Record, layout

#: The finite values of one column in one group. ``first`` and ``second`` are the weighted sums
#: of ``x - origin`` and of its square; the origin is an observed value, so they do not cancel.
#: ``varied`` is nonzero if some value lies strictly between ``low`` and ``high``.
MOMENTS = layout("varied", "weight origin first second low high")

_widened = inline(widened)


@inline
def widen(moments: Record, low: float, high: float) -> None:
    """Extend the range of values to ``low`` and ``high``."""
    moments.low, moments.high, inside = _widened(moments.low, moments.high, low, high)
    moments.varied |= inside


@inline
def add_value(moments: Record, value: float, weight: float) -> None:
    """Add one finite value."""
    if moments.weight == 0:
        moments.origin = moments.low = moments.high = value
    elif (value < moments.low) | (value > moments.high) | (moments.varied == 0):
        widen(moments, value, value)
    step = value - moments.origin
    moments.weight += weight
    moments.first += weight * step
    moments.second += weight * step * step


@kernel
def add_values(out: np.ndarray, values: np.ndarray, weights: np.ndarray) -> None:
    """Add the finite values, which have ``values x groups`` weights, to each group's `MOMENTS`."""
    for i in range(len(values)):
        for group in range(len(out)):
            if weights[i, group] > 0 and values[i] - values[i] == 0:
                add_value(out[group], values[i], weights[i, group])


@kernel
def add_moments(out: np.ndarray, source: np.ndarray, groups: np.ndarray) -> None:
    """Pool ``source[j, g]`` into ``out[j, groups[g]]``; the group -1 is dropped."""
    for j in range(len(source)):
        for g in range(len(groups)):
            more = source[j, g]
            if groups[g] < 0 or more.weight == 0:
                continue
            pooled = out[j, groups[g]]
            if pooled.weight == 0:
                pooled.origin, pooled.low, pooled.high = more.origin, more.low, more.high
            widen(pooled, more.low, more.high)
            shift = more.origin - pooled.origin
            pooled.varied |= more.varied
            pooled.weight += more.weight
            pooled.first += more.first + more.weight * shift
            pooled.second += more.second + shift * (2 * more.first + more.weight * shift)


@kernel
def add_weights(out: np.ndarray, source: np.ndarray, rows: np.ndarray, groups: np.ndarray) -> None:
    """Add ``source[i, g]`` to ``out[rows[i], groups[g]]``; the row or group -1 is dropped."""
    for i in range(len(rows)):
        for g in range(len(groups)):
            if rows[i] >= 0 and groups[g] >= 0:
                out[rows[i], groups[g]] += source[i, g]


def overall(moments: np.ndarray) -> np.ndarray:
    """Pool ``columns x groups`` `MOMENTS` over the groups."""
    pooled = np.zeros((len(moments), 1), MOMENTS)
    add_moments(pooled, moments, np.zeros(moments.shape[1], np.intp))
    return pooled[:, 0]
