"""Which Arrow types the kernels read as they are, and what each of the others becomes."""

import functools
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fastcmb.columns.spelling import key_of, number_in, spell
from fastcmb.kernels import cursor
from fastcmb.kernels.lanes import STORED_TYPES

TIMESTAMP, DURATION = "timestamp", "duration"
#: The metadata of a field that is text only because its file has no types.
UNTYPED = {b"fastcmb": b"untyped"}

# Types go by their ids, which are far quicker to compare.
_NUMBERS = {pa.type_for_alias(name).id: code for code, name in enumerate(STORED_TYPES)}
_TEXTS = {
    pa.string().id: cursor.STRING,
    pa.large_string().id: cursor.LARGE_STRING,
    pa.string_view().id: cursor.STRING_VIEW,
}
_BINARIES = {kind.id for kind in (pa.binary(), pa.large_binary(), pa.binary_view(), pa.binary(1))}
_OTHERS = {pa.null().id: cursor.NULL, pa.bool_().id: cursor.BOOL}
_MICROSECONDS = {"s": 1e6, "ms": 1e3, "us": 1.0, "ns": 1.0}
_EXACT_DIGITS = 15  # a decimal this short is one exact division away from its float
_HOLDS = {None: "numbers", TIMESTAMP: "dates or timestamps", DURATION: "times or durations"}


class Reading(NamedTuple):
    """How to read a column: as categories, or as numbers (microseconds, if it has a unit)."""

    name: str
    categories: bool
    unit: str | None = None
    missing: tuple[str, ...] = ()

    @property
    def sentinels(self) -> list[float]:
        """The numbers that stand for missing."""
        if self.unit or not self.missing:
            return []
        numbers = (number_in(key_of(word)) for word in self.missing)
        return [number for number in numbers if number is not None]


def value_type(kind: pa.DataType) -> pa.DataType:
    """Return the type of the values, under any dictionary, run-end or extension encoding."""
    if isinstance(kind, (pa.DictionaryType, pa.RunEndEncodedType)):
        return value_type(kind.value_type)
    if isinstance(kind, pa.BaseExtensionType):
        return pa.bool_() if kind.extension_name == "arrow.bool8" else value_type(kind.storage_type)
    return kind


def is_number(kind: pa.DataType) -> bool:
    """Say whether a type is an integer or a float that the kernels read as it is."""
    return kind.id in _NUMBERS


def is_text(kind: pa.DataType) -> bool:
    """Say whether the values are text."""
    found = value_type(kind).id
    return found in _TEXTS or found in _BINARIES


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


def describe(reading: Reading, kind: pa.DataType) -> bytes:
    """Return a column's two `COLUMN` records, or nothing if `convert` must come first."""
    found = kind.id
    if found in _NUMBERS and not (reading.categories or reading.unit):
        return _records(_NUMBERS[found], kind.byte_width)
    if reading.categories and found in _TEXTS:
        return _records(_TEXTS[found])
    if reading.categories and isinstance(kind, pa.DictionaryType):
        codes, entries = kind.index_type, _TEXTS.get(kind.value_type.id)
        if entries:
            return _records(_NUMBERS[codes.id], codes.byte_width, entries)
    check_flat(reading.name, kind)
    if found in _OTHERS and (kind == pa.null() or reading.categories or not reading.unit):
        return _records(_OTHERS[found])
    if reading.categories:
        return _records(_NUMBERS[found], kind.byte_width) if pa.types.is_integer(kind) else b""
    if is_text(kind) or value_type(kind) != kind:
        return b""
    if unit_of(kind) != reading.unit:
        raise TypeError(
            f"column {reading.name!r} has the type {kind}, but should hold {_HOLDS[reading.unit]}"
        )
    integer = STORED_TYPES.index(f"int{8 * min(kind.byte_width, 8)}")
    if pa.types.is_decimal(kind) and 0 <= kind.scale <= kind.precision <= _EXACT_DIGITS:
        return _records(integer, kind.byte_width, divisor=10**kind.scale)
    if pa.types.is_date(kind):
        days = kind == pa.date32()
        return _records(integer, kind.byte_width, multiplier=86_400e6 if days else 1e3)
    if reading.unit:
        scale = _MICROSECONDS[kind.unit]
        return _records(integer, kind.byte_width, multiplier=scale, nanoseconds=kind.unit == "ns")
    return b""


@functools.cache
def _records(stored: int, stride: int = 0, entries: int = 0, **scales: float) -> bytes:
    records = np.zeros(2, cursor.COLUMN)
    fields = {"width": min(stride, 8), "stride": stride, "has_dictionary": entries > 0}
    for name, value in {**fields, "multiplier": 1, "divisor": 1, **scales}.items():
        records[name][0] = value
    records["stored"] = stored, entries
    return records.tobytes()


