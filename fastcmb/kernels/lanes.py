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
from numba.extending import lower_builtin, models, register_model, type_callable
from numba.types import int64

from fastcmb.kernels.jit import Site, primitive
from fastcmb.kernels.stored import STORED_TYPES

LANES = 16
#: Tables up to this size are looked up in registers; each must be readable to this length.
SMALL_TABLE = 64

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


def splat(site: Site, value: Any, source: Any, target: VectorType) -> Any:
    """Emit a scalar in every lane; a vector stays as it is."""
    if isinstance(source, VectorType):
        return value
    context, builder, _ = site
    value = context.cast(builder, value, source, target.dtype)
    first = builder.insert_element(context.get_value_type(target)(None), value, _INT32(0))
    return shuffle(builder, first, first, [0] * target.count)


def read(builder: Any, address: Any, kind: Any) -> Any:
    """Emit a load that need not be aligned."""
    return builder.load(builder.bitcast(address, kind.as_pointer()), align=1)


def convert(site: Site, value: Any, source: Any, target: VectorType) -> Any:
    """Emit the conversion of lanes of the type ``source``."""
    builder = site.builder
    kind = site.context.get_value_type(target)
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
            is_mixed = isinstance(right, VectorType) and right != left
            if is_mixed or not isinstance(left, VectorType):
                return None
            return VectorType(types.boolean, left.count) if compares else left

        return typer

    @lower_builtin(function, VectorType, types.Any)
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = signature.args[0]
        right = splat(Site(context, builder, signature), args[1], signature.args[1], kind)
        is_float = isinstance(kind.dtype, types.Float)
        if not compares:
            return getattr(builder, floating if is_float else integer)(args[0], right)
        if is_float:
            compare = builder.fcmp_unordered if integer == "!=" else builder.fcmp_ordered
        else:
            compare = builder.icmp_signed if kind.dtype.signed else builder.icmp_unsigned
        return compare(integer, args[0], right)


for _operator in (
    (operator.add, "add", "fadd"),
    (operator.iadd, "add", "fadd"),
    (operator.sub, "sub", "fsub"),
    (operator.mul, "mul", "fmul"),
    (operator.truediv, "sdiv", "fdiv"),
    (operator.and_, "and_", "and_"),
    (operator.or_, "or_", "or_"),
    (operator.xor, "xor", "xor"),
    (operator.rshift, "lshr", "lshr"),  # fills with zeros
    (operator.gt, ">"),
    (operator.lt, "<"),
    (operator.eq, "=="),
    (operator.ne, "!="),
):
    _define(*_operator)


@primitive(lambda value, dtype: VectorType(dtype.instance_type)(value, dtype))
def broadcast(site: Site, value: Any, dtype: Any) -> Any:
    """Repeat a scalar in every lane."""
    return splat(site, value, site.signature.args[0], site.signature.return_type)


def _item(site: Site, row: Any, index: Any, count: int) -> Any:
    """Emit the address of an item behind a pointer, or in a row whose bounds can be checked."""
    context, builder, signature = site
    kind = signature.args[0]
    if isinstance(kind, types.Array):
        if kind.ndim != 1 or kind.layout != "C":
            raise TypeError("vectors are loaded from, and stored to, contiguous rows")
        array = context.make_array(kind)(context, builder, row)
        if context.enable_boundscheck:
            for end in (index, builder.add(index, index.type(count - 1))):
                cgutils.do_boundscheck(context, builder, end, array.nitems)
        row = array.data
    return builder.gep(row, [index])


def loader(count: int) -> Any:
    """Make the function that loads ``source[index:index + count]``."""

    @primitive(lambda source, _: VectorType(source.dtype, count)(source, int64))
    def load(site: Site, source: Any, index: Any) -> Any:
        return read(site.builder, _item(site, source, index, count), site.result)

    return load


load = loader(LANES)


