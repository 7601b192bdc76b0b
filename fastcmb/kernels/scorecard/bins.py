"""Choose a feature's bins before the fit, and merge those that came out alike after it."""

import math

import numpy as np

from fastcmb.kernels.jit import inner, kernel
from fastcmb.kernels.memory import pointer


@inner
def _between(low: float, high: float) -> float:
    """Return a short decimal strictly between two values; between integers it ends in .5."""
    middle = low / 2 + high / 2
    if low == np.floor(low) and high == np.floor(high):
        cut = np.floor(middle) + 0.5
    else:
        digits = 1 - np.floor(math.log10(high / 2 - low / 2) + 0.7)
        cut = np.rint(middle * 10.0**digits) / 10.0**digits if digits > 0 else np.rint(middle)
    return cut if low < cut < high else middle if middle < high else low


@kernel
def choose_cuts(values_at: int, weights_at: int, count: int, most: int, out: int) -> int:
    """Cut sorted values into at most ``most`` bins; return how many.

    Bins are narrower in the tails. A value that fills a bin, such as a sentinel, stands alone.
    ``out`` gets each bin's upper cut, weight and mean.
    """
    values, weights, bins = (
        pointer(values_at, np.float64),
        pointer(weights_at, np.float64),
        pointer(out, np.float64),
    )
    total, distinct = 0.0, 0
    for i in range(count):
        total += weights[i]
        distinct += i == 0 or values[i] != values[i - 1]
    steps = most
    while True:
        found, start, below, bar, mass, mean = 0, 0, 0.0, 0.0, 0.0, 0.0
        while start < count and found < most:
            stop, run = start, 0.0
            while stop < count and values[stop] == values[start]:
                run += weights[stop]
                stop += 1
            if mass and (distinct <= most or below >= bar or run * steps >= total):
                bins[3 * found], bins[3 * found + 1], bins[3 * found + 2] = (
                    _between(values[start - 1], values[start]),
                    mass,
                    mean,
                )
                found, mass = found + 1, 0.0
            if not mass:  # equal steps in the arcsine of the share, whose variance is even
                angle = math.asin(math.sqrt(below / total)) + math.pi / 2 / steps
                bar = total * math.sin(angle) ** 2 if angle < math.pi / 2 else 2 * total
            mass += run
            mean = mean * (1 - run / mass) + values[start] * (run / mass)
            below, start = below + run, stop
        if found < most:
            bins[3 * found], bins[3 * found + 1], bins[3 * found + 2] = np.inf, mass, mean
            return found + 1
        steps -= 4


@kernel
def merge_neighbours(
    points_at: int, curves_at: int, count: int, tolerance: float, close: float, ends_at: int
) -> None:
    """Level runs of neighbouring points, cheapest first, in place.

    Two runs merge if that costs less deviance than ``tolerance`` or they are ``close``.
    ``ends`` is scratch, an int64 for each point.
    """
    points, curves, ends = (
        pointer(points_at, np.float64),
        pointer(curves_at, np.float64),
        pointer(ends_at, np.int64),
    )
    for i in range(count):
        ends[i] = i + 1
    while True:
        cheapest, least, i = -1, np.inf, 0
        while ends[i] < count:
            j = ends[i]
            gap = abs(points[i] - points[j])
            cost = gap * gap * curves[i] * curves[j] / (curves[i] + curves[j])
            if cost < least and (cost < tolerance or gap < close):
                cheapest, least = i, cost
            i = j
        if cheapest < 0:
            break
        i, j = cheapest, ends[cheapest]
        curves[i] += curves[j]
        points[i] += (points[j] - points[i]) * curves[j] / curves[i]
        ends[i] = ends[j]
    i = 0
    while i < count:
        for j in range(i + 1, ends[i]):
            points[j] = points[i]
        i = ends[i]
