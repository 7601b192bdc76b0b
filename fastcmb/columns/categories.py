"""From the spellings that a summary holds to each column's categories."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fastcmb.columns.spelling import SAME_TRUTH, aliases, key_of, number_in, quote
from fastcmb.columns.summary import Summary
from fastcmb.kernels.categories import SPELLING, merge_spellings
from fastcmb.kernels.memory import address_of
from fastcmb.kernels.moments import add_weights

_TRUTHS = {*SAME_TRUTH, *SAME_TRUTH.values()}


class Categories(NamedTuple):
    """A column's categories, and a row of weights by class for each."""

    words: list[str]
    weights: np.ndarray

    def onto(self, words: list[str], places: list[int]) -> "Categories":
        """Add each category to the one at its place among other words; the place -1 drops it."""
        count = self.weights.shape[1]
        weights = np.zeros((len(words), count))
        add_weights(weights, self.weights, np.array(places, np.intp), np.arange(count))
        return Categories(words, weights)


def categories_of(summary: Summary, exact: bool) -> dict[int, Categories]:
    """Return the categories of each column that has spellings, sorted by key.

    Each is under its commonest spelling, and blanks are left out.
    """
    spellings, (size, count) = summary.spellings, summary.weights.shape
    if not size:
        return {}
    _, offsets, text = spellings.buffers()
    bounds, weights = np.array(summary.bounds), np.zeros((size, count))
    work = np.empty(size * (SPELLING.itemsize + 16) + text.size, np.uint8)
    ends, spelled = np.zeros(size + 1, np.int64), np.empty(text.size, np.uint8)
    merge_spellings(
        exact,
        len(summary.names),
        count,
        offsets.address + 8 * spellings.offset,
        text.address,
        *map(address_of, (summary.weights, bounds, work, ends, spelled, weights)),
    )
    buffers, stops = [None, pa.py_buffer(ends), pa.py_buffer(spelled)], bounds.tolist()
    words = pa.Array.from_buffers(spellings.type, stops[-1], buffers).to_pylist()
    return {
        j: Categories(words[stops[j] : stops[j + 1]], weights[stops[j] : stops[j + 1]])
        for j, (start, stop) in enumerate(zip(summary.bounds, summary.bounds[1:], strict=False))
        if start < stop
    }


def without_missing(found: Categories, missing: tuple[str, ...], exact: bool) -> Categories:
    """Drop the categories that mean missing; a number does so however it is spelled."""
    absent = {key_of(word, exact) for word in missing}
    sentinels = set(map(number_in, absent)) - {None}
    keys = (key_of(word, exact) for word in found.words)
    kept = [
        i
        for i, key in enumerate(keys)
        if key not in absent and not (sentinels and number_in(key) in sentinels)
    ]
    return Categories([found.words[i] for i in kept], found.weights[kept])


def with_one_truth(found: Categories, exact: bool) -> Categories:
    """Where a column has nothing but true and yes, false and no, merge each pair."""
    if not 2 < len(found.words) <= len(_TRUTHS) or not all(
        key_of(word, exact) in _TRUTHS for word in found.words
    ):
        return found
    is_yes = [int(key_of(word) in ("true", "yes")) for word in found.words]
    ranked = sorted(zip(-found.weights.sum(1), found.words, is_yes, strict=True))
    words = [next(word for _, word, own in ranked if own == side) for side in (0, 1)]
    return found.onto(words, is_yes)


def as_levels(
    name: str, found: Categories, declared: tuple[str, ...], missing: tuple[str, ...], exact: bool
) -> Categories:
    """Put an ordinal column's categories at their declared levels."""
    absent = {key_of(word, exact) for word in missing}
    levels = {
        key: level.strip(" ") for level in declared if (key := key_of(level, exact)) not in absent
    }
    ranks = {key: i for i, key in enumerate(levels)}
    ranks = {**dict(reversed(list(aliases(ranks)))), **ranks}
    places = [ranks.get(key_of(word, exact), -1) for word in found.words]
    if undeclared := [word for word, place in zip(found.words, places, strict=True) if place < 0]:
        raise ValueError(
            f"ordinal column {name!r} holds {quote(undeclared)}, not among its declared levels; "
            "add each to the levels or to the missing values"
        )
    return found.onto(list(levels.values()), places)
