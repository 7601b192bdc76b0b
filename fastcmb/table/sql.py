"""A table as one SQL expression.

It reads typed columns and plain text. Other text in place of a number or a date fails the query
or, in SQLite, leaves the row without a score.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from fastcmb.columns.days import DAY, OPEN_ENDED, Day
from fastcmb.columns.features import Feature
from fastcmb.columns.spec import DURATION, GAPS, ColumnSpec
from fastcmb.columns.spelling import folded_characters, key_of, other_writings, without_zeros
from fastcmb.table.dialects import Dialect, dialect_named
from fastcmb.table.parts import Term

if TYPE_CHECKING:
    from fastcmb.table.vote_table import VoteTable

MOST_DEEP_CELLS = 250_000
MOST_DEEP_FEATURES = 1500

_BINS = "fastcmb_bins"
_KEY = "fastcmb_key"
_MOST_BRANCHES = 8  # for a bin; more are an array
_KEYS_A_TEXT = 512
_EXACT_DIGITS = 15
#: In PostgreSQL, only a cast to text takes both a Boolean and a fraction.
_TRUTH_OR_FRACTION = (
    "CASE pg_typeof({0}) WHEN 'boolean'::regtype THEN CAST({0}::text = 'true' AS integer) "
    "WHEN 'real'::regtype THEN {0}::text::real::float8 ELSE {0}::text::float8 END"
)


def _by_result(pairs: Iterable[tuple[str, str]]) -> Iterable[tuple[str, list[str]]]:
    groups: dict[str, list[str]] = {}
    for item, result in pairs:
        groups.setdefault(result, []).append(item)
    return groups.items()


def _foldings(spec: ColumnSpec) -> list[tuple[str, str]]:
    """List the characters that fold into those of a column's keys, each with its folded form."""
    known = {" ", *"".join(spec.codes)}
    forms = enumerate(folded_characters(spec.exact).split("\0")[1:], 1)
    pairs = []
    for character, form in ((chr(point), form) for point, form in forms if known.issuperset(form)):
        is_foreign = not " " <= character <= "~" and not "\ud800" <= character <= "\udfff"
        is_used = len(form) < 2 or any(form in key for key in spec.codes)
        if is_foreign and is_used and form != character:
            pairs.append((character, form))
    return pairs


def _is_plain_number(word: str) -> bool:
    digits = word.removeprefix("-")
    return without_zeros(f"0{digits}") == digits and len(word) <= _EXACT_DIGITS + 1


def _of_categories(sql: Dialect, spec: ColumnSpec, results: Sequence[str]) -> list[str]:
    """Write the branches that give ``results[code]``."""
    column = sql.column(spec.name)
    text = sql.text.format(column)
    is_typed = f"NOT {sql.is_text.format(column)}"
    unseen = results[-1]
    known = {key: results[code] for key, code in spec.codes.items()}
    spelled = (key_of(word, spec.exact, ascii_only=True) for word in spec.categories or ())
    words = known | {word: results[spec.code_of(word)] for word in spelled}

    def key(text: str) -> str:
        return text if spec.exact else sql.lower(text, words)

    def branches(condition: str, pairs: Iterable[tuple[str, str]]) -> list[str]:
        return [f"WHEN {condition}{sql.among(key(text), v)} THEN {r}" for r, v in _by_result(pairs)]

    numbers = {float(word): result for word, result in known.items() if _is_plain_number(word)}
    found = branches("", (pair for pair in words.items() if numbers or pair[1] != unseen))
    if spec.legacy:
        times = ((spec.key_of(new), r) for word, r in known.items() for new in other_writings(word))
        found += branches("" if sql.name == "sqlite" else f"{is_typed} AND ", times)
    if numbers:  # engines write 1.5 as 1.50 or 1.5E0, by its type
        is_number = f"({is_typed} AND {sql.test(text, 'number')})"
        is_number += "" if spec.legacy else f" OR {sql.test(text, 'digits')}"
        value = sql.double.format(text)
        listed = _by_result((sql.exactly(number), result) for number, result in numbers.items())
        cases = " ".join(f"WHEN {value} IN ({', '.join(own)}) THEN {r}" for r, own in listed)
        found.append(f"WHEN {is_number} THEN CASE {cases} ELSE {unseen} END")
    if not spec.legacy:
        folded = key(f"trim({sql.replace_all(text, _foldings(spec))})")
        whens = [f"WHEN {sql.literal(word)} THEN {r}" for word, r in known.items() if r != unseen]
        if whens:
            second_look = f"CASE {folded} {' '.join(whens)} ELSE {unseen} END"
            found.append(f"WHEN {sql.test(text, 'foreign')} THEN {second_look}")
    return [*found, f"ELSE {unseen}"]


