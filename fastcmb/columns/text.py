"""Read numbers and times out of text, one distinct spelling at a time."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastcmb.columns.spelling import NUMBER


def numbers_in(spellings: pa.Array) -> np.ndarray:
    """Return the number that each spelling holds, or NaN."""
    trimmed = pc.ascii_trim(spellings, " ")
    numbers = pc.if_else(pc.match_substring_regex(trimmed, NUMBER), trimmed, None)
    return np.asarray(numbers.cast(pa.float64()).to_numpy(zero_copy_only=False))


def times_in(spellings: pa.Array) -> np.ndarray:
    """Return the microseconds since 1970 UTC that each ISO 8601 spelling holds, or NaN."""
    date, clock = r"\d{4}-\d\d-\d\d", r"[T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?"
    trimmed = pc.replace_substring_regex(pc.ascii_trim(spellings, " "), r"(\.\d{6})\d+", r"\1")
    times = np.full(len(spellings), np.nan)
    for pattern, zone in (
        (f"^{date}({clock})?$", None),
        (rf"^{date}{clock}(Z|[+-]\d\d(:?\d\d)?)$", "UTC"),
    ):
        matching = pc.if_else(pc.match_substring_regex(trimmed, pattern), trimmed, None)
        ticks = matching.cast(pa.timestamp("us", zone)).cast(pa.int64())
        times = np.fmax(times, ticks.to_numpy(zero_copy_only=False))
    return times


def matches(spellings: pa.Array, pattern: str) -> np.ndarray:
    """Mark the spellings, none of them null, in which a regular expression is found."""
    return np.asarray(pc.match_substring_regex(spellings, pattern).to_numpy(zero_copy_only=False))
