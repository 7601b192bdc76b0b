"""Which Arrow types the kernels read as they are, and what each of the others becomes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from fastcmb.columns.arrays import decoded, value_type
from fastcmb.columns.spec import DURATION, TIMESTAMP, ColumnSpec
from fastcmb.columns.spelling import spell
from fastcmb.kernels import codes, numbers, spellings, stored
from fastcmb.kernels.stored import STORED_TYPES

HOLDS = {None: "numbers", TIMESTAMP: "dates or timestamps", DURATION: "times or durations"}

_UNTYPED = b"fastcmb.separator"
_DECIMAL = b"fastcmb.decimal"
# Types go by their ids, which are far quicker to compare.
_NUMBERS = {pa.type_for_alias(name).id: code for code, name in enumerate(STORED_TYPES)}
_TEXTS = {
    pa.string().id: stored.STRING,
    pa.large_string().id: stored.LARGE_STRING,
    pa.string_view().id: stored.STRING_VIEW,
}
_BINARIES = {kind.id for kind in (pa.binary(), pa.large_binary(), pa.binary_view(), pa.binary(1))}
_OTHERS = {pa.null().id: stored.NULL, pa.bool_().id: stored.BOOL}
_MICROSECONDS = {"s": 1e6, "ms": 1e3, "us": 1.0, "ns": 1.0}
_EXACT_DIGITS = 15  # a decimal this short is one exact division away from its float


def untyped_field(name: str, separator: str) -> pa.Field:
    """Make the field of a column that is text only because its file has no types."""
    return pa.field(name, pa.string(), metadata={_UNTYPED: separator})


def separator_of(field: pa.Field) -> str | None:
    """Return the separator of an `untyped_field`'s file, which may be blank; else None."""
    separator = (field.metadata or {}).get(_UNTYPED)
    return None if separator is None else separator.decode()


def parsed_field(untyped: pa.Field, decimal: str) -> pa.Field:
    """Give an `untyped_field` its numbers, and the decimal mark, if any, that its text proved."""
    return pa.field(untyped.name, pa.float64(), metadata=untyped.metadata | {_DECIMAL: decimal})


def decimal_of(field: pa.Field) -> str | None:
    """Return the decimal mark of a `parsed_field`."""
    return (field.metadata or {}).get(_DECIMAL, b"").decode() or None


def is_text(kind: pa.DataType) -> bool:
    """Say whether the values are text."""
    found = value_type(kind).id
    return found in _TEXTS or found in _BINARIES


def text_columns(specs: Sequence[ColumnSpec], schema: pa.Schema) -> list[int]:
    """List the columns that should hold numbers or times, and hold text."""
    kinds = enumerate(zip(specs, schema.types, strict=True))
    return [j for j, (spec, kind) in kinds if spec.categories is None and is_text(kind)]


def unit_of(kind: pa.DataType) -> str | None:
    """Say whether the values are points in time, lengths of time, or neither."""
    kind = value_type(kind)
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return TIMESTAMP
    return DURATION if pa.types.is_duration(kind) or pa.types.is_time(kind) else None


def check_flat(name: str, kind: pa.DataType) -> None:
    """Refuse a column whose cells are not single values."""
    if pa.types.is_nested(value_type(kind)) or pa.types.is_interval(value_type(kind)):
        raise TypeError(f"column {name!r} has the nested type {kind}: flatten it or leave it out")


def record_fields(spec: ColumnSpec, kind: pa.DataType) -> dict[str, Any] | None:
    """Return the fields of a column's `COLUMN` record, or None if `convert` must come first.

    ``entries`` is how a dictionary's entries are stored.
    """
    found = kind.id
    if found not in _NUMBERS and found not in _TEXTS:
        check_flat(spec.name, kind)
    if spec.categories is not None:
        if found in _TEXTS:
            return {"read": spellings.read_texts.address, "stored": _TEXTS[found]}
        if found in _OTHERS:
            return {"read": codes.read_booleans.address, "stored": _OTHERS[found]}
        if pa.types.is_dictionary(kind) and kind.value_type.id in _TEXTS:
            own = _fixed_width(_NUMBERS[kind.index_type.id], kind.index_type, codes.read_dictionary)
            return own | {"has_dictionary": 1, "entries": _TEXTS[kind.value_type.id]}
        is_integer = pa.types.is_integer(kind)
        return _fixed_width(_NUMBERS[found], kind, codes.read_integers) if is_integer else None
    step = numbers.open_scaled if spec.missing and spec.sentinels else numbers.open_values
    if found in _NUMBERS and not spec.unit:
        return _fixed_width(_NUMBERS[found], kind, step)
    if kind == pa.null() or (kind == pa.bool_() and not spec.unit):
        return {"read": step.address, "stored": _OTHERS[found]}
    if is_text(kind) or value_type(kind) != kind:
        return None
    if unit_of(kind) != spec.unit:
        expected = HOLDS[spec.unit]
        raise TypeError(f"column {spec.name!r} has the type {kind}, but should hold {expected}")
    if pa.types.is_decimal(kind) and 0 <= kind.scale <= kind.precision <= _EXACT_DIGITS:
        scale = {"divisor": 10**kind.scale}
    elif pa.types.is_date(kind):
        scale = {"multiplier": 86_400e6 if kind == pa.date32() else 1e3}
    elif spec.unit:
        scale = {"multiplier": _MICROSECONDS[kind.unit], "nanoseconds": kind.unit == "ns"}
    else:
        return None
    integer = STORED_TYPES.index(f"int{8 * min(kind.byte_width, 8)}")
    return _fixed_width(integer, kind, numbers.open_scaled) | scale


