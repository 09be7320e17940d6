"""A user's own loss."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class Loss:
    """A loss from two plain Python functions of ``(prediction, target)``, both numbers.

    Numba compiles them into the kernels on first use, so they may use ``math``, NumPy's scalar
    functions and other such functions. Any outside values that they read are frozen then.

    >>> Loss(lambda p, y: (p - y) ** 4, lambda p, y: 4 * (p - y) ** 3)
    """

    value: Callable[[float, float], float]
    derivative: Callable[[float, float], float]

    def __post_init__(self) -> None:
        if not (callable(self.value) and callable(self.derivative)):
            raise TypeError("Loss needs two functions of (prediction, target).")

    def __repr__(self) -> str:
        return f"Loss({getattr(self.value, '__name__', 'value')}, ...)"
