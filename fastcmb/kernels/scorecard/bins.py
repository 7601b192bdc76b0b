"""Choose a feature's bins before the fit, and merge those that came out alike after it."""

import math

import numpy as np

from fastcmb.kernels.jit import inner, kernel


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
def choose_cuts(
    values: np.ndarray, weights: np.ndarray, cuts: np.ndarray, masses: np.ndarray, means: np.ndarray
) -> int:
    """Cut rising values into at most ``len(cuts)`` bins; return how many.

    Bins are narrower in the tails. A value that fills a bin, such as a sentinel, stands alone.
    Each bin gets its upper cut, its weight and its mean.
    """
    most = steps = len(cuts)
    total = 0.0
    for i in range(len(weights)):
        total += weights[i]
    while True:
        found = i = 0
        below = bar = mass = mean = 0.0
        while i < len(values) and found < most:
            if mass and (len(values) <= most or below >= bar or weights[i] * steps >= total):
                cuts[found] = _between(values[i - 1], values[i])
                found += 1
                mass = 0.0
            if not mass:  # equal steps in the arcsine of the share, whose variance is even
                angle = math.asin(math.sqrt(below / total)) + math.pi / 2 / steps
                bar = total * (math.sin(angle) * math.sin(angle) if angle < math.pi / 2 else 2)
            mass += weights[i]
            mean = mean * (1 - weights[i] / mass) + values[i] * (weights[i] / mass)
            below += weights[i]
            i += 1
            if found < most:
                masses[found] = mass
                means[found] = mean
        if found < most:
            return found + 1
        steps -= 4


@kernel
def merge_neighbours(
    points: np.ndarray, hessians: np.ndarray, tolerance: float, close: float, ends: np.ndarray
) -> None:
    """Merge runs of neighbouring points, cheapest first; the first of a run gets its level.

    Two runs merge if that costs less deviance than ``tolerance`` or they are ``close``.
    ``ends`` has where the run from each point ends, or 0 once that point is inside another.
    """
    while True:
        cheapest = -1
        least = np.inf
        i = 0
        while ends[i] < len(points):
            j = ends[i]
            gap = abs(points[i] - points[j])
            cost = gap * gap * hessians[i] * hessians[j] / (hessians[i] + hessians[j])
            if cost < least and (cost < tolerance or gap < close):
                cheapest = i
                least = cost
            i = j
        if cheapest < 0:
            return
        i = cheapest
        j = ends[i]
        hessians[i] += hessians[j]
        points[i] += (points[j] - points[i]) * hessians[j] / hessians[i]
        ends[i] = ends[j]
        ends[j] = 0
