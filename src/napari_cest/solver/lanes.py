"""A numba number that holds one float32 for each of several voxels: a SIMD register.

Kernels do ordinary arithmetic on it, so every instruction serves ``LANES`` voxels, and LLVM
picks the instructions for the processor at hand. Lanes never mix: a voxel's result does not
depend on its neighbours in the register.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 16 if binding.get_host_cpu_features().get("avx512f") else 8
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _LanesType(types.Type):
    """``LANES`` floats, or as many truth values."""

    def __init__(self, truth: bool) -> None:
        self.truth = truth
        super().__init__(f"{'truth' if truth else 'float'}x{LANES}")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _LanesType) -> None:
        element = ir.IntType(1) if lanes.truth else ir.FloatType()
        super().__init__(manager, lanes, ir.VectorType(element, LANES))


_FLOATS, _TRUTHS = _LanesType(truth=False), _LanesType(truth=True)

ROWS = types.CPointer(_FLOATS)
"""The numba type of ``rows(...)``: indexing it loads and stores whole registers, unchecked."""

Rows = Any


def allocate(count: int) -> np.ndarray:
    """Zeroed storage (count, LANES), aligned as ``rows`` needs."""
    padded = np.zeros((count + 1) * LANES, np.float32)
    skip = -padded.ctypes.data % (4 * LANES) // 4
    return padded[skip : skip + count * LANES].reshape(count, LANES)


@intrinsic
def rows(typing: Any, storage: Any, first: Any) -> Any:
    """The rows of ``storage`` from ``first`` on. The caller in Python keeps it alive."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(storage)(context, builder, arguments[0]).data
        return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [arguments[1]])

    return ROWS(storage, types.intp), build


def _lanewise(result: _LanesType, emit: Callable[..., Any], arity: int) -> Any:
    """An intrinsic that applies ``emit`` to registers. Plain numbers fill every lane."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        registers = []
        for value, kind in zip(arguments, signature.args, strict=True):
            if not isinstance(kind, _LanesType):
                number = context.cast(builder, value, kind, types.float32)
                first = builder.insert_element(_VECTOR(None), number, ir.IntType(32)(0))
                everywhere = ir.VectorType(ir.IntType(32), LANES)(None)
                value = builder.shuffle_vector(first, first, everywhere)
            registers.append(value)
        return emit(builder, *registers)

    typers: list[Callable[..., Any]] = [
        lambda typing, a: (result(a), build),
        lambda typing, a, b: (result(a, b), build),
        lambda typing, a, b, c: (result(a, b, c), build),
    ]
    return intrinsic(typers[arity - 1])


def _llvm_function(name: str, arity: int = 1) -> Any:
    def emit(builder: Any, *values: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR] * arity)
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
        return builder.call(function, values)

    return _lanewise(_FLOATS, emit, arity)


def _arithmetic(name: str) -> Any:
    # "contract" allows fused multiply-add and nothing else, so NaN behaves as usual.
    return _lanewise(_FLOATS, lambda ll, a, b: getattr(ll, name)(a, b, flags=["contract"]), 2)


def _comparison(symbol: str) -> Any:
    return _lanewise(_TRUTHS, lambda ll, a, b: ll.fcmp_ordered(symbol, a, b), 2)


def _define_operator(operation: Any, *operators: Any) -> None:
    def choose(a: Any, b: Any) -> Any:
        if not (isinstance(a, _LanesType) or isinstance(b, _LanesType)):
            return None
        return lambda a, b: operation(a, b)

    for python_operator in operators:
        overload(python_operator, strict=False, jit_options={"forceinline": True})(choose)


# The functions have NumPy's names, so that a traced model runs on lanes and on arrays alike.
add, subtract, multiply, divide = map(_arithmetic, ["fadd", "fsub", "fmul", "fdiv"])
sqrt, absolute, exp, log, _round = map(_llvm_function, ["sqrt", "fabs", "exp", "log", "rint"])
copysign = _llvm_function("copysign", 2)
reciprocal = _lanewise(_FLOATS, lambda ll, a: ll.fdiv(_VECTOR([1.0] * LANES), a), 1)
splat = _lanewise(_FLOATS, lambda builder, value: value, 1)
where = _lanewise(_FLOATS, lambda builder, test, a, b: builder.select(test, a, b), 3)
minimum = _lanewise(_FLOATS, lambda ll, a, b: ll.select(ll.fcmp_ordered("<", a, b), a, b), 2)
maximum = _lanewise(_FLOATS, lambda ll, a, b: ll.select(ll.fcmp_ordered(">", a, b), a, b), 2)

_define_operator(add, operator.add, operator.iadd)
_define_operator(subtract, operator.sub, operator.isub)
_define_operator(multiply, operator.mul, operator.imul)
_define_operator(divide, operator.truediv)
_define_operator(_comparison("<"), operator.lt)
_define_operator(_comparison(">"), operator.gt)
_define_operator(_comparison(">="), operator.ge)
_define_operator(_comparison("=="), operator.eq)
_define_operator(_lanewise(_TRUTHS, lambda ll, a, b: ll.or_(a, b), 2), operator.or_)


@njit(inline="always")
def sin(angle: Any) -> Any:
    """By its series on a folded angle: LLVM's own sine would go lane by lane."""
    turns = angle * (0.5 / np.pi)
    turns -= _round(turns)
    x = 2 * np.pi * maximum(minimum(turns, 0.5 - turns), -0.5 - turns)
    x2 = x * x
    tail = 1 / 120 + x2 * (-1 / 5040 + x2 * (1 / 362880 + x2 * (-1 / 39916800)))
    return x + x * x2 * (-1 / 6 + x2 * tail)


@njit(inline="always")
def cos(angle: Any) -> Any:
    return sin(angle + np.pi / 2)
