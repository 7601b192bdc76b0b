"""Load each lane of a vector from a place of its own: in registers if it can, else one by one."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from fastcmb.kernels.lanes import LANES, SMALL_TABLE, VectorType, convert, read, shuffle, splat

#: The bytes from which `words_in` picks for each half of the lanes.
WINDOW = 128

_INT8 = ir.IntType(8)
_INT32 = ir.IntType(32)
_WORDS = VectorType(types.int64)
_SUFFIXES = {8: "qi", 32: "d", 64: "q"}


def _has(context: Any, feature: str) -> bool:
    return f"+{feature}" in context.codegen().magic_tuple()[2].split(",")


def _gather(builder: Any, entry_at: Callable[[Any], Any], indices: Any, kind: Any) -> Any:
    value = kind(None)
    for lane in map(_INT32, range(LANES)):
        entry = entry_at(builder.extract_element(indices, lane))
        value = builder.insert_element(value, read(builder, entry, kind.element), lane)
    return value


def _is_in_lower(builder: Any, indices: Any, half: int) -> Any:
    kind = indices.type
    return builder.icmp_unsigned("==", builder.and_(indices, kind([half] * kind.count)), kind(None))


def _permute(builder: Any, table: Any, indices: Any, bits: int, size: int) -> Any:
    """Look up one register of indices with AVX-512, whose permute spans two registers."""
    kind = indices.type
    name = f"llvm.x86.avx512.vpermi2var.{_SUFFIXES[bits]}.512"
    permute = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(kind, [kind] * 3), name
    )
    if size <= 2 * kind.count:
        low, high = (read(builder, builder.gep(table, [_INT32(i)]), kind) for i in (0, kind.count))
        return builder.call(permute, [low, indices, high])
    half = size // 2
    return builder.select(
        _is_in_lower(builder, indices, half),
        _permute(builder, table, indices, bits, half),
        _permute(builder, builder.gep(table, [_INT32(half)]), indices, bits, half),
    )


def _permute_avx2(builder: Any, table: Any, indices: Any, size: int) -> Any:
    """Look up eight 32-bit indices with AVX2, whose permute spans one register."""
    kind = indices.type
    if size == kind.count:
        permute = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(kind, [kind] * 2), "llvm.x86.avx2.permd"
        )
        return builder.call(permute, [read(builder, table, kind), indices])
    half = size // 2
    return builder.select(
        _is_in_lower(builder, indices, half),
        _permute_avx2(builder, table, indices, half),
        _permute_avx2(builder, builder.gep(table, [_INT32(half)]), indices, half),
    )


def _in_registers(context: Any, builder: Any, table: Any, indices: Any, size: int) -> Any:
    """Look up indices that are as wide as the table's entries."""
    kind = indices.type
    bits = indices.type.element.width
    if wide := _has(context, "avx512f"):
        step = 512 // bits
    else:
        step = 8
        table = builder.bitcast(table, _INT32.as_pointer())
        if bits == 64:  # entry i is the halves 2 * i and 2 * i + 1
            both = builder.mul(indices, kind([2 + (2 << 32)] * LANES))
            both = builder.add(both, kind([1 << 32] * LANES))
            indices = builder.bitcast(both, ir.VectorType(_INT32, 2 * LANES))
            size = 2 * size
    parts = [
        shuffle(builder, indices, indices, range(i, i + step))
        for i in range(0, indices.type.count, step)
    ]
    found = [
        _permute(builder, table, part, bits, size)
        if wide
        else _permute_avx2(builder, table, part, size)
        for part in parts
    ]
    while len(found) > 1:
        found = [
            shuffle(builder, low, high, range(2 * low.type.count))
            for low, high in zip(found[::2], found[1::2], strict=True)
        ]
    return found[0]


@intrinsic
def lookup(typing: Any, table: Any, indices: Any, size: Any) -> Any:
    """Load ``table[index]`` for each lane, from a table of ``size`` 32- or 64-bit entries.

    A smaller table than `SMALL_TABLE` must still be readable to that length.
    """
    result = VectorType(table.dtype)
    bits = table.dtype.bitwidth

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = context.get_value_type(result)
        limits = [16, 32, SMALL_TABLE]
        if not _has(context, "avx512f"):
            limits = [256 // bits, 512 // bits] if _has(context, "avx2") else []
        out = cgutils.alloca_once(builder, kind)
        done = builder.append_basic_block()
        wide = convert(
            context, builder, args[1], indices.dtype, VectorType(getattr(types, f"int{bits}"))
        )
        for limit in limits:
            with builder.if_then(builder.icmp_signed("<=", args[2], args[2].type(limit))):
                found = _in_registers(context, builder, args[0], wide, limit)
                builder.store(builder.bitcast(found, kind), out)
                builder.branch(done)
        builder.store(_gather(builder, lambda i: builder.gep(args[0], [i]), args[1], kind), out)
        builder.branch(done)
        builder.position_at_end(done)
        return builder.load(out)

    return result(table, indices, types.int64), build


@intrinsic
def gather(typing: Any, addresses: Any) -> Any:
    """Load the 64-bit word at each lane's address."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def entry_at(address: Any) -> Any:
            return builder.inttoptr(address, _INT8.as_pointer())

        return _gather(builder, entry_at, args[0], args[0].type)

    return _WORDS(addresses), build


@intrinsic
def has_windows(typing: Any) -> Any:
    """Say whether the CPU permutes bytes, and so has `words_in`."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.get_constant(types.boolean, _has(context, "avx512vbmi"))

    return types.boolean(), build


@intrinsic
def windows_of(typing: Any, first: Any, second: Any) -> Any:
    """Repeat one address in the first half of the lanes, and another in the second."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        both = [splat(context, builder, value, types.int64, _WORDS) for value in args]
        return shuffle(builder, both[0], both[1], range(LANES // 2, LANES // 2 + LANES))

    return _WORDS(types.int64, types.int64), build


@intrinsic
def words_in(typing: Any, first: Any, second: Any, offsets: Any, lengths: Any) -> Any:
    """Pick each lane's word at an offset in its `WINDOW`, zeroing the bytes past its length."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if not _has(context, "avx512vbmi"):
            return args[2]
        kind = ir.VectorType(_INT8, 64)
        halves = []
        steps = kind(list(range(8)) * 8)
        for half, window in enumerate(args[:2]):
            starts, room = (
                shuffle(builder, lows, lows, [64 * half + at // 8 * 8 for at in range(64)])
                for lows in (builder.bitcast(v, ir.VectorType(_INT8, 8 * LANES)) for v in args[2:])
            )
            table = builder.inttoptr(window, _INT8.as_pointer())
            found = _permute(builder, table, builder.add(starts, steps), 8, WINDOW)
            inside = builder.icmp_signed("<", steps, room)
            halves.append(builder.select(inside, found, kind(None)))
        return builder.bitcast(
            shuffle(builder, halves[0], halves[1], range(8 * LANES)), args[2].type
        )

    return _WORDS(types.int64, types.int64, offsets, lengths), build
