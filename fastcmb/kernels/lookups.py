"""Load each lane of a vector from a place of its own: in registers if it can, else one by one."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.types import int64

from fastcmb.kernels.jit import Site, primitive
from fastcmb.kernels.lanes import LANES, SMALL_TABLE, VectorType, convert, read, shuffle, splat

#: The bytes from which `words_in` picks for each half of the lanes.
WINDOW = 128

_INT8 = ir.IntType(8)
_INT32 = ir.IntType(32)
_BYTES = _INT8.as_pointer()
_WORDS = VectorType(int64)
_SUFFIXES = {8: "qi", 32: "d", 64: "q"}


def cpu_has(site: Site, feature: str) -> bool:
    """Say whether the CPU that is compiled for has a feature."""
    return f"+{feature}" in site.context.codegen().magic_tuple()[2].split(",")


def _gather(builder: Any, entry_at: Callable[[Any], Any], indices: Any, kind: Any) -> Any:
    value = kind(None)
    for lane in map(_INT32, range(LANES)):
        entry = entry_at(builder.extract_element(indices, lane))
        value = builder.insert_element(value, read(builder, entry, kind.element), lane)
    return value


def permute(builder: Any, table: Any, indices: Any, size: int) -> Any:
    """Look up a register of indices. AVX-512's permute spans two registers, and AVX2's one."""
    kind = indices.type
    is_wide = kind.count * kind.element.width == 512
    if size > kind.count * (1 + is_wide):
        half = size // 2
        is_upper = builder.icmp_unsigned("!=", builder.and_(indices, kind(half)), kind(None))
        upper = permute(builder, builder.gep(table, [_INT32(half)]), indices, half)
        return builder.select(is_upper, upper, permute(builder, table, indices, half))
    operands = [read(builder, table, kind), indices]
    name = "llvm.x86.avx2.permd"
    if is_wide:
        operands.append(read(builder, builder.gep(table, [_INT32(kind.count)]), kind))
        name = f"llvm.x86.avx512.vpermi2var.{_SUFFIXES[kind.element.width]}.512"
    signature = ir.FunctionType(kind, [kind] * len(operands))
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), operands)


def in_parts(builder: Any, vector: Any, step: int, emit: Callable[[Any], Any]) -> Any:
    """Emit an operation for each ``step`` lanes of a vector, and join the results."""
    starts = range(0, vector.type.count, step)
    found = [emit(shuffle(builder, vector, vector, range(i, i + step))) for i in starts]
    while len(found) > 1:
        pairs = zip(found[::2], found[1::2], strict=True)
        found = [shuffle(builder, low, high, range(2 * low.type.count)) for low, high in pairs]
    return found[0]


def _in_registers(site: Site, table: Any, indices: Any, size: int) -> Any:
    """Look up indices that are as wide as the table's entries."""
    builder = site.builder
    kind = indices.type
    step = 512 // kind.element.width
    if not cpu_has(site, "avx512f"):
        step = 8
        table = builder.bitcast(table, _INT32.as_pointer())
        if kind.element.width == 64:  # entry i is the halves 2 * i and 2 * i + 1
            both = builder.add(builder.mul(indices, kind(2 + (2 << 32))), kind(1 << 32))
            indices = builder.bitcast(both, ir.VectorType(_INT32, 2 * LANES))
            size = 2 * size
    return in_parts(builder, indices, step, lambda part: permute(builder, table, part, size))


@primitive(lambda table, indices, _: VectorType(table.dtype)(table, indices, int64))
def lookup(site: Site, table: Any, indices: Any, size: Any) -> Any:
    """Load ``table[index]`` for each lane, from a table of ``size`` 32- or 64-bit entries.

    A smaller table than `SMALL_TABLE` must still be readable to that length.
    """
    builder = site.builder
    bits = site.signature.return_type.dtype.bitwidth
    limits = [16, 32, SMALL_TABLE]
    if not cpu_has(site, "avx512f"):
        limits = [256 // bits, 512 // bits] if cpu_has(site, "avx2") else []
    out = cgutils.alloca_once(builder, site.result)
    done = builder.append_basic_block()
    as_wide = VectorType(getattr(types, f"int{bits}"))
    widened = convert(site, indices, site.signature.args[1].dtype, as_wide)
    for limit in limits:
        with builder.if_then(builder.icmp_signed("<=", size, size.type(limit))):
            found = _in_registers(site, table, widened, limit)
            builder.store(builder.bitcast(found, site.result), out)
            builder.branch(done)
    builder.store(_gather(builder, lambda i: builder.gep(table, [i]), indices, site.result), out)
    builder.branch(done)
    builder.position_at_end(done)
    return builder.load(out)


@primitive(_WORDS(_WORDS))
def gather(site: Site, addresses: Any) -> Any:
    """Load the 64-bit word at each lane's address."""
    builder = site.builder
    return _gather(builder, lambda at: builder.inttoptr(at, _BYTES), addresses, site.result)


@primitive(types.boolean())
def has_windows(site: Site) -> Any:
    """Say whether the CPU permutes bytes, and so has `words_in`."""
    return site.result(cpu_has(site, "avx512vbmi"))


@primitive(_WORDS(int64, int64))
def windows_of(site: Site, first: Any, second: Any) -> Any:
    """Repeat one address in the first half of the lanes, and another in the second."""
    low, high = (splat(site, value, int64, _WORDS) for value in (first, second))
    return shuffle(site.builder, low, high, range(LANES // 2, LANES // 2 + LANES))


@primitive(_WORDS(int64, int64, _WORDS, _WORDS))
def words_in(site: Site, first: Any, second: Any, offsets: Any, lengths: Any) -> Any:
    """Pick each lane's word at an offset in its `WINDOW`, zeroing the bytes past its length."""
    if not cpu_has(site, "avx512vbmi"):
        return offsets
    builder = site.builder
    kind = ir.VectorType(_INT8, 64)
    steps = kind(list(range(8)) * 8)
    as_bytes = [builder.bitcast(own, ir.VectorType(_INT8, 8 * LANES)) for own in (offsets, lengths)]
    halves = []
    for half, window in enumerate((first, second)):
        lowest = [64 * half + at // 8 * 8 for at in range(64)]
        starts, room = (shuffle(builder, own, own, lowest) for own in as_bytes)
        table = builder.inttoptr(window, _BYTES)
        found = permute(builder, table, builder.add(starts, steps), WINDOW)
        halves.append(builder.select(builder.icmp_signed("<", steps, room), found, kind(None)))
    return builder.bitcast(shuffle(builder, halves[0], halves[1], range(8 * LANES)), site.result)
