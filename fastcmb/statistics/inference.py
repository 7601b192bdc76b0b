"""Infer each column's `ColumnSpec` from merged statistics, so that row order cannot matter."""

import dataclasses
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fastcmb.columns import numerals
from fastcmb.columns.conventions import Evidence, settle
from fastcmb.columns.options import FeatureOptions, is_named_as_code
from fastcmb.columns.spec import BOOLEAN, GAPS, NOMINAL, NUMERIC, ORDINAL, TIMESTAMP, ColumnSpec
from fastcmb.columns.spelling import keys_of, quote
from fastcmb.statistics import written
from fastcmb.statistics.categories import categories_of
from fastcmb.statistics.moments import overall
from fastcmb.statistics.summary import MOST_CATEGORIES, Summary
from fastcmb.statistics.written import FEW_VALUES, MOST_WORDS, Written

IDENTIFIER = "nearly unique per row, like an identifier"
#: Text is an identifier when this share of its rows have a value of their own.
_NEARLY_UNIQUE = 0.9
_TOO_MANY = f"more than {MOST_CATEGORIES:,} distinct values"


class Observed(NamedTuple):
    """A usable column, and its training rows by class.

    It has `MOMENTS` if it holds numbers, and else a row of ``weights`` for each category.
    ``sampled`` has the sampled rows' numbers, NaN if missing, or categories, -1 if missing.
    ``stand_in`` is the category, if any, that some readers turn into the column's only gaps.
    """

    spec: ColumnSpec
    moments: np.ndarray
    weights: np.ndarray
    sampled: np.ndarray
    stand_in: int | None = None


@dataclass
class Findings:
    """The usable columns, why each other one is left out, and the stray words among numbers."""

    columns: list[Observed] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    stray_words: dict[str, tuple[str, ...]] = field(default_factory=dict)
    single_dates: list[ColumnSpec] = field(default_factory=list)

    @property
    def specs(self) -> list[ColumnSpec]:
        """The usable columns' specs."""
        return [column.spec for column in self.columns]

    @property
    def readable(self) -> list[ColumnSpec]:
        """Those specs, and the specs of columns with one date, which may be the rows' day."""
        return self.specs + self.single_dates

    @property
    def identifiers(self) -> dict[str, str]:
        """The text columns that were left out because they name rows, and why."""
        return {name: why for name, why in self.left_out.items() if why.startswith(IDENTIFIER)}


def infer(summary: Summary, options: FeatureOptions, gaps_count: bool = True) -> Findings:
    """Give each column of a summary its spec, or the reason to leave it out.

    With ``gaps_count``, being missing is information, so one value and gaps is not constant.
    """
    samples = [part._replace(numbers=dict(part.numbers)) for part in summary.samples]
    summary = summary._replace(moments=summary.moments.copy(), samples=samples)
    texts = dict(summary.texts())
    numbers, reasons = _read_numbers(summary, options, texts)
    full = summary.masses.sum() * (1 - 1e-9) * gaps_count  # with less, gaps are a second value
    whole = overall(summary.moments)
    figures = whole[["varied", "weight", "low", "high"]].tolist()
    findings = Findings()
    for j, (varied, weight, low, high) in enumerate(figures):
        spec = summary.specs[j]
        found: Observed | str
        if j in reasons:
            found = reasons[j]
        elif j in texts and j not in numbers:
            found = _as_categories(summary, options, j, texts[j], full)
        elif varied or low < high or 0 < weight < full:
            spec = _as_numbers(numbers.get(j, spec), NUMERIC if varied else BOOLEAN, low, high)
            sampled = samples[0].numbers[j] if samples else np.zeros(0)
            found = Observed(spec, summary.moments[j], summary.weights[:0], sampled)
            if strays := spec.missing[len(summary.specs[j].missing) :]:
                findings.stray_words[spec.name] = strays
        else:
            found = "constant" if weight else "empty"
            if weight and (spec := numbers.get(j, spec)).unit == TIMESTAMP:
                findings.single_dates.append(_as_numbers(spec, NUMERIC, low, high))
        if isinstance(found, str):
            findings.left_out[spec.name] = found
        else:
            findings.columns.append(found)
    return findings


def doubt_about(name: str, categories: Sequence[str]) -> str | None:
    """Point out categories that are mostly numbers, in case a stray cell or a name made them so."""
    if sum(map(written.has_digit, categories[:1000])) <= len(categories[:1000]) / 2:
        return None
    is_number = ~np.isnan(np.fmax.reduce(numerals.parse(pa.array(categories[:1000]))))
    marked = zip(categories, is_number, strict=False)
    words = [word for word, parses in marked if not parses or re.match(numerals.CODE, word)]
    if is_number.mean() <= 0.5 or not (words or is_named_as_code(name)):
        return None
    cause = f"it holds {quote(words, 3)}" if words else "its name says that it is a code"
    return f"{name!r} is not read as numbers because {cause}; to change that, declare it numeric"


