"""Put bins into words."""

import datetime
import itertools
import math
from collections.abc import Iterable, Sequence

import numpy as np

from fastcmb.columns.features import Feature
from fastcmb.columns.spec import TIMESTAMP
from fastcmb.kernels.layout import just_below
from fastcmb.table.parts import Term

EPOCH = datetime.datetime(1970, 1, 1)


def write_number(value: float, unit: str | None = None) -> str:
    """Write a number in full, or microseconds as the time that they stand for."""
    if unit is None:
        return repr(value).removesuffix(".0")
    try:
        length = datetime.timedelta(microseconds=math.floor(value))
        return str(EPOCH + length).removesuffix(" 00:00:00") if unit == TIMESTAMP else str(length)
    except OverflowError:
        return f"{value!r} microseconds"


def list_words(words: Sequence[str], most: int | None, separator: str = ", ") -> str:
    """List categories, up to ``most`` of them."""
    if most is None or len(words) <= most:
        return separator.join(words)
    return f"{separator.join(words[:most])} and {len(words) - most:,} more"


def _is_just_below(cuts: Sequence[float], i: int) -> bool:
    """Say whether a cut only serves to give the next one's value a bin of its own."""
    return i + 1 < len(cuts) and bool(cuts[i] == just_below(cuts[i + 1]))


def _days(count: int) -> str:
    return f"{abs(count):,} day{'s' * (abs(count) != 1)} {'ago' if count >= 0 else 'ahead'}"


def _range_of_days(feature: Feature, first: int, last: int) -> str:
    """Describe whole days before the table's day."""
    cuts = feature.cuts or ()
    fewest = math.floor(cuts[first - 1]) + 1 if first else None
    most = math.floor(cuts[last]) if last < len(cuts) else None
    if most is None:
        return (
            "has a value"
            if fewest is None
            else f"{_days(fewest)} or {'more' if fewest >= 0 else 'earlier'}"
        )
    if fewest is None:
        return f"{_days(most)} or {'less' if most >= 0 else 'more'}"
    if fewest >= most:
        return _days(most) if fewest == most else f"between {_days(most)} and {_days(fewest)}"
    if fewest < 0 <= most:
        return f"{_days(most)} to {_days(fewest)}"
    nearer, farther = sorted((fewest, most), key=abs)
    return f"{abs(nearer):,} to {_days(farther)}"


def _range(feature: Feature, first: int, last: int) -> str:
    cuts = feature.cuts or ()
    name = feature.name
    if feature.in_days:
        return f"{name} {_range_of_days(feature, first, last)}"

    def edge(i: int) -> str:
        return write_number(cuts[i + _is_just_below(cuts, i)], feature.spec.unit)

    closed_below = first > 0 and _is_just_below(cuts, first - 1)
    if closed_below and first == last:
        return f"{name} = {edge(first)}"
    if last == len(cuts):
        sign = ">=" if closed_below else ">"
        return f"{name} {sign} {edge(first - 1)}" if first else f"{name} has a value"
    is_open = _is_just_below(cuts, last)
    if not first:
        return f"{name} {'<' if is_open else '<='} {edge(last)}"
    lower = f"{'from' if closed_below else 'above'} {edge(first - 1)}"
    return f"{name} {lower} {'to under' if is_open else 'up to'} {edge(last)}"


def describe(feature: Feature, bins: Iterable[int], most: int | None = 3) -> str:
    """Say which values fall in some of a feature's bins, naming up to ``most`` categories."""
    bins = sorted(bins)
    if len(bins) == feature.n_bins:
        return f"{feature.name} is anything"
    ordinary = [i for i in bins if i < feature.missing_bin]
    phrases = []
    if feature.categories is None:
        for _, run in itertools.groupby(enumerate(ordinary), lambda item: item[1] - item[0]):
            members = [i for _, i in run]
            phrases.append(_range(feature, members[0], members[-1]))
    elif words := [word for i in ordinary for word in feature.categories[i]]:
        words = [repr(word) if "," in word and len(words) > 1 else word for word in words]
        test = f"= {words[0]}" if len(words) == 1 else f"in ({list_words(words, most)})"
        phrases.append(f"{feature.name} {test}")
    gaps = [("missing", "unseen")[i - feature.missing_bin] for i in bins[len(ordinary) :]]
    if gaps and not phrases:
        return f"{feature.name} is {' or '.join(gaps)}"
    return " or ".join(phrases + gaps)


def describe_axis(
    feature: Feature, group: np.ndarray, size: int, most: int | None = 3
) -> list[str]:
    """Describe each position along one axis of a term."""
    members: list[list[int]] = [[] for _ in range(size)]
    for i, position in enumerate(group.tolist()):
        members[position].append(i)
    return [describe(feature, bins, most) for bins in members]


def describe_cells(features: Sequence[Feature], term: Term, is_wanted: np.ndarray) -> list[str]:
    """Describe the wanted cells of a term over these features; the others get no words."""
    axes = list(map(describe_axis, features, term.groups, term.shape))
    phrases = [""] * term.n_cells
    (cells,) = is_wanted.nonzero()
    for cell, at in zip(cells.tolist(), term.positions.T[cells].tolist(), strict=True):
        if at[0] < 0:
            phrases[cell] = f"{' and '.join(own.name for own in features)} are rarely seen together"
        else:
            phrases[cell] = all_of([axis[i] for axis, i in zip(axes, at, strict=True)])
    return phrases


def all_of(conditions: Sequence[str]) -> str:
    """Join the conditions of a term's cell."""
    return (", and " if any(" or " in part for part in conditions) else " and ").join(conditions)
