"""The points of one term, as a posterior mean under a mixture of priors.

A term's cells form a chain. Under each prior the points have a deviation, and neighbours a
distance ``d`` apart have the correlation ``exp(-d / reach)``; categories and the missing bin are
infinitely far from their neighbours. A straight line may be added. A Kalman filter gives each
prior's evidence, and the posterior, in time linear in the cells.
"""

import math

import numpy as np

from fastcmb.kernels.jit import inner, kernel
from fastcmb.kernels.lanes import LANES, broadcast, load, store, where
from fastcmb.kernels.memory import layout

#: One cell. ``long`` and ``short`` are its correlations with the cell before, by reach;
#: ``free`` multiplies the prior's variance, and is 0 if its points are pinned; ``position`` is
#: its place along the straight line.
LINK = layout("", "long short free position")

#: What the filter knows of one cell, and the cell's ``target``: the posterior mean of its points.
STATE = layout("", "target mean variance pull shrink")

#: Under one prior: the log evidence, and the best level and slope of the line.
FIT = layout("", "evidence level slope")

#: The priors: the points' deviation, whether the reach is short, and the deviation of the slope.
#: Those that differ only in the last are `LANES` apart, and share a lane of the filter.
PRIORS = np.array(
    [
        (deviation, short, slope)
        for slope in (0, 0.15, 0.6)
        for short in (0, 1)
        for deviation in (0, 0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2)
    ]
)
N_PRIORS = len(PRIORS)
_VARIANCES, _IS_SHORT, _SLOPE_VARIANCES = np.ascontiguousarray(PRIORS.T) ** 2
_NEGLIGIBLE = 1e-9

# The rows of the filter's scratch: weighted products of the innovations of the data (z), of a
# constant (1) and of the positions (x), and the log determinant.
_ZZ, _ZX, _XX, _Z1, _X1, _ONES, _LOG_VOLUME = range(N_MOMENTS := 7)


@inner
def _filter(chain: np.ndarray, sums: np.ndarray, points: np.ndarray, out: np.ndarray) -> None:
    """Run the filter under every prior without a line, one in each lane of ``out``'s rows."""
    zero = broadcast(0, np.float64)
    prior_variance = load(_VARIANCES, 0)
    is_short = load(_IS_SHORT, 0) > 0
    variance = z_seen = one_seen = x_seen = zz = z1 = zx = ones = x1 = xx = zero
    volume = zero + 1
    store(out[_LOG_VOLUME], 0, zero)
    for cell in range(len(chain)):
        link = chain[cell]
        hessian = sums[cell].hessian
        carry = where(is_short, link.short, zero + link.long)
        fresh = prior_variance * link.free
        variance = carry * carry * (variance - fresh) + fresh
        z_seen = z_seen * carry
        one_seen = one_seen * carry
        x_seen = x_seen * carry
        if hessian > _NEGLIGIBLE:
            growth = variance * hessian + 1
            weight = (zero + hessian) / growth
            z = z_seen - (points[cell] + sums[cell].gradient / hessian)
            one = one_seen - 1
            x = x_seen - link.position
            zz += weight * z * z
            z1 += weight * z * one
            zx += weight * z * x
            ones += weight * one * one
            x1 += weight * x * one
            xx += weight * x * x
            gain = variance * weight
            z_seen = z_seen - gain * z
            one_seen = one_seen - gain * one
            x_seen = x_seen - gain * x
            variance = variance / growth
            volume = volume * growth
        if cell & 15 == 15 or cell == len(chain) - 1:  # one logarithm for many cells
            store(out[_ZZ], 0, volume)
            for lane in range(LANES):
                out[_LOG_VOLUME, lane] += math.log(out[_ZZ, lane])
            volume = zero + 1
    ones += _NEGLIGIBLE  # the level is free, since the base absorbs it
    found = zz - z1 * z1 / ones, zx - z1 * x1 / ones, xx - x1 * x1 / ones, z1, x1, ones
    for row, values in enumerate(found):
        store(out[row], 0, values)


@kernel
def weigh_priors(
    chain: np.ndarray, sums: np.ndarray, points: np.ndarray, moments: np.ndarray, fits: np.ndarray
) -> None:
    """Write each prior's `FIT`, from the gradient and hessian at the present points.

    ``moments`` is scratch, ``N_MOMENTS x LANES``.
    """
    _filter(chain, sums, points, moments)
    for prior in range(N_PRIORS):
        own = moments[:, prior % LANES]
        fit = fits[prior]
        widening = 1 + _SLOPE_VARIANCES[prior] * own[_XX]
        fit.slope = _SLOPE_VARIANCES[prior] * own[_ZX] / widening
        fit.level = (own[_Z1] - fit.slope * own[_X1]) / own[_ONES]
        misfit = own[_ZZ] - fit.slope * own[_ZX]
        fit.evidence = -0.5 * (misfit + own[_LOG_VOLUME] + math.log(own[_ONES] * widening))


@kernel
def smooth(
    chain: np.ndarray,
    sums: np.ndarray,
    points: np.ndarray,
    fits: np.ndarray,
    chances: np.ndarray,
    states: np.ndarray,
) -> None:
    """Write each cell's `STATE`, given each prior's `FIT` and its posterior chance."""
    size = len(chain)
    for cell in range(size):
        states[cell].target = 0
    kept = 0.0
    for lane in range(LANES):  # the posterior is linear in level and slope, so they average first
        share = level = slope = 0.0
        for prior in range(lane, N_PRIORS, LANES):
            share += chances[prior]
            level += chances[prior] * fits[prior].level
            slope += chances[prior] * fits[prior].slope
        if share <= 1e-4:
            continue
        kept += share
        level /= share
        slope /= share
        mean = variance = later = 0.0
        for cell in range(size):
            link = chain[cell]
            state = states[cell]
            hessian = sums[cell].hessian
            carry = link.short if _IS_SHORT[lane] else link.long
            state.mean = mean = mean * carry
            fresh = _VARIANCES[lane] * link.free
            variance = carry * carry * (variance - fresh) + fresh
            state.variance = variance
            state.shrink = 1 / (1 + variance * hessian)
            residual = points[cell] - level - slope * link.position - mean
            state.pull = (sums[cell].gradient + hessian * residual) * state.shrink
            mean += variance * state.pull
            variance *= state.shrink
        for cell in range(size - 1, -1, -1):
            link = chain[cell]
            state = states[cell]
            later = state.pull + state.shrink * later
            line = level + slope * link.position
            state.target += share * (state.mean + state.variance * later + line)
            later *= link.short if _IS_SHORT[lane] else link.long
    for cell in range(size):
        states[cell].target /= kept
