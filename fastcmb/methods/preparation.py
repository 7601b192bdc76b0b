"""The one preparation that turns a raw table into the matrices that the methods need."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fastcmb.columns.frames import Frame
from fastcmb.columns.kinds import ORDINAL, Findings
from fastcmb.columns.scanner import parts_of
from fastcmb.columns.summary import Summary
from fastcmb.kernels.moments import add_values, overall
from fastcmb.table.parts import Feature
from fastcmb.table.vote_table import VoteTable

#: A category gets a dummy column if it is among this many commonest.
MOST_DUMMIES = 64
_MOST_DEVIATIONS = 10  # standardised values are clipped here, so one outlier cannot swamp a row
_BLOCK_CELLS = 1 << 21


class Preparation:
    """Reads tables by the same column rules as CMB, with statistics of the training rows only.

    Its ``values`` are a matrix of the features: numbers and ordinal ranks, with NaN for missing,
    and the codes of other categories.
    """

    def __init__(self, summary: Summary, findings: Findings, exact: bool) -> None:
        features = tuple(Feature.of(column, exact) for column in findings.columns)
        self._reader = VoteTable(
            (0, 1), 1, "identity", np.zeros(1), features, (), columns=summary.names
        )
        self.columns, self.names = self._reader.columns, self._reader.feature_names
        self._ordinal = {
            j: len(column.categories)
            for j, column in enumerate(findings.columns)
            if column.kind == ORDINAL
        }
        self.numbers = [
            j
            for j, column in enumerate(findings.columns)
            if not column.categories or j in self._ordinal
        ]
        self.categories = sorted(set(range(len(features))) - set(self.numbers))
        self.means, self.deviations, gaps = np.zeros((3, len(self.numbers)))
        moments = findings.moments.copy()
        for j, levels in self._ordinal.items():
            add_values(moments[j], np.arange(levels, dtype=float), findings.weights_of(j))
        for i, whole in enumerate(overall(moments)[self.numbers]):
            column = findings.columns[self.numbers[i]]
            step = whole["first"] / whole["weight"]
            self.means[i], self.deviations[i] = (
                whole["origin"] + step,
                np.sqrt(max(whole["second"] / whole["weight"] - step**2, 0)) or 1,
            )
            gaps[i] = whole["weight"] < summary.masses.sum()
            if not np.isfinite(self.deviations[i]):
                raise ValueError(f"column {column.name!r} holds values too large to square")
        self._flagged = [j for j, gap in zip(self.numbers, gaps, strict=True) if gap]
        self._dummies, shares = [], []
        for j in self.categories:
            weights = findings.weights_of(j).sum(1) / summary.masses.sum()
            common = np.sort(np.argsort(-weights, kind="stable")[:MOST_DUMMIES])
            self._dummies += [(j, code) for code in common.tolist()]
            shares += weights[common].tolist()
        self._shares = np.array(shares)
        #: The feature that each column of `dummies` comes from.
        self.owners = np.array(
            [*self.numbers, *self._flagged, *(j for j, _ in self._dummies)], np.intp
        )

    def blocks(self, X: Any, width: int = 0) -> Iterator[Frame]:
        """Yield a table in parts small enough to widen to ``width`` more columns."""
        step = max(_BLOCK_CELLS // (len(self.owners) + width + 1), 256)
        for frame in self._reader.frames(X)[0]:
            yield from parts_of(frame, step)

    def values(self, frames: Sequence[Frame], n_jobs: int | None) -> np.ndarray:
        """Read frames that hold the features in order."""
        values = np.hstack(
            [
                np.empty((len(self.names), 0)),
                *(self._reader.engine.values(frame, n_jobs) for frame in frames),
            ]
        ).T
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
        numbers = np.clip(
            (self.filled(values) - self.means) / self.deviations,
            -_MOST_DEVIATIONS,
            _MOST_DEVIATIONS,
        )
        matrix = np.hstack(
            [numbers, ~np.isfinite(values[:, self._flagged]), ones], dtype=np.float32
        )
        return matrix if matrix.shape[1] else np.zeros((len(values), 1), np.float32)
