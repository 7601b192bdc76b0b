"""Turn one column of any library into Arrow."""

import datetime
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa

from fastcmb.columns.spelling import spell
from fastcmb.kernels.memory import address_of, copy_out

_PROBED = 512
_SCALARS = (str, bytes, Real, Decimal, np.bool_, datetime.date, datetime.time, datetime.timedelta)


def to_arrow(values: Any, name: str) -> pa.Array | pa.ChunkedArray:
    """Convert a column, without a copy where its memory already suits Arrow."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if hasattr(values, "iloc"):
        values = values.values if isinstance(values.dtype, np.dtype) else values.array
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
        if (
            dtype.kind == "O"
            and type(values) is np.ndarray
            and (shared := _shared_strings(values, name)) is not None
        ):
            return shared
    elif hasattr(values, "codes"):  # a pandas categorical
        entries = values.categories
        is_ranges = entries.dtype.name.startswith(("interval", "period"))  # as from pandas.cut
        return coded(
            values.codes,
            pa.chunked_array(
                to_arrow((entries.astype(str) if is_ranges else entries).values, name)
            ).combine_chunks(),
        )
    elif hasattr(values, "to_timestamp"):
        values = values.to_timestamp()
    elif hasattr(values, "__arrow_array__"):
        return values.__arrow_array__()
    elif hasattr(values, "__arrow_c_stream__"):
        return pa.chunked_array(values)
    elif hasattr(values, "to_dense"):
        values = values.to_dense()
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError, OverflowError):
        return pa.array([_spell_object(value, name) for value in values], pa.large_string())


def _spell_object(value: Any, name: str) -> str:
    """Spell a value of a column that mixes types; the rules for text then give it its kind."""
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return ""
    if not isinstance(value, _SCALARS):
        raise TypeError(
            f"column {name!r} holds a {type(value).__name__}: "
            "each argument must be a string, a number, a Boolean or a date"
        )
    return spell(value)


def coded(codes: np.ndarray, entries: pa.Array) -> pa.DictionaryArray:
    """Make a dictionary array from codes that are in range, or negative for missing."""
    valid = (
        pa.py_buffer(np.packbits(codes >= 0, bitorder="little"))
        if len(codes) and codes.min() < 0
        else None
    )
    indices = pa.Array.from_buffers(
        pa.from_numpy_dtype(codes.dtype),
        len(codes),
        [valid, pa.py_buffer(np.ascontiguousarray(codes))],
    )
    return pa.DictionaryArray.from_arrays(indices, entries, safe=False)


def _shared_strings(values: np.ndarray, name: str) -> pa.Array | None:
    """Code text by the identity of its objects, which readers such as pandas' share among rows."""
    if len(values) < 4 * _PROBED or len(set(map(id, values[:_PROBED].tolist()))) > _PROBED // 2:
        return None
    values = np.ascontiguousarray(values)
    found = pa.array(copy_out(address_of(values), len(values), np.intp)).dictionary_encode()
    codes, rows = found.indices.to_numpy(), np.empty(len(found.dictionary), np.int32)
    rows[codes] = np.arange(len(codes), dtype=np.int32)
    distinct = to_arrow(values[rows].tolist(), name)
    if distinct.type != pa.string():
        return None
    entries = distinct.dictionary_encode()  # equal strings may be different objects
    return coded(entries.indices.fill_null(-1).to_numpy().take(codes), entries.dictionary)
