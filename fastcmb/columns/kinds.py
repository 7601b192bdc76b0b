"""Decide what each column is, from merged statistics, so that row order cannot matter."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from fastcmb.columns.options import FeatureOptions
from fastcmb.columns.spelling import CODE, SAME_TRUTH, aliases, key_of, number_in, quote
from fastcmb.columns.summary import (
    MOST_CATEGORIES,
    ColumnSummary,
    Moments,
    Summary,
    add_moments,
    listed,
    moments_of,
)

NUMERIC, BOOLEAN, ORDINAL, NOMINAL = "numeric", "boolean", "ordinal", "nominal"

#: Text with more distinct values than this can be numeric, or an identifier.
FEW_VALUES = 20
#: Text is an identifier when this share of its rows have a value of their own.
NEARLY_UNIQUE = 0.9
FEW_WORDS, _MOST_WORDS = 5, 100
_STRAY_SHARE = 0.1  # of the rows of an untyped column with few distinct numbers

_CODE = re.compile(CODE, re.ASCII)


@dataclass(frozen=True)
class Observed:
    """A usable column: `MOMENTS` by class for numbers, or weights by category and class."""

    name: str
    kind: str
    missing: tuple[str, ...]
    moments: np.ndarray | None = None
    categories: tuple[str, ...] = ()
    weights: np.ndarray = field(default_factory=lambda: np.zeros((0, 0)))
    unit: str | None = None
    has_words: bool = False


@dataclass
class Findings:
    """The usable columns, why each other one is left out, and the stray words among numbers."""

    columns: list[Observed] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    stray_words: dict[str, tuple[str, ...]] = field(default_factory=dict)


def novelty(column: Observed, summary: Summary) -> float:
    """Return the share of the rows whose category occurs about once."""
    total, weights = summary.masses.sum(), column.weights.sum(1)
    return float(weights[weights < 1.5 * total / summary.rows].sum() / total)


def decide_kinds(summary: Summary, options: FeatureOptions, gaps_count: bool = True) -> Findings:
    """Give each column of a summary its kind, or the reason to leave it out.

    With ``gaps_count``, being missing is information, so one value and gaps is not constant.
    """
    findings = Findings()
    for name, column in summary.columns.items():
        verdict = _decide(name, column, summary, options)
        if isinstance(verdict, Observed):
            verdict = _unless_flat(verdict, summary.masses.sum(), gaps_count)
        if isinstance(verdict, str):
            findings.left_out[name] = verdict
            continue
        findings.columns.append(verdict)
        if strays := verdict.missing[len(options.missing.get(name, ())) :]:
            findings.stray_words[name] = strays
    return findings


def _seen(moments: np.ndarray | None) -> list[Moments]:
    return [] if moments is None else [row for row in listed(moments) if row.weight > 0]


def _unless_flat(column: Observed, total: float, gaps_count: bool) -> Observed | str:
    if column.moments is None:
        values, present = int(np.count_nonzero(column.weights.any(1))), column.weights.sum()
    else:
        seen = _seen(column.moments)
        values, present = (
            len({end for row in seen for end in (row.low, row.high)}),
            sum(row.weight for row in seen),
        )
    if values > 1 or (values and gaps_count and present < total * (1 - 1e-9)):
        return column
    return "constant" if values else "empty"


def doubt_about(name: str, categories: Sequence[str]) -> str | None:
    """Point out categories that are mostly numbers, in case a stray cell made them so."""
    words = [value for value in categories if number_in(value) is None or _CODE.match(value)]
    if not words or len(categories) <= 2 * len(words):
        return None
    return (
        f"{name!r} is not read as numbers because it holds {quote(words, 3)}; to change that, "
        "declare it numeric"
    )


def _merge_spellings(
    column: ColumnSummary, missing: tuple[str, ...], exact: bool
) -> tuple[list[str], list[str], np.ndarray]:
    """Return the sorted keys, each one's commonest spelling, and their weights by class."""
    if column.spellings is None or column.weights is None:
        return [], [], np.zeros((0, 0))
    spellings = [spelling.strip(" ") for spelling in column.spellings.to_pylist()]
    keys = [key_of(spelling, exact) for spelling in spellings]
    absent = {"", *(key_of(word, exact) for word in missing)}
    if set(keys) <= {*SAME_TRUTH, *SAME_TRUTH.values(), *absent} and len(set(keys) - absent) > 2:
        keys = [SAME_TRUTH.get(key, key) for key in keys]
    sentinels = {number_in(word) for word in absent} - {None}
    if sentinels:
        absent |= {key for key in keys if number_in(key) in sentinels}
    order: Iterable[int] = range(len(keys))
    if len(set(keys)) < len(keys):  # put each key's commonest spelling first
        totals = column.weights.sum(1).tolist()
        order = sorted(order, key=lambda i: (-totals[i], spellings[i]))
    ranked = sorted((i for i in order if keys[i] not in absent), key=keys.__getitem__)
    keys, weights = [keys[i] for i in ranked], column.weights[np.array(ranked, np.intp)]
    if len(set(keys)) == len(keys):
        return keys, [spellings[i] for i in ranked], weights
    firsts = [i for i, key in enumerate(keys) if i == 0 or key != keys[i - 1]]
    return (
        [keys[i] for i in firsts],
        [spellings[ranked[i]] for i in firsts],
        np.add.reduceat(weights, firsts),
    )


