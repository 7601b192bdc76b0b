"""The points of one term, as a posterior mean under a mixture of priors.

A term's cells form a chain. Under each prior the points have a spread, and neighbours a distance
``d`` apart have the correlation ``exp(-d / reach)``; categories and the missing bin are
infinitely far from their neighbours. A straight line may be added. A Kalman filter gives each
prior's evidence, and the posterior, in time linear in the cells.
"""

import math

import numpy as np

from fastcmb.kernels.jit import inner, kernel
from fastcmb.kernels.lanes import LANES, load, spread, store, where
from fastcmb.kernels.memory import Pointer, layout, pointer, record

#: One cell. ``long`` and ``short`` are its correlations with the cell before, by reach;
#: ``free`` is 0 if its points are pinned; ``position`` is its place along the straight line.
LINK = layout("", "long short free position")

SPREADS = np.array([0, 0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2])
#: The priors: the spread, whether the reach is short, and the spread of the line's slope.
PRIORS = np.array(
    [(size, short, slope) for slope in (0, 0.15, 0.6) for short in (0, 1) for size in SPREADS],
    float,
)
N_PRIORS = len(PRIORS)
_VARIANCES, _IS_SHORT, _SLOPES = np.ascontiguousarray(PRIORS.T) ** 2
_NEGLIGIBLE = 1e-9


@inner
def weigh_priors(chain: int, size: int, sums: Pointer, points: Pointer, work: Pointer) -> None:
    """Write each prior's log evidence, level and slope to the first three rows of ``work``.

    The level is free, since the base absorbs it. ``work`` has ten rows of `N_PRIORS`.
    """
    zero = spread(0, np.float64)
    variance, is_short = (
        load(pointer(_VARIANCES.ctypes.data, np.float64), 0),
        load(pointer(_IS_SHORT.ctypes.data, np.float64), 0) > 0,
    )
    doubt = z_seen = one_seen = x_seen = zz = z1 = zx = ones = x1 = xx = zero
    volume = zero + 1
    for k in range(LANES):
        work[9 * N_PRIORS + k] = 0
    for cell in range(size):
        link, curve = record(chain, LINK, cell), sums[2 * cell + 1]
        carry = where(is_short, link.short, zero + link.long)
        doubt = carry * carry * (doubt - variance) + variance * link.free
        z_seen, one_seen, x_seen = z_seen * carry, one_seen * carry, x_seen * carry
        if curve > _NEGLIGIBLE:
            growth = doubt * curve + 1
            weight = (zero + curve) / growth
            z, one, x = (
                z_seen - (points[cell] + sums[2 * cell] / curve),
                one_seen - 1,
                x_seen - link.position,
            )
            zz, z1, zx = zz + weight * z * z, z1 + weight * z * one, zx + weight * z * x
            ones, x1, xx = ones + weight * one * one, x1 + weight * x * one, xx + weight * x * x
            gain = doubt * weight
            z_seen, one_seen, x_seen = z_seen - gain * z, one_seen - gain * one, x_seen - gain * x
            doubt, volume = doubt / growth, volume * growth
        if cell & 15 == 15 or cell == size - 1:  # one logarithm for many cells
            store(work, 0, volume)
            for k in range(LANES):
                work[9 * N_PRIORS + k] += math.log(work[k])
            volume = zero + 1
    ones = ones + _NEGLIGIBLE
    for row, values in enumerate(
        (zz - z1 * z1 / ones, zx - z1 * x1 / ones, xx - x1 * x1 / ones, z1, x1, ones)
    ):
        store(work, (3 + row) * N_PRIORS, values)
    for prior in range(N_PRIORS):
        at = 3 * N_PRIORS + prior % LANES
        misfit, pull, spread_ = work[at], work[at + N_PRIORS], work[at + 2 * N_PRIORS]
        total, lean, mass = (
            work[at + 3 * N_PRIORS],
            work[at + 4 * N_PRIORS],
            work[at + 5 * N_PRIORS],
        )
        widening = 1 + _SLOPES[prior] * spread_
        slope = _SLOPES[prior] * pull / widening
        work[prior] = -0.5 * (
            misfit - slope * pull + work[at + 6 * N_PRIORS] + math.log(mass * widening)
        )
        work[N_PRIORS + prior], work[2 * N_PRIORS + prior] = (total - slope * lean) / mass, slope


