"""How a category is spelled, and which spellings mean the same."""

import math
import re
import string
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from typing import Any

import numpy as np

NUMBER = r"^[+-]?((\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|[iI]nf(inity)?)$"
#: Numbers that are surely labels: a leading zero, or more digits than a float keeps.
CODE = r"^[+-]?(0\d+|\d{16,})$"

TRUE_WORDS = ("true", "yes", "y", "t", "1")
FALSE_WORDS = ("false", "no", "n", "f", "0")

#: Where both spellings occur, they are one value.
SAME_TRUTH = {"true": "yes", "false": "no"}

_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
NUMBER_STARTS = frozenset("+-.0123456789iI")
_CLOCK = re.compile(r"\d\d?:\d\d")
_NUMBER = re.compile(NUMBER, re.ASCII)


def spell(value: Any) -> str:
    """Write a value as category text: ``1``, ``1.0`` and ``"1"`` alike; missing is blank."""
    if isinstance(value, str) or type(value) is int:
        return str(value)
    if value is None:
        return ""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating | Decimal):
        if math.isnan(value):
            return ""
        return (
            str(int(value)) if math.isfinite(value) and value == int(value) else repr(float(value))
        )
    if isinstance(value, bytes):
        return value.decode()
    return str(value).removesuffix(" 00:00:00")


def key_of(text: str, exact: bool = False) -> str:
    """Return what categories are matched on: no outer spaces and, unless exact, no ASCII case."""
    text = text.strip(" ")
    if exact:
        return text
    return text.lower() if text.isascii() else text.translate(_LOWER)


def number_in(text: str) -> float | None:
    """Return the number that a key spells, if it spells one."""
    return float(text) if text[:1] in NUMBER_STARTS and _NUMBER.fullmatch(text) else None


def aliases(keys: Mapping[str, int]) -> Iterator[tuple[str, int]]:
    """Yield what file readers and databases turn these categories into, most exact first.

    ``yes`` comes back as a Boolean, ``007`` or ``7.0`` as the integer 7, 7 as ``7.0``, and
    ``9:30`` as a time.
    """
    lowered = {key_of(key): key for key in keys if len(key) <= 5}
    for words, retyped in (
        (TRUE_WORDS, ("true", "1", "1.0")),
        (FALSE_WORDS, ("false", "0", "0.0")),
    ):
        for word in words:
            if word in lowered:
                extra = words[1:2] if word == words[0] else ()
                yield from ((alias, keys[lowered[word]]) for alias in (*retyped, *extra))
    yield from ((f"{key:0>5}:00", keys[key]) for key in lowered.values() if _CLOCK.fullmatch(key))
    for key in sorted(
        key for key in keys if key[:1] in NUMBER_STARTS and _NUMBER.fullmatch(key) and len(key) < 40
    ):
        plain = spell(Decimal(key) if "e" not in key.lower() else float(key))
        yield plain, keys[key]
        if "." not in plain:
            yield f"{plain}.0", keys[key]


def quote(values: Iterable[Any], most: int = 8) -> str:
    """List values for a message, with control characters escaped."""
    values = list(values)
    shown = ", ".join(
        repr(value if not isinstance(value, str) else value[:60]) for value in values[:most]
    )
    return shown + (f" and {len(values) - most:,} more" if len(values) > most else "")
