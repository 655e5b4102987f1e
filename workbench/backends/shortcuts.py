"""Short LLVM code for what kernels do most: indexing, slicing and counting.

numba's own is several times as long, and comes to the same once LLVM has spent seconds on it. The
types are still numba's, and so is the code for every case that `shortcut` does not list.
"""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

from numba import types
from numba.core import cgutils

ZERO, ONE, LARGEST = map(cgutils.intp_t, (0, 1, types.intp.maxval))


def shortcut(function: Any, kinds: tuple[Any, ...]) -> Callable[..., Any] | None:
    """What writes the code of a call with arguments of these types."""
    match kinds:
        case types.Array(layout="C"), index if function is operator.getitem:
            is_basic = all(isinstance(k, types.Integer) or _is_run(k) for k in _by_axis(index))
            return _get if is_basic else None
        case types.Array(layout="C", ndim=ndim), index, _ if function is operator.setitem:
            is_entry = sum(isinstance(k, types.Integer) for k in _by_axis(index)) == ndim
            return _set if is_entry and len(_by_axis(index)) == ndim else None
        case (types.Array(),) if function is len:
            return _length
        case _, _ if function is slice:
            return _slice
        case _ if function is range:
            return _range
        case (types.RangeType(),) if function == "getiter":
            return _begin
        case (types.RangeIteratorType(),) if function == "iternext":
            return _advance
    return None


def _by_axis(index: Any) -> tuple[Any, ...]:
    return tuple(index) if isinstance(index, types.BaseTuple) else (index,)


def _is_run(index: Any) -> bool:
    return isinstance(index, types.SliceType) and not index.has_step


def _read(context: Any, builder: Any, kind: Any, record: Any, *names: str) -> list[Any]:
    return [context.data_model_manager[kind].get(builder, record, name) for name in names]


def _record(context: Any, builder: Any, kind: Any, **fields: Any) -> Any:
    model = context.data_model_manager[kind]
    record = model.get_value_type()(None)
    for name, value in fields.items():
        record = model.set(builder, record, value, name)
    return record


def _from_start(builder: Any, index: Any, length: Any) -> Any:
    return builder.select(builder.icmp_signed("<", index, ZERO), builder.add(index, length), index)


def _clip(builder: Any, value: Any, floor: Any, ceiling: Any) -> Any:
    value = builder.select(builder.icmp_signed("<", value, ceiling), value, ceiling)
    return builder.select(builder.icmp_signed(">", value, floor), value, floor)


def _locate(context: Any, builder: Any, signature: Any, values: Any) -> tuple[Any, dict[int, Any]]:
    """The address of the first entry that an index picks, and the length of each axis left."""
    array, index = signature.args[:2]
    data, shape = _read(context, builder, array, values[0], "data", "shape")
    kinds, lengths, offset = _by_axis(index), {}, ZERO
    indices = values[1:] if kinds == (index,) else cgutils.unpack_tuple(builder, values[1])
    for axis, length in enumerate(cgutils.unpack_tuple(builder, shape)):
        if axis >= len(kinds):
            start, lengths[axis] = ZERO, length
        elif _is_run(kinds[axis]):
            start, stop = _read(context, builder, kinds[axis], indices[axis], "start", "stop")
            start = _clip(builder, _from_start(builder, start, length), ZERO, length)
            stop = _clip(builder, _from_start(builder, stop, length), start, length)
            lengths[axis] = builder.sub(stop, start)
        else:
            start = context.cast(builder, indices[axis], kinds[axis], types.intp)
            start = _from_start(builder, start, length) if kinds[axis].signed else start
        offset = builder.add(builder.mul(offset, length), start) if axis else start
    return builder.gep(data, [offset]), lengths


def _get(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array, result = signature.args[0], signature.return_type
    data, lengths = _locate(context, builder, signature, values)
    if not lengths:
        return context.unpack_value(builder, result, data, align=None if array.aligned else 1)
    names = "meminfo", "parent", "itemsize", "strides"
    fields = dict(zip(names, _read(context, builder, array, values[0], *names), strict=True))
    if result.ndim < array.ndim:
        strides = [builder.extract_value(fields["strides"], axis) for axis in lengths]
        fields["strides"] = cgutils.pack_array(builder, strides)
    fields["shape"] = cgutils.pack_array(builder, list(lengths.values()))
    fields["nitems"] = reduce(builder.mul, lengths.values())
    view = _record(context, builder, result, data=data, **fields)
    if context.enable_nrt:
        context.nrt.incref(builder, result, view)
    return view


def _set(context: Any, builder: Any, signature: Any, values: Any) -> None:
    (array, _, kind), (data, _) = signature.args, _locate(context, builder, signature, values)
    value = context.cast(builder, values[2], kind, array.dtype)
    context.pack_value(builder, array.dtype, value, data, align=None if array.aligned else 1)


def _length(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    (shape,) = _read(context, builder, signature.args[0], values[0], "shape")
    return builder.extract_value(shape, 0)


def _slice(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    start = ZERO if signature.args[0] == types.none else values[0]
    stop = LARGEST if signature.args[1] == types.none else values[1]
    return _record(context, builder, signature.return_type, start=start, stop=stop, step=ONE)


def _range(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    number = values[0].type
    start, stop = values[:2] if len(values) > 1 else (number(0), values[0])
    step = values[2] if len(values) > 2 else number(1)
    return _record(context, builder, signature.return_type, start=start, stop=stop, step=step)


def _begin(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    start, stop, step = cgutils.unpack_tuple(builder, values[0], 3)
    place = cgutils.alloca_once_value(builder, start)
    return _record(context, builder, signature.return_type, iter=place, stop=stop, step=step)


def _advance(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """The next value of a range, and whether there is one. The step must not be zero."""
    (kind,) = signature.args
    place, stop, step = _read(context, builder, kind, values[0], "iter", "stop", "step")
    compare = builder.icmp_signed if kind.yield_type.signed else builder.icmp_unsigned
    value, rises = builder.load(place), compare(">", step, step.type(0))
    builder.store(builder.add(value, step, flags=["nsw"]), place)
    is_inside = builder.select(rises, compare("<", value, stop), compare(">", value, stop))
    return cgutils.make_anonymous_struct(builder, [value, is_inside])
