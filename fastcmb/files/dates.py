"""Read dates in the spellings of spreadsheets, never guessing between day and month."""

import contextlib
import datetime
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastcmb.columns import storage, text

_MONTH = r"[A-Za-z]{3,9}\.?"
_DAY = (
    rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d|\d{{4}})|\d\d?[- ]{_MONTH}[- "
    rf"]+(\d\d|\d{{4}})|{_MONTH} \d\d?,? \d{{4}}"
)
_SHAPE = rf"^ *({_DAY})([T ,]+\d\d?:\d\d.*)? *$"
_SPLIT = re.compile(rf"({_DAY})(?:[T ,]+(\d\d?:\d\d.*))?")
_NAMED = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%d %b %y", "%d %B %y", "%b %d %Y", "%B %d %Y")
_ORDERS = {"dmy": ("%d %m %Y", "%d %m %y"), "mdy": ("%m %d %Y", "%m %d %y")}
_CLOCKS = (
    "%H:%M",
    "%H:%M:%S",
    "%H:%M:%S.%f",
    "%I:%M %p",
    "%I:%M:%S %p",
    "%H:%M:%S%z",
    "%H:%M:%S %Z",
)


def _parse(spelling: str, patterns: tuple[str, ...]) -> datetime.datetime | None:
    for pattern in patterns:
        with contextlib.suppress(ValueError):
            return datetime.datetime.strptime(spelling, pattern)
    return None


def _microseconds(moment: datetime.datetime | None) -> float:
    if moment is None:
        return np.nan
    aware = moment if moment.tzinfo else moment.replace(tzinfo=datetime.UTC)
    return (aware - datetime.datetime.fromtimestamp(0, datetime.UTC)) // datetime.timedelta(
        microseconds=1
    )


class Dates:
    """One column's dates. The order of day and month is given, or settled by a day above 12."""

    def __init__(self, name: str, date_format: str | None, missing: set[str]) -> None:
        self._name, self._missing = name, missing
        self._pattern = None if date_format in _ORDERS else date_format
        self._orders = [date_format] if date_format in _ORDERS else list(_ORDERS)

    def share(self, spellings: pa.Array, counts: np.ndarray) -> float:
        """Return the share of cells that look like dates."""
        shaped = text.matches(spellings, _SHAPE)
        some = np.flatnonzero(shaped)[:20]
        if self._pattern:
            some = np.arange(min(len(spellings), 200))
            return float(
                counts[some][~np.isnan(self._read(spellings.take(some), "dmy"))].sum()
                / counts[some].sum()
            )
        real = any(
            (~np.isnan(self._read(spellings.take(some), order))).mean() > 0.5
            for order in _ORDERS
            if len(some)
        )
        return float(counts[shaped].sum() / counts.sum()) * real

    def rewrite(self, column: pa.Array) -> pa.Array:
        """Turn a batch's text into timestamps."""
        encoded = column.dictionary_encode()
        words = pc.ascii_lower(pc.ascii_trim(encoded.dictionary, " "))
        present = ~pc.is_in(words, pa.array(self._missing, words.type)).to_numpy(
            zero_copy_only=False
        )
        readings = {order: self._read(encoded.dictionary, order) for order in self._orders}
        failures = {order: present & np.isnan(values) for order, values in readings.items()}
        self._orders = [order for order in self._orders if not failures[order].any()]
        if not self._orders:
            value = encoded.dictionary[int(min(failures.values(), key=np.sum).argmax())].as_py()
            raise ValueError(
                f"column {self._name!r} holds dates, but {value[:60]!r} does not read as one; "
                "give the spelling with --date-format, or list the value with --missing"
            )
        values = readings[self._orders[0]]
        if (unsure := present & (values != readings[self._orders[-1]])).any():
            raise ValueError(
                f"column {self._name!r} holds "
                f"{encoded.dictionary[int(unsure.argmax())].as_py()!r}, which may "
                "have the day or the month first; say which with --date-format dmy or "
                "--date-format mdy"
            )
        return storage.as_unit(np.where(present, values, np.nan), storage.TIMESTAMP).take(
            encoded.indices
        )

    def _read(self, spellings: pa.Array, order: str) -> np.ndarray:
        values = np.full(len(spellings), np.nan)
        if not self._pattern:
            with contextlib.suppress(pa.ArrowInvalid):  # an impossible date: the loop finds it
                values = text.times_in(spellings)
        rest = np.flatnonzero(np.isnan(values))
        days: dict[str, float] = {}
        clocks: dict[str | None, float] = {None: 0}
        for i, spelling in zip(rest, spellings.take(rest).to_pylist(), strict=True):
            if self._pattern:
                values[i] = _microseconds(_parse(spelling.strip(), (self._pattern,)))
            elif parts := _SPLIT.fullmatch(spelling.strip()):
                day, clock = parts[1], parts[parts.re.groups]
                if day not in days:
                    days[day] = _microseconds(
                        _parse(re.sub(r"[-/., ]+", " ", day), _NAMED + _ORDERS[order])
                    )
                if clock not in clocks:
                    clocks[clock] = _microseconds(
                        _parse(f"1970 {clock}", tuple(f"%Y {c}" for c in _CLOCKS))
                    )
                values[i] = days[day] + clocks[clock]
        return values
