"""Learning rates that depend on the epoch, which counts from 0."""

import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastgd import options
from fastgd.arrays import Floats

Schedule = float | Callable[[int], float]


class _Formula:
    """A schedule that takes an array of epochs too."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            options.number(value, f"{type(self).__name__}'s {name}", positive=name != "final")

    def __call__(self, epoch: Any) -> Any:
        raise NotImplementedError


@dataclass(frozen=True)
class InverseTime(_Formula):
    """``t0 / (epoch + t1)``."""

    t0: float
    t1: float

    def __call__(self, epoch: Any) -> Any:
        return self.t0 / (epoch + self.t1)


@dataclass(frozen=True)
class InversePower(_Formula):
    """``rate / (epoch + 1) ** power``."""

    rate: float
    power: float = 0.5

    def __call__(self, epoch: Any) -> Any:
        return self.rate / (epoch + 1) ** self.power


@dataclass(frozen=True)
class Exponential(_Formula):
    """``rate * decay ** epoch``."""

    rate: float
    decay: float

    def __call__(self, epoch: Any) -> Any:
        return self.rate * self.decay**epoch


@dataclass(frozen=True)
class Step(_Formula):
    """``rate``, multiplied by ``factor`` after each ``every`` epochs."""

    rate: float
    every: int
    factor: float = 0.1

    def __call__(self, epoch: Any) -> Any:
        return self.rate * self.factor ** (epoch // self.every)


@dataclass(frozen=True)
class Cosine(_Formula):
    """Half a cosine wave from ``rate`` down to ``final`` over ``epochs``, and ``final`` after."""

    rate: float
    epochs: int
    final: float = 0.0

    def __call__(self, epoch: Any) -> Any:
        wave = np.cos(np.pi * np.minimum(epoch / self.epochs, 1.0))
        return self.final + (self.rate - self.final) * (1 + wave) / 2


def rates(schedule: Schedule, first: int, count: int) -> Floats:
    """Return the rates of ``count`` epochs from ``first``."""
    if not callable(schedule):
        return np.full(count, float(schedule))
    if isinstance(schedule, _Formula):
        return schedule(np.arange(first, first + count, dtype=np.float64))
    out = np.empty(count)
    for epoch in range(first, first + count):
        rate = schedule(epoch)
        if not (isinstance(rate, numbers.Real) and 0 <= float(rate) < math.inf):
            raise ValueError(
                f"learning_rate returned {rate!r} for epoch {epoch}. "
                "It must return a finite number, 0 or more."
            )
        out[epoch - first] = rate
    return out
