"""A SIMD vector type for Numba kernels, with `LANE_COUNT` floating-point lanes.

LLVM auto-vectorises only innermost loops, so every intermediate result of a small matrix routine
would go through memory. These vectors stay in registers. They are LLVM's portable vector types,
which it splits to the CPU's register width. The functions here can be called only from kernels,
and follow the naming of SIMD intrinsics.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

LANE_COUNT = 32

# Numba supplies an intrinsic's first argument (the typing context), so callers omit it.
intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic


class _VectorType(types.Type):
    def __init__(self, dtype: Any, lane_count: int = LANE_COUNT) -> None:
        self.dtype, self.lane_count = dtype, lane_count
        super().__init__(f"Vector({dtype}, {lane_count})")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _VectorType) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lane_count))


def _create_load(lane_count: int) -> Callable[..., Any]:
    def load_vector(_: Any, array: Any, index: Any) -> Any:
        def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            pointer = _get_vector_pointer(context, builder, signature, arguments, lane_count)
            return builder.load(pointer, align=1)

        return _VectorType(array.dtype, lane_count)(array, index), generate_code

    return intrinsic(load_vector)


load = _create_load(LANE_COUNT)
"""Load a vector from the last axis of an array, starting at an index, without a bounds check."""
load_half = _create_load(LANE_COUNT // 2)
"""Load a vector of half as many lanes, for a loop that would run out of AVX2's registers."""


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Store `vector` at `index`, cast to the dtype of `array`, without a bounds check."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target = _VectorType(array.dtype, vector.lane_count)
        value = _cast_to_vector(context, builder, arguments[2], vector, target)
        pointer = _get_vector_pointer(context, builder, signature, arguments, vector.lane_count)
        builder.store(value, pointer, align=1)

    return types.void(array, index, vector), generate_code


@intrinsic
def broadcast_scalar(_: Any, scalar: Any) -> Any:
    """Return a vector with `scalar` in every lane."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _cast_to_vector(context, builder, arguments[0], scalar, signature.return_type)

    return _VectorType(scalar)(scalar), generate_code


@intrinsic
def sqrt(_: Any, vector: Any) -> Any:
    """Return the square root of each lane."""
    return vector(vector), _create_llvm_call("sqrt")


@intrinsic
def copysign(_: Any, magnitude: Any, sign: Any) -> Any:
    """Return each lane of `magnitude` with the sign of the same lane of `sign`."""
    return magnitude(magnitude, magnitude), _create_llvm_call("copysign")


@intrinsic
def maximum(_: Any, first: Any, second: Any) -> Any:
    """Return the larger value of each lane."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *arguments), *arguments)

    return first(first, first), generate_code


@intrinsic
def where_positive(_: Any, condition: Any, vector: Any) -> Any:
    """Return `vector` in the lanes where `condition` is positive, and zero elsewhere."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        zeros = arguments[0].type(None)
        return builder.select(builder.fcmp_ordered(">", arguments[0], zeros), arguments[1], zeros)

    return vector(vector, vector), generate_code


@intrinsic
def any_positive(_: Any, vector: Any) -> Any:
    """Return whether any lane is positive."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        positive = builder.fcmp_ordered(">", arguments[0], arguments[0].type(None))
        bits = builder.bitcast(positive, ir.IntType(vector.lane_count))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(vector), generate_code


def _get_vector_pointer(
    context: Any, builder: Any, signature: Any, arguments: Any, lane_count: int
) -> Any:
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, arguments[0])
    index = [
        context.cast(builder, value, value_type, types.intp)
        for value, value_type in zip(
            cgutils.unpack_tuple(builder, arguments[1]), index_type, strict=True
        )
    ]
    pointer = cgutils.get_item_pointer(context, builder, array_type, array, index)
    return builder.bitcast(
        pointer, context.get_value_type(_VectorType(array_type.dtype, lane_count)).as_pointer()
    )


def _cast_to_vector(
    context: Any, builder: Any, value: Any, source: Any, target: _VectorType
) -> Any:
    """Emit a cast of a scalar, or of a floating-point vector, to the type `target`."""
    llvm_type = context.get_value_type(target)
    if source == target:
        return value
    if isinstance(source, _VectorType):
        casts = {types.float64: builder.fpext, types.float32: builder.fptrunc}
        return casts.get(target.dtype, builder.fptoui)(value, llvm_type)
    scalar = context.cast(builder, value, source, target.dtype)
    first_lane = builder.insert_element(llvm_type(None), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(
        first_lane, first_lane, ir.VectorType(ir.IntType(32), target.lane_count)(None)
    )


def _create_llvm_call(name: str) -> Callable[..., Any]:
    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        llvm_type = arguments[0].type
        function = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(llvm_type, [llvm_type] * len(arguments)),
            f"llvm.{name}.v{llvm_type.count}f{signature.return_type.dtype.bitwidth}",
        )
        return builder.call(function, arguments)

    return generate_code


def _overload_operators(operations: tuple[Callable[..., Any], ...], instruction: str) -> None:
    """Implement `operations` by an LLVM instruction, with NumPy's type promotion rules."""

    @intrinsic
    def apply_instruction(_: Any, left: Any, right: Any) -> Any:
        vector_types = [operand for operand in (left, right) if isinstance(operand, _VectorType)]
        result_type = max(vector_types, key=lambda vector_type: vector_type.dtype)

        def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            typed_arguments = zip(arguments, signature.args, strict=True)
            operands = [
                _cast_to_vector(context, builder, *operand, result_type)
                for operand in typed_arguments
            ]
            return getattr(builder, instruction)(*operands, flags=["contract"])

        return result_type(left, right), generate_code

    def select_implementation(left: Any, right: Any) -> Any:
        def implementation(left: Any, right: Any) -> Any:
            return apply_instruction(left, right)

        has_vector = isinstance(left, _VectorType) or isinstance(right, _VectorType)
        return implementation if has_vector else None

    for operation in operations:
        overload(operation)(select_implementation)


_overload_operators((operator.add, operator.iadd), "fadd")
_overload_operators((operator.sub, operator.isub), "fsub")
_overload_operators((operator.mul,), "fmul")
_overload_operators((operator.truediv,), "fdiv")
