"""A short vector type for Numba, lowered to LLVM's portable vector instructions.

LLVM's own vectoriser gives up on bitmaps, table lookups and prefetches, and is slow to compile.
With these, a loop steps through `LANES` rows at a time on any CPU. The left operand of an
operator is a vector; the right one is a vector or a scalar.
"""

import operator
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16
#: Tables up to this size are looked up in registers; each must be readable to this length.
SMALL_TABLE = 64
#: The types that `load_as` reads, by their position.
STORED_TYPES = (
    "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float32", "float64"
)  # fmt: skip

Vector: TypeAlias = Any
_INT32 = ir.IntType(32)


class VectorType(types.Type):
    """The Numba type of a vector."""

    def __init__(self, dtype: Any, count: int = LANES) -> None:
        self.dtype = dtype
        self.count = count
        super().__init__(f"Vector({dtype}, {count})")


@register_model(VectorType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: VectorType) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.count))


def shuffle(builder: Any, left: Any, right: Any, lanes: Any) -> Any:
    """Emit the chosen lanes of two vectors."""
    return builder.shuffle_vector(left, right, ir.VectorType(_INT32, len(lanes))(list(lanes)))


def splat(context: Any, builder: Any, value: Any, source: Any, target: VectorType) -> Any:
    """Emit a scalar in every lane; a vector stays as it is."""
    if isinstance(source, VectorType):
        return value
    value = context.cast(builder, value, source, target.dtype)
    first = builder.insert_element(context.get_value_type(target)(None), value, _INT32(0))
    return shuffle(builder, first, first, [0] * target.count)


def read(builder: Any, address: Any, kind: Any) -> Any:
    """Emit a load that need not be aligned."""
    return builder.load(builder.bitcast(address, kind.as_pointer()), align=1)


def convert(context: Any, builder: Any, value: Any, source: Any, target: VectorType) -> Any:
    """Emit the conversion of lanes of the type ``source``."""
    kind = context.get_value_type(target)
    wider = target.dtype.bitwidth > source.bitwidth
    if kind == value.type:
        return value
    if isinstance(source, types.Float):
        if isinstance(target.dtype, types.Integer):
            return builder.fptosi(value, kind)
        return (builder.fpext if wider else builder.fptrunc)(value, kind)
    if isinstance(target.dtype, types.Float):
        return (builder.sitofp if source.signed else builder.uitofp)(value, kind)
    if not wider:
        return builder.trunc(value, kind)
    return (builder.sext if source.signed else builder.zext)(value, kind)


def _define(function: Any, integer: str, floating: str = "") -> None:
    compares = not floating

    @type_callable(function)
    def infer(context: Any) -> Any:
        def typer(left: Any, right: Any) -> Any:
            if not isinstance(left, VectorType) or (
                isinstance(right, VectorType) and right != left
            ):
                return None
            return VectorType(types.boolean, left.count) if compares else left

        return typer

    @lower_builtin(function, VectorType, types.Any)
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = signature.args[0]
        operands = args[0], splat(context, builder, args[1], signature.args[1], kind)
        is_float = isinstance(kind.dtype, types.Float)
        if not compares:
            return getattr(builder, floating if is_float else integer)(*operands)
        if is_float:
            compare = builder.fcmp_unordered if integer == "!=" else builder.fcmp_ordered
        else:
            compare = builder.icmp_signed if kind.dtype.signed else builder.icmp_unsigned
        return compare(integer, *operands)


for _operator in (
    (operator.add, "add", "fadd"),
    (operator.iadd, "add", "fadd"),
    (operator.sub, "sub", "fsub"),
    (operator.mul, "mul", "fmul"),
    (operator.truediv, "sdiv", "fdiv"),
    (operator.and_, "and_", "and_"),
    (operator.or_, "or_", "or_"),
    (operator.rshift, "lshr", "lshr"),  # fills with zeros
    (operator.gt, ">"),
    (operator.lt, "<"),
    (operator.eq, "=="),
    (operator.ne, "!="),
):
    _define(*_operator)


@intrinsic
def broadcast(typing: Any, value: Any, dtype: Any) -> Any:
    """Repeat a scalar in every lane."""
    result = VectorType(dtype.instance_type)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return splat(context, builder, args[0], value, result)

    return result(value, dtype), build


def _item(context: Any, builder: Any, kind: Any, value: Any, index: Any, count: int) -> Any:
    """Emit the address of an item behind a pointer, or in a row whose bounds can be checked."""
    if isinstance(kind, types.Array):
        if kind.ndim != 1 or kind.layout != "C":
            raise TypeError("vectors are loaded from, and stored to, contiguous rows")
        array = context.make_array(kind)(context, builder, value)
        if context.enable_boundscheck:
            for end in (index, builder.add(index, index.type(count - 1))):
                cgutils.do_boundscheck(context, builder, end, array.nitems)
        value = array.data
    return builder.gep(value, [index])


