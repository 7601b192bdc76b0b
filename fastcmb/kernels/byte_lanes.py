"""Vectors of bytes, and their lookup in a small table without leaving the registers.

They need AVX2: ask `has_byte_lanes` before anything that uses them is compiled.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.types import int64

from fastcmb.kernels.jit import Site, inline, kernel, primitive
from fastcmb.kernels.lanes import Vector, VectorType, loader, shuffle, splat
from fastcmb.kernels.lookups import WINDOW, cpu_has, has_windows, in_parts, permute
from fastcmb.kernels.memory import pointer

#: Several registers' worth, which spreads the cost of reading what to do with them.
BYTE_LANES = 128
#: The most entries of a table; each must be readable to this length.
BYTE_TABLE = WINDOW

_CHUNK = 16
_BYTES = VectorType(types.int8, BYTE_LANES)
_REGISTER = ir.VectorType(ir.IntType(8), 32)

load_bytes = loader(BYTE_LANES)
load_byte_pairs = loader(BYTE_LANES // 2)
_load_chunk = loader(_CHUNK)


@primitive(types.boolean())
def _has_avx2(site: Site) -> Any:
    return site.result(cpu_has(site, "avx2"))


@kernel
def has_byte_lanes() -> bool:
    """Say whether the CPU that kernels are compiled for can look bytes up."""
    return _has_avx2()


@primitive(_BYTES(int64))
def bytes_of(site: Site, value: Any) -> Any:
    """Repeat an integer's lowest byte in every lane."""
    return splat(site, value, int64, _BYTES)


@primitive(VectorType(types.uint16, BYTE_LANES // 2)(_BYTES))
def as_pairs(site: Site, vector: Any) -> Any:
    """View each two lanes as one number, whose low byte is the first."""
    return site.builder.bitcast(vector, site.result)


@primitive(_BYTES(VectorType(types.int8, _CHUNK), _BYTES))
def _shuffle(site: Site, chunk: Any, indices: Any) -> Any:
    """Pick by each index's low four bits; a negative index gives zero."""
    builder = site.builder
    kind = ir.FunctionType(_REGISTER, [_REGISTER] * 2)
    pick = cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.avx2.pshuf.b")
    twice = shuffle(builder, chunk, chunk, range(_REGISTER.count))
    return in_parts(builder, indices, _REGISTER.count, lambda own: builder.call(pick, [twice, own]))


@primitive(_BYTES(int64, _BYTES))
def _permute_bytes(site: Site, table: Any, indices: Any) -> Any:
    if not cpu_has(site, "avx512vbmi"):
        return indices
    builder = site.builder
    start = builder.inttoptr(table, _REGISTER.element.as_pointer())
    return in_parts(builder, indices, 64, lambda own: permute(builder, start, own, BYTE_TABLE))


@inline
def lookup_bytes(table: int, indices: Vector, size: int) -> Vector:
    """Load each lane's entry from the ``size`` bytes at an address."""
    if has_windows():
        return _permute_bytes(table, indices)
    entries = pointer(table, np.int8)
    found = _shuffle(_load_chunk(entries, 0), indices)
    at = _CHUNK
    while at < size:  # the lanes that reach a chunk swap the one before it for this
        indices = indices - _CHUNK
        change = _load_chunk(entries, at) ^ _load_chunk(entries, at - _CHUNK)
        found = found ^ _shuffle(change, indices)
        at += _CHUNK
    return found
