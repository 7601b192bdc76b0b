"""Turn one column of any library into Arrow."""

import datetime
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa

from fastcmb.columns.spelling import spell

_SCALARS = (str, bytes, Real, Decimal, np.bool_, datetime.date, datetime.time, datetime.timedelta)


def to_arrow(values: Any, name: str) -> pa.Array | pa.ChunkedArray:
    """Convert a column, without a copy where its memory already suits Arrow."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, np.dtype):
        values = values if isinstance(values, np.ndarray) else values.values
        if dtype.kind == "c":
            raise ValueError(f"Complex data not supported: column {name!r}")
        if not dtype.isnative or dtype.char == "g":
            values = values.astype(float if dtype.char == "g" else dtype.newbyteorder("="))
        if dtype.kind in "mM" and np.datetime_data(dtype)[0] in ("Y", "M", "W", "D", "h", "m"):
            values = values.astype(f"{dtype.char}8[s]")  # Arrow has no coarser unit
        if dtype.kind in "biuf":
            return pa.array(values)
    elif hasattr(values, "__arrow_c_stream__") and not hasattr(values, "iloc"):
        return pa.chunked_array(values)
    elif str(dtype).startswith("period"):
        values = values.dt.to_timestamp()
    elif str(getattr(dtype, "categories", np.empty(0)).dtype).startswith(("interval", "period")):
        values = getattr(values, "cat", values).rename_categories(str)  # as from pandas.cut
    elif hasattr(values, "sparse"):
        values = np.asarray(values)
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