def loader(count: int) -> Any:
    """Make the function that loads ``source[index:index + count]``."""

    @intrinsic
    def load(typing: Any, source: Any, index: Any) -> Any:
        result = VectorType(source.dtype, count)

        def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            first = _item(context, builder, source, *args, count)
            return read(builder, first, context.get_value_type(result))

        return result(source, types.int64), build

    return load


load = loader(LANES)


@intrinsic
def load_as(typing: Any, stored: Any, address: Any, index: Any, dtype: Any) -> Any:
    """Load lanes of the type ``STORED_TYPES[stored]``, known only at run time, as ``dtype``."""
    result = VectorType(dtype.instance_type)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        out = cgutils.alloca_once(builder, context.get_value_type(result), zfill=True)
        done = builder.append_basic_block()
        switch = builder.switch(args[0], done)
        for code, name in enumerate(STORED_TYPES):
            source = getattr(types, name)
            case = builder.append_basic_block()
            switch.add_case(code, case)
            builder.position_at_end(case)
            kind = context.get_value_type(VectorType(source))
            first = builder.gep(builder.inttoptr(args[1], kind.element.as_pointer()), [args[2]])
            builder.store(
                convert(context, builder, read(builder, first, kind), source, result), out
            )
            builder.branch(done)
        builder.position_at_end(done)
        return builder.load(out)

    return result(types.int64, types.int64, types.int64, dtype), build


@intrinsic
def load_bits(typing: Any, bitmap: Any, index: Any) -> Any:
    """Load a mask from the bitmap at an address; ``index`` is a multiple of `LANES`."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = builder.add(args[0], builder.lshr(args[1], args[1].type(3)))
        bits = builder.load(builder.inttoptr(address, ir.IntType(LANES).as_pointer()), align=1)
        return builder.bitcast(bits, ir.VectorType(ir.IntType(1), LANES))

    return VectorType(types.boolean)(types.int64, types.int64), build


@intrinsic
def store(typing: Any, target: Any, index: Any, vector: Any) -> Any:
    """Store a vector from ``target[index]`` on, converted to the pointer's type."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = VectorType(target.dtype, vector.count)
        value = convert(context, builder, args[2], vector.dtype, kind)
        first = _item(context, builder, target, *args[:2], vector.count)
        builder.store(value, builder.bitcast(first, value.type.as_pointer()), align=1)

    return types.void(target, types.int64, vector), build


@intrinsic
def where(typing: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """Choose lane by lane; one of the two choices may be a scalar."""
    result = chosen if isinstance(chosen, VectorType) else other

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(
            args[0],
            splat(context, builder, args[1], chosen, result),
            splat(context, builder, args[2], other, result),
        )

    return result(mask, chosen, other), build


@intrinsic
def count(typing: Any, mask: Any) -> Any:
    """Count the true lanes of a mask."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(args[0], ir.IntType(mask.count))
        return builder.ctpop(builder.zext(bits, ir.IntType(64)))

    return types.int64(mask), build


@intrinsic
def lane_numbers(typing: Any) -> Any:
    """Give each lane its number, from 0."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.get_value_type(signature.return_type)(list(range(LANES)))

    return VectorType(types.int64)(), build


@intrinsic
def as_type(typing: Any, vector: Any, dtype: Any) -> Any:
    """Convert each lane."""
    result = VectorType(dtype.instance_type)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return convert(context, builder, args[0], vector.dtype, result)

    return result(vector, dtype), build


@intrinsic
def load_pairs(typing: Any, address: Any) -> Any:
    """Load a pair of 64-bit integers for each lane; return the firsts and the seconds."""
    result = types.UniTuple(VectorType(types.int64), 2)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.VectorType(args[0].type, 2 * LANES)
        both = builder.load(builder.inttoptr(args[0], kind.as_pointer()), align=1)
        parts = [shuffle(builder, both, both, range(i, 2 * LANES, 2)) for i in (0, 1)]
        return context.make_tuple(builder, result, parts)

    return result(types.int64), build


def _reduction(combine: Any) -> Any:
    @intrinsic
    def reduce(typing: Any, vector: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            value = args[0]
            while (half := value.type.count // 2) > 0:
                low = shuffle(builder, value, value, range(half))
                value = combine(builder, low, shuffle(builder, value, value, range(half, 2 * half)))
            return builder.extract_element(value, _INT32(0))

        return types.float64(vector), build

    return reduce


total = _reduction(lambda ir_, a, b: ir_.fadd(a, b))
lowest = _reduction(lambda ir_, a, b: ir_.select(ir_.fcmp_ordered("<", a, b), a, b))
highest = _reduction(lambda ir_, a, b: ir_.select(ir_.fcmp_ordered(">", a, b), a, b))
