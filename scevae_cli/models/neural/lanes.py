"""A SIMD vector of float32 for Numba, so that the LSTM kernels keep their sums in registers.

LLVM maps the vector to whatever the CPU has.
"""

import operator
from math import factorial
from typing import Any

from llvmlite import binding, ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

# Two registers with AVX-512 or AVX2: four running sums then fill the multiply-add pipeline.
LANES = 32 if binding.get_host_cpu_features().get("avx512f") else 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
# Numba supplies an intrinsic's first argument, which its type stubs do not know.
intrinsic: Any = extending.intrinsic
_FUSE = ("contract",)  # lets a * b + c become one instruction

# tanh(x) = (p(x) - p(-x)) / (p(x) + p(-x)), where p(x) / p(-x) is the Padé approximant of exp(2x).
# With this degree and limit the error is under 4e-7, about that of float32 rounding.
_DEGREE, _LIMIT = 11, 7.5
_PADE = [
    2**k
    * factorial(2 * _DEGREE - k)
    * factorial(_DEGREE)
    / (factorial(2 * _DEGREE) * factorial(k) * factorial(_DEGREE - k))
    for k in range(_DEGREE + 1)
]


class _Lanes(types.Type):
    pass


_lanes = _Lanes("lanes")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _as_vector(context: Any, builder: Any, value: Any, numba_type: Any) -> Any:
    if numba_type == _lanes:
        return value
    scalar = context.cast(builder, value, numba_type, types.float32)
    first = builder.insert_element(_VECTOR(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _define_operator(python_operator: Any, instruction: str) -> None:
    @type_callable(python_operator)
    def result_type(context: Any) -> Any:
        return lambda left, right: _lanes if _lanes in (left, right) else None

    @lower_builtin(python_operator, _Lanes, _Lanes)
    @lower_builtin(python_operator, _Lanes, types.Float)
    @lower_builtin(python_operator, types.Float, _Lanes)
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = zip(values, signature.args, strict=True)
        left, right = (_as_vector(context, builder, *operand) for operand in operands)
        return getattr(builder, instruction)(left, right, flags=_FUSE)


_define_operator(operator.add, "fadd")
_define_operator(operator.iadd, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")


def _address(context: Any, builder: Any, matrix_type: Any, values: Any) -> Any:
    matrix = context.make_array(matrix_type)(context, builder, values[0])
    element = cgutils.get_item_pointer(context, builder, matrix_type, matrix, values[1:3])
    return builder.bitcast(element, _VECTOR.as_pointer())


@intrinsic
def load(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """matrix[row, column : column + LANES], unchecked. Columns must be adjacent in memory."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, matrix, values), align=4, typ=_VECTOR)

    return _lanes(matrix, types.intp, types.intp), emit


@intrinsic
def store(typing: Any, matrix: Any, row: Any, column: Any, value: Any) -> Any:
    """The reverse of `load`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[3], _address(context, builder, matrix, values), align=4)

    return types.void(matrix, types.intp, types.intp, _lanes), emit


@intrinsic
def repeat(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """matrix[row, column] in every lane, without Numba's test for a negative index."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, matrix, values)
        element = builder.load(builder.bitcast(address, ir.FloatType().as_pointer()))
        return _as_vector(context, builder, element, types.float32)

    return _lanes(matrix, types.intp, types.intp), emit


@intrinsic
def zeros(typing: Any) -> Any:
    return _lanes(), lambda *_: _VECTOR(None)


@intrinsic
def total(typing: Any, value: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(ir.FloatType(), [ir.FloatType(), _VECTOR])
        name = f"llvm.vector.reduce.fadd.v{LANES}f32"
        function = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(function, [ir.FloatType()(0), values[0]], fastmath=("reassoc",))

    return types.float32(_lanes), emit


@intrinsic
def tanh(typing: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def constant(number: float) -> Any:
            return _VECTOR([number] * LANES)

        x = values[0]
        # A comparison with NaN is false, so NaN passes through.
        for beyond, limit in ((">", constant(_LIMIT)), ("<", constant(-_LIMIT))):
            x = builder.select(builder.fcmp_ordered(beyond, x, limit), limit, x)
        square = builder.fmul(x, x)

        def polynomial(coefficients: list[float]) -> Any:
            result = constant(coefficients[-1])
            for coefficient in coefficients[-2::-1]:
                product = builder.fmul(result, square, flags=_FUSE)
                result = builder.fadd(product, constant(coefficient), flags=_FUSE)
            return result

        return builder.fdiv(builder.fmul(x, polynomial(_PADE[1::2])), polynomial(_PADE[::2]))

    return _lanes(_lanes), emit
