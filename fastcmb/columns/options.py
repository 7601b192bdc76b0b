"""What the user declares about the columns."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import pyarrow as pa

from fastcmb.columns import storage
from fastcmb.columns.arrays import value_type
from fastcmb.columns.spec import NOMINAL, NUMERIC, ORDINAL, ColumnSpec
from fastcmb.columns.spelling import key_of, quote, spell_cell

_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
#: A name whose last word says that its numbers are labels.
_CODE_NAME = re.compile(
    r"(^|[^a-z])(?<!of[ _])((zip|post|postal|pin|area)?codes?|zip ?\d?|postal|plz|postleitzahl|"
    r"cep|fips|naics|mcc)( ?\d)?$"
)


def listed(values: Any) -> list[Any]:
    """Turn an argument that is None, one value or several into a list."""
    if values is None:
        return []
    is_many = isinstance(values, Iterable) and not isinstance(values, str)
    return list(values) if is_many else [values]


def resolve_column(column: Any, names: Sequence[str], argument: str) -> str:
    """Return the name of the column that an argument gives by name or by position."""
    if str(column) in names:
        return str(column)
    if isinstance(column, Integral) and 0 <= int(column) < len(names):
        return names[int(column)]
    raise ValueError(f"{argument} names {column!r}, which is absent from {quote(names, 20)}")


@dataclass(frozen=True)
class FeatureOptions:
    """The feature arguments of an estimator, checked against the columns' names."""

    ordinal: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    nominal: frozenset[str] = frozenset()
    numeric: frozenset[str] = frozenset()
    missing: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    exact: bool = False
    decimal: str | None = None
    date_format: str | None = None

    @classmethod
    def of(cls, estimator: Any, names: Sequence[str]) -> "FeatureOptions":
        """Read an estimator's arguments; a column is given by its name or its position."""
        exact = bool(estimator.exact_categories)
        missing = estimator.missing_values
        known = set(names)

        def resolve(column: Any, argument: str) -> str:
            return column if column in known else resolve_column(column, names, argument)

        def spelled(argument: str, mapping: Mapping[Any, Any]) -> dict[str, tuple[str, ...]]:
            words = (tuple(map(spell_cell, listed(values))) for values in mapping.values())
            return dict(zip((resolve(column, argument) for column in mapping), words, strict=True))

        if not isinstance(estimator.ordinal, Mapping | None):
            raise TypeError("ordinal must map each column to its levels, lowest first")
        ordinal = spelled("ordinal", estimator.ordinal or {})
        for name, levels in ordinal.items():
            if len({key_of(level, exact) for level in levels} - {""}) < max(len(levels), 1):
                problem = f"the ordinal levels of {name!r} must be distinct and not blank"
                raise ValueError(f"{problem}: {quote(levels)}")
        nominal = frozenset(resolve(column, "nominal") for column in listed(estimator.nominal))
        numeric = frozenset(resolve(column, "numeric") for column in listed(estimator.numeric))
        if twice := nominal & numeric | (nominal | numeric) & set(ordinal):
            raise ValueError(f"columns declared as more than one kind: {quote(sorted(twice))}")
        if not isinstance(missing, Mapping):
            missing = dict.fromkeys(names, words) if (words := listed(missing)) else {}
        if isinstance(monotone := getattr(estimator, "monotone", None), Mapping):
            ordered = {resolve(column, "monotone") for column in monotone} - nominal - set(ordinal)
            numeric |= set(filter(is_named_as_code, ordered))
        missing = spelled("missing_values", missing)
        decimal = estimator.decimal
        return cls(ordinal, nominal, numeric, missing, exact, decimal, estimator.date_format)

    @property
    def names(self) -> set[str]:
        """The columns whose kind is declared."""
        return {*self.ordinal, *self.nominal, *self.numeric}

    def first_spec(self, field: pa.Field) -> ColumnSpec:
        """Say how the training pass reads a column: as numbers, or as categories yet unknown."""
        name = field.name
        kind = value_type(field.type)
        unit = storage.unit_of(kind)
        is_declared = name in self.ordinal or name in self.nominal
        is_labels = kind == pa.bool_() or (not unit and is_named_as_code(name))
        is_coded = is_declared or storage.is_text(kind) or kind == pa.null()
        is_coded |= is_labels and name not in self.numeric
        return ColumnSpec(
            name,
            ORDINAL if name in self.ordinal else NOMINAL if name in self.nominal else NUMERIC,
            categories=() if is_coded else None,
            missing=self.missing.get(name, ()),
            unit=None if is_coded else unit,
            decimal=self.decimal or storage.decimal_of(field),
            date_format=self.date_format,
            exact=self.exact,
        )


def is_named_as_code(name: str) -> bool:
    """Say whether a column's name calls its values codes, as ``zip`` and ``BranchCode`` do."""
    words = name if name.islower() else _HUMP.sub(" ", name).lower()
    return bool(_CODE_NAME.search(words.strip()))
