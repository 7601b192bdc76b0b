"""Score one record in plain Python, which beats building an Arrow batch for it."""

from bisect import bisect_left
from collections.abc import Mapping
from typing import Any

import numpy as np

from fastcmb.columns.binner import Binner
from fastcmb.columns.spelling import spell
from fastcmb.kernels.layout import GRID
from fastcmb.kernels.link import scores_of, sigmoid_of
from fastcmb.table.layout import Layout

_NUMBERS = frozenset({int, float, bool, np.float64, np.float32, np.int64, np.int32})
_SPELLED = _NUMBERS - {np.float32} | {str, np.str_, type(None)}


class RowScorer:
    """Reads the engine's layout, so that a record gets the very sum that the kernels give it."""

    def __init__(self, binner: Binner, layout: Layout, logistic: bool) -> None:
        self._logistic = logistic
        self._is_single = layout.values.shape[1] == 1
        self._points = layout.values[:, 0].tolist() if self._is_single else layout.values
        self._features = []
        self._has_day = binner.day is not None
        for feature in binner.features:
            spec = feature.spec
            numbers = frozenset() if spec.unit else _NUMBERS
            words = spec.categories or ()
            bins = {word: feature.bins_by_code[spec.code_of(word)] for word in words}
            self._features.append((spec.name, feature.cuts, spec.sentinels, numbers, bins, feature))
        axes = []
        for j, n_bins, at, stride in layout.axes[["feature", "n_bins", "map", "stride"]].tolist():
            offsets = np.arange(n_bins) * stride if at < 0 else layout.maps[at : at + n_bins]
            axes.append((j, offsets.tolist()))
        # The usual shapes get loops of their own.
        self._terms: tuple[list[Any], ...] = [], [], []
        for first, n_axes, start in layout.terms[["first_axis", "n_axes", "start"]].tolist():
            own = axes[first : first + n_axes]
            if n_axes == 1:
                self._terms[0].append((own[0][0], [self._points[start + at] for at in own[0][1]]))
            elif n_axes == 2:
                self._terms[1].append((start, *own[0], *own[1]))
            else:
                self._terms[2].append((start, own))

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
        points = self._points
        singles, pairs, deeper = self._terms
        total: Any = 0
        for j, by_bin in singles:
            total = total + by_bin[bins[j]]
        for start, j, offsets, k, more_offsets in pairs:
            total = total + points[start + offsets[bins[j]] + more_offsets[bins[k]]]
        for start, axes in deeper:
            total = total + points[start + sum(offsets[bins[j]] for j, offsets in axes)]
        if not self._logistic:
            return total * GRID
        return sigmoid_of(total) if self._is_single else scores_of(total[None], True)[0]
