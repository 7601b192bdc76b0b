"""What differs between SQL engines: quoting, exact numbers, and tests of a column's text."""

import string
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from fastcmb.columns.spelling import quote

#: Each test of text, as a regular expression and as SQLite's GLOB conditions.
_TESTS = {
    "number": (
        "^[+-]?(([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9]+)?|[iI]nf(inity)?)$",
        "CAST({0} AS REAL) = CAST({0} AS TEXT)",
    ),
    "digits": (
        "^-?[0-9]+([.][0-9]+)?$",
        "(ltrim({0}, '-') GLOB '[0-9]*' AND {0} GLOB '*[0-9]' AND {0} NOT GLOB '?*[^0-9.]*' "
        "AND {0} NOT GLOB '*.*.*')",
    ),
    "thousands": (
        "^[+-]?[1-9][0-9]?[0-9]?[.][0-9][0-9][0-9]$",
        "(ltrim({0}, '+-') GLOB '[1-9]*.[0-9][0-9][0-9]' AND abs({0}) < 1000)",
    ),
    "date": (
        "^[0-9]{4}-[0-9][0-9]-[0-9][0-9]([ T][0-9:.]+(Z| UTC|[+-][0-9][0-9](:?[0-9][0-9])?)?)?$",
        "(date(substr({0}, 1, 10), '+0 days') IS substr({0}, 1, 10) AND time({0}) IS NOT NULL)",
    ),
    "zoned": (":[0-9.]+ ?(Z|UTC|[+-][0-9:]+)$", ""),
    "foreign": ("[^ -~]", "{0} GLOB '*[^ -~]*'"),
}


