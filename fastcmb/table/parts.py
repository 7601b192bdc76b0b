"""What a vote table adds to its features: terms that give bins points, and the training profile."""

import functools
import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastcmb.columns.features import Feature
from fastcmb.columns.spec import require
from fastcmb.kernels.layout import GRID
from fastcmb.table.magnitudes import Magnitudes

_MOST_CELLS = 1 << 26
MOST_KEYS = 2**31 - 1
#: Points that are multiples of so many steps have few bytes that differ, and add up quickly.
COARSE_STEPS = 1 << 24
#: Multiples of this that are under 1 apart differ in just one byte.
BYTE_UNIT = 2.0**-8
_MOST_POINTS = 2.0**21  # sums then stay well inside 64 bits


def frozen(values: Any, dtype: Any = np.float64) -> np.ndarray:
    """Copy values into an array that cannot be changed."""
    array = np.array(values, dtype)
    array.flags.writeable = False
    return array


def on_grid(points: Any) -> np.ndarray:
    """Round points to the grid on which sums are exact."""
    return frozen(np.rint(np.asarray(points, np.float64) / GRID) * GRID + 0.0)


def in_steps(points: np.ndarray) -> np.ndarray:
    """Count points in whole steps of the grid."""
    return np.rint(points / GRID).astype(np.int64)


def is_coarse(steps: np.ndarray) -> bool:
    """Say whether steps are all multiples of `COARSE_STEPS`."""
    return not (steps & COARSE_STEPS - 1).any()


def offsets_of(groups: Sequence[np.ndarray], shape: Sequence[int]) -> list[np.ndarray]:
    """Turn positions along each axis of a shape into offsets that add up to a flat position."""
    return [group * math.prod(shape[axis + 1 :]) for axis, group in enumerate(groups)]


def check_cells(cells: int) -> None:
    """Refuse a table that would take too much memory."""
    if cells > _MOST_CELLS:
        raise ValueError(
            f"the table would have more than {_MOST_CELLS:,} cells, counting each class; merge "
            "rare classes, or leave out the columns with the most categories"
        )


@dataclass(frozen=True, eq=False)
class Term:
    """Points for the cells of any number of features.

    Attributes
    ----------
    features : tuple of int
        Positions in the table's features.
    points : ndarray
        An axis for each feature, then one for the outputs.
    groups : tuple of ndarray
        For each feature, the position along its axis of each of its bins. Bins share a position
        where the term does not tell them apart. By default each bin has its own.
    combinations : ndarray or None
        A *cross* has cells only for these ``features x cells`` positions, in rising order. Its
        ``points`` have a row for each of those, and a last for all others.
    """

    features: tuple[int, ...]
    points: np.ndarray
    groups: tuple[np.ndarray, ...] = ()
    combinations: np.ndarray | None = None

    def __post_init__(self) -> None:
        points = on_grid(self.points)
        groups = self.groups or map(np.arange, points.shape[:-1])
        object.__setattr__(self, "points", points)
        object.__setattr__(self, "groups", tuple(frozen(group, np.intp) for group in groups))
        count = len(self.features)
        require(len(set(self.features)) == count > 0, "a term needs one or more different features")
        n_axes = count if self.combinations is None else 1
        has_axes = points.ndim - 1 == n_axes and count == len(self.groups)
        require(has_axes, "a term needs an axis for each feature")
        for group, size in zip(self.groups, self.shape, strict=True):
            is_inside = group.ndim == 1 and group.size and group.view(np.uintp).max() < size
            require(is_inside, "a term's bins do not match its points")
        if self.combinations is not None:
            listed = frozen(self.combinations, np.intp)
            object.__setattr__(self, "combinations", listed)
            require(math.prod(self.shape) <= MOST_KEYS, "a cross has too many possible cells")
            is_whole = all(map(operator.le, self.shape, map(len, self.groups)))
            is_whole &= count > 1 and listed.shape == (count, len(points) - 1)
            is_whole = is_whole and bool(((listed.T >= 0) & (self.shape > listed.T)).all())
            is_whole = is_whole and bool(
                (np.diff(np.ravel_multi_index(listed, self.shape)) > 0).all()
            )
            require(is_whole, "a cross does not match its combinations")

    @functools.cached_property
    def shape(self) -> tuple[int, ...]:
        """The number of positions along each feature's axis."""
        if self.combinations is None:
            return self.points.shape[:-1]
        return tuple(int(group.max(initial=0)) + 1 for group in self.groups)

    @property
    def n_cells(self) -> int:
        """The number of cells."""
        return math.prod(self.points.shape[:-1])

    @property
    def is_deep(self) -> bool:
        """Whether it is too long to read: a cross, or a term over more than two features."""
        return len(self.features) > 2 or self.combinations is not None

    @property
    def keys(self) -> np.ndarray | None:
        """For a cross, what the `offsets` add up to in each cell but the last."""
        listed = self.combinations
        return (
            None if listed is None else np.asarray(np.ravel_multi_index(tuple(listed), self.shape))
        )

    @property
    def positions(self) -> np.ndarray:
        """Each cell's place on each axis, ``features x cells``; -1 for the last cell of a cross."""
        if self.combinations is None:
            return np.indices(self.shape).reshape(len(self.features), -1)
        return np.pad(self.combinations, ((0, 0), (0, 1)), constant_values=-1)

    @functools.cached_property
    def offsets(self) -> list[tuple[int, np.ndarray]]:
        """Each feature, and each of its bins' offset. A row's offsets add up to its cell or key."""
        return list(zip(self.features, offsets_of(self.groups, self.shape), strict=True))

    def by_bin(self, values: np.ndarray) -> np.ndarray:
        """Repeat values held like ``points`` over the features' own bins; not for a cross."""
        for axis, group in enumerate(self.groups):
            values = values.take(group, axis)
        return values