def convert(reading: Reading, column: pa.Array | pa.ChunkedArray) -> pa.ChunkedArray:
    """Take a column a step nearer to a type that the kernels read."""
    if not len(column):
        return pa.chunked_array([], pa.null())
    chunks = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
    if len(chunks) != 1 and value_type(column.type) == column.type:
        chunks = [pa.concat_arrays(chunks)]
    # Every chunk must take the same route, or they would come out as different types.
    sparse = sum(len(getattr(chunk, "dictionary", ())) for chunk in chunks) > len(column)
    try:
        return pa.chunked_array([_convert(reading, chunk, sparse) for chunk in chunks])
    except (pa.ArrowInvalid, UnicodeDecodeError) as error:
        raise ValueError(f"column {reading.name!r}: {error}") from None


def _convert(reading: Reading, array: pa.Array, sparse: bool) -> pa.Array:
    import pyarrow.compute as pc  # slow to import, and the common types never come here

    kind = array.type
    if isinstance(kind, pa.BaseExtensionType):
        return array.storage.cast(pa.bool_()) if value_type(kind) == pa.bool_() else array.storage
    if pa.types.is_run_end_encoded(kind):
        return pc.run_end_decode(array)
    if pa.types.is_dictionary(kind):
        entries = array.dictionary
        if (
            sparse
            or value_type(kind) == pa.null()
            or (not reading.categories and not is_text(kind))
        ):
            return (entries.cast(pa.large_string()) if is_text(kind) else entries).take(
                array.indices
            )
        if reading.categories:
            return pa.DictionaryArray.from_arrays(array.indices, _spell_all(entries), safe=False)
        return _read_text(reading, entries.cast(pa.large_string()), array.indices)
    if kind == pa.float16():
        return array.cast(pa.float32())
    if is_text(kind):
        return _convert_text(reading, array.cast(pa.large_string()))
    if not reading.categories:
        return _convert_decimal(array)
    if pa.types.is_floating(kind):
        numbers = array.to_numpy(zero_copy_only=False)
        gaps = np.isnan(numbers)
        if ((numbers == np.rint(numbers)) & (np.abs(numbers) < 2**63) | gaps).all():
            return pa.array(np.where(gaps, 0, numbers).astype(np.int64), mask=gaps)
    return array.dictionary_encode()


def _spell_all(entries: pa.Array) -> pa.Array:
    if is_text(entries.type) or pa.types.is_integer(entries.type):
        return entries.cast(pa.large_string())
    if pa.types.is_timestamp(entries.type):
        entries = entries.cast(pa.timestamp("us"), safe=False)
    return pa.array([spell(value) for value in entries.to_pylist()], pa.large_string())


def _convert_decimal(array: pa.Array) -> pa.Array:
    if 0 <= array.type.scale <= _EXACT_DIGITS:
        try:
            return array.cast(pa.decimal128(_EXACT_DIGITS, array.type.scale))
        except pa.ArrowInvalid:
            pass  # some value is longer than that
    return array.cast(pa.string()).cast(pa.float64())  # Arrow's direct cast can be an ulp off


def _convert_text(reading: Reading, array: pa.Array) -> pa.Array:
    if reading.categories:
        return array
    if not reading.unit:
        try:
            return array.cast(pa.float64())
        except pa.ArrowInvalid:
            pass  # it holds blanks or words
    encoded = array.dictionary_encode()
    return _read_text(reading, encoded.dictionary, encoded.indices)


def _read_text(reading: Reading, spellings: pa.Array, indices: pa.Array) -> pa.Array:
    from fastcmb.columns import text

    values: Any = (
        text.times_in(spellings) if reading.unit == TIMESTAMP else text.numbers_in(spellings)
    )
    if reading.unit == DURATION:
        values[:] = np.nan
    words = np.flatnonzero(np.isnan(values))
    known = {"", "nan", *map(key_of, reading.missing)}
    new = [
        i
        for i, word in zip(words, spellings.take(words).to_pylist(), strict=True)
        if key_of(word or "") not in known
    ]
    if new and len(used := np.intersect1d(new, indices.drop_null().to_numpy())):
        raise ValueError(
            f"column {reading.name!r} should hold {_HOLDS[reading.unit]}, but holds "
            f"{spellings[int(used[0])].as_py()[:60]!r}. Correct it or, if it means "
            "missing, declare it as a missing value (--missing)"
        )
    return as_unit(values, reading.unit).take(indices)


def as_unit(values: np.ndarray, unit: str | None) -> pa.Array:
    """Give numbers, as the kernels see them, the Arrow type of their unit; NaN is missing."""
    if unit is None:
        return pa.array(values)
    ticks = pa.array(np.nan_to_num(values).astype(np.int64), mask=np.isnan(values))
    return ticks.view(pa.timestamp("us") if unit == TIMESTAMP else pa.duration("us"))