@dataclass(frozen=True)
class Dialect:
    """Templates, with ``{}`` for the operands. ``refuse`` fails the query, or gives no score."""

    name: str
    mark: str
    double: str
    text: str
    is_text: str
    matches: str
    is_nan: str
    microseconds: str
    element: str
    refuse: str
    duration: str = ""
    position: str = "instr({}, {})"
    clamp: str = "LEAST(GREATEST({}, -700), 700)"

    def column(self, name: str) -> str:
        """Quote a column's name."""
        if "\0" in name or (self.name == "spark" and "${" in name):
            raise ValueError(f"{self.name} cannot name the column {name!r}")
        return self.mark + name.replace(self.mark, 2 * self.mark) + self.mark

    def naming(self, name: str, integers: Sequence[str], body: str) -> str:
        """Work some integers out once, for a body that refers to them as `named`."""
        listed = ", ".join(integers)
        if self.name == "duckdb":
            return f"list_transform([[{listed}]], lambda {name}: {body})[1]"
        if self.name == "spark":
            return f"transform(array(array({listed})), {name} -> {body})[0]"
        listed = ", ".join(f"{own} AS {self.named(name, i)}" for i, own in enumerate(integers))
        # The offset stops the planner from copying each one to where it is used.
        return f"(SELECT {body} FROM (SELECT {listed} LIMIT 1 OFFSET 0) AS {name})"

    def named(self, name: str, index: int) -> str:
        """Refer to one of the integers of `naming`."""
        if self.name in ("duckdb", "spark"):
            return f"{name}[{index + (self.name == 'duckdb')}]"
        return f"{name}_{index}"

    def literal(self, word: str) -> str:
        """Quote a text."""
        if "\0" in word:
            raise ValueError(f"SQL cannot hold the category {word!r}")
        if self.name == "spark":  # it substitutes ${...} before it parses
            word = word.replace("\\", "\\\\").replace("'", "\\'").replace("$", "\\u0024")
            return f"'{word}'"
        if self.name == "postgresql" and "\\" in word:  # the same under any server setting
            return "E'" + word.replace("\\", "\\\\").replace("'", "''") + "'"
        return "'" + word.replace("'", "''") + "'"

    def among(self, text: str, words: Iterable[str]) -> str:
        """Test whether a text is one of some words."""
        return f"{text} IN ({', '.join(map(self.literal, words))})"

    def test(self, text: str, test: str) -> str:
        """Test the form of a text."""
        pattern, condition = _TESTS[test]
        return self.matches.format(text, self.literal(pattern)) or condition.format(text)

    def number(self, value: float) -> str:
        """Write a float."""
        digits = repr(float(value))
        if self.name == "postgresql":
            return f"'{digits}'::float8"
        return digits if "e" in digits else f"{digits}e0"

    def exactly(self, value: float) -> str:
        """Write a float to the last bit; SQLite's parser can miss that, but not its division."""
        if self.name != "sqlite" or (value.is_integer() and abs(value) < 1e15):
            return self.number(value)
        _, digits, exponent = Decimal(repr(value)).as_tuple()
        if len(digits) <= 15 and -15 <= int(exponent) < 0:
            return f"({Decimal(repr(value)).scaleb(-int(exponent)):f} / 1e{-int(exponent)})"
        fraction, power = np.frexp(value)
        steps = [62] * (abs(power - 53) // 62) + [abs(int(power) - 53) % 62]
        scaling = "".join(f" {'*' if power > 53 else '/'} {2**step}" for step in steps)
        return f"({int(fraction * 2**53)} * 1.0{scaling})"

    def lower(self, text: str, words: Iterable[str] = ()) -> str:
        """Lower just the ASCII letters of a text that is to be compared with these words."""
        if self.name in ("sqlite", "postgresql"):
            return f"lower({text})"
        if all(word.isascii() for word in words):  # just two other letters lower into ASCII
            return f"lower(replace(replace({text}, '\u0130', 'é'), '\u212a', 'é'))"
        return f"translate({text}, '{string.ascii_uppercase}', '{string.ascii_lowercase}')"

    def replace_all(self, text: str, pairs: Sequence[tuple[str, str]]) -> str:
        """Replace each of many characters, without nesting deeper than parsers allow."""
        olds, news = (", ".join(map(self.literal, side)) for side in zip(*pairs, strict=True))
        if self.name == "spark":
            step = "(t, p) -> replace(t, p.o, p.n)"
            both = f"zip_with(array({olds}), array({news}), (o, n) -> named_struct('o', o, 'n', n))"
            return f"aggregate({both}, {text}, {step})"
        if self.name == "duckdb":
            step = f"lambda t, o: replace(t, o, [{news}][list_position([{olds}], o)])"
            return f"list_reduce([{text}, {olds}], {step})"
        quoted = (map(self.literal, pair) for pair in pairs)
        rows = ", ".join(f"({i}, {old}, {new})" for i, (old, new) in enumerate(quoted))
        return (
            f"(WITH RECURSIVE fastcmb_pairs(i, o, n) AS (VALUES {rows}), fastcmb_text(i, t) AS "
            f"(SELECT 0, {text} UNION ALL SELECT i + 1, replace(t, o, n) FROM fastcmb_text "
            f"JOIN fastcmb_pairs USING (i)) SELECT t FROM fastcmb_text WHERE i = {len(pairs)})"
        )


_DIALECTS = (
    Dialect(
        name="duckdb",
        mark='"',
        double="CAST({} AS DOUBLE)",
        text="trim(CAST({} AS VARCHAR) COLLATE \"binary\", ' ')",
        is_text="(typeof({0}) = 'VARCHAR' OR typeof({0}) LIKE 'ENUM%')",
        matches="regexp_matches({}, {})",
        is_nan="isnan({})",
        microseconds="CASE WHEN {zoned} OR typeof({0}) LIKE '%ZONE' "
        "THEN epoch_us(CAST({0} AS TIMESTAMPTZ)) ELSE epoch_us(CAST({0} AS TIMESTAMP)) END",
        duration="epoch_us({})",
        element="([{}])[1 + {}]",
        refuse="error({})",
    ),
    Dialect(
        name="postgresql",
        mark='"',
        double="CAST({} AS float8)",
        text="btrim(CAST({} AS text) COLLATE \"C\", ' ')",
        is_text="pg_typeof({}) IN ('text', 'varchar', 'bpchar')",
        matches="{} ~ {}",
        is_nan="{} = 'NaN'",
        microseconds="(CASE WHEN {zoned} OR pg_typeof({0}) = 'timestamptz'::regtype THEN "
        "EXTRACT(EPOCH FROM {0}::timestamptz) ELSE EXTRACT(EPOCH FROM {0}::timestamp) END * 1e6)",
        duration="(EXTRACT(EPOCH FROM {}) * 1000000)",
        element="(ARRAY[{}])[1 + {}]",
        refuse="CAST({} AS integer)",
        position="strpos({}, {})",
    ),
    # SQLite reads an unknown name in double quotes as text; in backticks it is an error.
    Dialect(
        name="sqlite",
        mark="`",
        double="CAST({} AS REAL)",
        text="trim({}, ' ') COLLATE BINARY",
        is_text="typeof({}) = 'text'",
        matches="",
        is_nan="",
        microseconds="(strftime('%s', trim({0})) * 1000000 "
        "+ substr(strftime('%f', trim({0})), 4) * 1000)",
        element="json_extract('[{}]', '$[' || ({}) || ']')",
        refuse="NULL",
        clamp="MIN(MAX({}, -700), 700)",
    ),
    Dialect(
        name="spark",
        mark="`",
        double="CAST({} AS DOUBLE)",
        text="trim(CAST(CAST(CAST({} AS STRING) AS BINARY) AS STRING))",  # without its collation
        is_text="typeof({}) LIKE 'string%'",
        matches="{} RLIKE {}",
        is_nan="isnan({})",
        microseconds="unix_micros(CAST({} AS TIMESTAMP))",
        element="array({})[{}]",
        refuse="raise_error({})",
    ),
)


def dialect_named(name: str) -> Dialect:
    """Find a dialect."""
    known = {dialect.name: dialect for dialect in _DIALECTS}
    wanted = {"postgres": "postgresql"}.get(name.lower(), name.lower())
    if wanted not in known:
        raise ValueError(f"unknown SQL dialect {name!r}; choose from {quote(known)}")
    return known[wanted]
