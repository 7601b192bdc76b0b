"""Turn one column of any library into Arrow."""

import contextlib
import ctypes
import datetime
import json
import uuid
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa

from fastcmb.columns.spelling import spell_cell

#: The types of Polars that Arrow lacks.
_WIDE_INTEGERS = ("Int128", "UInt128")
_PROBED = 512
_STARTS = pa.timestamp("us")
_MEANINGS = {"arrow.bool8": pa.bool_(), "arrow.uuid": pa.string(), "pandas.period": _STARTS}
_MIXED = (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError, OverflowError)
_SCALARS = (str, bytes, Real, Decimal, np.bool_, datetime.date, datetime.time, datetime.timedelta)


def to_arrow(values: Any, name: str) -> pa.Array | pa.ChunkedArray:
    """Convert a column, without a copy where its memory already suits Arrow."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if hasattr(values, "iloc"):
        values = values.to_numpy() if isinstance(values.dtype, np.dtype) else values.array
    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, np.dtype):
        values = np.asanyarray(values)  # pandas wraps its times
        if dtype.kind == "c":
            raise ValueError(f"Complex data not supported: column {name!r}")
        if not dtype.isnative or dtype.char == "g":
            values = values.astype(float if dtype.char == "g" else dtype.newbyteorder("="))
        if dtype.kind in "mM" and np.datetime_data(dtype)[0] in ("Y", "M", "W", "D", "h", "m"):
            values = values.astype(f"{dtype.char}8[s]")  # Arrow has no coarser unit
        if dtype.kind in "biuf":
            return pa.array(values)
        is_objects = dtype.kind == "O" and type(values) is np.ndarray
        if is_objects and (shared := _shared_strings(values, name)) is not None:
            return shared
    elif hasattr(values, "codes"):  # a pandas categorical
        entries = values.categories
        is_ranges = entries.dtype.name.startswith("interval")  # as from pandas.cut
        entries = to_arrow((entries.astype(str) if is_ranges else entries).values, name)
        return coded(values.codes, pa.chunked_array(entries).combine_chunks())
    elif hasattr(values, "to_timestamp"):
        values = values.to_timestamp()
    elif hasattr(values, "__arrow_array__"):
        return values.__arrow_array__()
    elif hasattr(values, "__arrow_c_stream__"):
        return pa.chunked_array(_narrowed(values) if str(dtype) in _WIDE_INTEGERS else values)
    elif hasattr(values, "to_dense"):
        values = values.to_dense()
    with contextlib.suppress(*_MIXED):
        array = pa.array(values, from_pandas=True)
        is_cut = array.type == pa.date32() and any(isinstance(v, datetime.datetime) for v in values)
        if not is_cut:  # after a first date, Arrow drops the times of day
            return array
    return pa.array([_spell_object(value, name) for value in values], pa.large_string())


def _narrowed(series: Any) -> Any:
    """Store Polars' 128-bit integers in 64 bits or, if they do not fit, as text."""
    narrow = series.cast(int, strict=False)
    return narrow if narrow.null_count() == series.null_count() else series.cast(str)


def value_type(kind: pa.DataType) -> pa.DataType:
    """Return the type of the values, under any dictionary, run-end or extension encoding."""
    if isinstance(kind, (pa.DictionaryType, pa.RunEndEncodedType)):
        return value_type(kind.value_type)
    if isinstance(kind, pa.BaseExtensionType):
        return _MEANINGS.get(kind.extension_name) or value_type(kind.storage_type)
    return kind


def decoded(column: Any) -> Any:
    """Undo run-end and extension encodings; any other array or chunked array stays as it is."""
    kind = column.type
    if not isinstance(kind, (pa.RunEndEncodedType, pa.BaseExtensionType)):
        return column
    if isinstance(column, pa.ChunkedArray):
        chunks = list(map(decoded, column.chunks))
        return pa.chunked_array(chunks, None if chunks else value_type(kind))
    if isinstance(kind, pa.RunEndEncodedType):
        rows = np.arange(column.offset, column.offset + len(column))
        runs = np.searchsorted(column.run_ends.to_numpy(), rows, "right")
        values = decoded(column.values)
        values = values.cast(pa.large_string()) if values.type == pa.string_view() else values
        return values.take(runs)
    if kind.extension_name == "arrow.uuid":
        cells = column.storage.to_pylist()
        return pa.array([cell and str(uuid.UUID(bytes=cell)) for cell in cells], pa.string())
    if kind.extension_name == "pandas.period":
        return period_starts(column.storage, kind.__arrow_ext_serialize__())
    return column.storage.cast(pa.bool_()) if value_type(kind) == pa.bool_() else column.storage


def period_starts(ordinals: pa.Array, about: bytes) -> pa.Array:
    """Return when each of pandas' periods starts, given the metadata of their type."""
    import pandas as pd  # which wrote them

    numbers = ordinals.fill_null(np.iinfo(np.int64).min).to_numpy()
    periods = pd.PeriodIndex.from_ordinals(numbers, freq=json.loads(about)["freq"])
    return pa.array(periods.to_timestamp()).cast(_STARTS, safe=False)


def _spell_object(value: Any, name: str) -> str:
    """Spell a value of a column that mixes types; the rules for text then give it its kind."""
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return ""
    if not isinstance(value, _SCALARS):
        raise TypeError(
            f"column {name!r} holds a {type(value).__name__}: "
            "each argument must be a string, a number, a Boolean or a date"
        )
    return spell_cell(value)


def coded(codes: np.ndarray, entries: pa.Array) -> pa.DictionaryArray:
    """Make a dictionary array from codes that are in range, or negative for missing."""
    has_gaps = len(codes) and codes.min() < 0
    valid = pa.py_buffer(np.packbits(codes >= 0, bitorder="little")) if has_gaps else None
    buffers = [valid, pa.py_buffer(np.ascontiguousarray(codes))]
    indices = pa.Array.from_buffers(pa.from_numpy_dtype(codes.dtype), len(codes), buffers)
    return pa.DictionaryArray.from_arrays(indices, entries, safe=False)


def _shared_strings(values: np.ndarray, name: str) -> pa.Array | None:
    """Code text by the identity of its objects, which readers such as pandas' share among rows."""
    if len(values) < 4 * _PROBED or len(set(map(id, values[:_PROBED].tolist()))) > _PROBED // 2:
        return None
    values = np.ascontiguousarray(values)
    identities = (ctypes.c_ssize_t * len(values)).from_address(values.ctypes.data)
    found = pa.array(np.frombuffer(memoryview(identities), np.intp)).dictionary_encode()
    codes = found.indices.to_numpy()
    rows = np.empty(len(found.dictionary), np.int32)
    rows[codes] = np.arange(len(codes), dtype=np.int32)
    distinct = to_arrow(values[rows].tolist(), name)
    if distinct.type != pa.string():
        return None
    entries = distinct.dictionary_encode()  # equal strings may be different objects
    return coded(entries.indices.fill_null(-1).to_numpy().take(codes), entries.dictionary)
