"""Device memory by address, so that one compiled kernel serves every schema.

The simulator runs kernels as Python over host memory; only this module tells it from a GPU.
"""

from typing import Any

import numpy as np
from numba import cuda

from fastcmb.kernels import stored
from fastcmb.kernels.memory import layout

SIMULATED = bool(cuda.config.ENABLE_CUDASIM)
THREADS = 8 if SIMULATED else 256

#: A column on the device. With ``size``, a value ``v`` is a code: entry ``v - base`` of ``size``,
#: which the int32 table at ``lookup``, if there is one, translates.
SOURCE = layout("address stored stride lookup size base")

device_function = cuda.jit(device=True)


def address_on_device(array: Any) -> int:
    """Return the address of a device array."""
    return int(array._ary.ctypes.data if SIMULATED else array.__cuda_array_interface__["data"][0])


def _accessors(name: str) -> tuple[Any, Any]:
    """Return the functions that load and store one type in global memory."""
    if SIMULATED:
        cell = np.ctypeslib.as_ctypes_type(np.dtype(name))

        def store_cell(address: int, value: Any) -> None:
            cell.from_address(int(address)).value = value

        return lambda address: cell.from_address(int(address)).value, store_cell
    from numba.cuda import types
    from numba.cuda.extending import intrinsic

    kind = getattr(types, name)

    def at(context: Any, builder: Any, address: Any) -> Any:
        return builder.inttoptr(address, context.get_value_type(kind).as_pointer(addrspace=1))

    @intrinsic
    def load(typing: Any, address: Any) -> Any:
        def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
            return builder.load(at(context, builder, args[0]))

        return kind(types.int64), build

    @intrinsic
    def store(typing: Any, address: Any, value: Any) -> Any:
        def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
            builder.store(args[1], at(context, builder, args[0]))
            return context.get_dummy_value()

        return types.void(types.int64, kind), build

    return load, store


_i8, _i16, load_int32, _i64, _u8, _u16, _u32, _u64, _f32, load_float = (
    _accessors(name)[0] for name in stored.STORED_TYPES
)
store_float = _accessors("float64")[1]


@device_function
def number_at(code: int, address: int) -> float:
    """Load a value of the type ``STORED_TYPES[code]`` as float64, the common types first."""
    if code == stored.FLOAT64:
        return load_float(address)
    if code == stored.INT32:
        return np.float64(load_int32(address))
    if code == stored.INT64:
        return np.float64(_i64(address))
    if code == stored.FLOAT32:
        return np.float64(_f32(address))
    if code == stored.INT8:
        return np.float64(_i8(address))
    if code == stored.UINT8:
        return np.float64(_u8(address))
    if code == stored.INT16:
        return np.float64(_i16(address))
    if code == stored.UINT16:
        return np.float64(_u16(address))
    return np.float64(_u32(address)) if code == stored.UINT32 else np.float64(_u64(address))


@device_function
def value_of(source: Any, row: int) -> float:
    """Load one row of a `SOURCE`."""
    return number_at(source["stored"], source["address"] + row * source["stride"])


@device_function
def code_of(source: Any, value: float, missing: int) -> Any:
    """Translate a `SOURCE`'s value; one that is no entry is ``missing``."""
    entry = value - source["base"]
    if not 0 <= entry < source["size"] or entry != np.int64(entry):
        return missing
    index = np.int64(entry)
    return load_int32(source["lookup"] + 4 * index) if source["lookup"] else index


@device_function
def without_sentinels(value: float, numbers: Any, column: Any) -> float:
    """Return NaN for a number that a column's record says stands for missing."""
    for i in range(column["sentinels"], column["sentinels"] + column["n_sentinels"]):
        if value == numbers[i]:
            return np.nan
    return value
