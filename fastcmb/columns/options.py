"""What the user declares about the columns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import pyarrow as pa

from fastcmb.columns import storage
from fastcmb.columns.spelling import key_of, quote, spell


def _listed(values: Any) -> list[Any]:
    if values is None:
        return []
    return (
        list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    )


def resolve_column(column: Any, names: Sequence[str], argument: str) -> str:
    """Return the name of the column that an argument gives by name or by position."""
    if str(column) in names:
        return str(column)
    if isinstance(column, Integral) and 0 <= int(column) < len(names):
        return names[int(column)]
    raise ValueError(
        f"{argument} names the column {column!r}, which is absent from the data: {quote(names, 20)}"
    )


@dataclass(frozen=True)
class FeatureOptions:
    """The feature arguments of an estimator, checked against the columns' names."""

    ordinal: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    nominal: frozenset[str] = frozenset()
    numeric: frozenset[str] = frozenset()
    missing: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    exact: bool = False

    @classmethod
    def of(cls, estimator: Any, names: Sequence[str]) -> "FeatureOptions":
        """Read an estimator's arguments; a column is given by its name or its position."""
        exact, missing = bool(estimator.exact_categories), estimator.missing_values
        if missing is estimator.ordinal is estimator.nominal is estimator.numeric is None:
            return _UNDECLARED[exact]
        known = set(names)

        def resolve(column: Any, argument: str) -> str:
            return column if column in known else resolve_column(column, names, argument)

        def spelled(argument: str, mapping: Mapping[Any, Any]) -> dict[str, tuple[str, ...]]:
            return {
                resolve(column, argument): tuple(map(spell, _listed(values)))
                for column, values in mapping.items()
            }

        if not isinstance(estimator.ordinal, Mapping | None):
            raise TypeError("ordinal must map each column to its levels, lowest first")
        ordinal = spelled("ordinal", estimator.ordinal or {})
        for name, levels in ordinal.items():
            if len({key_of(level, exact) for level in levels} - {""}) < max(len(levels), 1):
                raise ValueError(
                    f"the ordinal levels of {name!r} must be distinct and not blank: "
                    f"{quote(levels)}"
                )
        nominal = frozenset(resolve(column, "nominal") for column in _listed(estimator.nominal))
        numeric = frozenset(resolve(column, "numeric") for column in _listed(estimator.numeric))
        if twice := nominal & numeric | (nominal | numeric) & set(ordinal):
            raise ValueError(f"columns declared as more than one kind: {quote(sorted(twice))}")
        if not isinstance(missing, Mapping):
            missing = dict.fromkeys(names, words) if (words := _listed(missing)) else {}
        return cls(ordinal, nominal, numeric, spelled("missing_values", missing), exact)

    def reading(self, name: str, kind: pa.DataType) -> storage.Reading:
        """Say how the training pass reads a column."""
        missing = self.missing.get(name, ())
        declared = name in self.ordinal or name in self.nominal
        if declared or storage.is_number(kind):
            return storage.Reading(name, declared, None, missing)
        kind = storage.value_type(kind)
        if (
            storage.is_text(kind)
            or kind == pa.null()
            or (kind == pa.bool_() and name not in self.numeric)
        ):
            return storage.Reading(name, True, None, missing)
        return storage.Reading(name, False, storage.unit_of(kind), missing)


_UNDECLARED = FeatureOptions(), FeatureOptions(exact=True)
