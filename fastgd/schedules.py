"""Learning rates that depend on the epoch."""

import numbers
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastgd.arrays import Floats

Schedule = float | Callable[[int], float]


@dataclass(frozen=True)
class InverseTime:
    """The rate ``t0 / (epoch + t1)``, with epochs counted from 0.

    >>> InverseTime(5, 50)(0)
    0.1
    """

    t0: float
    t1: float

    def __post_init__(self) -> None:
        if not all(
            isinstance(t, numbers.Real) and 0 < float(t) < np.inf for t in (self.t0, self.t1)
        ):
            raise ValueError(f"InverseTime needs two positive numbers, not {self.t0}, {self.t1}.")

    def __call__(self, epoch: Any) -> Any:
        return self.t0 / (epoch + self.t1)


def rates(schedule: Schedule, first: int, count: int) -> Floats:
    """Return the rates of ``count`` epochs from ``first``."""
    if not callable(schedule):
        return np.full(count, float(schedule))
    if isinstance(schedule, InverseTime):
        return schedule(np.arange(first, first + count, dtype=np.float64))
    out = np.empty(count)
    for epoch in range(first, first + count):
        rate = schedule(epoch)
        if not (isinstance(rate, numbers.Real) and 0 <= float(rate) < np.inf):
            raise ValueError(
                f"learning_rate returned {rate!r} for epoch {epoch}. "
                "It must return a finite number, 0 or more."
            )
        out[epoch - first] = rate
    return out
