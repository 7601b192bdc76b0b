"""Choose pair terms: screen all pairs of the strongest features, then test the best in turn."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastcmb.kernels import threads
from fastcmb.kernels.scorecard.interactions import SIDE, best_quadrant, pair_histograms
from fastcmb.learners.scorecard.axes import Axis
from fastcmb.learners.scorecard.backfit import Backfit, rounded
from fastcmb.learners.scorecard.partners import partners
from fastcmb.learners.scorecard.pieces import Drawn, Piece

_MOST_FEATURES = 32
_MOST_TESTED = 25  # in a round
_MOST_FAILURES = 8  # in a row; the pairs after them were screened as weaker still
_PLENTY = 1500  # the information, as a sum of hessians, that eight separate effects need
_LEAST_STATISTIC = 5  # the best of many splits gets this by chance
_LEAST_CHANCE = 0.3  # the posterior chance of an effect at which a pair is kept
#: A pair is certain if its Bayes factor is this many times the number of possible pairs.
_CERTAIN = 8


class _Screened(NamedTuple):
    """A pair's chi-square statistic, its features and their best splits, and its histogram."""

    statistic: float
    features: tuple[int, int]
    splits: list[int]
    sums: np.ndarray


def _screen(fit: Backfit, chosen: list[int], drawn: Drawn) -> list[_Screened]:
    """Measure every pair of the chosen features on some rows."""
    data = fit.data
    odds = fit.odds[drawn.rows]
    chance = odds / (1 + odds)
    derivatives = np.stack([(drawn.labels == fit.label) - chance, chance * (1 - chance)], 1)
    if data.weights is not None:
        derivatives *= data.weights[drawn.rows, None]
    derivatives = derivatives.astype(np.float32).ravel()
    bins = np.zeros((len(chosen) + 3, len(chance)), np.uint8)
    for row, j in zip(bins, chosen, strict=False):
        fit.coarse(j)[0].astype(np.uint8).take(drawn.bins(j), out=row, mode="clip")
    axes = [fit.coarse(j)[1] for j in chosen]

    def with_earlier(first: int) -> list[_Screened]:
        histograms = np.zeros((first + 3, SIDE, SIDE, 2), np.float32)
        pair_histograms(bins, first, derivatives, histograms.ravel())
        found = []
        for other in range(first):
            shape = len(axes[first].shares), len(axes[other].shares)
            ordered = len(axes[first].places), len(axes[other].places)
            sums = np.ascontiguousarray(histograms[other, : shape[0], : shape[1]])
            statistic, *splits = best_quadrant(sums, ordered, np.zeros((SIDE + 1, SIDE + 1, 2)))
            found.append(_Screened(statistic, (chosen[first], chosen[other]), splits, sums))
        return found

    workers = threads.thread_count(fit.n_jobs) if bins.size * len(chosen) > 1 << 22 else 1
    lists = threads.run(with_earlier, range(len(chosen) - 1, 0, -1), workers)
    return [pair for found in lists for pair in found]


def _groupings(
    axis: Axis, split: int, centred: bool, plenty: bool
) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
    """Yield the groups and loads worth trying for a feature's coarse bins.

    They are the two sides of its best split and, by its kind, a slope over its quartiles, an
    effect for each octile given ``plenty`` of rows, or one for each category. Centred loads leave
    the other feature's own effect as it is.
    """
    if axis.direction:  # effects that differ between its bins could undo its order
        return
    bins = np.arange(len(axis.shares))
    ordered = len(axis.places)
    shares = axis.shares
    inside = bins <= split if split < ordered else bins == split
    inside = inside if shares[inside].sum() <= 0.5 else ~inside
    inside &= (shares > 0) | (bins < ordered)
    if inside.any():
        yield inside.astype(int), np.array([0, 1]) - centred * shares[inside].sum()
    if ordered > 8 and plenty:
        yield axis.quantile_groups(8), None
    if ordered > 2 and centred:
        groups = axis.quantile_groups(4)
        masses = np.bincount(groups, shares)
        if len(masses) > 3:
            sums = np.bincount(groups[:ordered], shares[:ordered] * axis.places)[1:]
            places = sums / np.maximum(masses[1:], 1e-12)
            loads = np.append(0, places - places @ masses[1:] / masses[1:].sum())
            yield groups, loads / np.ptp(places)
    if not ordered and np.count_nonzero(shares) > 2:
        yield np.where(shares > 0, np.cumsum(shares > 0), 0), None


