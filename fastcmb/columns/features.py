"""A column and its bins."""

import functools
import math
import operator
from dataclasses import dataclass, field

from fastcmb.columns.spec import TIMESTAMP, ColumnSpec, require


@dataclass(frozen=True)
class Feature:
    """A column and its bins.

    Attributes
    ----------
    spec : ColumnSpec
    cuts : tuple of float or None
        For numbers: bin ``i`` holds ``cuts[i - 1] < x <= cuts[i]``. One more bin is for missing.
    bins : tuple of int or None
        For categories: the bin of each. Two more bins are for missing and for unseen.
    in_days : bool
        Whether a date stands for the days before the table's day, which the cuts then count.
    latest : float or None
        For dates, in microseconds: the last that training knew, which is a cut, or if they are
        ``in_days``, the last that fits the day of the fit.
    missing_bin : int
        The bin of missing values; the bin of unseen categories follows it.
    """

    spec: ColumnSpec
    cuts: tuple[float, ...] | None = None
    bins: tuple[int, ...] | None = None
    in_days: bool = False
    latest: float | None = None
    missing_bin: int = field(init=False, repr=False, default=0)

    def __post_init__(self) -> None:
        if self.spec.categories is None:
            cuts = self.cuts or ()
            object.__setattr__(self, "missing_bin", len(cuts) + 1)
            is_whole = self.cuts is not None and self.bins is None
            is_whole &= all(map(math.isfinite, cuts)) and all(map(operator.lt, cuts, cuts[1:]))
            require(is_whole, f"the cuts of feature {self.name!r} must be finite and rising")
            is_dated = self.spec.unit == TIMESTAMP and (
                self.in_days or self.latest in (None, *cuts)
            )
            is_plain = not self.in_days and self.latest is None
            require(is_dated or is_plain, f"feature {self.name!r} does not match its dates")
        else:
            used = set(self.bins or ())
            object.__setattr__(self, "missing_bin", len(used))
            is_whole = self.cuts is None and len(self.bins or ()) == len(self.spec.categories)
            is_whole &= used == set(range(len(used))) and all(type(i) is int for i in used)
            require(is_whole, f"the bins of feature {self.name!r} do not match its categories")

    @classmethod
    def finest(cls, spec: ColumnSpec) -> "Feature":
        """Give each category a bin of its own, and numbers no cuts."""
        if spec.categories is None:
            return cls(spec, cuts=())
        return cls(spec, bins=tuple(range(len(spec.categories))))

    @property
    def name(self) -> str:
        """The column's name."""
        return self.spec.name

    @property
    def kind(self) -> str:
        """Numeric, boolean, ordinal or nominal."""
        return self.spec.kind

    @property
    def n_bins(self) -> int:
        """The number of bins, with those for missing and unseen."""
        return self.missing_bin + (2 if self.cuts is None else 1)

    @property
    def late_bin(self) -> int | None:
        """The bin of calendar dates past the training range, if there is one."""
        is_calendar = self.latest is not None and not self.in_days
        return (self.cuts or ()).index(self.latest) + 1 if is_calendar else None

    @property
    def binned_spec(self) -> ColumnSpec:
        """The spec of what is put in bins: the column itself, or its days."""
        return ColumnSpec(self.name) if self.in_days else self.spec

    @functools.cached_property
    def bins_by_code(self) -> tuple[int, ...]:
        """The bin for each result of `ColumnSpec.code_of`."""
        return (*(self.bins or ()), self.missing_bin, self.missing_bin + 1)

    @functools.cached_property
    def categories(self) -> tuple[tuple[str, ...], ...] | None:
        """The members of each bin, or None for numbers."""
        if self.spec.categories is None:
            return None
        members: list[list[str]] = [[] for _ in range(self.missing_bin)]
        for word, i in zip(self.spec.categories, self.bins_by_code, strict=False):
            members[i].append(word)
        return tuple(map(tuple, members))
