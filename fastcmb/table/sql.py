"""A table as one SQL expression."""

import string
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import TYPE_CHECKING

import numpy as np

from fastcmb.columns.spelling import key_of, quote
from fastcmb.columns.storage import DURATION
from fastcmb.table.parts import Feature, Term

if TYPE_CHECKING:
    from fastcmb.table.vote_table import VoteTable


@dataclass(frozen=True)
class _Dialect:
    """Templates, with ``{}`` for the operand."""

    name: str
    mark: str
    double: str
    text: str
    is_nan: str
    microseconds: str
    element: str
    clamp: str = "LEAST(GREATEST({}, -700), 700)"

    def column(self, name: str) -> str:
        if "\0" in name or (self.name == "spark" and "${" in name):
            raise ValueError(f"{self.name} cannot name the column {name!r}")
        return self.mark + name.replace(self.mark, 2 * self.mark) + self.mark

    def literal(self, word: str) -> str:
        if "\0" in word:
            raise ValueError(f"SQL cannot hold the category {word!r}")
        if self.name == "spark":  # it substitutes ${...} before it parses
            return (
                "'" + word.replace("\\", "\\\\").replace("'", "\\'").replace("$", "\\u0024") + "'"
            )
        if self.name == "postgresql" and "\\" in word:  # the same under any server setting
            return "E'" + word.replace("\\", "\\\\").replace("'", "''") + "'"
        return "'" + word.replace("'", "''") + "'"

    def number(self, value: float) -> str:
        digits = repr(float(value))
        if self.name == "postgresql":
            return f"'{digits}'::float8"
        return digits if "e" in digits else f"{digits}e0"

    def cut(self, value: float) -> str:
        """Write a number to the last bit; SQLite's parser can miss that, but not its division."""
        if self.name != "sqlite" or (value.is_integer() and abs(value) < 1e15):
            return self.number(value)
        _, digits, exponent = Decimal(repr(value)).as_tuple()
        if len(digits) <= 15 and -15 <= int(exponent) < 0:
            return f"({Decimal(repr(value)).scaleb(-int(exponent)):f} / 1e{-int(exponent)})"
        fraction, power = np.frexp(value)
        steps = [62] * (abs(power - 53) // 62) + [abs(int(power) - 53) % 62]
        return (
            f"({int(fraction * 2**53)} * 1.0"
            + "".join(f" {'*' if power > 53 else '/'} {2**step}" for step in steps)
            + ")"
        )

    def key(self, column: str, exact: bool, words: Sequence[str]) -> str:
        """Write `key_of`: drop outer spaces, and lower ASCII letters only."""
        text = self.text.format(column)
        if exact:
            return text
        if self.name in ("sqlite", "postgresql"):
            return f"lower({text})"
        if all(word.isascii() for word in words):  # just two other letters lower into ASCII
            return f"lower(replace(replace({text}, '\u0130', 'é'), '\u212a', 'é'))"
        return f"translate({text}, '{string.ascii_uppercase}', '{string.ascii_lowercase}')"


_DIALECTS = {
    dialect.name: dialect
    for dialect in (
        _Dialect(
            "duckdb",
            '"',
            "CAST({} AS DOUBLE)",
            "trim(CAST({} AS VARCHAR), ' ')",
            "isnan({})",
            "epoch_us({})",
            "([{}])[1 + {}]",
        ),
        _Dialect(
            "postgresql",
            '"',
            "CAST({} AS float8)",
            "btrim(CAST({} AS text) COLLATE \"C\", ' ')",
            "{} = 'NaN'",
            "(EXTRACT(EPOCH FROM {}) * 1000000)",
            "(ARRAY[{}])[1 + {}]",
        ),
        # SQLite reads an unknown name in double quotes as text; in backticks it is an error.
        _Dialect(
            "sqlite",
            "`",
            "CAST({} AS REAL)",
            "trim({}, ' ')",
            "",
            "(strftime('%s', {0}) * 1000000 + substr(strftime('%f', {0}), 4) * 1000)",
            "json_extract('[{}]', '$[' || ({}) || ']')",
            "MIN(MAX({}, -700), 700)",
        ),
        _Dialect(
            "spark",
            "`",
            "CAST({} AS DOUBLE)",
            "trim(CAST({} AS STRING))",
            "isnan({})",
            "unix_micros(CAST({} AS TIMESTAMP))",
            "array({})[{}]",
        ),
    )
}
DIALECTS = tuple(_DIALECTS)


def _case(sql: _Dialect, feature: Feature, results: Sequence[str]) -> str:
    """Write the expression that gives ``results[bin]``."""
    column, missing = sql.column(feature.name), results[feature.missing_bin]
    if feature.cuts is None:
        keys: dict[str, list[str]] = {}
        for word, i in feature.bins_by_key.items():
            if results[i] != results[-1]:
                keys.setdefault(results[i], []).append(sql.literal(word))
        key = sql.key(column, feature.exact, list(feature.bins_by_key))
        branches = [
            f"WHEN {key} IN ({', '.join(words)}) THEN {result}" for result, words in keys.items()
        ]
        return " ".join(
            [f"CASE WHEN {column} IS NULL THEN {missing}", *branches, f"ELSE {results[-1]} END"]
        )
    if feature.unit == DURATION and sql.name in ("sqlite", "spark"):
        raise ValueError(
            f"{sql.name} has no common type for the times or durations in {feature.name!r}"
        )
    value = sql.double.format(sql.microseconds.format(column) if feature.unit else column)
    branches = [f"CASE WHEN {column} IS NULL THEN {missing}"]
    if not feature.unit and (feature.has_words or sql.name == "sqlite"):
        words = sorted({"", "nan", *map(key_of, feature.missing)})
        is_text = f"typeof({column}) = 'text' AND " * (sql.name == "sqlite")
        branches.append(
            f"WHEN {is_text}{sql.key(column, False, words)} IN "
            f"({', '.join(map(sql.literal, words))}) THEN {missing}"
        )
    if sql.name == "sqlite":  # it reads any other word as 0; leave that row without a score
        wrong = (
            f"{value} IS NULL"
            if feature.unit
            else f"typeof({column}) = 'text' AND {value} <> {column}"
        )
        branches.append(f"WHEN {wrong} THEN NULL")
    elif not feature.unit:
        branches.append(f"WHEN {sql.is_nan.format(value)} THEN {missing}")
    branches += [
        f"WHEN {value} = {sql.cut(number)} THEN {missing}"
        for number in feature.reading.sentinels
        if np.isfinite(number)
    ]
    branches += [
        f"WHEN {value} <= {sql.cut(cut)} THEN {results[i]}"
        for i, cut in enumerate(feature.cuts)
        if results[i] != results[i + 1]
    ]
    return " ".join([*branches, f"ELSE {results[len(feature.cuts)]} END"])


def _term(sql: _Dialect, features: Sequence[Feature], term: Term, points: np.ndarray) -> str:
    if len(term.features) == 1:
        return _case(
            sql, features[term.features[0]], [sql.number(value) for value in term.spread(points)]
        )
    axes = zip(term.features, term.groups, (points.shape[1], 1), strict=True)
    cell = " + ".join(
        _case(sql, features[j], [str(position * step) for position in group])
        for j, group, step in axes
    )
    return sql.element.format(", ".join(map(sql.number, points.ravel())), cell)


def _sum(parts: Sequence[str]) -> str:
    """Add in runs, since parsers limit how deep an expression may be."""
    if len(parts) > 32:
        return _sum([_sum(parts[i : i + 32]) for i in range(0, len(parts), 32)])
    return "(" + "\n + ".join(parts) + ")"


def expression(table: "VoteTable", dialect: str, output: int) -> str:
    """Write the expression for one output's score."""
    sql = _DIALECTS.get({"postgres": "postgresql"}.get(dialect.lower(), dialect.lower()))
    if sql is None:
        raise ValueError(f"unknown SQL dialect {dialect!r}; choose from {quote(DIALECTS)}")

    def total(weights: np.ndarray) -> str:
        terms = [_term(sql, table.features, term, term.points @ weights) for term in table.terms]
        return _sum([sql.number(table.base @ weights), *terms])

    units = np.eye(len(table.base))
    if table.link == "identity":
        return total(units[output])
    rivals = [row - units[output] for k, row in enumerate(units) if k != output] or [None]
    powers = [f"-{total(units[0])}" if rival is None else total(rival) for rival in rivals]
    if (
        sum(2 * np.abs(term.points).max() for term in table.terms) + 2 * np.abs(table.base).max()
        > 700
    ):
        powers = [sql.clamp.format(power) for power in powers]
    return f"(1 / {_sum(['1', *(f'exp({power})' for power in powers)])})"
