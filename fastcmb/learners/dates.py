"""What a table does with dates: count them in days, or be neutral past the training range."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from fastcmb.columns.days import DAY, OPEN_ENDED, Day
from fastcmb.columns.features import Feature
from fastcmb.statistics.inference import Observed
from fastcmb.table.parts import Term

_STRAGGLERS = 0.005  # of the rows, at most
_FAR = 0.1  # of the others' range


def _last(dates: np.ndarray, highest: float, no_end: float) -> float:
    """Return where dates end, from a sample and the highest of all; minus infinity if none do.

    A date for "no end" does not count, and nor do a few far beyond the rest, such as slips.
    """
    dates = dates[dates < no_end]
    if not len(dates):
        return highest if highest < no_end else -np.inf
    low, high = np.quantile(dates, [_STRAGGLERS, 1 - _STRAGGLERS], method="nearest")
    bound = high + _FAR * (high - low)
    return highest if highest <= bound else float(dates[dates <= bound].max())


def latest_for(day: Day, column: Observed) -> float | None:
    """Return the last moment that fits the day of a fit, for a column that holds days before it."""
    if not day.date:
        return None
    highest = -column.moments["low"].min(where=column.moments["weight"] > 0, initial=0)
    ahead = max(_last(-column.sampled, highest, OPEN_ENDED / DAY - day.number), 0)
    # Dates that lie ahead, such as a contract's end, get twice the room that they took.
    return float(day.number + 2 * ahead + 1) * DAY - 1


def with_late_bin(
    feature: Feature, j: int, column: Observed, terms: Sequence[Term], link: str, is_monotone: bool
) -> tuple[Feature, list[Term]]:
    """Add a bin for calendar dates after the training rows', whose points favour no class.

    Dates that stand for "no end" keep their points, and so does a feature that must be monotone.
    """
    highest = float(column.moments["high"].max(where=column.moments["weight"] > 0, initial=-np.inf))
    latest = _last(column.sampled, highest, OPEN_ENDED)
    if not np.isfinite(latest):
        return feature, list(terms)
    old = np.array(feature.cuts)
    ends = [latest, OPEN_ENDED] if highest >= OPEN_ENDED else [latest]
    cuts = np.concatenate([old[old < latest], ends, old[old > OPEN_ENDED] if len(ends) > 1 else []])
    late = np.count_nonzero(old < latest) + 1
    sources = np.append(old.searchsorted(np.append(cuts, np.inf)), feature.missing_bin)
    sources[late] = sources[late - 1]
    seen = old.searchsorted(column.sampled[column.sampled <= latest])
    shares = np.bincount(seen, minlength=feature.n_bins) / max(len(seen), 1)

    def changed(term: Term) -> Term:
        axis = term.features.index(j)
        points = term.points
        groups = list(term.groups)
        groups[axis] = groups[axis][sources]
        if not is_monotone:
            by_bin = points.take(term.groups[axis], axis)
            if link == "identity":  # a vote abstains, as on a missing value
                neutral = by_bin.take(feature.missing_bin, axis)
            else:  # a feature's own points are centred; a pair keeps the other's average effect
                neutral = np.tensordot(shares * (len(groups) > 1), by_bin, (0, axis)).round(3)
            groups[axis][late] = points.shape[axis]
            points = np.concatenate([points, np.expand_dims(neutral, axis)], axis)
        return Term(term.features, points, tuple(groups))

    longer = dataclasses.replace(feature, cuts=tuple(cuts.tolist()), latest=latest)
    return longer, [changed(term) if j in term.features else term for term in terms]
