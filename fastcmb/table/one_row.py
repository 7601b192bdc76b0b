"""Score one record in plain Python, which beats building an Arrow batch for it."""

from bisect import bisect_left
from collections.abc import Mapping
from typing import Any

import numpy as np

from fastcmb.columns.spelling import key_of, spell
from fastcmb.kernels.layout import GRID
from fastcmb.kernels.link import logistic_of, softmax_of
from fastcmb.kernels.memory import address_of
from fastcmb.table.engine import Engine

_NUMBERS = frozenset({int, float, bool, np.float64, np.float32, np.int64, np.int32})
_SPELLED = _NUMBERS | {str, np.str_, type(None)}


class RowScorer:
    """Reads an engine's layout, so that a record gets the very sum that the kernels give it."""

    def __init__(self, engine: Engine, logistic: bool) -> None:
        layout = engine.layout
        self._logistic, self._single = logistic, engine.outputs == 1
        self._points = layout.points[:, 0].tolist() if self._single else layout.points
        self._features = [
            (
                feature.name,
                feature.cuts,
                frozenset(feature.reading.sentinels),
                frozenset() if feature.unit else _NUMBERS,
                {word: i for i, group in enumerate(feature.categories or ()) for word in group},
                feature,
            )
            for feature in engine.features
        ]
        self._singles = [
            (j, start) for j, start in enumerate(layout.features["points"].tolist()) if start >= 0
        ]
        self._pairs = layout.pairs[["first", "second", "stride", "points"]].tolist()

    def score(self, record: Mapping[str, Any]) -> float | np.ndarray | None:
        """Return the score, or None if some value needs the rules for whole columns."""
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
                key = key_of(spell(value), feature.exact)
                bins.append(feature.bins_by_key.get(key, feature.missing_bin + 1))
            else:
                return None
        points = self._points
        total = points[0]
        for j, start in self._singles:
            total = total + points[start + bins[j]]
        for first, second, stride, start in self._pairs:
            total = total + points[start + bins[first] * stride + bins[second]]
        if not self._logistic:
            return total * GRID
        if self._single:
            return logistic_of(total)
        sums, out = np.ascontiguousarray(total), np.empty(len(total))
        softmax_of(address_of(sums), len(sums), address_of(out))
        return out
