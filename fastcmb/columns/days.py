"""The day from which dates are counted back."""

import datetime
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastcmb.columns.spec import TIMESTAMP, ColumnSpec, require

DAY = 86_400e6
_EPOCH = datetime.date(1970, 1, 1)
#: From 2099 on, in microseconds, a date only stands for "no end".
OPEN_ENDED = (datetime.date(2099, 1, 1) - _EPOCH).days * DAY
HOW_TO_SAY = "say which day with --as-of, table.as_of(date) or, with no table, set_params(as_of=)"


@dataclass(frozen=True)
class Day:
    """Either a ``column`` with each row's day, or one ``date``. Days begin at midnight UTC.

    A date that ``is_assumed`` is that of the fit, which nobody has chosen for scoring.
    """

    column: ColumnSpec | None = None
    date: datetime.date | None = None
    is_assumed: bool = False

    def __post_init__(self) -> None:
        require((self.column is None) != (self.date is None), "a day is a column or a date")
        is_dates = self.column is None or self.column.unit == TIMESTAMP
        require(is_dates, "the day's column must hold dates")

    @property
    def number(self) -> int:
        """The days from 1970 to the date."""
        return ((self.date or _EPOCH) - _EPOCH).days

    def __str__(self) -> str:
        return str(self.date) if self.column is None else f"the column {self.column.name!r}"


def date_in(value: Any) -> datetime.date | None:
    """Read a date, a time, ISO text or ``"today"``; None for other text, such as a name."""
    if isinstance(value, np.datetime64):
        value = value.astype("M8[us]").item()
    if isinstance(value, str):
        if value == "today":
            return datetime.date.today()
        if not re.match(r"\s*\d+([-/. ]|$)", value):
            return None
        try:
            value = datetime.datetime.fromisoformat(value.strip())
        except ValueError:
            raise ValueError(f"write the day as year-month-day, not {value!r}") from None
    if not isinstance(value, datetime.date) or value != value:
        raise ValueError(f"as_of must be a date or the name of a column, not {value!r}")
    if isinstance(value, datetime.datetime):
        return (value.astimezone(datetime.UTC) if value.tzinfo else value).date()
    return value


def day_numbers(microseconds: np.ndarray) -> np.ndarray:
    """Turn moments into the days from 1970 on which they fall, in place."""
    microseconds /= DAY
    return np.floor(microseconds, out=microseconds)
