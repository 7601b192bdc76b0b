"""Tell a broken feed from ordinary drift, and from a file of one segment."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fastcmb.columns.binner import Binner
from fastcmb.columns.frames import Frame, as_table, selectable
from fastcmb.kernels import sample
from fastcmb.table.drift import missing_shares
from fastcmb.table.magnitudes import ROWS, Magnitudes, magnitudes_of
from fastcmb.table.wording import write_number

if TYPE_CHECKING:
    from fastcmb.table.vote_table import VoteTable

_FEWEST_ROWS = 50
_UNSEEN_MARGIN = 0.05
_MISSING_MARGIN = 0.2
_ZERO_MARGIN = 0.2
_ZERO_TIMES = 20
_RARE_ZEROS = 0.125
_NEARLY_ALL = 0.9
_LEAST_FACTOR = 8
_SURE_FACTOR = 20  # a rate or an index can move tenfold, with all its rows alike
_SAME_FACTOR = 1.5


def _is_over(share: float, limit: float, rows: float) -> bool:
    """Say whether a share clears a limit by three standard errors."""
    return bool(share > limit + 3 * np.sqrt(max(limit * (1 - limit), 0) / rows))


def _rescaling(before: Magnitudes, now: Magnitudes) -> float | None:
    """Return the factor by which numbers have changed, if drift or a segment cannot explain it.

    It cannot if they are all moved alike, to where training had next to none, or if they are far
    outside all that it had.
    """
    if not before.median or not now.median:
        return None
    factors = [now.low / before.low, now.median / before.median, now.high / before.high]
    size = max(factors[1], 1 / factors[1])
    is_alike = max(factors) < _SAME_FACTOR * min(factors)
    is_new = now.high > before.very_high if factors[1] > 1 else now.low < before.very_low
    is_spread = now.high > _SAME_FACTOR * now.low
    is_outside = not before.lowest <= now.median <= before.highest
    if is_alike and is_new and size >= (_LEAST_FACTOR if is_spread else _SURE_FACTOR):
        return factors[1]
    return factors[1] if is_outside and size >= _SURE_FACTOR else None


class Glance(NamedTuple):
    """What the check needs of a frame, so that the frame need not wait in a queue.

    ``values`` has the numbers of a sample of its rows.
    """

    rows: int
    gaps: np.ndarray | int
    late: list[int]
    values: np.ndarray


class Feed:
    """Watches a scoring job's rows go by.

    Attributes
    ----------
    rows : int
    gaps : ndarray
        For each feature, the rows that are missing and those that are unseen.
    late : dict
        For each calendar date, the rows past the training range.
    """

    def __init__(self, table: "VoteTable") -> None:
        self._table = table
        self.rows = 0
        self.gaps = np.zeros((len(table.features), 2), np.int64)
        self._dates = Binner([own for own in table.features if own.late_bin is not None])
        self._numbers = Binner(
            [own for own in table.features if own.cuts is not None], day=table.day
        )
        self.late = dict.fromkeys(self._dates.names, 0)
        self._sampled = [np.empty((len(self._numbers.features), 0))]
        self._priorities = [np.empty(0, np.uint32)]

    def glance(self, frame: Frame, gaps: np.ndarray | int) -> Glance:
        """Reduce a frame whose text has been read, with its scoring's counts. Any thread may."""
        late = []
        if self.late:
            found = self._dates.bins([frame.select(self._dates.names)], 1)
            both = zip(self._dates.features, found, strict=True)
            late = [int(np.count_nonzero(bins == feature.late_bin)) for feature, bins in both]
        picks = sample.pick(0, frame.num_rows, sample.priority_limit(ROWS, frame.num_rows))[0]
        values = np.empty((len(self._numbers.features), 0))
        if len(picks) and self._numbers.features:
            rows = selectable(as_table(frame.select(self._numbers.names))).take(picks)
            values = self._numbers.values([rows], 1)
        return Glance(frame.num_rows, gaps, late, values)

    def add(self, glance: Glance) -> None:
        """Take note of the next rows."""
        self.gaps += glance.gaps
        for name, count in zip(self._dates.names, glance.late, strict=True):
            self.late[name] += count
        limit = sample.priority_limit(ROWS, self.rows + glance.rows)
        picks, priorities = sample.pick(self.rows, glance.rows, limit)
        self.rows += glance.rows
        if len(picks) and glance.values.size:
            self._sampled.append(glance.values[:, picks * glance.values.shape[1] // glance.rows])
            self._priorities.append(priorities)
        if len(self._sampled) > 32:
            self._thin()

    def _thin(self) -> np.ndarray:
        priorities = np.concatenate(self._priorities)
        keep = priorities <= sample.priority_limit(ROWS, self.rows)
        self._sampled = [np.hstack(self._sampled)[:, keep]]
        self._priorities = [priorities[keep]]
        return self._sampled[0]

    def problems(self) -> list[str]:
        """Describe each way in which the rows look broken. A few rows are not judged."""
        if self.rows < _FEWEST_ROWS:
            return []
        return [*self._late_dates(), *self._gaps(), *self._changed_numbers()]

    def _late_dates(self) -> list[str]:
        return [
            f"{own.name!r} is past the last training date, "
            f"{write_number(own.latest or 0, own.spec.unit)}, in {count / self.rows:.0%} of the "
            "rows, where it has no effect; fit with --as-of to count dates in days"
            for own, count in zip(self._dates.features, self.late.values(), strict=True)
            if 2 * count > self.rows
        ]

    def _gaps(self) -> list[str]:
        table = self._table
        if table.profile is None:
            return []
        problems = []
        usual = zip(missing_shares(table, table.profile), table.profile.novelty, strict=True)
        for feature, (missing, novelty), gaps in zip(table.features, usual, self.gaps, strict=True):
            for what, before, margin, share in (
                ("missing", missing, _MISSING_MARGIN, gaps[0] / self.rows),
                ("unseen", novelty, novelty + _UNSEEN_MARGIN, gaps[1] / self.rows),
            ):
                if _is_over(share, before + min(margin, 0.8 * (1 - before)), self.rows):
                    problems.append(
                        f"{feature.name!r} is {share:.0%} {what} ({before:.0%} expected)"
                    )
        return problems

    def _changed_numbers(self) -> list[str]:
        profile = self._table.profile
        if profile is None or profile.magnitudes is None or not self._numbers.features:
            return []
        problems = []
        values = self._thin()
        both = zip(profile.magnitudes.tolist(), magnitudes_of(values).tolist(), strict=True)
        for feature, figures in zip(self._numbers.features, both, strict=True):
            before, now = map(Magnitudes._make, figures)
            limit = max(_ZERO_MARGIN, _ZERO_TIMES * before.zeros)
            if before.zeros < _RARE_ZEROS and before.high > before.low:  # a flag has segments
                limit = min(limit, _NEARLY_ALL)
            if not feature.in_days and _is_over(now.zeros, limit, values.shape[1]):
                problems.append(
                    f"{feature.name!r} is {now.zeros:.0%} zero ({before.zeros:.0%} expected)"
                )
            elif factor := _rescaling(before, now):
                change = f"{factor:,.0f} times" if factor > 1 else f"1/{1 / factor:,.0f} of"
                problems.append(f"{feature.name!r} is about {change} its size in training")
        return problems
