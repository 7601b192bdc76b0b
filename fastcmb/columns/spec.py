"""What a column means. A fit infers it once; the model keeps it, and scoring guesses nothing."""

import functools
import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from fastcmb.columns import dates, numerals, spelling
from fastcmb.columns.spelling import ERRORS, GAP_WORDS, NONE, key_of, keys_of

NUMERIC, BOOLEAN, ORDINAL, NOMINAL = KINDS = "numeric", "boolean", "ordinal", "nominal"
TIMESTAMP = "timestamp"
DURATION = "duration"

#: Text that is missing wherever it is not a known category.
GAPS = ("", *GAP_WORDS, NONE, *ERRORS)
_NUMERAL = re.compile(r"(?i)\d|inf")
_GAP_FORMS = (*GAPS, *map(str.upper, GAPS), *map(str.title, GAPS), "NaN", "NaT")


def require(condition: Any, problem: str) -> None:
    """Refuse a part of a model that is not well formed."""
    if not condition:
        raise ValueError(problem)


@dataclass(frozen=True)
class ColumnSpec:
    """How to read one column, whatever holds it.

    Attributes
    ----------
    name : str
    kind : {"numeric", "boolean", "ordinal", "nominal"}
    categories : tuple of str or None
        The commonest spelling of each category; None for a column of numbers.
    missing : tuple of str
        Values that count as missing, besides null, NaN and `GAPS`.
    unit : {"timestamp", "duration"} or None
        Set if the numbers are microseconds (since 1970 UTC, for timestamps).
    decimal : {".", ","} or None
        The decimal mark of text with two readings, such as ``8.500``; None if training had none.
    date_format : str or None
        Likewise ``"dmy"`` or ``"mdy"`` for text such as ``03/04/1950``, or a ``strptime`` pattern.
    last_year : int or None
        The latest year that two digits stand for.
    exact : bool
        Whether letter case tells categories apart.
    legacy : bool
        Whether values are matched as in a model of format version 1.
    """

    name: str
    kind: str = NUMERIC
    categories: tuple[str, ...] | None = None
    missing: tuple[str, ...] = ()
    unit: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    last_year: int | None = None
    exact: bool = False
    legacy: bool = False

    def __post_init__(self) -> None:
        words = (self.name, self.date_format or "", *self.missing, *(self.categories or ()))
        if not all(map(isinstance, words, itertools.repeat(str))):
            problem = "has a name or a value that is not text"
        elif self.kind not in KINDS or self.unit not in (None, TIMESTAMP, DURATION):
            problem = "has an unknown kind or unit"
        elif self.decimal not in (None, *numerals.MARKS):
            problem = f"needs the decimal mark '.' or ',', not {self.decimal!r}"
        elif self.date_format not in (None, *dates.ORDERS) and "%" not in str(self.date_format):
            problem = f"needs the date format dmy, mdy or a pattern, not {self.date_format!r}"
        elif self.last_year is not None and type(self.last_year) is not int:
            problem = "has a last year that is not a whole number"
        elif self.categories and len(set(self.keys)) < len(self.categories):
            problem = "lists a category twice"
        else:
            return
        raise ValueError(f"column {self.name!r} {problem}")

    @functools.cached_property
    def keys(self) -> Sequence[str]:
        """What each category is matched on."""
        return keys_of(self.categories or (), self.exact, self.legacy)

    def key_of(self, text: str) -> str:
        """Return what a text is matched on."""
        return key_of(text, self.exact, self.legacy)

    @functools.cached_property
    def codes(self) -> dict[str, int]:
        """The position in ``categories`` of every key that is not unseen; one more is missing."""
        missing = len(self.categories or ())
        codes = dict(zip(self.keys, range(missing), strict=True))
        codes |= {self.key_of(word): missing for word in ("", *self.missing)}
        others = [("nan", missing), *spelling.aliases(codes)]
        if self.legacy:  # it has no second look at a key
            others += [(key + spelling.TYPED, code) for key, code in codes.items() if "." in key]
        else:
            for key, code in codes.items():
                if key[:1].isdigit() or key[:1] == "-":
                    others += [(new, code) for new in spelling.other_writings(key)]
            others += spelling.truths(self.keys)
            others += [(word, missing) for word in (*map(repr, self.sentinels), *_GAP_FORMS)]
        for alias, code in others:
            codes.setdefault(alias if self.legacy else self.key_of(alias), code)
        return codes

    def code_of(self, text: str) -> int:
        """Return a text's position in ``categories``; one more is missing, and two more unseen."""
        key = self.key_of(text)
        if key not in self.codes and not self.legacy:
            key = spelling.without_zeros(key)
        return self.codes.get(key, len(self.categories or ()) + 1)

    @property
    def conventions(self) -> tuple[str, str]:
        """The two ways in which the column's text may be written."""
        return dates.ORDERS if self.unit else numerals.MARKS

    @property
    def convention(self) -> str | None:
        """Which of those is stored."""
        stored = self.date_format if self.unit else self.decimal
        return stored if stored in self.conventions else None

    def parse(self, cells: pa.Array) -> np.ndarray:
        """Return ``2 x cells`` numbers: the reading by each of `conventions`, or NaN."""
        if self.unit == TIMESTAMP:
            return dates.parse(cells, self.last_year or dates.latest_year(), self.date_format)
        return dates.parse_clocks(cells) if self.unit else numerals.parse(cells)

    def chosen(self, readings: np.ndarray, convention: str | None) -> np.ndarray:
        """Return each cell's one reading, or the one that a convention gives; NaN is missing."""
        first, second = readings[::-1] if convention == self.conventions[1] else readings
        return np.asarray(np.where(np.isnan(first), second, first))

    @functools.cached_property
    def sentinels(self) -> list[float]:
        """The numbers that stand for missing, also as they are once stored in 32 bits."""
        if self.legacy:
            plain = (spelling.number_in(key_of(word)) for word in self.missing if not self.unit)
            return sorted({number for number in plain if number is not None})
        if not self.missing or not _NUMERAL.search(" ".join(self.missing)):
            return []
        readings = self.parse(pa.array(self.missing))
        numbers = {own for own in self.chosen(readings, self.convention).tolist() if own == own}
        if not self.unit:  # a large integer's neighbours would round to the same float32
            narrow = [own for own in numbers if abs(own) <= 2**24 or 2**63 <= abs(own) < 3e38]
            numbers.update(np.array(narrow, np.float32).tolist())
        return sorted(numbers)
