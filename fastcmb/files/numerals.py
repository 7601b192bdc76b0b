"""Rewrite numbers as people write them (``1.234,5``, ``$1,200``, ``12%``) as plain ones."""

import re
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastcmb.columns.text import matches

_SPACES = " '\u00a0\u202f\u2019"
_OUTSIDE = "[ \u00a0\u202f$€£¥₹]*"
_MARK_BYTES = b",'$%(\xc2\xe2"


def _pattern(digits: str) -> str:
    body = rf"{_OUTSIDE}[-+−]?{_OUTSIDE}({digits})([eE][+-]?\d+)?{_OUTSIDE}"
    return rf"^({body}(% *)?| *\({body}\) *)$"


def _convention(decimal: str, thousands: str) -> str:
    whole = rf"\d+|[1-9]\d{{0,2}}([{thousands}{_SPACES}]\d{{2,3}})*[{thousands}{_SPACES}]\d{{3}}"
    return _pattern(rf"({whole})([{decimal}]\d*)?|[{decimal}]\d+")


_CONVENTIONS = {".": _convention(".", ","), ",": _convention(",", ".")}


def number_share(spellings: pa.Array, counts: np.ndarray) -> float:
    """Return the share of cells that are numbers with either decimal mark."""
    either = matches(spellings, _CONVENTIONS["."]) | matches(spellings, _CONVENTIONS[","])
    return float(counts[either].sum() / counts.sum())


class Numerals:
    """A file's decimal mark: given, or settled by the first cell that only one mark can read."""

    def __init__(self, decimal: str | None, separator: str | None) -> None:
        self._decimal = decimal
        self._given = decimal is not None
        # Where cells are split on semicolons, decimal commas are the rule and 1.234 may be 1234.
        self._doubtful = r"[.,]" if separator == ";" else ","

    def rewrite(self, columns: Mapping[str, pa.Array]) -> dict[str, pa.Array]:
        """Rewrite one batch's columns of numbers; words are left for the column rules."""
        if self._decimal is None and any(
            _holds(column, _MARK_BYTES + b".") for column in columns.values()
        ):
            self._settle({name: pc.unique(column).drop_null() for name, column in columns.items()})
        marks = _MARK_BYTES + b"." * (self._decimal == ",")
        encoded = {
            name: column.dictionary_encode()
            for name, column in columns.items()
            if _holds(column, marks)
        }
        return {
            name: self._plain(name, column.dictionary).take(column.indices)
            for name, column in encoded.items()
        }

    def _settle(self, columns: Mapping[str, pa.Array]) -> None:
        votes, doubt = dict.fromkeys(_CONVENTIONS, 0), None
        for name, spellings in columns.items():
            point, comma = (matches(spellings, pattern) for pattern in _CONVENTIONS.values())
            votes["."] += int((point & ~comma).sum())
            votes[","] += int((comma & ~point).sum())
            if doubt is None and (both := point & comma & matches(spellings, self._doubtful)).any():
                doubt = name, spellings[int(both.argmax())].as_py()
        if any(votes.values()):
            self._decimal = max(votes, key=votes.__getitem__)
        elif doubt:
            raise ValueError(
                f"column {doubt[0]!r} holds {doubt[1]!r}, whose mark may be for decimals or for "
                "thousands; name the decimal mark with --decimal . or --decimal ,"
            )

    def _plain(self, name: str, spellings: pa.Array) -> pa.Array:
        decimal = self._decimal or "."
        other = "," if decimal == "." else "."
        readable = matches(spellings, _CONVENTIONS[decimal])
        if (wrong := matches(spellings, _CONVENTIONS[other]) & ~readable).any():
            source = (
                "as --decimal says" if self._given else "judging by other cells (see --decimal)"
            )
            raise ValueError(
                f"column {name!r} holds {spellings[int(wrong.argmax())].as_py()!r}, but "
                f"the decimal mark is {decimal!r}, {source}"
            )
        plain = pc.replace_substring_regex(spellings, rf"[^0-9eE%(+−{decimal}-]", "")
        for old, new in ((re.escape(decimal), "."), ("[(−]", "-"), ("%", "e-2")):
            plain = pc.replace_substring_regex(plain, old, new)
        return pc.if_else(readable, plain, spellings)


def _holds(column: pa.Array, marks: bytes) -> bool:
    """Look for marks, or a space inside a number, in a column's bytes; this is the fast path."""
    text = column.buffers()[2]
    data = b"" if text is None else text.to_pybytes()
    return any(mark in data for mark in marks) or (
        b" " in data and bool(pc.any(pc.match_substring_regex(column, r"\d \d")).as_py())
    )
