"""Choose crosses one by one, and weigh their measures by a logistic regression."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from fastcmb.kernels import threads
from fastcmb.kernels.boosting.crosses import add_products
from fastcmb.learners.boosted.crosses import Cross, Outcomes, groups_of, is_continuous
from fastcmb.learners.scorecard.odds import Odds
from fastcmb.learners.scorecard.pieces import Binned
from fastcmb.table.parts import MOST_KEYS, Term

MOST_CROSSES = 16
#: Of the features that come first, so many are tried in twos, and in threes.
_MOST_FEATURES = {2: 24, 3: 10}
_LONGEST = 4
#: Fewer combinations are left to the small tables, unless a feature is too wide for those.
_FEWEST_COMBINATIONS = 1024
#: The log likelihood that the first cross must gain, and each later one.
_FIRST_GAIN = 20
_GAIN = 5
_TALLIED_ROWS = 1 << 18  # while crosses are chosen
_WEIGHED_CELLS = 1 << 17  # rows times outputs, in the regression
_RIDGE = 20
_TOGETHER = 4  # candidates are measured again so many at a time


def _products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    out = np.zeros((len(left), len(right)))
    add_products(left, right, out)
    return out


class _Regression:
    """One output's log odds: a level, a multiple of its start, and of each cross's measures."""

    def __init__(self, outcomes: Outcomes, start: np.ndarray) -> None:
        self._weights = outcomes.weights[: len(start)]
        self._is_hit = outcomes.is_hit[: len(start)]
        self._room = np.ones((2 + 2 * MOST_CROSSES, len(start)), "f")
        self._room[1] = start
        self.changes = np.zeros(2)

    def add(self, measures: np.ndarray) -> None:
        self._room[len(self.changes) :][:2] = measures
        self.changes = np.append(self.changes, [0, 0])

    def look(self, odds: np.ndarray) -> np.ndarray:
        """Take the derivatives at these odds, and return the Newton step."""
        columns = self._room[: len(self.changes)]
        chances = (odds / (1 + odds)).astype("f")
        self._hessians = self._weights * chances * (1 - chances)
        self._gradients = (self._weights * (self._is_hit - chances))[None]
        ridges = np.append(1e-3, np.full(len(columns) - 1, _RIDGE))
        self._inverse = np.linalg.inv(
            _products(columns * self._hessians, columns) + np.diag(ridges)
        )
        slopes = _products(columns, self._gradients)[:, 0] - ridges * self.changes
        self._step = np.asarray(self._inverse @ slopes)
        return self._step

    def step(self, odds: np.ndarray) -> None:
        """Move the coefficients, and the odds with them."""
        step = self.look(odds)
        step[1] = max(step[1], -1 - self.changes[1])  # the start keeps its direction
        moves = np.einsum("p,pi->i", step.astype("f"), self._room[: len(step)])
        share = min(1, 1 / math.sqrt(np.square(moves).mean() + 1e-12))  # a long step may overshoot
        self.changes += share * step
        odds *= np.exp(share * moves)

    def gain(self, measures: np.ndarray) -> float:
        """Return the log likelihood that a cross would add, at the odds last looked at.

        Where the start has fitted a cell exactly, the others' outcomes point away from a row's own.
        That would only give the row's outcome away, so it is no gain.
        """
        weighted = measures * self._hessians
        shared = _products(self._room[: len(self.changes)], weighted)
        own = _products(measures, weighted) + _RIDGE * np.eye(2) - shared.T @ self._inverse @ shared
        slopes = _products(measures, self._gradients)[:, 0] - shared.T @ self._step
        step = np.linalg.solve(own, slopes)
        return float(step @ slopes) / 2 if step[0] > 0 else 0.0


class Stack:
    """Crosses on top of a start, whose ``outputs x rows`` strengths are not changed."""

    def __init__(self, data: Binned, labels: Sequence[int], strengths: np.ndarray) -> None:
        self._data = data
        self._start = strengths
        self._weighed = min(data.rows, _WEIGHED_CELLS // len(labels))
        start = Odds(strengths.copy() if len(labels) > 1 else strengths)
        self._outcomes = [Outcomes.of(data, labels[k], start.current) for k in start.turns()]
        self._odds = Odds(strengths[:, : self._weighed].copy())
        self._regressions = list(map(_Regression, self._outcomes, np.log(self._odds.strengths)))
        self.chosen: list[tuple[int, ...]] = []

    def _cross(self, features: Sequence[int]) -> Cross:
        return Cross(self._data, features, self._start.shape[1])

    def gain(self, features: Sequence[int], fewest: int) -> float:
        """Return what a cross would add, if it has so many combinations."""
        cross = self._cross(features)
        if len(cross.keys) < fewest:
            return 0
        measures = (cross.measures(own, self._weighed)[0] for own in self._outcomes)
        return sum(map(_Regression.gain, self._regressions, measures))

    def add(self, features: tuple[int, ...]) -> None:
        """Add a cross, as yet with no weight."""
        cross = self._cross(features)
        self.chosen.append(features)
        for regression, outcomes in zip(self._regressions, self._outcomes, strict=True):
            regression.add(cross.measures(outcomes, self._weighed)[0])

    def fit(self, sweeps: int) -> None:
        """Weigh all the crosses again."""
        for _ in range(sweeps):
            for k in self._odds.turns():
                self._regressions[k].step(self._odds.current)
        for k in self._odds.turns():
            self._regressions[k].look(self._odds.current)

    def result(self) -> tuple[np.ndarray, np.ndarray, list[Term], np.ndarray]:
        """Return each output's level and the factor on its start, the terms, and the strengths."""
        changes = np.array([own.changes for own in self._regressions])
        levels = changes[:, 0]
        scales = 1 + changes[:, 1]
        logs = np.log(self._start) * scales[:, None] + levels[:, None]
        terms = []
        for t, cross in enumerate(map(self._cross, self.chosen), 1):
            points = np.zeros((len(cross.keys) + 1, len(logs)))
            for k, outcomes in enumerate(self._outcomes):
                by_row, by_cell = cross.measures(outcomes, logs.shape[1])
                loads = changes[k, 2 * t : 2 * t + 2, None].astype("f")
                logs[k] += (by_row * loads).sum(0)
                points[:, k] = (by_cell * loads).sum(0)
            terms.append(cross.term(points))
        return levels, scales, terms, np.exp(logs, out=logs)


