"""Bin one record in plain Python, which beats building an Arrow batch for it, and score it."""

from bisect import bisect_left
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from fastcmb.columns.binner import Binner
from fastcmb.columns.spelling import spell
from fastcmb.kernels.layout import GRID
from fastcmb.kernels.link import scores_of, sigmoid_of
from fastcmb.kernels.memory import filled
from fastcmb.kernels.one_row import USES, sum_row
from fastcmb.table.layout import Layout

_NUMBERS = frozenset({int, float, bool, np.float64, np.float32, np.int64, np.int32})
_SPELLED = _NUMBERS - {np.float32} | {str, np.str_, type(None)}


def _in_python(layout: Layout) -> Callable[[list[int]], Any]:
    """Make the sum of terms over one feature or two, which is done before a kernel would start."""
    points = layout.values[:, 0].tolist() if layout.values.shape[1] == 1 else layout.values
    features = layout.axes["feature"].tolist()
    singles = []
    pairs = []
    for a, n_axes, start in layout.terms[["first_axis", "n_axes", "start"]].tolist():
        cells = (start + layout.offsets(a)).tolist()
        if n_axes == 1:
            singles.append((features[a], [points[cell] for cell in cells]))
        else:
            pairs.append((features[a], cells, features[a + 1], layout.offsets(a + 1).tolist()))

    def total(bins: list[int]) -> Any:
        found: Any = 0
        for j, by_bin in singles:
            found = found + by_bin[bins[j]]
        for j, cells, k, offsets in pairs:
            found = found + points[cells[bins[j]] + offsets[bins[k]]]
        return found

    return total


def _in_a_kernel(layout: Layout, n_features: int) -> Callable[[list[int]], Any]:
    """Make the sum of any terms. A bin's offsets in all its feature's terms lie together."""
    order = np.argsort(layout.axes["feature"], kind="stable")
    sizes = np.bincount(layout.axes["feature"], minlength=n_features)
    blocks = [np.zeros(0)]
    for axes in np.split(order, sizes.cumsum())[:-1]:
        blocks.append(np.column_stack(list(map(layout.offsets, axes))).ravel())
    starts = np.cumsum(list(map(len, blocks)))[:-1]
    arrays = (
        filled(USES, first=sizes.cumsum() - sizes, count=sizes, offsets=starts)[:n_features],
        np.arange(len(layout.terms)).repeat(layout.terms["n_axes"])[order].astype(np.uint32),
        np.concatenate(blocks).astype(np.uint32),
        layout.terms,
        layout.maps,
        layout.values,
    )
    outputs = layout.values.shape[1]
    blank = np.zeros(len(layout.terms) + n_features + outputs, np.int64)
    where = slice(len(layout.terms), -outputs)

    def total(bins: list[int]) -> Any:
        work = blank.copy()
        work[where] = bins
        first = sum_row(*arrays, work)
        return first if outputs == 1 else work[-outputs:]

    return total


class RowScorer:
    """Reads the engine's layout, so that a record gets the very sum that the kernels give it."""

    def __init__(self, binner: Binner, layout: Layout, logistic: bool) -> None:
        self._logistic = logistic
        self._is_single = layout.values.shape[1] == 1
        self._features = []
        self._has_day = binner.day is not None
        for feature in binner.features:
            spec = feature.spec
            numbers = frozenset() if spec.unit else _NUMBERS
            words = spec.categories or ()
            bins = {word: feature.bins_by_code[spec.code_of(word)] for word in words}
            self._features.append((spec.name, feature.cuts, spec.sentinels, numbers, bins, feature))
        terms = layout.terms
        is_shallow = np.isin(terms["n_axes"], (1, 2)) & (terms["shift"] == 0)
        is_deep = layout.n_large < len(terms) or not is_shallow.all()
        self._sum = _in_a_kernel(layout, len(binner.features)) if is_deep else _in_python(layout)

    def score(self, record: Mapping[str, Any]) -> float | np.ndarray | None:
        """Return the score, or None if some value needs the rules for whole columns."""
        if self._has_day:
            return None
        bins = []
        for name, cuts, sentinels, numbers, spellings, feature in self._features:
            value = record[name]
            if cuts is not None:
                if type(value) in numbers:
                    value = float(value)
                    missing = value != value or value in sentinels
                    bins.append(len(cuts) + 1 if missing else bisect_left(cuts, value))
                elif value is None:
                    bins.append(len(cuts) + 1)
                else:
                    return None
            elif type(value) is str and value in spellings:
                bins.append(spellings[value])
            elif type(value) in _SPELLED:
                bins.append(feature.bins_by_code[feature.spec.code_of(spell(value))])
            else:
                return None
        total = self._sum(bins)
        if not self._logistic:
            return total * GRID
        return sigmoid_of(total) if self._is_single else scores_of(total[None], True)[0]
