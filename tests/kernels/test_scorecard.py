import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp
from scipy.stats.contingency import expected_freq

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
    data = Binned([axis], [cells], y[:rows], np.arange(rows)).weighted(weights[:rows])
    fit = Backfit(data, 1, odds, 2)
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
    count = bins.choose_cuts(
        np.column_stack([distinct, distinct]), counts * 1.0, counts < 0, cuts, masses, means
    )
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


@given(st.integers(0, 999), st.sampled_from([3, 50, 5000]), st.integers(2, 4))
def test_cells_part_each_class(seed, distinct, n_classes):
    random = np.random.default_rng(seed)
    classes = [
        np.sort(random.integers(0, distinct, random.integers(1, 900))) * 1.0
        for _ in range(n_classes)
    ]
    ends = np.cumsum(list(map(len, classes)))
    stops, spans = np.zeros((301, n_classes), np.int64), np.zeros((300, 2))
    stops[0, 1:] = ends[:-1]
    count = bins.find_cells(np.concatenate(classes), ends, np.full(n_classes, 20), stops, spans)
    assert (spans[1:count, 0] > spans[: count - 1, 1]).all() and (distinct > 3 or count == 3)
    for own, found in zip(classes, np.diff(stops[: count + 1].T), strict=True):
        assert found.tolist() == [
            ((own >= low) & (own <= high)).sum() for low, high in spans[:count]
        ]
        assert found.sum() == len(own)


@given(st.integers(65, 135))
def test_the_sharpest_edge_is_where_the_rate_jumps(cell):
    hits = np.append(0, np.where(np.arange(200) < cell, 2.0, 36).cumsum())
    rows = np.arange(201) * 40.0
    gain, found = bins.sharpest_edge(hits, rows, 0, 200, 40)
    table = np.array([[2, 38], [36, 4]])
    assert found == cell
    np.testing.assert_allclose(gain, (table * np.log(table / expected_freq(table))).sum())


def test_uneven_weights_are_trusted_cell_by_cell(random):
    axis = Axis(numeric("a", range(4)), np.linspace(0, 1, 5), np.full(6, 1 / 6))
    cells, y = random.integers(0, [[5], [2]], (2, 160), np.uint8)
    weights, odds = random.lognormal(size=(2, 160))
    data = Binned([axis], [cells[:].copy()], y[:150], np.arange(150))
    fit = Backfit(data.weighted(weights[:150], weights[:150]), 1, odds, 1)
    fit.propose(fit.singles[0])
    misfits = (weights * np.abs(y - odds / (1 + odds)))[:150]
    expected = np.bincount(cells[:150], misfits) / np.bincount(cells[:150], misfits * weights[:150])
    np.testing.assert_allclose(fit.singles[0].trust[:5, 0], expected)