def _read_numbers(
    summary: Summary, options: FeatureOptions, texts: dict[int, slice]
) -> tuple[dict[int, ColumnSpec], dict[int, str]]:
    """Add the text that is numbers or dates to the summary's moments, and return its specs.

    Also returns why each column that is neither numbers nor categories is left out.
    """
    reasons = dict.fromkeys(summary.overflowed, _TOO_MANY)
    for spec in (summary.specs[j] for j in reasons):
        if spec.kind != NUMERIC:
            raise ValueError(f"column {spec.name!r} is declared as categories but has {_TOO_MANY}")
    parsed: dict[int, Written] = {}
    for j, at in texts.items():
        found = _written(summary, options, j, at)
        if isinstance(found, str):
            reasons[j] = found
        elif found:
            parsed[j] = found
    evidence = [(found.spec, found.evidence) for found in parsed.values()]
    evidence += [(own, Evidence({own.convention: ""})) for own in summary.specs if own.convention]
    telling = list({(spec.unit, *own.proofs): (spec, own) for spec, own in evidence}.values())
    specs = {}
    for j in set(summary.separators) - set(texts):  # numbers that were parsed before the pass
        if not (spec := summary.specs[j]).unit and not spec.decimal:
            specs[j] = dataclasses.replace(spec, decimal=settle(spec, Evidence(), telling, None))
    for j, found in parsed.items():
        spec, values = found.settled(telling, summary.separators.get(j))
        specs[j] = dataclasses.replace(spec, missing=(*spec.missing, *found.strays))
        summary.add_numbers(j, values)
    return specs, reasons


def _written(summary: Summary, options: FeatureOptions, j: int, at: slice) -> Written | str | None:
    """Parse a column's text if it is numbers or dates; else give None, or why it is unusable."""
    spec = summary.specs[j]
    cells = summary.spellings[at]
    is_declared = spec.name in options.numeric
    if spec.kind != NUMERIC:
        return None
    if summary.moments["weight"][j].any():
        found = written.parse(spec, cells, spec.unit)
        is_mixed = not found.has_few_words(MOST_CATEGORIES) or found.is_code().any()
        if is_mixed and not is_declared and not spec.unit:
            examples = quote(found.strays or cells[:3].to_pylist(), 3)
            return f"numbers mixed with text such as {examples}"
    else:
        first = next(summary.likely_readings(j), None)
        if not is_declared and (not first or (is_named_as_code(spec.name) and not first.spec.unit)):
            return None
        found = first or written.parse(spec, cells, None)
        if found.spec.unit and len(found.readings) > 1:
            spec = dataclasses.replace(spec, last_year=written.last_year(spec, cells))
            found = written.parse(spec, cells, TIMESTAMP)
    if found.spec.unit and (wrong := list(filter(written.has_digit, found.strays))):
        raise ValueError(
            f"column {spec.name!r} holds dates, but {quote(wrong, 1)} does not read as one; give "
            "the spelling with --date-format, list the value with --missing, or declare it nominal"
        )
    if len(found.strays) > MOST_WORDS:
        examples = quote(found.strays, 3)
        raise ValueError(f"column {spec.name!r} mixes numbers with text such as {examples}")
    return found


def _as_numbers(spec: ColumnSpec, kind: str, low: float, high: float) -> ColumnSpec:
    """Complete the spec of a column of numbers, without the fields that do not concern it."""
    changes: dict[str, Any] = {"kind": kind, "categories": None, "exact": False}
    changes["decimal" if spec.unit else "date_format"] = None
    if spec.unit == TIMESTAMP:
        changes["last_year"] = min(spec.last_year or 9999, written.last_year_from(low, high))
    if all(getattr(spec, name) == value for name, value in changes.items()):
        return spec
    return dataclasses.replace(spec, **changes)


def _as_categories(
    summary: Summary, options: FeatureOptions, j: int, at: slice, full: float
) -> Observed | str:
    """Observe a column of categories, or say why it is left out."""
    spec = summary.specs[j]
    mass = summary.masses.sum()
    levels = options.ordinal.get(spec.name, ())
    cells = summary.spellings[at]
    words, weights, places = categories_of(spec, cells, summary.weights[at], mass, levels)
    totals = weights.sum(1)
    present = totals.sum()
    n_values = int(np.count_nonzero(totals))
    is_nearly_unique = n_values >= _NEARLY_UNIQUE * (present * summary.rows / mass)
    if spec.kind == NUMERIC and n_values > FEW_VALUES and is_nearly_unique:
        return "; ".join(filter(None, [IDENTIFIER, doubt_about(spec.name, words)]))
    if not n_values or (n_values == 1 and present >= full):
        return "constant" if n_values else "empty"
    kind = ORDINAL if levels else BOOLEAN if n_values == 2 else NOMINAL
    spec = ColumnSpec(spec.name, kind, tuple(words), spec.missing, exact=spec.exact)
    stand_in = None
    keys = keys_of(words, False) if spec.exact else spec.keys
    if present >= mass * (1 - 1e-12) and not frozenset(GAPS).isdisjoint(keys):
        stand_in = max((i for i, key in enumerate(keys) if key in GAPS), key=totals.__getitem__)
    sampled = np.zeros(0, np.intp)
    if summary.samples:
        sampled = np.append(places, -1).take(summary.samples[0].spellings[j])
    return Observed(spec, summary.moments[j], weights, sampled, stand_in)
