"""Choose a feature's bins before the fit, and merge those that came out alike after it."""

import math

import numpy as np

from fastcmb.kernels.jit import inner, kernel

_JUMP = 7  # times the odds
_WIDEST = 64  # cells on either side of a jump
_FEWEST = 28  # rows there; fewer cannot show one beyond doubt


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
def find_cells(
    values: np.ndarray, ends: np.ndarray, steps: np.ndarray, stops: np.ndarray, spans: np.ndarray
) -> int:
    """Cut a column into fine cells; return how many.

    Each class's values are in order, from ``stops[0]`` to ``ends``. Cell ``i`` has those from
    ``stops[i]`` to ``stops[i + 1]``, and ``spans[i]`` is its lowest and highest. A class takes
    about its ``steps`` in cells, shorter in its tails; a common value gets a cell of its own.
    """
    for cell in range(len(spans)):
        low = limit = np.inf
        is_common = False
        for k in range(len(ends)):
            at = stops[cell, k]
            if at < ends[k]:
                step = int(math.pi * math.sqrt((at - stops[0, k]) * float(ends[k] - at)) / steps[k])
                last = min(at + step, ends[k] - 1)
                low = min(low, values[at])
                if values[last] < limit:
                    limit = values[last]
                    is_common = values[min(last + step, ends[k] - 1)] == limit
        if low == np.inf:
            return cell
        if cell == len(spans) - 1:
            limit = np.inf
        elif is_common and low < limit:
            limit = np.nextafter(limit, low)
        spans[cell, 0] = spans[cell, 1] = low
        for k in range(len(ends)):
            at = stops[cell, k]
            while at < ends[k] and values[at] <= limit:
                at += 1
            stops[cell + 1, k] = at
            if at > stops[cell, k]:
                spans[cell, 1] = max(spans[cell, 1], values[at - 1])
    return len(spans)


@inner
def _log_likelihood(hits: float, rows: float) -> float:
    misses = rows - hits
    return hits * math.log(hits / rows + 1e-300) + misses * math.log(max(misses, 0) / rows + 1e-300)


@kernel
def sharpest_edge(below: np.ndarray, rows: np.ndarray, start: int, stop: int, rare: float) -> tuple:
    """Find where a class's odds jump at the side of a ``rare`` range of the cells given.

    ``below`` has the class's rows before each cell, and ``rows`` has all those before it. Returns
    the log likelihood ratio and the first cell after the jump.
    """
    best = (0.0, 0)
    for i in range(start + 1, stop):
        reach = 1
        while reach <= _WIDEST:
            a = max(i - reach, start)
            b = min(i + reach, stop)
            left = rows[i] - rows[a]
            right = rows[b] - rows[i]
            if min(left, right) > rare:
                break
            before = below[i] - below[a]
            after = below[b] - below[i]
            falling = (before + 0.5) * (right - after + 0.5)
            rising = (after + 0.5) * (left - before + 0.5)
            if max(falling, rising) > _JUMP * min(falling, rising) and left + right > _FEWEST:
                gain = _log_likelihood(before, left) + _log_likelihood(after, right)
                gain -= _log_likelihood(before + after, left + right)
                if gain > best[0]:
                    best = (gain, i)
            reach *= 2
    return best


@kernel
def choose_cuts(
    spans: np.ndarray,
    weights: np.ndarray,
    is_edge: np.ndarray,
    cuts: np.ndarray,
    masses: np.ndarray,
    means: np.ndarray,
) -> int:
    """Gather rising cells into at most ``len(cuts)`` bins; return how many.

    Bins are narrower in the tails. A cell that fills a bin, such as a sentinel, stands alone, and
    one that ``is_edge`` starts a bin. Each bin gets its upper cut, its weight and its mean.
    """
    most = steps = len(cuts)
    total = 0.0
    for i in range(len(weights)):
        total += weights[i]
    while True:
        found = i = 0
        below = bar = mass = mean = 0.0
        while i < len(spans) and found < most:
            is_full = len(spans) <= most or below >= bar or weights[i] * steps >= total
            if mass and (is_full or is_edge[i]):
                cuts[found] = _between(spans[i - 1, 1], spans[i, 0])
                found += 1
                mass = 0.0
            if not mass:  # equal steps in the arcsine of the share, whose variance is even
                angle = math.asin(math.sqrt(below / total)) + math.pi / 2 / steps
                bar = total * (math.sin(angle) * math.sin(angle) if angle < math.pi / 2 else 2)
            mass += weights[i]
            middle = spans[i, 0] / 2 + spans[i, 1] / 2
            mean = mean * (1 - weights[i] / mass) + middle * (weights[i] / mass)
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
