"""From sums of points to scores."""

import math

import numpy as np

from fastcmb.kernels.jit import inline, inner, kernel
from fastcmb.kernels.layout import GRID
from fastcmb.kernels.memory import Pointer, pointer

_LN2_HIGH, _LN2_LOW = 0.693145751953125, 1.42860682030941723212e-6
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


@inner
def write_scores(
    sums: Pointer, stride: int, rows: int, outputs: int, logistic: bool, out: Pointer
) -> None:
    """Write ``rows x outputs`` scores from sums on the grid, ``stride`` to a row."""
    if outputs == 1 and logistic:
        for i in range(rows):
            out[i] = 1.0 / (1.0 + exp(sums[i] * -GRID))
    elif outputs == 1:
        for i in range(rows):
            out[i] = sums[i] * GRID
    else:
        for i in range(rows):
            largest = sums[i * stride]
            for k in range(outputs):
                largest = sums[i * stride + k] if sums[i * stride + k] > largest else largest
            for k in range(outputs):
                out[i * outputs + k] = (sums[i * stride + k] - largest * logistic) * GRID
        if logistic:
            for i in range(rows * outputs):
                out[i] = exp(out[i])
            for i in range(0, rows * outputs, outputs):
                total = 0.0
                for k in range(i, i + outputs):
                    total += out[k]
                for k in range(i, i + outputs):
                    out[k] *= 1 / total


@kernel
def logistic_of(points: int) -> float:
    """Return the probability for one row's sum of points on the grid."""
    return 1.0 / (1.0 + exp(points * -GRID))


@kernel
def softmax_of(sums: int, outputs: int, out: int) -> None:
    """Write the class probabilities for one row's sums of points on the grid."""
    one = np.int64(1)
    write_scores(pointer(sums, np.int64), one, one, outputs, one > 0, pointer(out, np.float64))
