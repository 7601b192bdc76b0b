"""Numbers as people write them: ``1.234,5``, ``$1,200``, ``(12)``, ``12-``, ``USD 5``, ``12%``."""

import functools
import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastcmb.columns.shapes import by_shape, bytes_of, cast_all, strings_from
from fastcmb.columns.spelling import TYPED

#: The decimal marks.
MARKS = (".", ",")
#: Numbers that are surely labels: a leading zero, or more digits than a float keeps.
CODE = r"^ *[+-]?(0\d+|\d{16,}) *$"

_CURRENCY = (
    r"[A-Z]{0,3}\$|[¢-¥֏฿₠-⃀￥]|US\$|R\$|AED|ARS|AUD|BDT|BGN|BRL|CAD|CHF|CLP|CNY|COP|CZK|DKK|EGP|EUR|"
    r"GBP|HKD|HUF|IDR|ILS|INR|ISK|JPY|KES|KRW|KWD|MAD|MXN|MYR|NGN|NOK|NZD|PEN|PHP|PKR|PLN|QAR|RMB|"
    r"RON|RSD|RUB|SAR|SEK|SGD|THB|TRY|TWD|UAH|USD|VND|ZAR|(?:[Kk]r|Fr|Rs|Rp|руб)\.?|RM|TL|zł|Kč|Ft|"
    r"lei|[Ee]uros?|円|元|원"
)
_OUTSIDE = rf"(?:[\s()+\-−–%\u200e\u200f\ufeff]|{_CURRENCY})*"
_NUMBER = re.compile(
    rf"(?P<before>{_OUTSIDE})(?P<body>[.,]?9(?:[9.,'’\s]*9)?[.,]?)(?P<power>[eE][+-]?9+)?"
    rf"(?P<after>{TYPED}|{_OUTSIDE})"
)
_SIGNS = re.compile(r"\+?|(-)|(\(\))")
_NO_AMOUNT = rf"^ *(({_CURRENCY}) *-|- *({_CURRENCY})) *$"  # 0 in a spreadsheet's accounting format
_INFINITY = r"(?i)^ *[+-]?inf(inity)? *$"


def _body_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    gap = rf"[{thousands}'’\s]"
    grouped = rf"9{{1,3}}(?:(?:{gap}99)*|(?:{gap}999)*){gap}999"
    return re.compile(rf"(?:9+|(?P<grouped>{grouped}))(?:[{decimal}]9*)?|[{decimal}]9+")


_BODIES = {".": _body_pattern(".", ","), ",": _body_pattern(",", ".")}


@functools.lru_cache(1024)
def _recipe(shape: bytes, mark: str) -> tuple[bytes, list[int], list[int], bool] | None:
    """Say how to write cells of a shape as plain numbers, if they are numbers with this mark.

    Returns the plain shape, the places of its digits, those of the cell's digits, and whether the
    digits are grouped.
    """
    text = shape.decode(errors="replace")
    if not (parts := _NUMBER.fullmatch(text)):
        return None
    mark = "." if parts["after"] == TYPED else mark
    is_whole = parts["body"][-1] in MARKS  # a dash then stands for the cents, as in "100,-"
    after = parts["after"].lstrip("-–") if is_whole else parts["after"]
    outside = re.sub("[−–]", "-", parts["before"] + after)
    sign = _SIGNS.fullmatch(re.sub(r"[^-+()]", "", outside))
    body = _BODIES[mark].fullmatch(parts["body"])
    power = (parts["power"] or "") + "e-2" * outside.count("%")
    is_open_ended = "+" in parts["after"] and parts["body"].isdigit()  # as in "65+"
    if not sign or not body or is_open_ended or power.lower().count("e") > 1:
        return None
    digits = re.sub(f"[^9{mark}]", "", parts["body"]).replace(mark, ".")
    plain = f"{'-' * any(sign.groups())}{digits}{power}".encode()
    places = ([at for at, byte in enumerate(form) if byte == ord("9")] for form in (plain, shape))
    return plain, next(places), next(places), bool(body["grouped"])


def fits(shape: bytes) -> bool:
    """Say whether text of a shape is a number."""
    return any(_recipe(shape, mark) for mark in MARKS)


def parse(cells: pa.Array) -> np.ndarray:
    """Return ``2 x cells`` numbers: the reading with each of `MARKS`, or NaN."""
    readings = np.full((2, len(cells)), np.nan)
    for shape, rows, matrix in by_shape(cells):
        recipes = [_recipe(shape, mark) for mark in MARKS]
        for side, recipe in enumerate(recipes):
            if side and recipe == recipes[0]:
                readings[1, rows] = readings[0, rows]
            elif recipe:
                plain, targets, sources, is_grouped = recipe
                text = np.tile(np.frombuffer(plain, np.uint8), (len(rows), 1))
                text[:, targets] = matrix[:, sources]
                ends = np.arange(len(rows) + 1) * len(plain)
                values = strings_from(ends, text).cast(pa.float64()).to_numpy()
                is_padded = is_grouped & (matrix[:, sources[0]] == ord("0"))
                readings[side, rows] = np.where(is_padded, np.nan, values)
    if len(words := np.flatnonzero(np.isnan(readings[0]))):
        readings[:, words[matches(cells.take(words), _NO_AMOUNT)]] = 0
        infinite = words[matches(cells.take(words), _INFINITY)]
        readings[:, infinite] = list(map(float, cells.take(infinite).to_pylist()))
    return readings


class Plain(NamedTuple):
    """Plain numbers, a cell whose point must be decimal, and one like ``1.234``, if there are any.

    They ``look_grouped`` if several are like that beside a bare one such as 900.
    """

    values: np.ndarray
    proof: str | None = None
    doubt: str | None = None
    look_grouped: bool = False


def parse_plain(cells: pa.Array) -> Plain | None:
    """Read cells that are all plain digits and points, quickly; else return None."""
    if not len(cells) or (numbers := cast_all(cells, pa.float64())) is None:
        return None
    values = numbers.to_numpy(zero_copy_only=False)
    ends, text = bytes_of(cells)
    is_point = text == ord(".")
    if not (points := np.count_nonzero(is_point)):
        return Plain(values)
    size = np.abs(values)
    is_like = is_point.take(ends[1:] - 4, mode="clip") & (ends[1:] - ends[:-1] > 4) & (size < 1000)
    like = (is_like & (size >= 1)).nonzero()[0]
    doubt = cells[like[0]].as_py() if len(like) else None
    if len(like) == points:
        has_bare = (~is_like & (size >= 100) & (size < 1000)).any()
        return Plain(values, None, doubt, len(like) > 2 and bool(has_bare))
    is_point[ends[1:][like] - 4] = False
    return Plain(values, cells[ends.searchsorted(is_point.argmax(), "right") - 1].as_py(), doubt)


def may_be_codes(cells: pa.Array, values: np.ndarray) -> bool:
    """Say quickly whether some plain number may match `CODE`."""
    ends, text = bytes_of(cells)
    first = ends[:-1] + (text.take(ends[:-1], mode="clip") < ord("."))  # after any sign
    is_zero = (text.take(first, mode="clip") == ord("0")) & (first + 1 < ends[1:])
    is_padded = is_zero & (text.take(first + 1, mode="clip") != ord("."))
    return bool((is_padded | (np.abs(values) >= 1e15)).any())


def matches(cells: pa.Array, pattern: str) -> np.ndarray:
    """Mark the cells, none of them null, in which a regular expression is found."""
    return np.asarray(pc.match_substring_regex(cells, pattern).to_numpy(zero_copy_only=False))
