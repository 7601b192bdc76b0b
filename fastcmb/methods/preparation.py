"""The one preparation that turns a raw table into the matrices that the methods need."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fastcmb.columns.binner import Binner
from fastcmb.columns.features import Feature
from fastcmb.columns.frames import Frame, parts_of
from fastcmb.columns.spec import ORDINAL
from fastcmb.statistics import moments
from fastcmb.statistics.inference import Findings
from fastcmb.statistics.summary import Summary

#: A category gets a dummy column if it is among this many commonest.
MOST_DUMMIES = 64
_MOST_DEVIATIONS = 10  # standardised values are clipped here, so one outlier cannot swamp a row
_BLOCK_CELLS = 1 << 21


class Preparation:
    """Reads tables by the same column rules as CMB, with statistics of the training rows only.

    Its ``values`` are a matrix of the features: numbers and ordinal ranks, with NaN for missing,
    and the codes of other categories.
    """

    def __init__(self, summary: Summary, findings: Findings) -> None:
        columns = findings.columns
        self._binner = Binner(list(map(Feature.finest, findings.specs)), summary.names)
        self.names = self._binner.names
        self.columns = self._binner.columns
        self._ordinal = {j: len(c.weights) for j, c in enumerate(columns) if c.spec.kind == ORDINAL}
        coded = {j for j, column in enumerate(columns) if len(column.weights)}
        self.categories = sorted(coded - set(self._ordinal))
        self.numbers = sorted(set(range(len(columns))) - set(self.categories))
        self.means = np.zeros(len(self.numbers))
        self.deviations = np.zeros(len(self.numbers))
        self._flagged = []
        for i, j in enumerate(self.numbers):
            own = columns[j].moments[None]
            if j in self._ordinal:
                own = moments.of_values(np.arange(float(self._ordinal[j])), columns[j].weights)
            (whole,) = moments.overall(own)
            step = whole["first"] / whole["weight"]
            self.means[i] = whole["origin"] + step
            self.deviations[i] = np.sqrt(max(whole["second"] / whole["weight"] - step**2, 0)) or 1
            if whole["weight"] < summary.masses.sum():
                self._flagged.append(j)
            if not np.isfinite(self.deviations[i]):
                raise ValueError(f"column {self.names[j]!r} holds values too large to square")
        self._dummies = []
        shares = []
        for j in self.categories:
            weights = columns[j].weights.sum(1) / summary.masses.sum()
            common = np.sort(np.argsort(-weights, kind="stable")[:MOST_DUMMIES])
            self._dummies += [(j, code) for code in common.tolist()]
            shares += weights[common].tolist()
        self._shares = np.array(shares)
        owners = self.numbers + self._flagged + [j for j, _ in self._dummies]
        #: The feature that each column of `dummies` comes from.
        self.owners = np.array(owners, np.intp)

    def blocks(self, X: Any, width: int = 0) -> Iterator[Frame]:
        """Yield a table in parts small enough to widen to ``width`` more columns."""
        step = max(_BLOCK_CELLS // (len(self.owners) + width + 1), 256)
        for frame in self._binner.typed(self._binner.frames(X)[0]):
            yield from parts_of(frame, step)

    def values(self, frames: Sequence[Frame], n_jobs: int | None) -> np.ndarray:
        """Read frames that hold the features in order."""
        values = self._binner.values(frames, n_jobs).T
        for j, levels in self._ordinal.items():
            values[values[:, j] >= levels, j] = np.nan
        return values

    def filled(self, values: np.ndarray) -> np.ndarray:
        """Return the numbers alone, with the training mean for those missing or infinite."""
        numbers = values[:, self.numbers]
        return np.where(np.isfinite(numbers), numbers, self.means)

    def dummies(self, values: np.ndarray, standardise_all: bool = False) -> np.ndarray:
        """Return standardised numbers, flags for their gaps, and a 0/1 column for each category."""
        owners, codes = np.array(self._dummies, np.intp).reshape(-1, 2).T
        ones = values[:, owners] == codes
        if standardise_all:
            ones = (ones - self._shares) / np.sqrt(self._shares * (1 - self._shares))
        numbers = (self.filled(values) - self.means) / self.deviations
        numbers = numbers.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)
        gaps = ~np.isfinite(values[:, self._flagged])
        matrix = np.hstack([numbers, gaps, ones], dtype=np.float32)
        return matrix if matrix.shape[1] else np.zeros((len(values), 1), np.float32)