def _best_piece(fit: Backfit, pair: _Screened) -> Piece | None:
    """Try each form that a pair's piece can take on its screening histogram."""
    pieces = []
    plenty = pair.sums[..., 1].sum() > _PLENTY
    for side, (by, along) in enumerate((pair.features, pair.features[::-1])):
        coarse, axis = fit.coarse(by)
        sums = pair.sums.swapaxes(0, side).reshape(len(axis.shares), -1)
        centred = not fit.data.axes[along].direction
        for groups, loads in _groupings(axis, pair.splits[side], centred, plenty):
            piece = Piece(fit.data, along, by, groups[coarse], loads, fit.coarse(along))
            fit.propose(piece, (groups == np.arange(piece.n_groups)[:, None]) @ sums)
            pieces.append(piece)
    return max(pieces, key=lambda piece: rounded(piece.evidence), default=None)


class PairSearch:
    """Adds one class's pair pieces, round by round. The classes share at most ``most`` pairs.

    None is added until one is certain.
    """

    def __init__(self, fit: Backfit, taken: set[frozenset[int]], most: int, drawn: Drawn) -> None:
        self._fit = fit
        self._taken = taken
        self._most = most
        self._drawn = drawn
        self._partners: list[int] | None = None
        self._certain = set[frozenset[int]]()

    def _has_room(self, *features: int) -> bool:
        return len(self._taken) < self._most or frozenset(features) in self._taken

    def _screened(self) -> list[_Screened]:
        """Screen the strongest features and those that have partners, the best pairs first."""
        fit = self._fit
        ranked = [own.along for own in sorted(fit.singles, key=lambda own: -rounded(own.evidence))]
        if self._partners is None and len(ranked) > _MOST_FEATURES:
            self._partners = partners(fit.data.axes, self._drawn, fit.label, ranked, _MOST_FEATURES)
        chosen = list(dict.fromkeys([*ranked[:_MOST_FEATURES], *(self._partners or ())]))
        return sorted(_screen(fit, chosen, self._drawn), key=lambda pair: -pair.statistic)

    def add(self, rate: float) -> int:
        """Add the pieces that the evidence supports, and count them."""
        fit = self._fit
        screened = self._screened()
        n_pairs = math.comb(len(fit.singles), 2)
        certain = math.log(_CERTAIN * n_pairs)
        # Only certain pairs lower the bar: one says little of the others, and several say more.
        expected = ((len(self._certain) + 1) / 2) ** 2
        chance = expected / (len(screened) + expected + 1)
        fit.expect_pairs(chance)
        enough = math.log((1 - chance) / (1 - _LEAST_CHANCE))
        strong = [pair for pair in screened if pair.statistic > _LEAST_STATISTIC]
        tested = [pair for pair in strong if self._has_room(*pair.features)][:_MOST_TESTED]
        pieces = []
        failures = 0
        for found in (_best_piece(fit, pair) for pair in tested):
            if found and found.evidence > enough:
                pieces.append(found)
                failures = 0
            elif (failures := failures + 1) == _MOST_FAILURES:
                break
        before = len(fit.pairs)
        for piece in sorted(pieces, key=lambda piece: -rounded(piece.evidence)):
            pair = piece.by or 0, piece.along
            # Pairs overlap, so each is judged again on what those before it have left.
            if self._has_room(*pair) and fit.propose(piece) > enough:
                if piece.evidence - math.log(chance) > certain:
                    self._certain.add(frozenset(pair))
                if self._certain:
                    fit.accept(piece, rate)
                    fit.pairs.append(piece)
                    self._taken.add(frozenset(pair))
        fit.catch_up()
        return len(fit.pairs) - before
