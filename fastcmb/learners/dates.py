"""What a table does with dates: count them in days, or be neutral past the training range."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from fastcmb.columns.days import DAY, OPEN_ENDED
from fastcmb.columns.features import Feature
from fastcmb.statistics.dated import Dated
from fastcmb.statistics.inference import Observed
from fastcmb.table.parts import Term


def in_days(feature: Feature, column: Observed, dated: Dated) -> Feature:
    """Give a feature that was fitted on days the spec of its dates."""
    latest = None
    if dated.day.date:
        # Dates that lie ahead, such as a contract's end, get twice the room that they took.
        ahead = -column.moments["low"].min(where=column.moments["weight"] > 0, initial=0)
        latest = float(dated.day.number + 2 * ahead + 1) * DAY - 1
    return Feature(dated.specs[feature.name], feature.cuts, in_days=True, latest=latest)


def with_late_bin(
    feature: Feature, j: int, column: Observed, terms: Sequence[Term], link: str, is_monotone: bool
) -> tuple[Feature, list[Term]]:
    """Add a bin for calendar dates after the training rows', whose points favour no class.

    Dates that stand for "no end" keep their points, and so does a feature that must be monotone.
    """
    highest = float(column.moments["high"].max(where=column.moments["weight"] > 0, initial=-np.inf))
    latest = highest if column.latest is None else column.latest
    if not np.isfinite(latest):
        return feature, list(terms)
    old = np.array(feature.cuts)
    ends = [latest, OPEN_ENDED] if latest < highest else [latest]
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
