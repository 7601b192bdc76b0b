"""Decide what each column is, from merged statistics, so that row order cannot matter."""

import functools
import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastcmb.columns.categories import (
    Categories,
    as_levels,
    categories_of,
    with_one_truth,
    without_missing,
)
from fastcmb.columns.options import FeatureOptions
from fastcmb.columns.spelling import CODE, NUMBER_STARTS, number_in, quote
from fastcmb.columns.summary import MOST_CATEGORIES, Summary
from fastcmb.kernels.moments import add_values, overall

NUMERIC, BOOLEAN, ORDINAL, NOMINAL = KINDS = "numeric", "boolean", "ordinal", "nominal"

#: Text with more distinct values than this can be numeric, or an identifier.
FEW_VALUES = 20
#: Text is an identifier when this share of its rows have a value of their own.
_NEARLY_UNIQUE = 0.9
IDENTIFIER = "nearly unique per row, like an identifier"
FEW_WORDS, _MOST_WORDS = 5, 100
_STRAY_SHARE = 0.1  # of the rows of an untyped column with few distinct numbers

_CODE = re.compile(CODE, re.ASCII)
_TOO_MANY = f"more than {MOST_CATEGORIES:,} distinct values"


class Observed(NamedTuple):
    """A usable column. It holds numbers unless it has categories."""

    name: str
    kind: str
    missing: tuple[str, ...]
    categories: Sequence[str]
    unit: str | None
    has_words: bool


_observed = functools.partial(tuple.__new__, Observed)  # ``_make`` without its Python frame


@dataclass
class Findings:
    """The usable columns, why each other one is left out, and the stray words among numbers.

    ``moments`` has the `MOMENTS` of each usable column by class. ``weights`` has a row for each
    category by class, those of column ``j`` from ``bounds[j]`` to ``bounds[j + 1]``.
    """

    columns: list[Observed]
    moments: np.ndarray
    weights: np.ndarray
    bounds: list[int]
    left_out: dict[str, str]
    stray_words: dict[str, tuple[str, ...]]

    def weights_of(self, j: int) -> np.ndarray:
        """Return the weights of a usable column's categories by class."""
        return self.weights[self.bounds[j] : self.bounds[j + 1]]


def decide_kinds(summary: Summary, options: FeatureOptions, gaps_count: bool = True) -> Findings:
    """Give each column of a summary its kind, or the reason to leave it out.

    With ``gaps_count``, being missing is information, so one value and gaps is not constant.
    """
    judge, names = _Judge(summary, options, gaps_count), summary.names
    for j, found in categories_of(summary, options.exact).items():
        judge.text(j, found)
    for j in summary.overflowed:
        judge.refuse_declared(j)
        judge.verdicts[j] = _TOO_MANY
    usable = [verdict in KINDS for verdict in judge.verdicts]
    units = map(summary.units.get, range(len(names)))
    columns = zip(
        names, judge.verdicts, judge.missing, judge.categories, units, judge.has_words, strict=True
    )
    moments, left_out = judge.moments, {}
    if not all(usable):
        moments = moments.compress(usable, 0)
        left_out = {names[j]: judge.verdicts[j] for j, kept in enumerate(usable) if not kept}
    sizes = map(len, itertools.compress(judge.categories, usable))
    return Findings(
        list(map(_observed, itertools.compress(columns, usable))),
        moments,
        np.concatenate(judge.weights),
        list(itertools.accumulate(sizes, initial=0)),
        left_out,
        judge.stray_words,
    )


def is_nearly_unique(values: int, rows: float) -> bool:
    """Say whether text with this many distinct values, in the rows that have one, names rows."""
    return values > FEW_VALUES and values >= _NEARLY_UNIQUE * rows