@inner
def average_evidence(work: Pointer, odds: Pointer, chances: Pointer) -> float:
    """Write each prior's posterior chance; return the log Bayes factor against no effect."""
    best, total = work[0], 0.0
    for prior in range(N_PRIORS):
        best = work[prior] if work[prior] > best else best
    for prior in range(N_PRIORS):
        chances[prior] = odds[prior] * math.exp(work[prior] - best) + 1e-300
        total += chances[prior]
    for prior in range(N_PRIORS):
        chances[prior] /= total
    return math.log(total) + best - work[0]


@inner
def _add_posterior(
    chain: int,
    size: int,
    sums: Pointer,
    points: Pointer,
    prior: int,
    level: float,
    slope: float,
    share: float,
    space: Pointer,
) -> None:
    """Add ``share`` of one prior's posterior mean to the first ``size`` items of ``space``."""
    variance, short = _VARIANCES[prior], _IS_SHORT[prior] > 0
    mean = doubt = 0.0
    for cell in range(size):
        link, curve = record(chain, LINK, cell), sums[2 * cell + 1]
        carry = link.short if short else link.long
        mean, doubt = mean * carry, carry * carry * (doubt - variance) + variance * link.free
        shrink = 1 / (1 + doubt * curve)
        pull = (
            sums[2 * cell] + curve * (points[cell] - level - slope * link.position - mean)
        ) * shrink
        at = size + 4 * cell
        space[at], space[at + 1], space[at + 2], space[at + 3] = mean, doubt, pull, shrink
        mean, doubt = mean + doubt * pull, doubt * shrink
    later = 0.0
    for cell in range(size - 1, -1, -1):
        link, at = record(chain, LINK, cell), size + 4 * cell
        later = space[at + 2] + space[at + 3] * later
        space[cell] += share * (space[at] + space[at + 1] * later + slope * link.position)
        later *= link.short if short else link.long


@kernel
def smooth(
    chain: int,
    size: int,
    sums_at: int,
    scale: float,
    points_at: int,
    odds: int,
    chances_at: int,
    scratch: int,
    space_at: int,
) -> float:
    """Write the posterior mean of the points to ``space``; return the term's log Bayes factor.

    ``sums`` are the gradient and curvature at the present points, which ``scale`` multiplies.
    ``space`` has five items a cell, and ``scratch`` is the work of `weigh_priors`.
    """
    sums, points, work = (
        pointer(sums_at, np.float64),
        pointer(points_at, np.float64),
        pointer(scratch, np.float64),
    )
    chances, space = pointer(chances_at, np.float64), pointer(space_at, np.float64)
    for cell in range(size):
        sums[2 * cell] *= scale
        sums[2 * cell + 1] *= scale
        space[cell] = 0
    weigh_priors(chain, size, sums, points, work)
    evidence = average_evidence(work, pointer(odds, np.float64), chances)
    level = kept = 0.0
    for lane in range(LANES):  # the posterior is linear in level and slope, so they average first
        share = own_level = own_slope = 0.0
        for prior in range(lane, N_PRIORS, LANES):
            share += chances[prior]
            own_level += chances[prior] * work[N_PRIORS + prior]
            own_slope += chances[prior] * work[2 * N_PRIORS + prior]
        if share > 1e-4:
            _add_posterior(
                chain,
                size,
                sums,
                points,
                np.int64(lane),
                own_level / share,
                own_slope / share,
                share,
                space,
            )
            level, kept = level + own_level, kept + share
    for cell in range(size):
        space[cell] = (space[cell] + level) / kept
    return evidence


@kernel
def take_step(
    size: int, target_at: int, sums_at: int, points_at: int, factors_at: int, rate: float
) -> float:
    """Move the points that share of the way to a target; return the step's size in deviance.

    Where the odds are extreme the loss is far from quadratic, and a full Newton step would
    overshoot, so no cell moves by more than 1.5.
    """
    target, sums = pointer(target_at, np.float64), pointer(sums_at, np.float64)
    points, factors, moved = pointer(points_at, np.float64), pointer(factors_at, np.float64), 0.0
    for cell in range(size):
        step = rate * (target[cell] - points[cell])
        step = 1.5 if step > 1.5 else -1.5 if step < -1.5 else step
        points[cell] += step
        factors[cell] = math.exp(step)
        moved += sums[2 * cell + 1] * step * step
    return moved