def _value(sql: Dialect, feature: Feature) -> str:
    """Write a column as a float."""
    column = sql.column(feature.name)
    unit = feature.spec.unit
    if unit == DURATION:
        if not sql.duration:
            raise ValueError(f"{sql.name} has no common type for the durations in {feature.name!r}")
        return sql.double.format(sql.duration.format(column))
    if unit:
        zoned = f"({sql.is_text.format(column)} AND {sql.test(sql.text.format(column), 'zoned')})"
        return sql.double.format(sql.microseconds.format(column, zoned=zoned))
    if sql.name == "postgresql" and any(0 <= cut < 1 for cut in feature.cuts or ()):
        return _TRUTH_OR_FRACTION.format(column)
    return sql.double.format(column)


def _refusal(sql: Dialect, problem: str, column: str) -> str:
    return sql.refuse.format(f"{sql.literal(problem)} || coalesce({sql.text.format(column)}, '')")


def _unless_plain(sql: Dialect, feature: Feature, missing: str) -> list[str]:
    """Write the branches for a column that is not null, but has no `_value` to go by."""
    spec = feature.spec
    column = sql.column(spec.name)
    text = sql.text.format(column)
    is_text = sql.is_text.format(column)
    value = _value(sql, feature)
    gaps = sorted({*GAPS, *(key_of(word, ascii_only=True) for word in spec.missing)})
    is_plain = sql.test(text, "date" if spec.unit else "number")
    if sql.name == "sqlite" and not spec.unit:
        is_plain = f"{value} = {column}"  # it reads any other word as 0
    if spec.decimal == ",":
        is_plain += f" AND NOT {sql.test(text, 'thousands')}"
    is_other = f"NOT ({is_plain})"
    if sql.name != "sqlite" or not spec.unit:  # its times are all text
        is_other = f"{is_text} AND {is_other}"
    refusal = _refusal(sql, f"fastcmb cannot read {spec.name}: ", column)
    found = [
        f"WHEN {is_text} AND {sql.among(sql.lower(text, gaps), gaps)} THEN {missing}",
        f"WHEN {is_other} THEN {refusal}",
    ]
    if sql.name == "spark":  # outside its ANSI mode, a cast that fails gives null
        found.append(f"WHEN {value} IS NULL THEN {refusal}")
    if sql.is_nan and not spec.unit:
        found.append(f"WHEN {sql.is_nan.format(value)} THEN {missing}")
    if sentinels := list(map(sql.exactly, filter(math.isfinite, spec.sentinels))):
        found.append(f"WHEN {value} IN ({', '.join(sentinels)}) THEN {missing}")
    return found


def _in_days(sql: Dialect, feature: Feature, day: Day) -> tuple[list[str], str]:
    """Write the branches that refuse a row without its day, and the days before that."""
    date = _value(sql, feature)
    found = []
    today = str(day.number)
    if day.column:
        own = Feature.finest(day.column)
        refusal = _refusal(sql, f"fastcmb needs a day in {own.name}: ", sql.column(own.name))
        found = [
            f"WHEN {sql.column(own.name)} IS NULL THEN {refusal}",
            *_unless_plain(sql, own, refusal),
        ]
        today = f"floor({_value(sql, own)} / {sql.number(DAY)})"
    elif day.is_assumed and feature.latest is not None:
        problem = f"fastcmb needs a later day than {day} for {feature.name}: "
        is_late = f"{date} > {sql.exactly(feature.latest)} AND {date} < {sql.exactly(OPEN_ENDED)}"
        found = [f"WHEN {is_late} THEN {_refusal(sql, problem, sql.column(feature.name))}"]
    return found, f"({today} - floor({date} / {sql.number(DAY)}))"


def _of_numbers(
    sql: Dialect, feature: Feature, results: Sequence[str], day: Day | None
) -> list[str]:
    """Write the branches that give ``results[bin]``."""
    found = _unless_plain(sql, feature, results[feature.missing_bin])
    value = _value(sql, feature)
    if feature.in_days and day:
        checks, value = _in_days(sql, feature, day)
        found += checks
    cuts = feature.cuts or ()
    steps = [(cut, results[i]) for i, cut in enumerate(cuts) if results[i] != results[i + 1]]
    if sql.name == "postgresql" and steps:  # one search, so the value is worked out once
        edges = ", ".join(sql.number(math.nextafter(cut, math.inf)) for cut, _ in steps)
        choices = ", ".join([*(result for _, result in steps), results[len(cuts)]])
        bucket = f"width_bucket({value}, ARRAY[{edges}])"
        return [*found, f"ELSE {sql.element.format(choices, bucket)}"]
    found += [f"WHEN {value} <= {sql.exactly(cut)} THEN {result}" for cut, result in steps]
    return [*found, f"ELSE {results[len(cuts)]}"]


def _case(sql: Dialect, feature: Feature, results: Sequence[str], day: Day | None) -> str:
    """Write the expression that gives ``results[bin]``."""
    if feature.cuts is None:
        branches = _of_categories(sql, feature.spec, [results[i] for i in feature.bins_by_code])
    else:
        branches = _of_numbers(sql, feature, results, day)
    is_null = f"{sql.column(feature.name)} IS NULL"
    return f"CASE WHEN {is_null} THEN {results[feature.missing_bin]} {' '.join(branches)} END"


