"""Choose between the two readings of text such as ``8.500`` or ``03/04/1950``.

A cell with one reading gets it, and proves a convention. A cell with two gets the stored
convention, which is an error if the table proves it wrong. Where none is stored, the column's own
proof decides, or else that of the other columns.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fastcmb.columns import dates, numerals
from fastcmb.columns.spec import GAPS, TIMESTAMP, ColumnSpec
from fastcmb.columns.spelling import key_of

#: Without any proof, these have a decimal point: plain digits, and dollars or pounds with commas.
_USUAL = r"^[ +-]*\d+\.\d+[ %]*$|^[ (+-]*(US)?[$£][ (+-]*\d+,\d+[ )-]*$"


@dataclass
class Evidence:
    """A cell that proves each convention, and one that is in doubt, where there are any.

    Text ``looks_grouped`` if it has a bare number such as 900 beside several such as 8.500. A
    ``problem`` is one that no convention settles.
    """

    proofs: dict[str, str] = field(default_factory=dict)
    doubt: str | None = None
    looks_grouped: bool = False
    problem: str | None = None

    def add(self, other: "Evidence") -> None:
        """Take in what more cells show."""
        self.proofs = other.proofs | self.proofs
        self.looks_grouped |= other.looks_grouped
        self.problem = self.problem or other.problem
        if other.doubt and (not self.doubt or re.search(_USUAL, self.doubt)):
            self.doubt = other.doubt


class Parsed(NamedTuple):
    """Text, its `ColumnSpec.parse`, what it proves, and the words that are not known gaps.

    Plain text has just its reading with a decimal point.
    """

    spec: ColumnSpec
    cells: pa.Array
    readings: np.ndarray
    evidence: Evidence
    words: list[str]

    def values(self, convention: str | None) -> np.ndarray:
        """Return each cell's one reading, or the one that a convention gives; NaN is missing."""
        if len(self.readings) > 1:
            return self.spec.chosen(self.readings, convention)
        if self.evidence.doubt and convention != ".":
            return self.spec.chosen(self.spec.parse(self.cells.fill_null("")), convention)
        return self.readings[0]


def _evidence(spec: ColumnSpec, cells: pa.Array, readings: np.ndarray) -> Evidence:
    is_read = ~np.isnan(readings)
    evidence = Evidence()
    if spec.unit == TIMESTAMP and not spec.legacy:
        evidence.problem = dates.misgiving(cells, spec.date_format is not None)
    for convention, proves in zip(spec.conventions, is_read & ~is_read[::-1], strict=True):
        if proves.any():
            evidence.proofs[convention] = cells[int(proves.argmax())].as_py()
    if (is_doubt := is_read[0] & is_read[1] & (readings[0] != readings[1])).any():
        doubts = cells.filter(is_doubt)
        evidence.doubt = doubts[int(numerals.matches(doubts, _USUAL).argmin())].as_py()
        size = np.abs(readings[0])
        is_bare = (readings[0] == readings[1]) & (size >= 100) & (size < 1000)
        evidence.looks_grouped = len(doubts) > 2 and bool(is_bare.any())
    return evidence


def parse_plain(spec: ColumnSpec, cells: pa.Array) -> Parsed | None:
    """Parse text quickly if it is all plain."""
    if spec.unit == TIMESTAMP and spec.date_format in (None, *dates.ORDERS):
        times = None if spec.legacy and spec.missing else dates.parse_plain(cells)
        return None if times is None else Parsed(spec, cells, times[None], Evidence(), [])
    if spec.unit or not (found := numerals.parse_plain(cells)):
        return None
    if spec.decimal == "," and (found.proof or found.doubt):  # any point may group thousands
        return None
    evidence = Evidence({".": found.proof} if found.proof else {}, found.doubt, found.look_grouped)
    return Parsed(spec, cells, found.values[None], evidence, [])


def parse(spec: ColumnSpec, cells: pa.Array) -> Parsed:
    """Parse text that has no nulls. What the spec lists as missing has no reading."""
    readings = spec.parse(cells)
    missing = set(map(key_of, spec.missing))
    if any(map(str.isdigit, "".join(missing))):
        trimmed = pa.compute.utf8_lower(pa.compute.utf8_trim_whitespace(cells))
        is_listed = pa.compute.is_in(trimmed, pa.array(missing, cells.type))
        readings[:, is_listed.to_numpy(zero_copy_only=False)] = np.nan
    unread = cells.filter(np.isnan(readings[0]) & np.isnan(readings[1])).to_pylist()
    missing |= {*GAPS, *("0000-00-00", "0000-00-00 00:00:00") * bool(spec.unit)}
    words = [word for word in unread if key_of(word) not in missing]
    return Parsed(spec, cells, readings, _evidence(spec, cells, readings), words)


def remedy(spec: ColumnSpec) -> str:
    """Name the options that settle a column's convention."""
    option = "date-format" if spec.unit else "decimal"
    choices = " or ".join(f"--{option} {choice}" for choice in spec.conventions)
    return f"{choices} ({option.replace('-', '_')}= in Python)"


def settle(
    spec: ColumnSpec,
    own: Evidence,
    others: Iterable[tuple[ColumnSpec, Evidence]],
    separator: str | None,
) -> str | None:
    """Return a column's convention, or None if it has no need of one.

    Where cells are split on semicolons, decimal commas are the rule and ``1.234`` may be 1234.
    """
    if own.problem:
        raise ValueError(f"column {spec.name!r} holds {own.problem}")
    stored = spec.convention
    proofs: Mapping[str, str] = own.proofs or {
        convention: cell
        for other, evidence in others
        if other.unit == spec.unit and stored in (None, other.convention or stored)
        for convention, cell in evidence.proofs.items()
    }
    about = f"column {spec.name!r} holds {own.doubt!r}"
    if stored:
        wrong = [cell for convention, cell in proofs.items() if convention != stored]
        if own.doubt and wrong and (own.proofs or stored not in proofs):
            raise ValueError(
                f"{about}, which is read with the convention {stored!r}, but {wrong[0]!r} shows "
                f"that this data has another; if it all does, say so with {remedy(spec)}"
            )
        return stored
    if len(proofs) == 1:
        return next(iter(proofs))
    if not own.doubt:
        return None
    is_suspect = "." in own.doubt and (separator == ";" or (own.looks_grouped and not spec.legacy))
    if re.search(_USUAL, own.doubt) and not own.proofs and not is_suspect:
        return "."
    either = "have the day or the month first" if spec.unit else "have decimals or thousands"
    raise ValueError(f"{about}, which may {either}; say which with {remedy(spec)}")
