"""From sums of points to scores."""

import math

import numpy as np

from fastcmb.kernels.jit import inline, kernel, run_step, step
from fastcmb.kernels.layout import GRID
from fastcmb.kernels.memory import pointer

_LN2_HIGH = 0.693145751953125
_LN2_LOW = 1.42860682030941723212e-6
_SERIES = tuple(1 / math.factorial(k) for k in range(13, -1, -1))
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the low bits


@inline
def exp(x: float) -> float:
    """Return ``e**x`` for ``x`` clamped to 700 either way.

    Unlike the C library's, it vectorises, and a row gets the same bits in any lane.
    """
    x = x if x > -700.0 else -700.0
    x = x if x < 700.0 else 700.0
    shifted = x * 1.4426950408889634 + _ROUNDER
    twos = shifted - _ROUNDER
    rest = x - twos * _LN2_HIGH - twos * _LN2_LOW
    value = 0.0
    for coefficient in _SERIES:
        value = value * rest + coefficient
    return value * np.int64(np.float64(shifted).view(np.int64) + 1023 << 52).view(np.float64)


@step()
def identity(sums_at: int, rows: int, outputs: int, out_at: int) -> int:
    """Write ``rows x outputs`` sums on the grid as floats."""
    sums = pointer(sums_at, np.int64)
    out = pointer(out_at, np.float64)
    for i in range(rows * outputs):
        out[i] = sums[i] * GRID
    return 0


@inline
def _sigmoid(points: int) -> float:
    return 1.0 / (1.0 + exp(points * -GRID))


@step()
def sigmoid(sums_at: int, rows: int, _outputs: int, out_at: int) -> int:
    """Write the probabilities that have these log odds."""
    sums = pointer(sums_at, np.int64)
    out = pointer(out_at, np.float64)
    for i in range(rows):
        out[i] = _sigmoid(sums[i])
    return 0


@step()
def softmax(sums_at: int, rows: int, outputs: int, out_at: int) -> int:
    """Write each row's probability of each class."""
    sums = pointer(sums_at, np.int64)
    out = pointer(out_at, np.float64)
    for first in range(0, rows * outputs, outputs):
        largest = sums[first]
        for i in range(first, first + outputs):
            largest = sums[i] if sums[i] > largest else largest
        for i in range(first, first + outputs):
            out[i] = (sums[i] - largest) * GRID
    for i in range(rows * outputs):
        out[i] = exp(out[i])
    for first in range(0, rows * outputs, outputs):
        total = 0.0
        for i in range(first, first + outputs):
            total += out[i]
        for i in range(first, first + outputs):
            out[i] *= 1 / total
    return 0


def link_step(logistic: bool, outputs: int) -> int:
    """Return the address of the step that turns sums into scores."""
    return (identity if not logistic else sigmoid if outputs == 1 else softmax).address


def scores_of(sums: np.ndarray, logistic: bool) -> np.ndarray:
    """Return the scores for ``rows x outputs`` int64 sums, to the bit as the engine does."""
    out = np.empty(sums.shape)
    _apply(link_step(logistic, sums.shape[1]), np.ascontiguousarray(sums, np.int64), out)
    return out


@kernel
def _apply(link: int, sums: np.ndarray, out: np.ndarray) -> None:
    run_step(link, sums.ctypes.data, sums.shape[0], sums.shape[1], out.ctypes.data)


@kernel
def sigmoid_of(points: int) -> float:
    """Return the probability for one row's sum of points on the grid."""
    return _sigmoid(points)