def _of_bin(sql: Dialect, name: str, results: Sequence[str]) -> str:
    """Write ``results[bin]`` for a bin that has a name."""
    ends = [i for i, (a, b) in enumerate(itertools.pairwise(results)) if a != b]
    if len(ends) > _MOST_BRANCHES:
        return sql.element.format(", ".join(results), name)
    branches = " ".join(f"WHEN {name} <= {i} THEN {results[i]}" for i in ends)
    return f"CASE {branches} ELSE {results[-1]} END" if ends else results[0]


def _of_key(sql: Dialect, key: str, keys: Sequence[int], points: Sequence[float]) -> str:
    """Write the points of a key among some in rising order; the last points are for any other.

    Engines take minutes to plan a branch for each key. So a range of keys is one text, and their
    points are at the same places in another.
    """
    *found, rest = map(repr, points)
    marked = [f"|{own}|" for own in keys]
    width = max(map(len, [*marked, *found, rest]))
    wanted = f"'|' || {key} || '|'"
    branches = []
    for start in range(0, len(keys), _KEYS_A_TEXT):
        at = slice(start, start + _KEYS_A_TEXT)
        listed = sql.literal("".join(own.ljust(width) for own in ("", *marked[at])))
        texts = sql.literal("".join(own.ljust(width) for own in (f"{rest:{width}} ", *found[at])))
        place = sql.position.format(listed, wanted)
        value = sql.double.format(f"substr({texts}, {place} + 1, {width})")
        branches.append(f"WHEN {key} <= {keys[at][-1]} THEN {value}")
    otherwise = sql.number(points[-1])
    return f"CASE {' '.join(branches)} ELSE {otherwise} END" if branches else otherwise


def _term(
    sql: Dialect, case: Callable[[int, list[str]], str], term: Term, points: np.ndarray
) -> str:
    """Write a term's points, with ``case(j, results)`` for a feature's ``results[bin]``."""
    if len(term.features) == 1:
        return case(term.features[0], list(map(sql.number, term.by_bin(points))))
    cell = " + ".join(case(j, list(map(str, own))) for j, own in term.offsets)
    if (keys := term.keys) is None:
        return sql.element.format(", ".join(map(sql.number, points.ravel())), cell)
    search = _of_key(sql, sql.named(_KEY, 0), keys.tolist(), points.tolist())
    return sql.naming(_KEY, [cell], search)


def _sum(parts: Sequence[str]) -> str:
    """Add in runs, since parsers limit how deep an expression may be."""
    if len(parts) > 32:
        return _sum([_sum(parts[i : i + 32]) for i in range(0, len(parts), 32)])
    return "(" + "\n + ".join(parts) + ")"


def expression(table: "VoteTable", dialect: str, output: int) -> str:
    """Write the expression for one output's score."""
    sql = dialect_named(dialect)
    if not any(term.is_deep for term in table.terms):
        return _score(
            sql, table, output, lambda j, own: _case(sql, table.features[j], own, table.day)
        )
    # Each feature is in hundreds of terms, so its bin is found once and named.
    size = sum(term.n_cells for term in table.terms if term.is_deep)
    if size > MOST_DEEP_CELLS or len(table.features) > MOST_DEEP_FEATURES:
        raise ValueError(
            f"SQL takes deep terms with up to {MOST_DEEP_CELLS:,} cells in all, over up to "
            f"{MOST_DEEP_FEATURES:,} features; this one has {size:,} and {len(table.features):,}"
        )
    bins = [_case(sql, own, list(map(str, range(own.n_bins))), table.day) for own in table.features]
    names = [sql.named(_BINS, j) for j in range(len(bins))]
    score = _score(sql, table, output, lambda j, own: _of_bin(sql, names[j], own))
    if sql.name == "sqlite":  # a value that it cannot read has no bin, and must give no score
        score += f" + 0 * {_sum(names)}"
    return sql.naming(_BINS, bins, score)


def _score(
    sql: Dialect, table: "VoteTable", output: int, case: Callable[[int, list[str]], str]
) -> str:
    def total(weights: np.ndarray) -> str:
        every = ((term, term.points @ weights) for term in table.terms)
        terms = [
            _term(sql, case, term, own) for term, own in every if own.any() or not term.is_deep
        ]
        return _sum([sql.number(table.base @ weights), *terms])

    units = np.eye(len(table.base))
    if table.link == "identity":
        return total(units[output])
    rivals = [row - units[output] for k, row in enumerate(units) if k != output]
    powers = list(map(total, rivals)) or [f"-{total(units[0])}"]
    reach = np.abs(table.base).max() + sum(np.abs(term.points).max() for term in table.terms)
    if 2 * reach > 700:
        powers = [sql.clamp.format(power) for power in powers]
    return f"(1 / {_sum(['1', *(f'exp({power})' for power in powers)])})"