def doubt_about(name: str, categories: Sequence[str]) -> str | None:
    """Point out categories that are mostly numbers, in case a stray cell made them so."""
    if NUMBER_STARTS.isdisjoint([value[0] for value in categories[len(categories) // 2 :]]):
        return None
    words = [value for value in categories if number_in(value) is None or _CODE.match(value)]
    if not words or len(categories) <= 2 * len(words):
        return None
    return (
        f"{name!r} is not read as numbers because it holds {quote(words, 3)}; to change that, "
        "declare it numeric"
    )


class _Judge:
    """Holds a verdict on every column, at first as numbers: its kind, or why it is left out."""

    def __init__(self, summary: Summary, options: FeatureOptions, gaps_count: bool) -> None:
        self._summary, self._options, width = summary, options, len(summary.names)
        self._mass = sum(summary.masses.tolist())
        self._full = self._mass * (1 - 1e-9) * gaps_count  # with less, gaps are a second value
        self.moments = summary.moments.copy()
        self.verdicts = self._of_numbers(self.moments)
        self.missing = list(map(options.missing.get, summary.names, itertools.repeat(())))
        self.categories: list[Sequence[str]] = [()] * width
        self.has_words = [False] * width
        self.weights = [summary.weights[:0]]
        self.stray_words: dict[str, tuple[str, ...]] = {}

    def _of_numbers(self, moments: np.ndarray) -> list[str]:
        full = self._full
        whole = overall(moments)
        fields = (whole[field].tolist() for field in ("varied", "weight", "low", "high"))
        return [
            NUMERIC
            if varied
            else BOOLEAN
            if low < high or 0 < weight < full
            else ("constant" if weight else "empty")
            for varied, weight, low, high in zip(*fields, strict=True)
        ]

    def refuse_declared(self, j: int) -> None:
        """Refuse a column past the cap that the user declared as categories."""
        name = self._summary.names[j]
        if name in self._options.ordinal or name in self._options.nominal:
            raise ValueError(f"column {name!r} is declared as categories but has {_TOO_MANY}")

    def text(self, j: int, found: Categories) -> None:
        """Judge a column that has spellings."""
        name, options, missing = self._summary.names[j], self._options, self.missing[j]
        if has_numbers := self.verdicts[j] != "empty":
            self.refuse_declared(j)
        if missing:
            found = without_missing(found, missing, options.exact)
        found = with_one_truth(found, options.exact)
        values = len(found.words)
        verdict = BOOLEAN if values == 2 else NOMINAL
        if name in options.ordinal:
            found = as_levels(name, found, options.ordinal[name], missing, options.exact)
            values, verdict = int(np.count_nonzero(found.weights.any(1))), ORDINAL
        elif name not in options.nominal:
            expected = has_numbers or name in options.numeric or j in self._summary.units
            if (expected or self._may_be_numbers(j, found.words)) and self._read_numbers(j, found):
                return
            rows = self._summary.rows / self._mass  # for each unit of weight
            if values > FEW_VALUES and is_nearly_unique(values, rows * found.weights.sum()):
                verdict = "; ".join(filter(None, [IDENTIFIER, doubt_about(name, found.words)]))
        if not values or (values == 1 and found.weights.sum() >= self._full):
            verdict = "constant" if values else "empty"
        self.verdicts[j] = verdict
        if verdict in KINDS:
            self.categories[j] = found.words
            self.weights.append(found.weights)

    def _may_be_numbers(self, j: int, words: list[str]) -> bool:
        return (len(words) > FEW_VALUES or j in self._summary.untyped) and not (
            NUMBER_STARTS.isdisjoint([word[0] for word in words[: _MOST_WORDS + 1]])
        )

    def _read_numbers(self, j: int, found: Categories) -> bool:
        """Judge text that holds or accompanies numbers; return False if it is categories."""
        summary, name, (spellings, weights) = self._summary, self._summary.names[j], found
        numbers = [number_in(word.lower()) for word in spellings]
        words = [word for word, number in zip(spellings, numbers, strict=True) if number is None]
        has_numbers, declared = self.verdicts[j] != "empty", name in self._options.numeric
        examples = quote(words or spellings, 3)
        if (declared and len(words) > _MOST_WORDS) or (j in summary.units and spellings):
            raise ValueError(f"column {name!r} mixes numbers or times with text such as {examples}")
        count = MOST_CATEGORIES if has_numbers else len(spellings) - len(words)
        values = np.array(numbers, float)
        mostly = weights[np.isnan(values)].sum() <= _STRAY_SHARE * weights.sum()
        if not declared and not (
            (count > FEW_VALUES or (j in summary.untyped and mostly))
            and len(words) <= min(max(FEW_WORDS, count // 100), _MOST_WORDS)
            and not any(map(_CODE.match, spellings))
        ):
            if has_numbers:
                self.verdicts[j] = f"numbers mixed with text such as {examples}"
            return has_numbers
        add_values(self.moments[j], values, weights)
        (self.verdicts[j],) = self._of_numbers(self.moments[j : j + 1])
        self.missing[j] += tuple(words)
        self.has_words[j] = bool(words) or summary.bounds[j + 1] - summary.bounds[j] > len(numbers)
        if words and self.verdicts[j] in KINDS:
            self.stray_words[name] = tuple(words)
        return True