def check_terms(terms: Sequence[Term], features: Sequence[Feature], base: np.ndarray) -> None:
    """Refuse terms that do not fit their table, before a kernel reads memory by their sizes."""
    reach = np.abs(base).max()
    for term in terms:
        require(all(0 <= j < len(features) for j in term.features), "a term names no feature")
        sizes = [features[j].n_bins for j in term.features]
        require(sizes == list(map(len, term.groups)), "a term does not match its features' bins")
        require(term.points.shape[-1:] == base.shape, "a term does not match the classes")
        reach += np.abs(term.points).max()
    require(reach < _MOST_POINTS, "the points are too large or not numbers")
    by_bin = len(base) * sum(feature.n_bins for feature in features)
    check_cells(max(by_bin, sum(term.points.size for term in terms)))


@dataclass(frozen=True, eq=False)
class Profile:
    """The training rows as the table sees them: weight by bin, with a last axis for the class.

    Attributes
    ----------
    rows, sampled : int
        The number of training rows, and how many of them these figures come from.
    features, terms : tuple of ndarray
    score_cuts, scores : ndarray
        Bins of the positive class's score, and the weight in each.
    novelty : tuple of float
        For each feature, the share of rows whose category occurs once: the Good-Turing estimate
        of how often new rows will be unseen.
    magnitudes : ndarray or None
        A row of `Magnitudes` for each feature that has cuts. Format version 1 has none.
    importances : ndarray or None
        The mean size of each feature's points, by output, if some term has several features.
    """

    rows: int
    sampled: int
    features: tuple[np.ndarray, ...]
    terms: tuple[np.ndarray, ...]
    score_cuts: np.ndarray
    scores: np.ndarray
    novelty: tuple[float, ...]
    magnitudes: np.ndarray | None = None
    importances: np.ndarray | None = None

    def check(self, features: Sequence[Feature], terms: Sequence[Term], n_classes: int) -> None:
        """Refuse a profile that is not of these features, terms and classes."""
        shapes: list[tuple[int, ...]] = [(feature.n_bins, n_classes) for feature in features]
        shapes += [(*term.points.shape[:-1], n_classes) for term in terms]
        shapes.append((len(self.score_cuts) + 1, n_classes))
        parts = [*self.features, *self.terms, self.scores]
        require([part.shape for part in parts] == shapes, "the profile does not match the bins")
        if self.magnitudes is not None:
            shape = sum(feature.cuts is not None for feature in features), len(Magnitudes._fields)
            require(self.magnitudes.shape == shape, "the profile does not match the numbers")
        shape = len(features), 1 if n_classes == 2 else n_classes
        is_whole = self.importances is None or self.importances.shape == shape
        require(
            is_whole and len(self.novelty) == len(features),
            "the profile does not match the features",
        )
