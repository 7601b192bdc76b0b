"""The order of a boosted fit: a scorecard, then crosses, then deep terms while they help."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastcmb.learners.boosted.boosting import ROUND, Boosting
from fastcmb.learners.boosted.shuffled import Shuffled
from fastcmb.learners.boosted.splits import Splits
from fastcmb.learners.boosted.stack import Stack, choose_crosses
from fastcmb.learners.scorecard.backfit import rounded
from fastcmb.learners.scorecard.odds import Odds
from fastcmb.learners.scorecard.pieces import Binned, padded
from fastcmb.learners.scorecard.tidy import Blend
from fastcmb.learners.scorecard.training import Training
from fastcmb.progress import Progress
from fastcmb.statistics.profile import Scored
from fastcmb.statistics.sample import SAMPLE_ROWS

#: Deep terms start from this share of the scorecard, and so can give the rest a better shape.
_SHARE = 0.7
_PATIENCE = 20  # rounds without a lower held-out loss
#: The held-out log likelihood that deep terms must add. A model that is no better gets this with
#: a chance of about ``exp(-5)``.
_LEAST_GAIN = 5
_MORE_ROUNDS = 1.1  # all the rows support a few more than those that were not held out


class _Start(NamedTuple):
    """What deep terms are added to, and the ``outputs x rows`` strengths that it gives."""

    blend: Blend
    strengths: np.ndarray


class BoostedTraining:
    """Improves on a scorecard's ``training``. ``fit_scorecard`` makes another from any rows."""

    def __init__(
        self,
        training: Training,
        fit_scorecard: Callable[[Binned], Training],
        random: np.random.Generator,
        n_jobs: int | None,
    ) -> None:
        self._fit_scorecard = fit_scorecard
        self._random = random
        self._n_jobs = n_jobs
        self._labels = [fit.label for fit in training.fits]
        self._shuffled = shuffled = Shuffled(training.data, random, n_jobs)
        ranked = sorted(shuffled.combinable, key=lambda j: -rounded(training.alone[j]))
        axes = training.data.axes
        crossable = [j for j in ranked if not axes[j].direction]
        self._wide = [j for j in crossable if j not in shuffled.narrow and not len(axes[j].places)]
        # The last digits depend on the order in which the rows were summed.
        strengths = training.odds.strengths[:, padded(shuffled.order)].astype("f").astype(float)
        self._start = _Start(Blend(training), strengths)
        self._crosses: list[tuple[int, ...]] = []
        narrow = self._scorecard(shuffled.data, self._wide) if self._wide else self._start
        crosses = choose_crosses(
            shuffled.data,
            self._labels,
            narrow.strengths,
            crossable,
            self._wide,
            n_jobs,
        )
        if any(len(features) > 1 for features in crosses):
            self._crosses = crosses
            self._start = self._crossed(shuffled.data, narrow)

    def _scorecard(self, data: Binned, left_out: list[int]) -> _Start:
        """Fit a scorecard. Crosses take the place of wide features, whose rows it would know."""
        training = self._fit_scorecard(data.without(left_out))
        return _Start(Blend(training), training.odds.strengths)

    def _crossed(self, data: Binned, start: _Start) -> _Start:
        stack = Stack(data, self._labels, start.strengths[:, : data.rows])
        for features in self._crosses:
            stack.add(features)
        stack.fit(8)
        levels, scales, terms, strengths = stack.result()
        blend = Blend(start.blend.training, scales, levels, terms)
        return _Start(blend, np.pad(strengths, ((0, 0), (0, len(data.labels) - data.rows)), "edge"))

    def _boosting(self, data: Binned, start: _Start) -> Boosting:
        """Begin to boost, which changes the start's strengths."""
        strengths = np.power(start.strengths, self._share, out=start.strengths)
        boosting = Boosting(self._shuffled, data, self._labels, Odds(strengths), self._n_jobs)
        boosting.level()
        return boosting

    @property
    def _share(self) -> float:
        return 1 if self._crosses else _SHARE  # deep terms could not restore a cross

    def _search(self, most: int, progress: Progress) -> list[list[Splits]]:
        """Boost with some rows held out; return the rounds that those support."""
        data, held, worth = self._shuffled.split(self._random)
        start = self._scorecard(data, self._wide if self._crosses else [])
        start = self._crossed(data, start) if self._crosses else start
        truth = data.labels[held]

        def loss(strengths: np.ndarray) -> float:
            own = strengths[:, held]
            if len(own) == 1:
                chances = np.where(truth == self._labels[0], own[0], 1) / (own[0] + 1)
            else:
                chances = own[truth, np.arange(len(held))] / own.sum(0)
            return -float((np.log(chances + 1e-15) * worth).sum())

        enough = loss(start.strengths) - _LEAST_GAIN
        uses = np.zeros(len(data.axes))
        for fit in start.blend.training.fits:
            for piece in (own for own in (*fit.singles, *fit.pairs) if own.evidence > 1):
                uses[[piece.along, piece.along if piece.by is None else piece.by]] = 100
        uses = uses[self._shuffled.narrow]
        boosting = self._boosting(data, start)
        del start
        rounds: list[list[Splits]] = []
        losses = [np.inf]
        while len(rounds) * ROUND < most and len(rounds) - np.argmin(losses) < _PATIENCE:
            room = most - len(rounds) * ROUND
            terms = boosting.add(lambda k, room=room: boosting.search(uses, self._random, k)[:room])
            rounds.append([splits for splits, _ in terms])
            losses.append(loss(boosting.odds.strengths))
            progress(sum(map(len, rounds)), None)
        return rounds[: int(_MORE_ROUNDS * np.argmin(losses))] if min(losses) < enough else []

    def run(self, most: int, searched: Progress, fitted: Progress) -> Blend:
        """Add at most so many deep terms, and return all that makes the table."""
        rounds = self._search(most, searched) if most and self._shuffled.narrow else []
        blend = self._start.blend
        if rounds:
            blend = self._refitted(rounds, fitted)
        if not self._crosses:
            return blend
        data = self._shuffled.data
        at = slice(min(data.rows, SAMPLE_ROWS))
        weights = np.ones(at.stop) if data.weights is None else data.weights[at]
        sums = np.log(self._start.strengths[:, at]).T
        return blend._replace(as_new=Scored(sums, data.labels[at], weights))

    def _refitted(self, rounds: list[list[Splits]], fitted: Progress) -> Blend:
        """Fit the points of these deep terms to all the rows."""
        blend = self._start.blend
        boosting = self._boosting(self._shuffled.data, self._start)
        terms = []
        for found in rounds:
            terms += boosting.add(lambda _, found=found: found)
            fitted(len(terms), sum(map(len, rounds)))
        boosting.level()
        deep = [splits.term(points) for splits, points in terms if points.any()]
        levels = blend.levels * self._share + boosting.levels
        return Blend(blend.training, blend.scales * self._share, levels, [*blend.terms, *deep])