def choose_crosses(
    data: Binned,
    labels: Sequence[int],
    strengths: np.ndarray,
    ranked: Sequence[int],
    wide: Sequence[int],
    n_jobs: int | None,
) -> list[tuple[int, ...]]:
    """Return the features of the crosses that add most, among the ``wide`` and the ``ranked``.

    Each of up to three features is tried, and each that is chosen with one more. A cross's gain
    seldom grows as others are added, so only the best so far are measured again, until none of
    them is enough.
    """
    axes = data.axes
    crossed = sorted(dict.fromkeys([*wide, *ranked]), key=lambda j: is_continuous(axes[j]))
    firsts = {n: sorted(crossed[:most]) for n, most in _MOST_FEATURES.items()}
    crossed = firsts[2]
    sizes = {j: int(groups_of(axes[j]).max()) + 1 for j in (*crossed, *wide)}
    tried = set[tuple[int, ...]]()

    def fewest(features: tuple[int, ...]) -> int:
        return _FEWEST_COMBINATIONS if set(wide).isdisjoint(features) else 0

    def new(candidates: list[tuple[int, ...]]) -> list[tuple[int, ...]]:
        found = [
            own
            for own in candidates
            if own not in tried
            and sum(is_continuous(axes[j]) for j in own) <= 1
            and fewest(own) <= min(math.prod(sizes[j] for j in own), data.rows)
            and math.prod(sizes[j] for j in own) <= MOST_KEYS
        ]
        tried.update(found)
        return found

    waiting = new([own for n in firsts for own in itertools.combinations(firsts[n], n)])
    waiting += [(j,) for j in wide]
    if not waiting:
        return []
    stack = Stack(data, labels, strengths[:, : min(data.rows, _TALLIED_ROWS)])
    stack.fit(3)
    count = threads.thread_count(n_jobs)
    gains: dict[tuple[int, ...], float] = {}
    stale = set[tuple[int, ...]]()
    while len(stack.chosen) < MOST_CROSSES:
        found = threads.run(lambda own: stack.gain(own, fewest(own)), waiting, count)
        gains |= zip(waiting, found, strict=True)
        stale -= set(waiting)
        ranking = sorted(gains, key=lambda own: (-gains[own], own))
        is_enough = max(gains.values(), default=0) >= (_GAIN if stack.chosen else _FIRST_GAIN)
        if stale and (not is_enough or ranking[0] in stale):
            waiting = [own for own in ranking if own in stale][: _TOGETHER if is_enough else None]
            continue
        if not is_enough:
            break
        best = ranking[0]
        del gains[best]
        stale = set(gains)
        stack.add(best)
        stack.fit(2)
        waiting = new([tuple(sorted({*best, j})) for j in crossed] * (len(best) < _LONGEST))
    return stack.chosen
