"""How a category is spelled, and which spellings mean the same."""

import datetime
import functools
import math
import operator
import re
import string
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np

TRUE_WORDS = ("true", "yes", "y", "t", "1")
FALSE_WORDS = ("false", "no", "n", "f", "0")

#: The keys of what programs write for a missing value. A column may have one as a category.
GAP_WORDS = ("na", "n/a", "nan", "null", "nat", "<na>", "\\n")
#: A word for a gap only where it is not a category, as it is in "None, DSL or fibre".
NONE = "none"
#: A spreadsheet's errors, which are never values.
ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!")

#: Ends the spelling of a typed number among text, so that its point is never taken for a
#: thousands mark. It is the word joiner, which is invisible and is no part of a key.
TYPED = "\u2060"

NUMBER_STARTS = frozenset("+-.0123456789iI")
_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|[iI]nf(inity)?)", re.ASCII)
_PADDED = re.compile(r"(-?)0*(\d+?)(?:(\.\d*[1-9])0*|\.0+)?", re.ASCII)
_CLOCK = re.compile(r"\d\d?:\d\d")
_MOMENT = re.compile(r"(?:(\d{4}-\d\d-\d\d)[ tT]?)?(\d\d?:\d\d(:\d\d(\.\d+)?)?)?", re.ASCII)
_SPACES = re.compile(r"[^\S ]")
_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u2060\ufeff]")
_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_PRINTABLE = bytes(range(32, 127))
_PLANE = 0x10000  # characters past the first plane of Unicode are left as they are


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
        is_whole = math.isfinite(value) and value == int(value)
        return str(int(value)) if is_whole else repr(float(str(value)))  # float32's own digits
    if isinstance(value, bytes):
        return value.decode()
    return str(value).removesuffix(" 00:00:00")


def spell_cell(value: Any) -> str:
    """Spell a value of a column that mixes types, marking a number with a point as `TYPED`."""
    text = spell(value)
    has_point = isinstance(value, float | np.floating | Decimal) and "." in text
    return text + TYPED if has_point else text


def _fold(text: str, exact: bool) -> str:
    text = unicodedata.normalize("NFD", _INVISIBLE.sub("", _SPACES.sub(" ", text)))
    return text if exact else unicodedata.normalize("NFD", text.casefold())


@functools.cache
def folded_characters(exact: bool) -> str:
    """Return the folded form of each character from the first on, with a NUL before each."""
    points = np.zeros((_PLANE - 1, 2), "<u4")
    points[:, 1] = np.arange(1, _PLANE)
    points[0xD7FF:0xDFFF, 1] = ord("?")  # surrogates
    return _fold(points.tobytes().decode("utf-32-le"), exact)


@functools.cache
def _fold_character(character: str, exact: bool) -> str:
    return _fold(character, exact) if ord(character) < _PLANE else character


def key_of(text: str, exact: bool = False, ascii_only: bool = False) -> str:
    """Return what categories are matched on.

    Each character is decomposed and, unless ``exact``, its case is folded. Any space counts as a
    plain one, and outer spaces and invisible characters do not count. With ``ascii_only``, just
    plain outer spaces and the case of ASCII letters are ignored.
    """
    if not ascii_only and not (text.isascii() and text.isprintable()):
        text = "".join([_fold_character(character, exact) for character in text])
    text = text.strip(" ")
    return text if exact else text.lower() if text.isascii() else text.translate(_LOWER)


def keys_of(texts: Sequence[str], exact: bool, ascii_only: bool = False) -> Sequence[str]:
    """Return many keys at once."""
    joined = "\n".join(texts)
    if joined.isascii() and len(joined.encode().translate(None, _PRINTABLE)) == len(texts) - 1:
        keys = texts if exact or (lower := joined.lower()) == joined else lower.split("\n")
        if " " not in joined or all(map(operator.is_, keys, map(str.strip, keys))):
            return keys
    return [key_of(text, exact, ascii_only) for text in texts]


def without_zeros(key: str) -> str:
    """Drop the zeros that pad a plain number: ``007.50`` is ``7.5``."""
    parts = _PADDED.fullmatch(key)
    return "".join(parts.groups("")) if parts else key


def number_in(text: str) -> float | None:
    """Return the plain number that a key spells, if it spells one."""
    return float(text) if text[:1] in NUMBER_STARTS and _NUMBER.fullmatch(text) else None


def aliases(keys: Mapping[str, int]) -> Iterator[tuple[str, int]]:
    """Yield what file readers turn these categories into, most exact first.

    ``yes`` comes back as a Boolean, ``007`` or ``7.0`` as the integer 7, 7 as ``7.0``, and
    ``9:30`` as a time.
    """
    lowered = {key_of(key, ascii_only=True): key for key in keys if len(key) <= 5}
    for words, digit in ((TRUE_WORDS, "1"), (FALSE_WORDS, "0")):
        for word in filter(lowered.__contains__, words):
            retyped = (words[0], digit, f"{digit}.0", *words[1:2] * (word == words[0]))
            yield from ((alias, keys[lowered[word]]) for alias in retyped)
    yield from ((f"{key:0>5}:00", keys[key]) for key in lowered.values() if _CLOCK.fullmatch(key))
    for key in sorted(key for key in keys if len(key) < 40 and number_in(key) is not None):
        plain = spell(Decimal(key) if "e" not in key.lower() else float(key))
        yield plain, keys[key]
        if "." not in plain:
            yield f"{plain}.0", keys[key]


def truths(keys: Sequence[str]) -> Iterator[tuple[str, int]]:
    """Yield every word for true or false with its position, if the keys are one of each."""
    sides = [(key.lower() in TRUE_WORDS) - (key.lower() in FALSE_WORDS) for key in keys[:3]]
    for i, side in enumerate(sides if all(sides) and len(set(sides)) == len(sides) else ()):
        yield from ((word, i) for word in (TRUE_WORDS if side > 0 else FALSE_WORDS))


def other_writings(key: str) -> Iterator[str]:
    """Yield how other programs write a category that is a fraction, a date or a time of day."""
    if re.fullmatch(r"-?\d+[.,](\d\d?|\d{4,})", key):
        yield key.translate({ord("."): ",", ord(","): "."})
    if not (parts := _MOMENT.fullmatch(key)):
        return
    try:
        time = datetime.time.fromisoformat(re.sub(r"^(\d:)", r"0\1", parts[2] or "00:00"))
    except ValueError:
        return
    clocks = {time.isoformat(), time.isoformat("microseconds")}
    clocks.add(time.isoformat().rstrip("0") if time.microsecond else time.isoformat())
    if not parts[1]:
        yield from sorted(clocks | {clock.removeprefix("0") for clock in clocks})
        return
    if time == datetime.time():
        yield parts[1]
    for clock in sorted(clocks):
        yield from (f"{parts[1]}{form}".format(clock) for form in (" {}", "T{}", " {}+00", "T{}Z"))


def printable(text: str, keep: str = "") -> str:
    """Escape the control characters, which a terminal would obey, other than those to ``keep``."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in keep else ascii(c)[1:-1] for c in text)


def quote(values: Iterable[Any], most: int = 8) -> str:
    """List values for a message, with control characters escaped."""
    values = list(values)
    shown = (value[:60] if isinstance(value, str) else value for value in values[:most])
    more = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(repr, shown)) + more
