"""Put bins into words."""

import datetime
import math
from collections.abc import Sequence

from fastcmb.columns.storage import TIMESTAMP

EPOCH = datetime.datetime(1970, 1, 1)


def write_number(value: float, unit: str | None = None) -> str:
    """Write a number in full, or microseconds as the time that they stand for."""
    if unit is None:
        return repr(value).removesuffix(".0")
    try:
        length = datetime.timedelta(microseconds=math.floor(value))
        return str(EPOCH + length).removesuffix(" 00:00:00") if unit == TIMESTAMP else str(length)
    except OverflowError:
        return f"{value!r} microseconds"


def list_words(words: Sequence[str], most: int | None, separator: str = ", ") -> str:
    """List categories, up to ``most`` of them."""
    if most is None or len(words) <= most:
        return separator.join(words)
    return f"{separator.join(words[:most])} and {len(words) - most:,} more"
