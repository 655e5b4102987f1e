"""Teaches numba `lanes`, as LLVM vectors. Left to itself, it vectorises only long, plain loops."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.extending import lower_builtin, lower_cast, models, register_model, type_callable

from workbench.backends import lanes

ANY = types.Any
FLAGS = ("contract",)  # no reordering, which would undo the pairing of sums
WIDEST_FIRST = types.float64, types.float32, types.boolean


class Vector(types.Type):
    """A number converts to it by filling every lane, so the two mix freely."""

    def __init__(self, element: Any, width: int) -> None:
        self.element, self.width = element, width
        super().__init__(f"{element}x{width}")

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, types.Number | Vector) else None

    def unify(self, context: Any, other: Any) -> Any:
        return _common(self, other)


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.element).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.width))


def _common(*operands: Any) -> Vector | None:
    """If some operand is a vector, the one that holds them all."""
    if not (widths := [operand.width for operand in operands if isinstance(operand, Vector)]):
        return None
    elements = {getattr(operand, "element", operand) for operand in operands}
    return Vector(next(kind for kind in WIDEST_FIRST if kind in elements), widths[0])


def _like(operand: Any, element: Any) -> Any:
    return Vector(element, operand.width) if isinstance(operand, Vector) else element


@lower_cast(types.Number, Vector)
def _fill(context: Any, builder: Any, number: Any, vector: Vector, value: Any) -> Any:
    empty = context.get_value_type(vector)(None)
    value = context.cast(builder, value, number, vector.element)
    first = builder.insert_element(empty, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), vector.width)(None))


@lower_cast(Vector, Vector)
def _change_precision(context: Any, builder: Any, _: Vector, vector: Vector, value: Any) -> Any:
    convert = builder.fpext if vector.element == types.float64 else builder.fptrunc
    return convert(value, context.get_value_type(vector))


def _unary(operand: Any) -> Any:
    return operand(operand) if isinstance(operand, Vector) else None


def _binary(left: Any, right: Any) -> Any:
    vector = _common(left, right)
    return vector and vector(vector, vector)


def _comparison(left: Any, right: Any) -> Any:
    vector = _common(left, right)
    return vector and _like(vector, types.boolean)(vector, vector)


def _choice(condition: Any, if_so: Any, if_not: Any) -> Any:
    kind = _like(condition, types.float64)
    return kind(condition, kind, kind)


def _narrowed(operand: Any) -> Any:
    kind = _like(operand, types.float32)
    return kind(kind)


def _instruction(name: str, *leading: str) -> Callable[..., Any]:
    return lambda builder, *values: getattr(builder, name)(*leading, *values, flags=FLAGS)


def _invert(builder: Any, value: Any) -> Any:
    return builder.fdiv(value.type(1.0), value, flags=FLAGS)


def _power_of_two(builder: Any, whole: Any) -> Any:
    """Adding 2^52 leaves a whole number in the last bits, from where it moves to the exponent."""
    bits = ir.VectorType(ir.IntType(64), whole.type.count)
    biased = builder.bitcast(builder.fadd(whole, whole.type(2.0**52 + 1023)), bits)
    return builder.bitcast(builder.shl(biased, bits(52)), whole.type)


def _intrinsic(name: str, reduces: bool = False) -> Callable[..., Any]:
    def emit(builder: Any, value: Any) -> Any:
        if not isinstance(value.type, ir.VectorType):  # a number is its own reduction
            return value
        element = value.type.element
        signature = ir.FunctionType(element if reduces else value.type, [value.type])
        full_name = f"llvm.{name}.v{value.type.count}{element.intrinsic_name}"
        function = cgutils.get_or_insert_function(builder.module, signature, full_name)
        return builder.call(function, [value])

    return emit


def _define(function: Any, typer: Callable[..., Any], emit: Any, *kinds: Any) -> None:
    """`typer` gives the signature for some argument types, and `emit` the instructions."""
    type_callable(function)(lambda context: typer)
    lower_builtin(function, *kinds)(lambda context, builder, _, values: emit(builder, *values))


# What numba already knows for numbers.
for _name, _llvm in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _function in getattr(operator, _name), getattr(operator, f"i{_name}"):
        _define(_function, _binary, _instruction(_llvm), Vector, Vector)
for _function, _symbol in {operator.lt: "<", operator.gt: ">", operator.ne: "!="}.items():
    _define(_function, _comparison, _instruction("fcmp_ordered", _symbol), Vector, Vector)
_define(operator.neg, _unary, _instruction("fneg"), Vector)
_define(abs, _unary, _intrinsic("fabs"), Vector)
_define(np.sqrt, _unary, _intrinsic("sqrt"), Vector)
_define(np.rint, _unary, _intrinsic("rint"), Vector)
_define(lanes.power_of_two, _unary, _power_of_two, Vector)

# What is new for numbers too.
_define(lanes.choose, _choice, ir.IRBuilder.select, ANY, ANY, ANY)
_define(lanes.anywhere, lambda a: types.boolean(a), _intrinsic("vector.reduce.or", True), ANY)
_define(lanes.largest, lambda a: types.float64(a), _intrinsic("vector.reduce.fmax", True), ANY)
_define(lanes.reciprocal, lambda a: a(a), _invert, ANY)
_define(lanes.single, _narrowed, lambda builder, value: value, ANY)


@type_callable(lanes.by_lane)
def _type_by_lane(context: Any) -> Callable[[Any], Any]:
    def typer(array: Any) -> Any:
        if array.ndim == 1:
            return array
        return types.Array(
            Vector(array.dtype, lanes.WIDTH * (array.ndim - 1)), 1, "C", aligned=False
        )

    return typer


@lower_builtin(lanes.by_lane, types.Array)
def _by_lane(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """A view that does not own its memory: the kernel's caller holds the array."""
    source = context.make_array(signature.args[0])(context, builder, values[0])
    view = context.make_array(signature.return_type)(context, builder)
    length, stride = (builder.extract_value(sizes, 0) for sizes in (source.shape, source.strides))
    data = builder.bitcast(source.data, view.data.type)
    context.populate_array(
        view, data=data, shape=[length], strides=[stride], itemsize=stride, meminfo=None
    )
    return view._getvalue()
