"""The order of a boosted fit: a scorecard, then crosses, then small tables while they help."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastcmb.learners.boosted.boosting import ROUND, Boosting
from fastcmb.learners.boosted.shuffled import HoldOut, Shuffled
from fastcmb.learners.boosted.splits import Splits
from fastcmb.learners.boosted.stack import MOST_CROSSES, Stack, choose_crosses
from fastcmb.learners.scorecard.backfit import rounded
from fastcmb.learners.scorecard.odds import Odds
from fastcmb.learners.scorecard.pieces import Binned, padded
from fastcmb.learners.scorecard.tidy import Blend
from fastcmb.learners.scorecard.training import Training
from fastcmb.progress import Progress
from fastcmb.statistics.profile import Scored
from fastcmb.statistics.sample import SAMPLE_ROWS

#: Small tables start from this share of the scorecard, and so can give the rest a better shape.
_SHARE = 0.7
_PATIENCE = 20  # rounds without a lower held-out loss
#: The held-out log likelihood that crosses, and then small tables, must add. A model that is no
#: better gets this with a chance of about ``exp(-5)``.
_LEAST_GAIN = 5
_MORE_ROUNDS = 1.1  # all the rows support a few more than those that were not held out
_SCORECARD_USES = 100  # what a feature that the scorecard needs counts for in the first search


class _Fit(NamedTuple):
    """A model, and the ``outputs x rows`` strengths that it gives the training rows."""

    blend: Blend
    strengths: np.ndarray


class BoostedTraining:
    """Improves on a scorecard's ``training``. ``fit_scorecard`` makes another from any rows.

    Two fits are kept in step: a trial, which held-out rows judge, and the one to all the rows.
    """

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
        self._shuffled = Shuffled(training.data, random, n_jobs)
        # The last digits depend on the order in which the rows were summed.
        strengths = training.odds.strengths[:, padded(self._shuffled.order)].astype("f")
        self._whole = _Fit(Blend(training), strengths.astype(float))
        self._hold_out = HoldOut(self._shuffled, self._labels)
        self._trial = self._scorecard(self._hold_out.rest)

    def run(self, most: int, searched: Progress, fitted: Progress) -> Blend:
        """Add crosses and at most so many small tables; return all that makes the table."""
        has_crosses = self._add_crosses()
        share = 1 if has_crosses else _SHARE  # small tables could not restore a cross
        if most and self._shuffled.narrow and (rounds := self._search(share, most, searched)):
            self._add_tables(share, rounds, fitted)
        if not has_crosses:
            return self._whole.blend
        data = self._shuffled.data
        at = slice(min(data.rows, SAMPLE_ROWS))
        sums = np.log(self._whole.strengths[:, at]).T
        return self._whole.blend._replace(as_new=Scored(sums, data.labels[at], data.worth(at.stop)))

    def _scorecard(self, data: Binned) -> _Fit:
        training = self._fit_scorecard(data)
        return _Fit(Blend(training), training.odds.strengths)

    def _crossed(self, data: Binned, start: _Fit, crosses: list[tuple[int, ...]]) -> _Fit:
        stack = Stack(data, self._labels, start.strengths[:, : data.rows])
        for features in crosses:
            stack.add(features)
        stack.fit(8)
        levels, scales, terms, strengths = stack.result()
        blend = Blend(start.blend.training, scales, levels, terms)
        return _Fit(blend, np.pad(strengths, ((0, 0), (0, len(data.labels) - data.rows)), "edge"))

    def _add_crosses(self) -> bool:
        """Add the crosses that the held-out rows like best, if any.

        A scorecard knows the rows of a rare category by heart, which hides their combinations. So
        crosses are also tried in place of its features with many categories.
        """
        shuffled = self._shuffled
        data = shuffled.data
        rest = self._hold_out.rest
        alone = self._whole.blend.training.alone
        ranked = sorted(shuffled.combinable, key=lambda j: -rounded(alone[j]))
        ranked = [j for j in ranked if not data.axes[j].direction]
        wide = [j for j in ranked if j not in shuffled.narrow and not len(data.axes[j].places)]
        lowest = self._hold_out.loss(self._trial.strengths) - _LEAST_GAIN
        best = None
        for replaced in ([], wide) if 0 < len(wide) <= MOST_CROSSES else ([],):
            whole = self._scorecard(data.without(replaced)) if replaced else self._whole
            crosses = choose_crosses(
                data, self._labels, whole.strengths, ranked, wide, self._n_jobs
            )
            if all(len(features) == 1 for features in crosses):
                continue
            trial = self._scorecard(rest.without(replaced)) if replaced else self._trial
            trial = self._crossed(rest, trial, crosses)
            if (loss := self._hold_out.loss(trial.strengths)) < lowest:
                lowest = loss
                best = trial, whole, crosses
        if best:
            self._trial, whole, crosses = best
            self._whole = self._crossed(data, whole, crosses)
        return bool(best)

    def _boosting(self, data: Binned, start: _Fit, share: float) -> Boosting:
        """Begin to boost from a share of a fit, whose strengths it uses up."""
        strengths = np.power(start.strengths, share, out=start.strengths)
        boosting = Boosting(self._shuffled, data, self._labels, Odds(strengths), self._n_jobs)
        boosting.level()
        return boosting

    def _search(self, share: float, most: int, progress: Progress) -> list[list[Splits]]:
        """Boost the trial; return the rounds that the held-out rows support."""
        enough = self._hold_out.loss(self._trial.strengths) - _LEAST_GAIN
        uses = np.zeros(len(self._shuffled.data.axes))
        for fit in self._trial.blend.training.fits:
            for piece in (own for own in (*fit.singles, *fit.pairs) if own.evidence > 1):
                uses[[piece.along, piece.along if piece.by is None else piece.by]] = _SCORECARD_USES
        uses = uses[self._shuffled.narrow]
        boosting = self._boosting(self._hold_out.rest, self._trial, share)
        rounds: list[list[Splits]] = []
        losses = [np.inf]
        while len(rounds) * ROUND < most and len(rounds) - np.argmin(losses) < _PATIENCE:
            seeds = self._random.integers(2**62, size=ROUND)[: most - len(rounds) * ROUND]
            rounds.append(boosting.add_new(uses, seeds.tolist()))
            losses.append(self._hold_out.loss(boosting.odds.strengths))
            progress(sum(map(len, rounds)), None)
        return rounds[: int(_MORE_ROUNDS * np.argmin(losses))] if min(losses) < enough else []

    def _add_tables(self, share: float, rounds: list[list[Splits]], progress: Progress) -> None:
        """Fit the points of these small tables to all the rows."""
        start = self._whole.blend
        boosting = self._boosting(self._shuffled.data, self._whole, share)
        tables = []
        for found in rounds:
            tables += boosting.add_known(found)
            progress(len(tables), sum(map(len, rounds)))
        boosting.level()
        levels = start.levels * share + boosting.levels
        blend = Blend(start.training, start.scales * share, levels, [*start.terms, *tables])
        self._whole = _Fit(blend, boosting.odds.strengths)
