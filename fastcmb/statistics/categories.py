"""From a training column's spellings to its categories."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastcmb.columns import spelling
from fastcmb.columns.spec import NOMINAL, ORDINAL, ColumnSpec
from fastcmb.columns.spelling import ERRORS, GAP_WORDS, TYPED, keys_of, number_in, quote

_TRUTHS = dict.fromkeys(("yes", "y", "true"), "yes") | dict.fromkeys(("no", "n", "false"), "no")
_BLANKS = frozenset(("", *ERRORS))
_GAPS = frozenset(GAP_WORDS)


class Categories(NamedTuple):
    """A column's categories, their weights by group, and each spelling's category or -1."""

    words: list[str]
    weights: np.ndarray
    places: np.ndarray


def categories_of(
    spec: ColumnSpec, cells: pa.Array, weights: np.ndarray, mass: float, levels: Sequence[str]
) -> Categories:
    """Merge spellings, whose rows weigh ``mass`` with the blank ones, by key.

    The categories are the declared ``levels``, or else the commonest spellings in key order.
    """
    order = pc.array_sort_indices(cells if spec.exact else pc.ascii_lower(cells)).to_numpy()
    order = order.view(np.int64)  # NumPy 2.0 takes no unsigned positions
    words = cells.take(order).to_pylist()
    weights = weights.T.take(order, 1).T  # each class stays contiguous
    places = np.empty(len(order), np.intp)
    places[order] = np.arange(len(order))
    keys = keys_of(words, spec.exact)
    totals = weights.sum(1)
    is_truths = len(keys) <= 20 and all(key in _TRUTHS for key in keys)
    if is_truths and len(set(keys)) > 2 and not levels and not spec.exact:
        keys = [_TRUTHS[key] for key in keys]
    gaps = _gaps(spec, keys, totals, mass, {spec.key_of(level) for level in levels})
    is_tidy = keys is words or (
        keys == list(map(str.lower, words)) and all(map(str.__lt__, keys, keys[1:]))
    )
    if is_tidy and not gaps and not levels:  # as most columns are: nothing to merge, drop or move
        return Categories(words, weights, places)
    ranked = sorted(zip(-totals, map(str.strip, words), keys, strict=True), reverse=True)
    commonest = {key: word.removesuffix(TYPED) for _, word, key in ranked if key not in gaps}
    if levels:
        words = [level.strip(" " + TYPED) for level in levels if spec.key_of(level) not in gaps]
        positions = _levels(spec, words, commonest)
    else:
        positions = {key: i for i, key in enumerate(sorted(commonest))}
        words = list(map(commonest.__getitem__, positions))
    targets = np.array([positions.get(key, -1) for key in keys])
    merged = [np.bincount(targets + 1, own, len(words) + 1)[1:] for own in weights.T]
    return Categories(words, np.transpose(merged), targets.take(places))


def _gaps(
    spec: ColumnSpec, keys: Sequence[str], totals: np.ndarray, mass: float, levels: set[str]
) -> set[str]:
    """Return the keys that mean missing.

    A word such as NA does, unless it is declared or the column has blanks for its gaps.
    """
    gaps = set(map(spec.key_of, spec.missing))
    if spec.missing and (sentinels := spec.sentinels):  # a number is missing however it is spelled
        gaps |= {key for key in keys if number_in(key) in sentinels}
    lowered = [key.lower() for key in keys] if spec.exact else keys
    if (_GAPS | _BLANKS).isdisjoint(lowered):
        return gaps
    is_filled = [key not in _BLANKS for key in lowered]
    has_blanks = totals[is_filled].sum() < mass * (1 - 1e-12)
    are_values = spec.kind == NOMINAL or (has_blanks and spec.kind != ORDINAL)
    words = _BLANKS if are_values else _BLANKS | _GAPS
    return gaps | {key for key, lower in zip(keys, lowered, strict=True) if lower in words} - levels


def _levels(spec: ColumnSpec, levels: list[str], found: dict[str, str]) -> dict[str, int]:
    """Return the rank of each key that an ordinal column holds."""
    ranks = {spec.key_of(level): i for i, level in enumerate(levels)}
    ranks = {**dict(reversed(list(spelling.aliases(ranks)))), **ranks}
    positions = {key: ranks.get(key, ranks.get(spelling.without_zeros(key), -1)) for key in found}
    if undeclared := sorted(found[key] for key, rank in positions.items() if rank < 0):
        raise ValueError(
            f"ordinal column {spec.name!r} holds {quote(undeclared)}, not among its declared "
            "levels; add each to the levels or to the missing values"
        )
    return positions
