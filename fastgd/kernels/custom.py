"""A user's two functions as a loss that kernels can be compiled for."""

import functools
import itertools
import math
from types import CellType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numba
import numpy as np
from scipy import special

from fastgd.arrays import Floats
from fastgd.custom import Loss
from fastgd.elementary import exp, log
from fastgd.kernels.compiling import helper, kernel
from fastgd.kernels.tiles import derivative, value

_LIBRARIES = (math, np, special)
_numbers = itertools.count()


@helper
def _log_sum(x: float, small: float) -> float:
    total = x + small
    scale = 2.0**100 if total < 1e-300 else 1.0  # lifts numbers too small to have an exponent
    result = log(x * scale, small * scale) - (100 * math.log(2) if total < 1e-300 else 0.0)
    edge = -math.inf if total == 0.0 else total if total > 0.0 else math.nan
    return result if 0.0 < total < math.inf else edge


# Libraries' own versions are calls, which stop a loop being vectorised, or do not take scalars.
_INLINE = {
    "exp": helper(lambda x: exp(float(x))),
    "log": helper(lambda x, base=math.e: _log_sum(float(x), 0.0) / math.log(base)),
    "expit": helper(lambda x: 1.0 / (1.0 + exp(-float(x)))),
    "where": helper(lambda condition, a, b: a if condition else b),
    "clip": helper(lambda x, low, high: min(max(x, low), high)),
    "log1p": helper(lambda x: _log_sum(1.0, float(x))),
    "logaddexp": helper(lambda a, b: max(a, b) + log(1.0, exp(-abs(float(a - b))))),
}


def _inlined(function: Any, within: tuple[Any, ...] = ()) -> Any:
    """Return a compiled copy of a function, and of the plain functions that it calls."""
    function = getattr(function, "py_func", function)

    def replaced(thing: Any) -> Any:
        if isinstance(thing, ModuleType) and thing in _LIBRARIES:
            twin = ModuleType(f"inline_{thing.__name__}")
            vars(twin).update(_INLINE, __getattr__=functools.partial(getattr, thing))
            return twin
        for module, name in itertools.product(_LIBRARIES, _INLINE):
            if thing is getattr(module, name, _INLINE):
                return _INLINE[name]
        if isinstance(thing, FunctionType) and thing not in (*within, function):
            return _inlined(thing, (*within, function))
        return thing

    used = {
        name: function.__globals__[name]
        for name in function.__code__.co_names
        if name in function.__globals__
    }
    names = {**function.__globals__, **{name: replaced(thing) for name, thing in used.items()}}
    cells = tuple(CellType(replaced(cell.cell_contents)) for cell in function.__closure__ or ())
    twin = FunctionType(function.__code__, names, None, function.__defaults__, cells)
    return numba.njit(error_model="numpy", forceinline=True)(twin)


@functools.lru_cache(maxsize=32)
def compiled(loss: Loss) -> Any:
    """Return a loss class for the user's functions."""
    own = []
    for name, function in (("value", loss.value), ("derivative", loss.derivative)):
        try:
            own.append(_inlined(function))
            float(own[-1](0.5, 1.0))
        except (numba.core.errors.NumbaError, AttributeError, TypeError) as error:
            raise TypeError(
                f"The loss's {name} must be a plain function (not a partial or a method) of two "
                "numbers, (prediction, target), that returns a number and that Numba can compile."
            ) from error
    own_value, own_derivative = own

    class Own(NamedTuple):
        lowest: float = 0.0  # subtracted, so that the mean loss is never negative
        step: float = 0.0  # the least, for the numerical second derivative
        convex: bool = True

        def value(self, prediction: float, target: float) -> float:
            return own_value(prediction, target) - self.lowest

        def derivative(self, prediction: float, target: float) -> float:
            return float(own_derivative(prediction, target))

        def curvature(self, prediction: float, target: float) -> float:
            step = self.step + 1e-10 * abs(prediction)
            rise = own_derivative(prediction + step, target) - own_derivative(
                prediction - step, target
            )
            return max(rise / (2.0 * step), 0.0)

    # Numba tells tuple classes apart by name.
    Own.__name__ = Own.__qualname__ = f"Own{next(_numbers)}"
    setattr(Own, "is_users", True)  # noqa: B010  (a NamedTuple's body takes only fields)
    return Own


@kernel
def tabulate(loss: Any, predictions: Floats, targets: Floats, out: Floats) -> None:
    """Write the value and the derivative at each prediction, with a line for each target."""
    for i in range(len(targets)):
        for j in range(predictions.shape[1]):
            out[0, i, j] = value(loss, predictions[i, j], targets[i])
            out[1, i, j] = derivative(loss, predictions[i, j], targets[i])
