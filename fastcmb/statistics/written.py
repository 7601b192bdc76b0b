"""Decide whether a training column's text is written numbers or dates, and by which convention."""

import dataclasses
import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from fastcmb.columns import conventions, dates, numerals
from fastcmb.columns.conventions import Evidence, Parsed
from fastcmb.columns.shapes import bytes_of, shape_of
from fastcmb.columns.spec import GAPS, TIMESTAMP, ColumnSpec
from fastcmb.columns.spelling import NONE, key_of, number_in

#: Text with more distinct values than this can be numeric, or an identifier.
FEW_VALUES = 20
MOST_WORDS = 100
_FEW_WORDS = 5
_STRAY_SHARE = 0.1  # of the rows of a column with few distinct numbers
_YEAR = 365.2425 * 86_400e6
_DIGIT = re.compile(rb"\d")


class Written(Parsed):
    """A training column's distinct spellings, parsed as its spec says."""

    @property
    def is_read(self) -> np.ndarray:
        """Mark the cells that have a reading."""
        return ~np.isnan(np.fmax.reduce(self.readings))

    @property
    def strays(self) -> list[str]:
        """The words among the numbers, each in one spelling."""
        spellings = sorted(self.words, reverse=True)
        return sorted({key_of(word): word.strip() for word in spellings}.values())

    def is_code(self) -> np.ndarray:
        """Mark the numbers that are surely labels."""
        first = self.readings[0]
        marks = (first == np.floor(first)) & (self.spec.unit is None)
        if marks.any():
            marks[marks] = numerals.matches(self.cells.filter(marks), numerals.CODE)
        return marks

    def has_few_words(self, n_numbers: int) -> bool:
        """Say whether the words are strays. Many with digits are numbers in an unknown form."""
        words = self.strays
        most = min(max(_FEW_WORDS, n_numbers // 100), MOST_WORDS)
        return len(words) <= most and sum(map(has_digit, words)) <= _FEW_WORDS

    def is_likely(self, weights: np.ndarray, is_typed: bool) -> bool:
        """Say whether text that nothing declares, with these weights, is what it was parsed as."""
        is_read = self.is_read
        n_numbers = int(np.count_nonzero(is_read))
        if self.spec.unit:
            is_short = np.diff(bytes_of(self.cells)[0]).max() < 8  # 2011-12, 2012-13 are seasons
            if n_numbers <= len(self.strays) or (self.strays and is_short):
                return False
        elif not n_numbers or not self.has_few_words(n_numbers) or self.is_code().any():
            return False
        if n_numbers > FEW_VALUES:
            return True
        cells = self.cells.to_pylist()
        if is_typed and all(number_in(cells[i].strip()) is not None for i in is_read.nonzero()[0]):
            return False  # someone chose to store these few digits as text
        is_word = [cell in self.words or key_of(cell) == NONE for cell in cells]
        stray = weights[is_word].sum()
        most = 0.5 if self.spec.unit else _STRAY_SHARE
        return bool(stray <= most * (stray + weights[is_read].sum()))

    def settled(
        self, others: Iterable[tuple[ColumnSpec, Evidence]], separator: str | None
    ) -> tuple[ColumnSpec, np.ndarray]:
        """Return the spec with its convention, and each cell's value; NaN is missing."""
        spec = self.spec
        proofs = self.evidence.proofs
        if len({spec.convention, *proofs} - {None}) > 1:
            wrong = next(cell for own, cell in reversed(proofs.items()) if own != spec.convention)
            first = next(iter(proofs.values()))
            right = repr(spec.convention) if spec.convention else f"that of {first!r}"
            raise ValueError(
                f"column {spec.name!r} holds {wrong!r}, whose convention is not {right}; correct "
                "one, or declare the column nominal"
            )
        convention = conventions.settle(spec, self.evidence, others, separator)
        values = self.values(convention)
        if spec.unit:
            spec = dataclasses.replace(spec, date_format=spec.date_format or convention)
        else:
            spec = dataclasses.replace(spec, decimal=convention)
        if spec.sentinels:
            values = np.where(np.isin(values, spec.sentinels), np.nan, values)
        return spec, values


def has_digit(text: str) -> bool:
    """Say whether a text has a digit."""
    return bool(_DIGIT.search(text.encode()))


def parse(spec: ColumnSpec, cells: pa.Array, unit: str | None) -> Written:
    """Parse spellings as numbers, or as times in a unit."""
    spec = dataclasses.replace(spec, categories=None, unit=unit)
    return Written(*conventions.parse_plain(spec, cells) or conventions.parse(spec, cells))


def attempts(spec: ColumnSpec, cells: pa.Array) -> Iterable[Written]:
    """Yield the ways in which text of an unknown kind might be read, the likeliest first."""
    if not _DIGIT.search(bytes_of(cells)[1].data):
        return
    if spec.date_format not in (None, *dates.ORDERS):
        yield parse(spec, cells, TIMESTAMP)
    # Text with no number among its first spellings has too many words to be numbers.
    head = cells[: MOST_WORDS + len(GAPS) + len(spec.missing) + 1].to_pylist()
    for unit, grammar in ((None, numerals), (TIMESTAMP, dates)):
        if any(map(grammar.fits, map(shape_of, head))):
            yield parse(spec, cells, unit)


def last_year(spec: ColumnSpec, cells: pa.Array) -> int:
    """Choose the latest year for two digits: as late as allowed without parting the dates."""
    latest = dates.latest_year()
    years = range(latest, latest - dates.YEARS_AHEAD - 1, -1)
    late = np.fmax.reduce(dates.parse(cells, years[0], spec.date_format))
    early = np.fmax.reduce(dates.parse(cells, years[-1], spec.date_format))
    if not (moves := late > early).any():
        return latest
    year_of = late[moves].astype("M8[us]").astype("M8[Y]").astype(int) + 1970
    fixed = late[~moves & ~np.isnan(late)]

    def span(year: int) -> int:
        moved = np.where(year_of > year, early[moves], late[moves])
        return round(np.ptp(np.append(fixed, moved)) / _YEAR)

    return min(years, key=span)


def last_year_from(low: float, high: float) -> int:
    """Return the latest year for two digits that keeps a range of moments within their century."""
    latest = dates.latest_year()
    first, last = np.array([low, high]).astype("M8[us]").astype("M8[Y]").astype(int) + 1970
    if latest < last <= first + 99:
        return int(min(last + dates.YEARS_AHEAD, first + 99))
    return int(min(latest, max(first + 99, latest - dates.YEARS_AHEAD)))
