"""Raw memory for kernels: typed pointers, records at an address, and buffers that grow.

Arrow's buffers are read by address, so that one compiled signature serves every schema.
"""

import ctypes
import weakref
from collections.abc import Sequence
from typing import Any, NoReturn, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from fastcmb.kernels.jit import inner

Pointer: TypeAlias = Any
Record: TypeAlias = Any

_read_address = ctypes.c_void_p.from_address
_OBJECT_HEAD = object.__basicsize__
_HEADER = 16  # a growing buffer keeps its capacity in front of its first byte
_BYTES = ir.IntType(8).as_pointer()
_reallocate = types.ExternalFunction("PyMem_RawRealloc", types.int64(types.int64, types.int64))
_free = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(("PyMem_RawFree", ctypes.pythonapi))


def layout(integers: str, floats: str = "") -> np.dtype[Any]:
    """Define a record of 64-bit fields from their names."""
    fields = [(name, "i8") for name in integers.split()] + [(name, "f8") for name in floats.split()]
    return np.dtype(fields, align=True)


def filled(dtype: np.dtype[Any], **fields: Any) -> np.ndarray:
    """Make an array of records from a value, or a list of them, for each field; the rest are 0."""
    sizes = (len(values) for values in fields.values() if isinstance(values, list | np.ndarray))
    records = np.zeros(next(sizes, 1), dtype)
    for name, values in fields.items():
        records[name] = values
    return records


def read_only(array: np.ndarray) -> np.ndarray:
    """View an array as Arrow's are, so that a kernel is not compiled again for the difference."""
    view = array.view()
    view.flags.writeable = False
    return view


def address_of(array: np.ndarray) -> int:
    """Return the address of an array's first element; the caller keeps the array alive."""
    if not isinstance(array, np.ndarray):
        raise TypeError(f"expected an array, not {type(array).__name__}")
    return _read_address(id(array) + _OBJECT_HEAD).value or 0  # ``array.ctypes.data``, but quick


def aligned_zeros(size: int) -> np.ndarray:
    """Allocate ``size`` zero bytes that start on a cache line."""
    raw = np.zeros(size + 64, np.uint8)
    return raw[-address_of(raw) % 64 :][:size]


@intrinsic
def pointer(typing: Any, address: Any, dtype: Any) -> Any:
    """View an address as a pointer to ``dtype``."""
    result = types.CPointer(dtype.instance_type)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.inttoptr(args[0], context.get_value_type(result))

    return result(types.int64, dtype), build


@intrinsic
def offset_by(typing: Any, start: Any, count: Any) -> Any:
    """Move a pointer on by ``count`` items."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.gep(args[0], [args[1]])

    return start(start, types.int64), build


@intrinsic
def record(typing: Any, address: Any, dtype: Any, index: Any) -> Any:
    """View item ``index`` of the array of records at an address."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        offset = builder.mul(args[2], args[2].type(dtype.dtype.size))
        return builder.inttoptr(builder.add(args[0], offset), context.get_value_type(dtype.dtype))

    return dtype.dtype(types.int64, dtype, types.int64), build


@intrinsic
def peek(typing: Any, address: Any, dtype: Any) -> Any:
    """Load one value from an address that need not be aligned."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        target = context.get_value_type(signature.return_type).as_pointer()
        return builder.load(builder.inttoptr(args[0], target), align=1)

    return dtype.instance_type(types.int64, dtype), build


@intrinsic(prefer_literal=True)
def stack_bytes(typing: Any, size: Any) -> Any:
    """Return the address of a constant number of bytes that last until the function returns."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        room = cgutils.alloca_once(builder, ir.IntType(8), size.literal_value)
        room.align = 64
        return builder.ptrtoint(room, ir.IntType(64))

    return types.int64(size), build


@intrinsic
def smaller(typing: Any, a: Any, b: Any) -> Any:
    """Return the smaller of two integers; ``min`` takes far longer to compile."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.icmp_signed("<", *args), *args)

    return types.int64(types.int64, types.int64), build


@intrinsic
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """Return ``a * b + c`` modulo 2**64; Numba's operators promise LLVM never to overflow."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.add(builder.mul(args[0], args[1]), args[2])

    return types.int64(types.int64, types.int64, types.int64), build


@intrinsic
def copy_bytes(typing: Any, target: Any, source: Any, size: Any) -> Any:
    """Copy between buffers that do not overlap."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        ends = [builder.inttoptr(address, _BYTES) for address in args[:2]]
        cgutils.raw_memcpy(builder, *ends, args[2], 1)

    return types.void(types.int64, types.int64, types.int64), build


@intrinsic
def fill_bytes(typing: Any, target: Any, value: Any, size: Any) -> Any:
    """Set ``size`` bytes to one value."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        cgutils.memset(builder, builder.inttoptr(args[0], _BYTES), args[2], args[1])

    return types.void(types.int64, types.uint8, types.int64), build


@intrinsic
def prefetch(typing: Any, address: Any) -> Any:
    """Hint that an address will be read soon. Any address is safe: this is not a load."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        int32 = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [_BYTES, int32, int32, int32])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [builder.inttoptr(args[0], _BYTES), int32(0), int32(2), int32(1)])

    return types.void(types.int64), build


@intrinsic
def call(typing: Any, function: Any, first: Any, second: Any) -> Any:
    """Call the C function ``int (*)(void *, void *)`` at an address."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(ir.IntType(32), [args[1].type, args[2].type])
        return builder.call(builder.inttoptr(args[0], kind.as_pointer()), args[1:])

    return types.int32(types.int64, types.int64, types.int64), build


@inner
def reserve(address: int, size: int) -> int:
    """Grow a buffer (0 for none yet) to ``size`` bytes or more; the new bytes are zero."""
    capacity = peek(address - _HEADER, np.int64) if address else 0
    if address and size <= capacity:
        return address
    size = size if size > 2 * capacity else 2 * capacity
    start = _reallocate(address - _HEADER if address else 0, size + _HEADER)
    if not start:
        raise MemoryError
    pointer(start, np.int64)[0] = size
    fill_bytes(start + _HEADER + capacity, 0, size - capacity)
    return start + _HEADER


class Owned:
    """Zeroed records whose fields named in ``buffers`` are for `reserve`, and are freed with it."""

    def __init__(self, count: int, dtype: np.dtype[Any], buffers: Sequence[str]) -> None:
        self.records = np.zeros(count, dtype)
        self.address = address_of(self.records)
        weakref.finalize(self, _free_buffers, self.records, buffers).atexit = False

    def __reduce__(self) -> NoReturn:
        raise TypeError("kernel memory cannot be copied or pickled")


def _free_buffers(records: np.ndarray, buffers: Sequence[str]) -> None:
    for name in buffers:
        for start in filter(None, records[name].tolist()):
            _free(start - _HEADER)
