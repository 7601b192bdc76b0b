"""Find identifier columns, and features that predict too well to be known before the call."""

import re
from collections.abc import Container
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from fastcmb.columns import labels, storage
from fastcmb.columns.frames import open_source, selectable
from fastcmb.evaluation.cross_validation import split_off
from fastcmb.evaluation.curve import Curve
from fastcmb.evaluation.folds import Scheme, take
from fastcmb.evaluation.judge import Judge
from fastcmb.statistics.plain import plain_types
from fastcmb.statistics.written import FEW_VALUES

#: A feature that reaches this AUC alone, on rows that it did not learn from, is suspect.
SUSPECT_AUC = 0.8
CHECKED_ROWS = 200_000
_BINS = 32
#: Seconds since 1970, from 1985 to 2050, and the same in smaller units.
_EPOCHS = [(4.7e8 * 1000**power, 2.53e9 * 1000**power) for power in range(4)]
_ID_NAME = re.compile(
    r"(?i:(^|[^a-z])(id|uuid|guid|serial|^index|row ?n(um(ber)?|o)|rownames|unnamed: \d+)$|"
    r"(cust(omer)?|client|user|account|member)_?(id|no|number)$)|[a-z](ID|Id)$"
)


@dataclass(frozen=True)
class Leaks:
    """``identifiers`` says why each such column is one; ``suspects`` gives each one's AUC alone."""

    identifiers: dict[str, str] = field(default_factory=dict)
    suspects: dict[str, float] = field(default_factory=dict)

    def messages(self) -> list[str]:
        """Name each suspect, with the option that leaves it out."""
        return [
            f"{name!r} alone predicts suspiciously well (AUC {auc:.2f}). If it is known "
            f"only after the outcome, leave it out with --ignore {_as_typed(name)}"
            for name, auc in self.suspects.items()
        ]


def _as_typed(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_.]+", name) else repr(name)


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return column.cast(pa.float64(), safe=False) if pa.types.is_decimal(column.type) else column


def _why_identifier(name: str, column: pa.ChunkedArray) -> str | None:
    kind = column.type
    if not (pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)):
        return None
    numbers = _plain(column.drop_null()).to_numpy()
    numbers = numbers[np.isfinite(numbers)]
    distinct = np.unique(numbers)
    if len(distinct) <= FEW_VALUES or (distinct != np.floor(distinct)).any():
        return None
    if _ID_NAME.search(name.strip()) and len(distinct) >= 0.2 * len(numbers):
        return "named and numbered like an identifier; declare it numeric to keep it"
    if len(distinct) < 0.999 * len(numbers):
        return None
    step = np.median(np.diff(distinct))
    if step > 1 and any(low <= distinct[0] and distinct[-1] <= high for low, high in _EPOCHS):
        return None
    # Measurements this dense would repeat by chance; numbers that were handed out do not.
    repeats = len(distinct) / step / 3
    same_length = distinct[0] >= 1e8 and len(str(int(distinct[0]))) == len(str(int(distinct[-1])))
    if repeats > 10 + 5 * (len(numbers) - len(distinct)) or same_length or step == 1:
        return "a new whole number in every row, like an identifier; declare it numeric to keep it"
    return None


def find_identifiers(table: pa.Table, keep: Container[str] = ()) -> dict[str, str]:
    """Say which whole numbers in a table with `plain_types` are identifiers, and why."""
    head = table.slice(0, CHECKED_ROWS)
    names = [name for name in table.column_names if name not in keep]
    return {name: reason for name in names if (reason := _why_identifier(name, head[name]))}


def _codes(column: pa.ChunkedArray) -> np.ndarray:
    """Put a column in bins, 0 being missing: each category alone, and numbers at quantiles."""
    if storage.is_text(column.type) or column.type in (pa.bool_(), pa.null()):
        encoded = column.cast(pa.large_string()).combine_chunks().dictionary_encode()
        return encoded.indices.fill_null(-1).to_numpy() + 1
    values = _plain(column).to_numpy()
    if values.dtype.kind == "O":
        values = column.cast(pa.time64("us")).cast(pa.int64()).to_numpy()
    present = np.sort(values[values == values])
    if not len(present):
        return np.zeros(len(values), np.intp)
    edges = np.unique(present[np.arange(_BINS) * len(present) // _BINS])
    sides = np.searchsorted(edges, values, "left")
    if len(edges) < _BINS:
        sides += np.searchsorted(edges, values, "right")
    return np.where(values == values, sides + 1, 0)


def _auc_alone(codes: np.ndarray, positive: np.ndarray, halves: np.ndarray) -> float:
    """Score each half of the rows by the response rates of the other half's bins."""
    size = int(codes.max()) + 1
    cells = halves * size + codes
    rows = np.bincount(cells, minlength=2 * size).reshape(2, size)
    hits = np.bincount(cells, positive, minlength=2 * size).reshape(2, size)
    rates = (hits + positive.mean()) / (rows + 1)
    return Curve.of(positive, rates[1 - halves, codes]).auc()


def find_suspects(table: pa.Table, positive: np.ndarray) -> dict[str, float]:
    """Return the AUC of each column that alone is suspect, allowing for chance on few rows."""
    random = np.random.default_rng(0)
    if len(positive) > CHECKED_ROWS:
        rows = np.sort(random.choice(len(positive), CHECKED_ROWS, replace=False))
        table = selectable(table).take(rows)
        positive = positive[rows]
    fewest = min(np.count_nonzero(positive), np.count_nonzero(~positive))
    if fewest < 5:
        return {}
    halves = random.integers(0, 2, len(positive))
    suspects = {}
    for name in table.column_names:
        auc = _auc_alone(_codes(table[name]), positive, halves)
        if auc >= SUSPECT_AUC and auc - 3 * np.sqrt(auc * (1 - auc) / fewest) > 0.6:
            suspects[name] = auc
    return dict(sorted(suspects.items(), key=lambda item: -item[1]))


def suspects_among(table: pa.Table, judge: Judge, scheme: Scheme) -> dict[str, float]:
    """Run `find_suspects` on customers: one of a row's copies, or a draw from aggregated rows."""
    rows = None
    if scheme.are_copies and scheme.groups is not None:
        rows = np.sort(
            np.unique(scheme.groups * len(judge.classes) + judge.truth, return_index=True)[1]
        )
    elif judge.counts is not None:
        totals = judge.counts.cumsum()
        rows = totals.searchsorted(np.linspace(1, totals[-1], int(min(totals[-1], CHECKED_ROWS))))
    is_positive = judge.truth == judge.positive
    return (
        find_suspects(table, is_positive)
        if rows is None
        else find_suspects(take(table, rows), is_positive[rows])
    )


def check_leaks(X: Any, y: Any, *, positive: Any = None) -> Leaks:
    """Find a table's identifier columns, and the features that alone predict suspiciously well."""
    X, (y,) = split_off(X, y)
    table, findings = plain_types(open_source(X).table())
    truth, classes, counts = labels.code_classes(y)
    identifiers = find_identifiers(table) | findings.identifiers
    is_positive = truth == labels.positive_index(classes, counts, positive)
    return Leaks(identifiers, find_suspects(table.drop_columns(list(identifiers)), is_positive))