def _decide(
    name: str, column: ColumnSummary, summary: Summary, options: FeatureOptions
) -> Observed | str:
    too_many = f"more than {MOST_CATEGORIES:,} distinct values"
    declared = name in options.ordinal or name in options.nominal
    has_numbers = column.moments is not None and bool(column.moments["weight"].any())
    if declared and (column.overflowed or has_numbers):
        raise ValueError(f"column {name!r} is declared as categories but has {too_many}")
    if column.overflowed:
        return too_many
    missing = options.missing.get(name, ())
    keys, spellings, weights = _merge_spellings(column, missing, options.exact)
    if name in options.ordinal:
        return _ordinal(
            name, dict(zip(keys, weights, strict=True)), spellings, len(summary.labels), options
        )
    if not declared:
        numbers = [number_in(key) for key in keys]
        words = [
            spelling for spelling, number in zip(spellings, numbers, strict=True) if number is None
        ]
        count = MOST_CATEGORIES if has_numbers else len(keys) - len(words)
        numeric = (
            (count > FEW_VALUES or (column.untyped and _mostly_numbers(numbers, weights)))
            and len(words) <= min(max(FEW_WORDS, count // 100), _MOST_WORDS)
            and not any(
                _CODE.match(key)
                for key, number in zip(keys, numbers, strict=True)
                if number is not None
            )
        )
        if (name in options.numeric and len(words) > _MOST_WORDS) or (column.unit and keys):
            raise ValueError(
                f"column {name!r} mixes numbers or times with text such as "
                f"{quote(words or keys, 3)}"
            )
        if numeric or name in options.numeric:
            moments = column.moments
            if keys:
                moments = add_moments(moments, moments_of(np.array(numbers, float), weights))
            has_words = bool(words) or (
                column.spellings is not None and len(column.spellings) > len(keys)
            )
            return _numbers(name, moments, (*missing, *words), column.unit, has_words)
        if has_numbers:
            return f"numbers mixed with text such as {quote(words or keys, 3)}"
        rows = summary.rows * weights.sum() / summary.masses.sum()
        if len(keys) > FEW_VALUES and len(keys) >= NEARLY_UNIQUE * rows:
            return "; ".join(
                filter(
                    None,
                    ["nearly unique per row, like an identifier", doubt_about(name, spellings)],
                )
            )
    return Observed(
        name, BOOLEAN if len(keys) == 2 else NOMINAL, missing, None, tuple(spellings), weights
    )


def _mostly_numbers(numbers: list[float | None], weights: np.ndarray) -> bool:
    words = np.array([number is None for number in numbers], bool)
    return bool(len(words) and weights[words].sum() <= _STRAY_SHARE * weights.sum())


def _numbers(
    name: str,
    moments: np.ndarray | None,
    missing: tuple[str, ...],
    unit: str | None,
    has_words: bool,
) -> Observed | str:
    seen = _seen(moments)
    varied = (
        any(row.varied for row in seen)
        or len({end for row in seen for end in (row.low, row.high)}) > 2
    )
    return Observed(
        name, NUMERIC if varied else BOOLEAN, missing, moments, unit=unit, has_words=has_words
    )


def _ordinal(
    name: str,
    seen: dict[str, np.ndarray],
    spellings: list[str],
    n_classes: int,
    options: FeatureOptions,
) -> Observed | str:
    missing = options.missing.get(name, ())
    absent = {key_of(word, options.exact) for word in missing}
    levels = {
        key: level.strip(" ")
        for level in options.ordinal[name]
        if (key := key_of(level, options.exact)) not in absent
    }
    positions = {key: i for i, key in enumerate(levels)}
    positions = {**dict(reversed(list(aliases(positions)))), **positions}
    if undeclared := [
        spelling for key, spelling in zip(seen, spellings, strict=True) if key not in positions
    ]:
        raise ValueError(
            f"ordinal column {name!r} holds {quote(undeclared)}, not among its declared levels; "
            "add each to the levels or to the missing values"
        )
    weights = np.zeros((len(levels), n_classes))
    for key, row in seen.items():
        weights[positions[key]] += row
    return Observed(name, ORDINAL, missing, None, tuple(levels.values()), weights)
