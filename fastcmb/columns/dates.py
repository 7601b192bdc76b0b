"""Dates as spreadsheets, databases and statistics packages write them, in microseconds."""

import contextlib
import datetime
import functools
import re

import numpy as np
import pyarrow as pa

from fastcmb.columns.shapes import by_shape, cast_all

#: Whether the day or the month comes first.
ORDERS = ("dmy", "mdy")
#: How far ahead a two-digit year may lie.
YEARS_AHEAD = 10

_NAMES = b"january february march april may june july august september october november december"
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_NAMES.split(), 1)
    for length in (3, 4, len(name))
}
_DAY = r"(?P<day>99?)(?:st|nd|rd|th)?"
_MONTH = r"(?P<month>99?)"
_NAME = r"(?P<name>[a-z]{3,9})\.?"
_YEAR = r"(?P<year>9999|99)"
_FULL_YEAR = r"(?P<year>9999)"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
_CLOCK = (
    r"(?P<hour>99?)[:.](?P<minute>99)(?:[:.](?P<second>99)(?:[.,:](?P<fraction>9+))?)?"
    r" ?(?:(?P<half>[ap])\.?m\.?)?"
)
_ZONE = r" ?(?:z|utc|gmt)?(?:(?P<sign>[+-])(?P<zone_hour>99):?(?P<zone_minute>99)?)?(?: utc)?"
_EITHER_ORDER = rf"(?P<day>99?)(?P<either>[-/.]|\. ){_MONTH}(?P=either){_YEAR}"
_DAYS = (
    rf"{_FULL_YEAR}[-/.]{_MONTH}[-/.]{_DAY}",
    _EITHER_ORDER,
    rf"{_DAY}[-/. ]*{_NAME}[-/, ]*{_YEAR}",
    rf"{_NAME}[-/ ]+{_DAY}[-/, ]+{_YEAR}",
    rf"{_FULL_YEAR}[-/ ]?{_NAME}[-/ ]?{_DAY}",
)
_WHOLE_MONTHS = (
    rf"{_FULL_YEAR}[-/m]{_MONTH}",
    rf"{_FULL_YEAR}[-/ ]?{_NAME}",
    rf"{_MONTH}[-/]{_FULL_YEAR}",
    rf"{_NAME}(?:[-/, ]*(?=9999)|-){_YEAR}",
)
_FORMS = (
    *(rf"{_WEEKDAY}{day}(?:(?:[t:_]|,? +(?:at )?){_CLOCK}{_ZONE})?" for day in _DAYS),
    *_WHOLE_MONTHS,
)
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)


def latest_year() -> int:
    """Return the latest year that two digits may stand for today."""
    return datetime.date.today().year + YEARS_AHEAD


@functools.lru_cache(1024)
def _match(shape: bytes, forms: tuple[str, ...]) -> re.Match[bytes] | None:
    shape = shape.lower().replace("\u00a0".encode(), b"  ").replace("\u202f".encode(), b"   ")
    for form in forms:
        parts = re.fullmatch(rf"\s*{form.replace(' ?', ' *')}\s*".encode(), shape)
        if parts and parts.groupdict().get("name", b"may") in _MONTHS:
            return parts
    return None


def fits(shape: bytes) -> bool:
    """Say whether text of a shape may be a date."""
    return bool(_match(shape, _FORMS))


def _field(parts: re.Match[bytes], matrix: np.ndarray, name: str, default: int = 0) -> np.ndarray:
    """Read the digits that a group of the pattern spans."""
    if not parts.groupdict().get(name):
        return np.array(default)
    digits = matrix[:, slice(*parts.span(name))][:, :6] - ord("0")
    places = 6 if name == "fraction" else digits.shape[1]
    return digits @ 10 ** np.arange(places - 1, places - 1 - digits.shape[1], -1)


def _clocks(parts: re.Match[bytes], matrix: np.ndarray) -> np.ndarray:
    """Return the microseconds since midnight UTC."""
    hour, minute, second, fraction, zone_hour, zone_minute = (
        _field(parts, matrix, name)
        for name in ("hour", "minute", "second", "fraction", "zone_hour", "zone_minute")
    )
    half = parts.groupdict().get("half")
    valid = (hour <= (12 if half else 23)) & (minute < 60) & (second <= 60)
    hour = hour % 12 + 12 * (half == b"p") if half else hour
    zone = (60 * zone_hour + zone_minute) * (-1 if parts.groupdict().get("sign") == b"-" else 1)
    return np.where(valid, ((60 * hour + minute - zone) * 60 + second) * 1e6 + fraction, np.nan)


