"""What a vote table is made of: features cut into bins, and terms that give the bins points."""

import functools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from fastcmb.columns.spelling import aliases, key_of
from fastcmb.columns.storage import DURATION, TIMESTAMP, Reading
from fastcmb.kernels.layout import GRID

if TYPE_CHECKING:
    from fastcmb.columns.kinds import Observed


Part = TypeVar("Part")

_MOST_CELLS = 1 << 26
_new, _set = object.__new__, object.__setattr__


def require(condition: Any, problem: str) -> None:
    """Refuse a table that is not well formed."""
    if not condition:
        raise ValueError(problem)


def frozen(values: Any, dtype: Any = np.float64) -> np.ndarray:
    """Copy values into an array that cannot be changed."""
    array = np.array(values, dtype)
    array.flags.writeable = False
    return array


def on_grid(points: Any) -> np.ndarray:
    """Round points to the grid on which sums are exact."""
    return frozen(np.rint(np.asarray(points, np.float64) / GRID) * GRID + 0.0)


def check_cells(cells: int) -> None:
    """Refuse a table that would take too much memory."""
    if cells > _MOST_CELLS:
        raise ValueError(f"the table has more than {_MOST_CELLS:,} cells")


def _unchecked(cls: type[Part], fields: dict[str, Any]) -> Part:
    """Make a part from fields that a learner wrote in their final form, skipping the checks."""
    part = _new(cls)
    _set(part, "__dict__", fields)
    return part


@dataclass(frozen=True)
class Feature:
    """A column and its bins.

    Attributes
    ----------
    name : str
    kind : {"numeric", "boolean", "ordinal", "nominal"}
    cuts : tuple of float or None
        For numbers: bin ``i`` holds ``cuts[i - 1] < x <= cuts[i]``. One more bin is for missing.
    categories : tuple of tuple of str or None
        For categories: the members of each bin. Two more bins are for missing and for unseen.
    missing : tuple of str
        Values that count as missing, besides null, NaN and blank text.
    unit : {"timestamp", "duration"} or None
        Set if the cuts are in microseconds (since 1970 UTC, for timestamps).
    exact : bool
        Whether letter case tells categories apart.
    has_words : bool
        Whether the training column mixed words or spaces with its numbers, so that a database
        is likely to hold it as text.
    """

    name: str
    kind: str
    cuts: tuple[float, ...] | None = None
    categories: tuple[tuple[str, ...], ...] | None = None
    missing: tuple[str, ...] = ()
    unit: str | None = None
    exact: bool = False
    has_words: bool = False

    def __post_init__(self) -> None:
        about = f"feature {self.name!r}"
        require(
            isinstance(self.name, str) and isinstance(self.kind, str),
            f"{about} needs a name and a kind",
        )
        require(
            (self.cuts is None) != (self.categories is None),
            f"{about} needs either cuts or categories",
        )
        require(self.unit in (None, TIMESTAMP, DURATION), f"{about} has an unknown unit")
        words = [*self.missing, *(word for group in self.categories or () for word in group)]
        require(
            all(isinstance(word, str) for word in words), f"{about} has a category that is not text"
        )
        cuts = self.cuts or ()
        rising = all(map(math.isfinite, cuts)) and all(
            map(float.__lt__, map(float, cuts), map(float, cuts[1:]))
        )
        require(rising, f"the cuts of {about} must be finite and rising")

    @classmethod
    def of(
        cls,
        column: "Observed",
        exact: bool,
        cuts: Iterable[float] = (),
        groups: Iterable[Iterable[str]] | None = None,
    ) -> "Feature":
        """Bin a training column: numbers at ``cuts``, categories in ``groups`` or each alone."""
        name, kind, missing, categories, unit, has_words = column
        fields: dict[str, Any] = {
            "name": name,
            "kind": kind,
            "missing": missing,
        }  # the rest default
        if categories:
            fields["categories"] = tuple(map(tuple, groups or zip(categories)))
            fields["exact"] = exact
        else:
            fields["cuts"], fields["unit"], fields["has_words"] = tuple(cuts), unit, has_words
        return _unchecked(cls, fields)

    @property
    def missing_bin(self) -> int:
        """The bin of missing values; the bin of unseen categories follows it."""
        return len(self.categories or ()) if self.cuts is None else len(self.cuts) + 1

    @property
    def n_bins(self) -> int:
        """The number of bins, with those for missing and unseen."""
        return self.missing_bin + (2 if self.cuts is None else 1)

    @property
    def reading(self) -> Reading:
        """How the feature's column is read."""
        return Reading(self.name, self.cuts is None, self.unit, self.missing)

    @functools.cached_property
    def bins_by_key(self) -> dict[str, int]:
        """The bin of every key that is not unseen, aliases included."""
        groups = list(enumerate(self.categories or ()))
        bins = {key_of(word, self.exact): i for i, group in groups for word in group}
        require(
            len(bins) == sum(len(group) for _, group in groups),
            f"feature {self.name!r} lists a category twice",
        )
        bins |= {key_of(word, self.exact): self.missing_bin for word in ("", *self.missing)}
        for alias, i in [("nan", self.missing_bin), *aliases(bins)]:
            bins.setdefault(alias, i)
        return bins


@dataclass(frozen=True, eq=False)
class Term:
    """Points for the bins of one feature, or for the cells of a pair.

    Attributes
    ----------
    features : tuple of int
        One or two positions in the table's features.
    points : ndarray
        An axis for each feature, then one for the outputs.
    groups : tuple of ndarray
        For each feature, the position along its axis of each of its bins. Bins share a position
        where the term does not tell them apart.
    """

    features: tuple[int, ...]
    points: np.ndarray
    groups: tuple[np.ndarray, ...] = ()

    def __post_init__(self) -> None:
        points = on_grid(self.points)
        groups = self.groups or [range(size) for size in points.shape[:-1]]
        object.__setattr__(self, "points", points)
        object.__setattr__(self, "groups", tuple(frozen(group, np.intp) for group in groups))
        count = len(self.features)
        require(
            count in (1, 2) and len(set(self.features)) == count,
            "a term needs one feature or two different ones",
        )
        require(
            points.ndim == count + 1 == len(self.groups) + 1,
            "a term's points need an axis for each feature",
        )
        for group, size in zip(self.groups, points.shape, strict=False):
            require(
                group.ndim == 1 and group.size and group.min() >= 0 and group.max() < size,
                "a term's bins do not match its points",
            )

    @classmethod
    def for_each(cls, points: np.ndarray, sizes: Sequence[int]) -> tuple["Term", ...]:
        """Give each feature in turn a term, from the next ``sizes[j]`` rows of the points."""
        points, bins = on_grid(points), frozen(np.arange(max(sizes, default=0)), np.intp)
        groups = {size: (bins[:size],) for size in set(sizes)}
        terms, start = [], 0
        for j, size in enumerate(sizes):
            own = {"features": (j,), "points": points[start : start + size], "groups": groups[size]}
            terms.append(_unchecked(cls, own))
            start += size
        return tuple(terms)

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Repeat values held like ``points`` over the features' own bins."""
        for axis, group in enumerate(self.groups):
            values = values.take(group, axis)
        return values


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
    """

    rows: int
    sampled: int
    features: tuple[np.ndarray, ...]
    terms: tuple[np.ndarray, ...]
    score_cuts: np.ndarray
    scores: np.ndarray
    novelty: tuple[float, ...]