def _fixed_width(code: int, kind: pa.DataType, step: Any) -> dict[str, Any]:
    stride = kind.byte_width
    return {"read": step.address, "stored": code, "stride": stride, "width": min(stride, 8)}


def convert(spec: ColumnSpec, column: pa.Array | pa.ChunkedArray) -> pa.ChunkedArray:
    """Take a column a step nearer to a type that the kernels read. Text is not parsed here."""
    if not len(column):
        return pa.chunked_array([], pa.null())
    if (plain := decoded(column)) is not column:
        return pa.chunked_array(plain)
    chunks = pa.chunked_array(column).chunks
    if len(chunks) != 1 and not pa.types.is_dictionary(column.type):
        chunks = [pa.concat_arrays(chunks)]
    # Every chunk must take the same route, or they would come out as different types.
    sparse = sum(len(getattr(chunk, "dictionary", ())) for chunk in chunks) > len(column)
    return pa.chunked_array([_convert(spec, chunk, sparse) for chunk in chunks])


def _convert(spec: ColumnSpec, array: pa.Array, sparse: bool) -> pa.Array:
    kind = array.type
    is_coded = spec.categories is not None
    if pa.types.is_dictionary(kind):
        if is_coded and not sparse and kind.value_type != pa.null():
            entries = as_text(spec, array.dictionary)
            return pa.DictionaryArray.from_arrays(array.indices, entries, safe=False)
        entries = as_text(spec, array.dictionary) if is_text(kind) else array.dictionary
        return entries.take(array.indices)
    if kind == pa.float16():
        return array.cast(pa.float32())
    if not is_coded:
        return _convert_decimal(array)
    if is_text(kind):
        return as_text(spec, array)
    if pa.types.is_floating(kind):
        values = array.to_numpy(zero_copy_only=False)
        gaps = np.isnan(values)
        if ((values == np.rint(values)) & (np.abs(values) < 2**63) | gaps).all():
            return pa.array(np.where(gaps, 0, values).astype(np.int64), mask=gaps)
    return array.dictionary_encode()


def as_text(spec: ColumnSpec, values: pa.Array) -> pa.Array:
    """Spell any values as plain or large strings."""
    kind = values.type
    if kind == pa.float32() and not spec.legacy:  # 0.1, not 0.10000000149011612
        return pa.array(map(spell, values.to_numpy(zero_copy_only=False)), pa.large_string())
    if is_text(kind) or pa.types.is_integer(kind):
        try:
            return values if kind == pa.string() else values.cast(pa.large_string())
        except pa.ArrowInvalid as error:
            raise ValueError(f"column {spec.name!r}: {error}") from None
    if pa.types.is_timestamp(kind):
        values = values.cast(pa.timestamp("us"), safe=False)
    return pa.array(map(spell, values.to_pylist()), pa.large_string())


def _convert_decimal(array: pa.Array) -> pa.Array:
    if 0 <= array.type.scale <= _EXACT_DIGITS:
        try:
            return array.cast(pa.decimal128(_EXACT_DIGITS, array.type.scale))
        except pa.ArrowInvalid:
            pass  # some value is longer than that
    return array.cast(pa.string()).cast(pa.float64())  # Arrow's direct cast can be an ulp off


def as_unit(values: np.ndarray, unit: str | None) -> pa.Array:
    """Give numbers, as the kernels see them, the Arrow type of their unit; NaN is missing."""
    if unit is None:
        return pa.array(values)
    ticks = pa.array(np.nan_to_num(values).astype(np.int64), mask=np.isnan(values))
    return ticks.view(pa.timestamp("us") if unit == TIMESTAMP else pa.duration("us"))