def _days(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> np.ndarray:
    """Return the microseconds at which each day starts, or NaN if there is no such day."""
    months = ((year - 1970) * 12 + month - 1).astype("M8[M]")
    days = months.astype("M8[D]") + (day - 1)
    valid = (month >= 1) & (month <= 12) & (days.astype("M8[M]") == months)
    return np.where(valid, days.astype(np.int64) * 86_400e6, np.nan)


def _by_pattern(cell: str, pattern: str, last_year: int) -> float:
    with contextlib.suppress(ValueError):
        moment = datetime.datetime.strptime(cell.strip(), pattern)
        if "%y" in pattern:
            moment = moment.replace(year=last_year - (last_year - moment.year) % 100)
        moment = moment.replace(tzinfo=moment.tzinfo or datetime.UTC)
        return (moment - _EPOCH) // datetime.timedelta(microseconds=1)
    return np.nan


def parse(cells: pa.Array, last_year: int, date_format: str | None = None) -> np.ndarray:
    """Return ``2 x cells`` microseconds since 1970 UTC: the reading in each of `ORDERS`, or NaN.

    A cell that fits a ``strptime`` pattern given as ``date_format`` has that reading alone.
    """
    readings = np.full((2, len(cells)), np.nan)
    for shape, rows, matrix in by_shape(cells):
        if not (parts := _match(shape, _FORMS)):
            continue
        named = parts.groupdict()
        year = _field(parts, matrix, "year")
        month = _field(parts, matrix, "month", _MONTHS.get(named.get("name", b""), 0))
        day = _field(parts, matrix, "day", 1)
        if len(named["year"]) == 2:
            year = last_year - (last_year - year) % 100
        clocks = _clocks(parts, matrix)
        if "day" not in named:  # 4711-03 is a code
            clocks = np.where((year >= 1900) & (year < 2100), clocks, np.nan)
        readings[:, rows] = _days(year, month, day) + clocks
        if "either" in named:
            readings[1, rows] = _days(year, day, month) + clocks
    if date_format and date_format not in ORDERS:
        fitted = np.array([_by_pattern(cell, date_format, last_year) for cell in cells.to_pylist()])
        readings = np.where(np.isnan(fitted), readings, fitted)
    return readings


def misgiving(cells: pa.Array, has_format: bool) -> str | None:
    """Say why dates that each read well are, taken together, likely to be misread."""
    years = set()
    days: dict[bool, set[int]] = {False: set(), True: set()}
    for shape, _, matrix in by_shape(cells):
        if parts := _match(shape, _FORMS):
            named = parts.groupdict()
            if len(named["year"]) == 2 and ("either" in named or "day" not in named):
                years.update(np.unique(_field(parts, matrix, "year")).tolist())
            larger = np.maximum(_field(parts, matrix, "day", 1), _field(parts, matrix, "month"))
            days["either" in named].update(np.unique(larger).tolist())
    if not has_format and len(years) > 12 and 1 <= min(years) <= 3 and 29 <= max(years) <= 31:
        return "years from 01 to 31, which may be days; give --date-format dmy, mdy or a pattern"
    plain, either = days.values()
    if len(plain) > 9 and len(either) > 9 and max(plain) <= 12 < min(either):
        return "dates that a spreadsheet has half converted, swapping day and month; export anew"
    return None


def parse_plain(cells: pa.Array) -> np.ndarray | None:
    """Read cells that are all ISO 8601 without a zone, quickly; else return None."""
    if (times := cast_all(cells, pa.timestamp("us"))) is None:
        return None
    return times.view(pa.int64()).to_numpy(zero_copy_only=False).astype(float)


def parse_clocks(cells: pa.Array) -> np.ndarray:
    """Return ``2 x cells`` microseconds since midnight, both rows alike, or NaN."""
    readings = np.full((2, len(cells)), np.nan)
    for shape, rows, matrix in by_shape(cells):
        if b":" in shape and (parts := _match(shape, (_CLOCK,))):
            readings[:, rows] = _clocks(parts, matrix)
    return readings
