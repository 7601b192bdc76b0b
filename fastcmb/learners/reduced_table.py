"""The reduced table of the CMB paper: a coefficient and a centre for each class, by feature."""

import itertools
from dataclasses import dataclass
from typing import Any

from fastcmb.columns.kinds import NOMINAL
from fastcmb.columns.spelling import spell
from fastcmb.learners.membership import Membership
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
    def of(cls, found: Membership, classes: tuple[Any, ...], normalized: bool) -> "ReducedTable":
        """Collect the table from the features' membership."""
        coefficients, centres, units = {}, {}, {}
        voting = found.members["n_bins"] > 0
        starts = itertools.accumulate(found.members["n_bins"][voting].tolist(), initial=0)
        for feature, member, means, start in zip(
            found.features, found.members[voting], found.centres[voting], starts, strict=False
        ):
            if feature.kind == NOMINAL:
                groups = list(zip(feature.categories or (), found.winners[start:], strict=False))
                row = [
                    sorted(word for group, wins in groups if wins[k] for word in group)
                    for k in range(len(classes))
                ]
            else:
                low, high = (member["low"], member["high"]) if normalized else (0, 1)
                row = ((means - low) / (high - low)).tolist()
            coefficients[feature.name] = float(member["coefficient"])
            centres[feature.name] = dict(zip(classes, row, strict=True))
            units[feature.name] = None if normalized else feature.unit
        return cls(classes, coefficients, centres, units)

    def grid(self) -> Grid:
        """Lay the table out with a row for each feature, which suits many features."""
        rows = [
            [
                name,
                f"{self.coefficients[name]:.2f}",
                *(
                    list_words(centre, 4, "; ")
                    if isinstance(centre, list)
                    else write_number(
                        float(f"{centre:.4g}") if not self.units[name] else centre, self.units[name]
                    )
                    for centre in row.values()
                ),
            ]
            for name, row in self.centres.items()
        ]
        return Grid(
            ["feature", "C_j", *(f"C_{spell(label)}" for label in self.classes)], rows, left=1
        )

    def __repr__(self) -> str:
        """Lay the table out as the paper does, unless that is too wide to read."""
        grid = self.grid()
        header, *rows = map(list, zip(grid.header, *grid.rows, strict=True))
        across = Grid(["", *header[1:]], rows, left=1).text()
        return across if max(map(len, across.splitlines())) <= 100 else grid.text()

    def _repr_html_(self) -> str:
        return self.grid().html()
