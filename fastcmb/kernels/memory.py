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
from numba.types import int64

from fastcmb.kernels.jit import Site, inline, inner, primitive

Pointer: TypeAlias = Any
Record: TypeAlias = Any

_read_address = ctypes.c_void_p.from_address
_OBJECT_HEAD = object.__basicsize__
_HEADER = 16  # a growing buffer keeps its capacity in front of its first byte
_BYTES = ir.IntType(8).as_pointer()
_reallocate = types.ExternalFunction("PyMem_RawRealloc", int64(int64, int64))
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


@primitive(lambda _, dtype: types.CPointer(dtype.instance_type)(int64, dtype))
def pointer(site: Site, address: Any, dtype: Any) -> Any:
    """View an address as a pointer to ``dtype``."""
    return site.builder.inttoptr(address, site.result)


@primitive(lambda start, _: start(start, int64))
def offset_by(site: Site, start: Any, count: Any) -> Any:
    """Move a pointer on by ``count`` items."""
    return site.builder.gep(start, [count])


@primitive(lambda _, dtype, __: dtype.dtype(int64, dtype, int64))
def record(site: Site, address: Any, dtype: Any, index: Any) -> Any:
    """View item ``index`` of the array of records at an address."""
    offset = site.builder.mul(index, index.type(site.signature.return_type.size))
    return site.builder.inttoptr(site.builder.add(address, offset), site.result)


@primitive(lambda _, dtype: dtype.instance_type(int64, dtype))
def peek(site: Site, address: Any, dtype: Any) -> Any:
    """Load one value from an address that need not be aligned."""
    return site.builder.load(site.builder.inttoptr(address, site.result.as_pointer()), align=1)


@primitive(lambda size: int64(size), prefer_literal=True)
def stack_bytes(site: Site, size: Any) -> Any:
    """Return the address of a constant number of bytes that last until the function returns."""
    room = cgutils.alloca_once(site.builder, ir.IntType(8), site.signature.args[0].literal_value)
    room.align = 64
    return site.builder.ptrtoint(room, site.result)


@primitive(int64(int64, int64))
def smaller(site: Site, a: Any, b: Any) -> Any:
    """Return the smaller of two integers; ``min`` takes far longer to compile."""
    return site.builder.select(site.builder.icmp_signed("<", a, b), a, b)


@primitive(int64(int64, int64, int64))
def multiply_add(site: Site, a: Any, b: Any, c: Any) -> Any:
    """Return ``a * b + c`` modulo 2**64; Numba's operators promise LLVM never to overflow."""
    return site.builder.add(site.builder.mul(a, b), c)


@primitive(types.void(int64, int64, int64))
def copy_bytes(site: Site, target: Any, source: Any, size: Any) -> None:
    """Copy between buffers that do not overlap."""
    ends = [site.builder.inttoptr(address, _BYTES) for address in (target, source)]
    cgutils.raw_memcpy(site.builder, *ends, size, 1)


@primitive(types.void(int64, types.uint8, int64))
def fill_bytes(site: Site, target: Any, value: Any, size: Any) -> None:
    """Set ``size`` bytes to one value."""
    cgutils.memset(site.builder, site.builder.inttoptr(target, _BYTES), size, value)


@primitive(types.void(int64))
def prefetch(site: Site, address: Any) -> None:
    """Hint that an address will be read soon. Any address is safe: this is not a load."""
    int32 = ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [_BYTES, int32, int32, int32])
    hint = cgutils.get_or_insert_function(site.builder.module, kind, "llvm.prefetch.p0")
    site.builder.call(hint, [site.builder.inttoptr(address, _BYTES), int32(0), int32(2), int32(1)])


@primitive(types.int32(int64, int64, int64))
def call(site: Site, function: Any, first: Any, second: Any) -> Any:
    """Call the C function ``int (*)(void *, void *)`` at an address."""
    kind = ir.FunctionType(site.result, [first.type, second.type])
    return site.builder.call(site.builder.inttoptr(function, kind.as_pointer()), [first, second])


@inline
def copy_into(row: np.ndarray, first: int, source: int, count: int) -> None:
    """Copy items from an address to a contiguous row, from a position on."""
    if first + count > len(row):
        raise IndexError("the output is too short")
    copy_bytes(row.ctypes.data + first * row.itemsize, source, count * row.itemsize)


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
