"""Choose pair terms: screen all pairs of the strongest features, then test the best in turn."""

from collections.abc import Iterator

import numpy as np

from fastcmb.kernels import threads
from fastcmb.kernels.memory import address_of
from fastcmb.kernels.scorecard.interactions import SIDE, best_quadrants, pair_histograms
from fastcmb.learners.scorecard.axes import Axis
from fastcmb.learners.scorecard.backfit import Backfit
from fastcmb.learners.scorecard.pieces import Piece

_MOST_FEATURES = 32
_SCREENED_ROWS = 1 << 17
_MOST_TESTED = 25  # in a round
_PLENTY = 1500  # the information, in curvature, that eight separate curves need
_LEAST_STATISTIC = 5  # the best of many splits gets this by chance
_LEAST_CHANCE = 0.3  # the posterior chance of an effect at which a pair is kept


def _screen(
    fit: Backfit, chosen: list[int], rows: np.ndarray | slice, n_jobs: int | None
) -> list[tuple[float, int, int, int, int, np.ndarray]]:
    """List each pair's statistic, features, best splits and histogram."""
    data = fit.data
    chance = fit.odds[rows] / (1 + fit.odds[rows])
    gradients = np.stack([(data.labels[rows] == fit.label) - chance, chance * (1 - chance)], 1)
    gradients = (
        gradients * (fit.scale if data.weights is None else fit.scale * data.weights[rows, None])
    ).astype(np.float32)
    bins = np.zeros((len(chosen) + 3, len(chance)), np.uint8)
    for row, j in zip(bins, chosen, strict=False):
        fit.coarse(j)[0].astype(np.uint8).take(data.bins[j][rows], out=row, mode="clip")
    axes = [fit.coarse(j)[1] for j in chosen]
    shapes = np.array([(len(axis.shares), len(axis.places)) for axis in axes], np.int64)

    def with_earlier(first: int) -> list[tuple[float, int, int, int, int, np.ndarray]]:
        sums, best = np.empty((first + 3, SIDE, SIDE, 2), np.float32), np.empty((first, 3))
        scratch = np.empty(2 * (SIDE + 1) ** 2)
        pair_histograms(
            address_of(bins), len(chance), first, first, address_of(gradients), address_of(sums)
        )
        best_quadrants(
            address_of(sums),
            first,
            first,
            address_of(shapes),
            address_of(scratch),
            address_of(best),
        )
        return [
            (
                gain,
                chosen[first],
                chosen[other],
                int(a),
                int(b),
                sums[other, : shapes[first, 0], : shapes[other, 0]],
            )
            for other, (gain, a, b) in enumerate(best.tolist())
        ]

    workers = threads.thread_count(n_jobs) if bins.size * len(chosen) > 1 << 22 else 1
    return [
        pair
        for found in threads.run(with_earlier, range(len(chosen) - 1, 0, -1), workers)
        for pair in found
    ]


def _quantile_groups(axis: Axis, count: int) -> np.ndarray:
    """Group the ordered bins, from 1, into about ``count`` equal parts; the others are group 0."""
    shares = axis.shares[: len(axis.places)]
    parts = np.minimum((np.cumsum(shares) - shares / 2) / shares.sum() * count, count - 1).astype(
        int
    )
    return np.append(
        np.unique(parts, return_inverse=True)[1] + 1, np.zeros(len(axis.shares) - len(shares), int)
    )


def _groupings(
    axis: Axis, split: int, centred: bool, plenty: bool
) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
    """Yield the groups and loads worth trying for a feature's coarse bins.

    They are the two sides of its best split and, by its kind, a slope over its quartiles, a
    curve for each octile given ``plenty`` of rows, or one for each category. Centred loads leave
    the other feature's own curve as it is.
    """
    if axis.direction:  # curves that differ between its bins could undo its order
        return
    bins, ordered, shares = np.arange(len(axis.shares)), len(axis.places), axis.shares
    inside = bins <= split if split < ordered else bins == split
    inside = (inside if shares[inside].sum() <= 0.5 else ~inside) & (
        (shares > 0) | (bins < ordered)
    )
    if inside.any():
        yield inside.astype(int), np.array([0, 1]) - centred * shares[inside].sum()
    if ordered > 8 and plenty:
        yield _quantile_groups(axis, 8), None
    if ordered > 2 and centred:
        groups = _quantile_groups(axis, 4)
        masses = np.bincount(groups, shares)
        if len(masses) > 3:
            places = np.bincount(groups[:ordered], shares[:ordered] * axis.places)[1:] / np.maximum(
                masses[1:], 1e-12
            )
            yield (
                groups,
                np.append(0, places - places @ masses[1:] / masses[1:].sum()) / np.ptp(places),
            )
    if not ordered and np.count_nonzero(shares) > 2:
        yield np.where(shares > 0, np.cumsum(shares > 0), 0), None


def _best_piece(
    fit: Backfit, first: int, second: int, splits: tuple[int, int], sums: np.ndarray
) -> Piece | None:
    """Try each form that a pair's piece can take on its screening histogram."""
    data, pieces, plenty = fit.data, [], sums[..., 1].sum() > _PLENTY
    for along, by, split, table in (
        (second, first, splits[0], sums),
        (first, second, splits[1], sums.swapaxes(0, 1)),
    ):
        coarse, axis = fit.coarse(by)
        for groups, loads in _groupings(axis, split, not data.axes[along].direction, plenty):
            piece = Piece(data, along, by, groups[coarse], loads, fit.coarse(along))
            fit.propose(
                piece,
                (groups == np.arange(piece.n_groups)[:, None])
                @ table.reshape(len(groups), -1)
                / fit.scale,
            )
            pieces.append(piece)
    return max(pieces, key=lambda piece: piece.evidence, default=None)


def add_pairs(
    fit: Backfit,
    taken: set[frozenset[int]],
    most: int,
    rate: float,
    random: np.random.Generator,
    n_jobs: int | None,
) -> int:
    """Add the pair pieces that the evidence supports, over at most ``most`` pairs; count them."""
    data = fit.data
    strongest = sorted(range(len(data.axes)), key=lambda j: -fit.singles[j].evidence)[
        :_MOST_FEATURES
    ]
    rows = (
        slice(data.rows)
        if data.rows <= _SCREENED_ROWS
        else np.sort(random.choice(data.rows, _SCREENED_ROWS, replace=False))
    )
    screened = sorted(_screen(fit, strongest, rows, n_jobs), key=lambda pair: -pair[0])
    # The more pairs were searched, the more evidence each needs; the more were found, the less.
    chance = (len(fit.pairs) + 1) / (len(screened) + len(fit.pairs) + 2)
    fit.expect_pairs(chance)
    enough = np.log((1 - chance) / (1 - _LEAST_CHANCE))

    def has_room(pair: frozenset[int]) -> bool:
        return len(taken) < most or pair in taken

    tested = [
        pair for pair in screened if pair[0] > _LEAST_STATISTIC and has_room(frozenset(pair[1:3]))
    ][:_MOST_TESTED]
    candidates = [
        (_best_piece(fit, first, second, (a, b), sums), frozenset((first, second)))
        for _, first, second, a, b, sums in tested
    ]
    before = len(fit.pairs)
    for piece, pair in sorted(
        ((piece, pair) for piece, pair in candidates if piece), key=lambda item: -item[0].evidence
    ):
        # Pairs overlap, so each is judged again on what those before it have left.
        if piece.evidence > enough and has_room(pair) and fit.propose(piece) > enough:
            fit.accept(piece, rate)
            fit.pairs.append(piece)
            taken.add(pair)
    fit.catch_up()
    return len(fit.pairs) - before
