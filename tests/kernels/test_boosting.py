import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastcmb.kernels.boosting import splits
from fastcmb.kernels.boosting.crosses import TALLY, read_tallies, tally_rows
from fastcmb.kernels.boosting.rows import draw_rows, write_cells
from fastcmb.kernels.layout import cell_of, hash_table
from fastcmb.kernels.memory import filled

RIDGE = 2.0


def gain(cells, derivatives):
    gradients, hessians = (np.bincount(cells, own) for own in derivatives.T)
    return (gradients**2 / (hessians + RIDGE)).sum()


def find(bins, derivatives, sizes, ordered):
    count = bins.shape[1]
    features, sides = np.zeros(splits.DEPTH, int), np.zeros((splits.DEPTH, splits.WIDTH), np.uint8)
    sums = np.full((4, 32, splits.WIDTH, 2), np.nan, np.float32)
    depth = splits.find_splits(
        bins,
        filled(splits.CANDIDATE, row=[0, 1, 2, 0], size=[*sizes, 0], ordered=[*ordered, 0]),
        RIDGE,
        np.arange(2 * count, dtype=np.uint32),
        np.empty(2 * count, np.uint8),
        np.tile(derivatives.ravel(), 2).astype(np.float32),
        sums,
        sums.ravel(),
        np.empty(splits.WIDTH, np.uint8),
        np.empty((splits.N_SCRATCH, splits.WIDTH)),
        features,
        sides,
    )
    return features[:depth], sides[:depth]


@given(st.integers(0, 999), st.lists(st.sampled_from([3, 9, 128]), min_size=3, max_size=3))
def test_each_split_is_the_best_cut_with_missing_on_either_side(seed, sizes):
    random = np.random.default_rng(seed)
    bins = np.array([random.integers(0, size, 300) for size in sizes], np.uint8)
    derivatives = np.column_stack([random.normal(size=300), random.uniform(0.1, 0.3, 300)])
    features, sides = find(bins, derivatives, sizes, [size - 1 for size in sizes])
    cells = np.zeros(300, int)
    for d, (j, side) in enumerate(zip(features, sides, strict=True)):
        orders = [
            (own + turn) % size for own, size in zip(bins, sizes, strict=True) for turn in (0, 1)
        ]
        tried = (cells + ((own > cut) << d) for own in orders for cut in range(own.max()))
        best = max(gain(own, derivatives) for own in tried)
        cells += side[bins[j]].astype(int) << d
        assert gain(cells, derivatives) == pytest.approx(best, rel=1e-4)
    found = np.empty(290, np.uint8)
    write_cells(bins, features, sides, 10, found)
    assert len(features) and found.tolist() == cells[10:].tolist()


def test_categories_are_parted_by_an_effect_that_differs_between_cells(random):
    bins = np.array([random.integers(0, size, 4000) for size in (2, 12, 2)], np.uint8)
    is_chosen = np.arange(12) % 3 == 1
    gradients = (bins[0] - 0.5) * (1 + 2 * is_chosen[bins[1]]) + random.normal(size=4000) / 4
    features, sides = find(bins, np.column_stack([gradients, np.ones(4000)]), [3, 14, 3], [2, 0, 2])
    assert features[:2].tolist() == [0, 1] and sides[1, :12].tolist() == is_chosen.tolist()
    found = np.empty(4000, np.uint8)
    write_cells(bins, features[:2], sides[:2], 0, found)
    np.testing.assert_array_equal(found >> 1, is_chosen[bins[1]])


def test_drawn_rows_stand_for_all(random):
    odds, weights = random.lognormal(-1, 1, 200_000), random.integers(0, 3, 200_000) / 1
    is_hit = random.random(200_000) < 0.4
    rows, out = np.empty(200_000, np.uint32), np.empty((200_000, 2), np.float32)
    count = draw_rows(odds, is_hit, weights, 1.0, 7, rows, out)
    chances = odds / (1 + odds)
    expected = (weights * [is_hit - chances, chances * (1 - chances)]).sum(1)
    assert out[:count].sum(0) == pytest.approx(expected, rel=0.05)
    assert count < 90_000 and weights[rows[:count]].all()


def test_a_row_reads_its_cell_without_itself(random):
    cells = random.integers(0, 6, 40).astype(np.int32)
    weights, chances = np.ones(40, "f"), random.uniform(0.1, 0.9, 40).astype("f")
    is_hit = random.random(40) < 0.5
    tallies, out = np.zeros(6, TALLY), np.empty((2, 40), "f")
    tally_rows(cells, weights, is_hit, chances, tallies)
    read_tallies(cells, weights, is_hit, chances, tallies, 1.0, 2.0, out)
    for i, cell in enumerate(cells):
        others = (cells == cell) & (np.arange(40) != i) & (cell < 5)
        found, expected = (
            (own[others].sum() + 1) / ((1 - own[others]).sum() + 2) for own in (is_hit, chances)
        )
        assert out[:, i] == pytest.approx([found / expected, others.sum() + 1], rel=1e-5)


@given(st.sets(st.integers(0, 2**31 - 1) | st.integers(0, 50), max_size=60))
def test_every_key_is_found_and_no_other(keys):
    listed = sorted(keys)
    pairs, shift = hash_table(np.array(listed, np.int64))
    for key in {*listed, *range(60)}:
        assert cell_of(pairs, 0, shift, key) == (listed.index(key) if key in keys else len(keys))
