"""Turn a model's equation into code that gives its values and derivatives.

The model runs once, on symbols that write down each operation. The chain rule then goes back
through that list (reverse-mode differentiation), so all derivatives together cost only a few
times as much as the value, however many parameters there are.
"""

import hashlib
from collections.abc import Callable, Sequence
from functools import cache, reduce
from typing import Any

import numpy as np
from numba import cfunc, types

from napari_cest.solver import lanes

Model = Callable[..., Any]
"""``model(x, *parameters)``, as for SciPy's ``curve_fit``.

It may use ``+ - * / **``, ``abs`` and NumPy's ``sqrt``, ``exp``, ``log``, ``sin`` and ``cos``.
It may loop and call helpers, but not branch on ``x`` or a parameter. Any other number in it is
compiled in, so pass one that varies as a fixed parameter.
"""

SIGNATURE = types.void(types.float32[::1], lanes.ROWS, lanes.ROWS, types.intp)
_SOURCE = """
def model(x, parameters, out, stride):
    {parameters}
    for point in range(len(x)):
        row = point * stride
        {steps}
"""

# For y = f(a, b): the slope by each argument, times ``by_y``, the model's derivative by y.
_CHAIN_RULES: dict[np.ufunc, Callable[..., list[Any]]] = {
    np.add: lambda by_y, y, a, b: [by_y, by_y],
    np.subtract: lambda by_y, y, a, b: [by_y, -by_y],
    np.multiply: lambda by_y, y, a, b: [by_y * b, by_y * a],
    np.reciprocal: lambda by_y, y, a: [-by_y * (y * y)],
    np.sqrt: lambda by_y, y, a: [0.5 * by_y / y],
    np.exp: lambda by_y, y, a: [by_y * y],
    np.log: lambda by_y, y, a: [by_y / a],
    np.sin: lambda by_y, y, a: [by_y * np.cos(a)],
    np.cos: lambda by_y, y, a: [-by_y * np.sin(a)],
    np.absolute: lambda by_y, y, a: [by_y * np.copysign(1, a)],
    np.copysign: lambda by_y, y, a, b: [by_y * np.copysign(1, a) * np.copysign(1, b), 0.0],
}


class _Symbol(np.lib.mixins.NDArrayOperatorsMixin):
    """Stands for a number. Arithmetic on it adds a step, (result, function, arguments)."""

    def __init__(self, name: str, steps: list[tuple[Any, ...]]) -> None:
        self.name, self.steps = name, steps

    def __bool__(self) -> bool:
        raise TypeError("A model cannot branch on x or on a parameter.")

    def __array_ufunc__(self, function: Any, method: str, *arguments: Any, **_: Any) -> Any:
        if function in _CHAIN_RULES:
            result = _Symbol(f"v{len(self.steps)}", self.steps)
            self.steps.append((result, function, arguments))
            return result
        match function, *arguments:
            case np.negative, a:
                return -1 * a
            case np.divide, a, b:  # a parameter's reciprocal is then taken once for all points
                return a * np.reciprocal(b, dtype=float)
            case np.power, a, exponent if isinstance(exponent, _Symbol) or exponent % 1:
                return np.exp(exponent * np.log(a))
            case np.power, a, exponent:  # a whole power, which also suits a negative base
                power = reduce(np.multiply, [a] * abs(int(exponent))) if exponent else 1.0
                return power if exponent > 0 else 1 / power
        raise TypeError(f"A model cannot use {function.__name__}: see solver.tracing.Model.")


def _code(value: Any) -> str:
    return value.name if isinstance(value, _Symbol) else repr(float(value))


def trace(model: Model, free: Sequence[bool] | np.ndarray) -> str:
    """The source of a function that writes each point's derivatives, and then its value.

    Those by a parameter that is not ``free`` are 0.
    """
    steps: list[tuple[Any, ...]] = []
    parameters = [_Symbol(f"p{i}", steps) for i in range(len(free))]
    value = model(_Symbol("x[point]", steps), *parameters)

    derivatives = {_code(value): 1.0}  # of the model, by each symbol
    for result, function, arguments in steps[::-1]:  # a copy, as the chain rule adds steps
        if result.name in derivatives:
            shares = _CHAIN_RULES[function](derivatives[result.name], result, *arguments)
            for argument, share in zip(arguments, shares, strict=True):
                if isinstance(argument, _Symbol):
                    name = argument.name
                    derivatives[name] = derivatives[name] + share if name in derivatives else share

    outputs = [derivatives.get(f"p{i}", 0.0) if free[i] else 0.0 for i in range(len(free))]
    outputs.append(value)
    loads = [f"p{i} = parameters[{i}]" for i in range(len(free))]
    lines = [f"{y.name} = {f.__name__}({', '.join(map(_code, given))})" for y, f, given in steps]
    lines += [f"out[row + {i}] = splat({_code(output)})" for i, output in enumerate(outputs)]
    return _SOURCE.format(parameters="\n    ".join(loads), steps="\n        ".join(lines))


@cache
def compile_for_lanes(source: str) -> Any:
    """A function pointer for the kernel, cached on disk."""
    # numba keeps a cache for each function name, until the function's file changes. So the
    # name stands for the equation, and the file is the one that defines its operations.
    names = dict(vars(lanes))
    exec(compile(source, lanes.__file__, "exec"), names)
    names["model"].__qualname__ = f"model_{hashlib.sha256(source.encode()).hexdigest()[:16]}"
    return cfunc(SIGNATURE, cache=True, error_model="numpy")(names["model"])


def jacobian(model: Model, x: np.ndarray, parameters: np.ndarray) -> np.ndarray:
    """The float64 derivatives (parameter, point, voxel) at ``parameters`` (parameter, voxel)."""
    names: dict[str, Any] = vars(np) | {"splat": np.asarray}
    exec(trace(model, [True] * len(parameters)), names)
    out = np.empty((len(parameters) + 1, len(x), parameters.shape[1]))
    all_points = np.asarray(x, float)[:, None]
    names["model"]([all_points], parameters.astype(float), out, 0)
    return out[:-1]
