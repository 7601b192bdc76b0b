"""The reduced table of the CMB paper: a coefficient and a centre for each class, by feature."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from fastcmb.columns.spelling import spell
from fastcmb.learners.cmb.membership import Member
from fastcmb.table.grid import Grid
from fastcmb.table.wording import list_words, write_number


@dataclass(frozen=True, repr=False)
class ReducedTable:
    """Prints as in the paper, and shows as HTML in a notebook.

    Attributes
    ----------
    classes : tuple
    coefficients : dict
        Each feature's correlation (Eq. 2) or, if nominal, its belonging coefficient (Eq. 5).
    centres : dict
        For each feature and class, the mean or, if nominal, the values that vote for the class.
        Ordinal levels count from 0, and so do the two values of Boolean text, in sorted order.
    """

    classes: tuple[Any, ...]
    coefficients: dict[str, float]
    centres: dict[str, dict[Any, Any]]
    units: dict[str, str | None]

    @classmethod
    def of(
        cls, members: Sequence[Member], classes: tuple[Any, ...], normalized: bool
    ) -> "ReducedTable":
        """Collect the table from the features' membership."""
        table = cls(classes, {}, {}, {})
        for member in members:
            name = member.feature.name
            if member.centres is None:
                groups = member.feature.categories or ()
                won = (itertools.compress(groups, wins) for wins in member.winners.T)
                row = [sorted(itertools.chain(*own)) for own in won]
            else:
                low, high = member.extent if normalized else (0, 1)
                row = ((member.centres - low) / (high - low)).tolist()
            table.coefficients[name] = member.coefficient
            table.centres[name] = dict(zip(classes, row, strict=True))
            table.units[name] = None if normalized else member.feature.spec.unit
        return table

    def grid(self) -> Grid:
        """Lay the table out with a row for each feature, which suits many features."""

        def cell(centre: Any, unit: str | None) -> str:
            if isinstance(centre, list):
                return list_words(centre, 4, "; ")
            return write_number(centre if unit else float(f"{centre:.4g}"), unit)

        rows = []
        for name, centres in self.centres.items():
            cells = (cell(centre, self.units[name]) for centre in centres.values())
            rows.append([name, f"{self.coefficients[name]:.2f}", *cells])
        return Grid(["feature", "C_j", *(f"C_{spell(label)}" for label in self.classes)], rows)

    def __repr__(self) -> str:
        """Lay the table out as the paper does, unless that is too wide to read."""
        grid = self.grid()
        header, *rows = map(list, zip(grid.header, *grid.rows, strict=True))
        across = Grid(["", *header[1:]], rows, left=1).text()
        return across if max(map(len, across.splitlines())) <= 100 else grid.text()

    def _repr_html_(self) -> str:
        return self.grid().html()