@primitive(lambda *kinds: VectorType(kinds[-1].instance_type)(int64, int64, int64, kinds[-1]))
def load_as(site: Site, stored: Any, address: Any, index: Any, dtype: Any) -> Any:
    """Load lanes of the type ``STORED_TYPES[stored]``, known only at run time, as ``dtype``."""
    context, builder, signature = site
    out = cgutils.alloca_once(builder, site.result, zfill=True)
    done = builder.append_basic_block()
    switch = builder.switch(stored, done)
    for code, name in enumerate(STORED_TYPES):
        source = getattr(types, name)
        case = builder.append_basic_block()
        switch.add_case(code, case)
        builder.position_at_end(case)
        kind = context.get_value_type(VectorType(source))
        first = builder.gep(builder.inttoptr(address, kind.element.as_pointer()), [index])
        builder.store(convert(site, read(builder, first, kind), source, signature.return_type), out)
        builder.branch(done)
    builder.position_at_end(done)
    return builder.load(out)


@primitive(VectorType(types.boolean)(int64, int64))
def load_bits(site: Site, bitmap: Any, index: Any) -> Any:
    """Load a mask from the bitmap at an address; ``index`` is a multiple of `LANES`."""
    builder = site.builder
    address = builder.add(bitmap, builder.lshr(index, index.type(3)))
    bits = builder.load(builder.inttoptr(address, ir.IntType(LANES).as_pointer()), align=1)
    return builder.bitcast(bits, site.result)


@primitive(lambda target, _, vector: types.void(target, int64, vector))
def store(site: Site, target: Any, index: Any, vector: Any) -> None:
    """Store a vector from ``target[index]`` on, converted to the pointer's type."""
    row, _, lanes = site.signature.args
    value = convert(site, vector, lanes.dtype, VectorType(row.dtype, lanes.count))
    first = _item(site, target, index, lanes.count)
    site.builder.store(value, site.builder.bitcast(first, value.type.as_pointer()), align=1)


@primitive(lambda mask, a, b: (a if isinstance(a, VectorType) else b)(mask, a, b))
def where(site: Site, mask: Any, chosen: Any, other: Any) -> Any:
    """Choose lane by lane; one of the two choices may be a scalar."""
    chosen = splat(site, chosen, site.signature.args[1], site.signature.return_type)
    other = splat(site, other, site.signature.args[2], site.signature.return_type)
    return site.builder.select(mask, chosen, other)


@primitive(lambda mask: int64(mask))
def count(site: Site, mask: Any) -> Any:
    """Count the true lanes of a mask."""
    bits = site.builder.bitcast(mask, ir.IntType(mask.type.count))
    return site.builder.ctpop(site.builder.zext(bits, site.result))


@primitive(VectorType(int64)())
def lane_numbers(site: Site) -> Any:
    """Give each lane its number, from 0."""
    return site.result(list(range(LANES)))


@primitive(lambda vector, dtype: VectorType(dtype.instance_type)(vector, dtype))
def as_type(site: Site, vector: Any, dtype: Any) -> Any:
    """Convert each lane."""
    return convert(site, vector, site.signature.args[0].dtype, site.signature.return_type)


@primitive(types.UniTuple(VectorType(int64), 2)(int64))
def load_pairs(site: Site, address: Any) -> Any:
    """Load a pair of 64-bit integers for each lane; return the firsts and the seconds."""
    context, builder, signature = site
    kind = ir.VectorType(address.type, 2 * LANES)
    both = builder.load(builder.inttoptr(address, kind.as_pointer()), align=1)
    parts = [shuffle(builder, both, both, range(i, 2 * LANES, 2)) for i in (0, 1)]
    return context.make_tuple(builder, signature.return_type, parts)


def _reduction(combine: Any) -> Any:
    @primitive(lambda vector: types.float64(vector))
    def reduce(site: Site, vector: Any) -> Any:
        builder = site.builder
        while (half := vector.type.count // 2) > 0:
            low = shuffle(builder, vector, vector, range(half))
            vector = combine(builder, low, shuffle(builder, vector, vector, range(half, 2 * half)))
        return builder.extract_element(vector, _INT32(0))

    return reduce


total = _reduction(lambda ir_, a, b: ir_.fadd(a, b))
lowest = _reduction(lambda ir_, a, b: ir_.select(ir_.fcmp_ordered("<", a, b), a, b))
highest = _reduction(lambda ir_, a, b: ir_.select(ir_.fcmp_ordered(">", a, b), a, b))
