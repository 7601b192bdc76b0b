"""Vectors of bytes, and their lookup in a small table without leaving the registers.

They need AVX2: ask `chunk_size` before anything that uses them is compiled.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.types import int64

from fastcmb.kernels.jit import Site, kernel, primitive
from fastcmb.kernels.lanes import VectorType, loader, read, shuffle, splat
from fastcmb.kernels.lookups import WINDOW, cpu_has, in_parts, permute

#: Several registers' worth, which spreads the cost of reading what to do with them.
BYTE_LANES = 128
#: The most entries of a table; each must be readable to this length.
BYTE_TABLE = WINDOW

_SHUFFLED = 16
_BYTES = VectorType(types.int8, BYTE_LANES)
_REGISTER = ir.VectorType(ir.IntType(8), 32)

load_bytes = loader(BYTE_LANES)
load_byte_pairs = loader(BYTE_LANES // 2)


@primitive(int64())
def chunk_bytes(site: Site) -> Any:
    """Give the entries that one `pick` can reach; 0 if the CPU has no such instruction."""
    sizes = {"avx512vbmi": BYTE_TABLE, "avx2": _SHUFFLED}
    return site.result(next((size for name, size in sizes.items() if cpu_has(site, name)), 0))


@kernel
def chunk_size() -> int:
    """Return `chunk_bytes` for the CPU that kernels are compiled for."""
    return chunk_bytes()


@primitive(_BYTES(int64))
def bytes_of(site: Site, value: Any) -> Any:
    """Repeat an integer's lowest byte in every lane."""
    return splat(site, value, int64, _BYTES)


@primitive(VectorType(types.uint16, BYTE_LANES // 2)(_BYTES))
def as_pairs(site: Site, vector: Any) -> Any:
    """View each two lanes as one number, whose low byte is the first."""
    return site.builder.bitcast(vector, site.result)


@primitive(_BYTES(int64, _BYTES))
def pick(site: Site, chunk: Any, indices: Any) -> Any:
    """Load from the chunk at an address, by each index modulo its size.

    Where a table takes several chunks, a negative index gives zero.
    """
    builder = site.builder
    start = builder.inttoptr(chunk, _REGISTER.element.as_pointer())
    if cpu_has(site, "avx512vbmi"):
        return in_parts(builder, indices, 64, lambda own: permute(builder, start, own, BYTE_TABLE))
    kind = ir.FunctionType(_REGISTER, [_REGISTER] * 2)
    emit = cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.avx2.pshuf.b")
    entries = read(builder, start, ir.VectorType(_REGISTER.element, _SHUFFLED))
    twice = shuffle(builder, entries, entries, range(_REGISTER.count))
    return in_parts(builder, indices, _REGISTER.count, lambda own: builder.call(emit, [twice, own]))
