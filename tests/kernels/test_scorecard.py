import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp

from fastcmb.kernels.scorecard import bins, interactions, smoothing
from fastcmb.learners.scorecard.axes import Axis
from fastcmb.learners.scorecard.backfit import Backfit
from fastcmb.learners.scorecard.pieces import Binned
from tests.builders import numeric


@given(st.integers(0, 999), st.integers(2, 40), st.sampled_from([100, 150_000]))
def test_a_step_is_the_posterior_mean_of_a_dense_gaussian_model(seed, size, rows):
    random = np.random.default_rng(seed)
    axis = Axis(
        numeric("a", range(size - 1)),
        np.sort(random.random(size)),
        np.full(size + 1, 1 / (size + 1)),
    )
    cells, room = np.resize(np.arange(size + 1, dtype=np.uint8), rows + 16), rows + 16
    y, weights, odds = (
        random.integers(0, 2, room, np.uint8),
        random.random(room),
        random.lognormal(size=room),
    )
    fit = Backfit(Binned([axis], [cells], y, weights, rows), 1, odds, 1.0, 2)
    evidence = fit.propose(fit.singles[0])
    fit.accept(fit.singles[0], 0.01)

    chance = (odds / (1 + odds))[:rows]
    slope, curve = (
        np.bincount(cells[:rows], weights[:rows] * x)
        for x in (y[:rows] - chance, chance * (1 - chance))
    )
    logs, means, line = [], [], axis.chain["position"]
    for spread, short, lean in smoothing.PRIORS:
        prior = np.eye(size + 1)
        prior[:size, :size] = np.exp(
            -np.abs(axis.places[:, None] - axis.places) / (0.2 if short else 2)
        )
        prior = spread**2 * prior + lean**2 * np.outer(line, line)
        inverse = np.linalg.inv(prior + np.diag(1 / curve))
        level = (inverse @ (slope / curve)).sum() / inverse.sum()
        rest = slope / curve - level
        logs.append(
            (np.linalg.slogdet(inverse)[1] - rest @ inverse @ rest - np.log(inverse.sum())) / 2
        )
        means.append(level + prior @ inverse @ rest)
    np.testing.assert_allclose(evidence, logsumexp(logs) - np.log(len(logs)) - logs[0], atol=1e-6)
    np.testing.assert_allclose(
        fit.singles[0].points / 0.01, np.exp(logs - logsumexp(logs)) @ means, atol=2e-3
    )
    before = odds[:rows].copy()
    fit.catch_up()
    np.testing.assert_allclose(odds[:rows], before * np.exp(fit.singles[0].points[cells[:rows]]))


@given(
    st.lists(st.integers(-50, 400) | st.floats(-1e18, 1e18), min_size=1, max_size=400),
    st.sampled_from([20, 126]),
)
def test_cuts_part_the_values(values, most):
    distinct, counts = np.unique(np.array(values, float), return_counts=True)
    cuts, masses, means = np.empty((3, most))
    count = bins.choose_cuts(distinct, counts.astype(float), cuts, masses, means)
    found = np.searchsorted(cuts[: count - 1], np.array(values, float))
    np.testing.assert_array_equal(np.bincount(found), masses[:count])
    assert count == len(distinct) if len(distinct) <= most else 1 < count <= most


@given(st.integers(0, 99))
def test_the_best_quadrant_matches_a_search(seed):
    random, side = np.random.default_rng(seed), interactions.SIDE
    cells, gradients = (
        random.integers(0, 4, (5, 300), np.uint8),
        random.random((300, 2), np.float32) - np.float32([0.5, 0]),
    )
    sums = np.zeros((4, side, side, 2), np.float32)
    interactions.pair_histograms(cells, 1, gradients.ravel(), sums.ravel())
    best = interactions.best_quadrant(sums[0, :4, :4].copy(), (4, 0), np.zeros((5, 5, 2)))

    def gain(a, b):
        slope, curve = (
            np.bincount(2 * (cells[1] <= a) + (cells[0] == b), x, 4) for x in gradients.T
        )
        return (slope / (curve + 1) @ [1, -1, -1, 1]) ** 2 / (1 / (curve + 1)).sum()

    np.testing.assert_allclose(
        [best[0], gain(*best[1:])], max(gain(a, b) for a in range(4) for b in range(4)), rtol=1e-4
    )
