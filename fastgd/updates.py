"""Update rules: how a gradient becomes a step. On dense data they are PyTorch's.

A rule keeps two numbers for each weight, ``first`` and ``second``. It has two methods:

``turn`` returns the direction of step number ``count`` (from 1), the *gain* by which the rule
magnifies a steady gradient, and the two numbers. ``l1`` shrinks by the rate times that gain, which
keeps the optimum a fixed point.

``coast`` takes, at once, a run of steps in which a sparse column was in no
row, so that only the penalties acted on its weight. It returns the weight and the two numbers.
"""

import math
from typing import NamedTuple

from fastgd.arrays import Floats
from fastgd.elementary import exp, log
from fastgd.penalties import shrink

Turn = tuple[float, float, float, float]
Memory = tuple[float, float, float]  # a weight, first and second


class Idle(NamedTuple):
    """A run of steps that passed a weight by."""

    steps: int
    since: int  # the steps taken before it
    rate: float
    l2: float
    l1: float


def powers(base: float, steps: int) -> tuple[float, float]:
    """Return ``base ** steps`` and the sum of all lower powers, by squaring: nothing cancels."""
    power, total, square, square_total = 1.0, 0.0, base, 1.0
    while steps:
        total += power * square_total if steps & 1 else 0.0
        power *= square if steps & 1 else 1.0
        square, square_total, steps = square * square, square_total * (1.0 + square), steps >> 1
    return power, total


def decayed(weight: float, idle: Idle, gain: float) -> float:
    """Take plain steps on the penalties alone, at ``gain`` times the rate."""
    if weight == 0.0:
        return 0.0
    keep = 1.0 - idle.rate * gain * idle.l2
    power, total = powers(abs(keep), idle.steps)
    sign = -1.0 if keep < 0.0 and idle.steps & 1 else 1.0
    return shrink(sign * power * weight, idle.rate * gain * idle.l1 * total)


def adaptive_gain(weight: float, second: float, eps: float, idle: Idle) -> float:
    """Return one gain for a whole idle run: never so large that ``l2`` would overshoot zero."""
    return 1.0 / (math.sqrt(second + (idle.l2 * weight) ** 2) + eps + idle.rate * idle.l2)


class Plain(NamedTuple):
    """Step down the gradient."""

    def turn(self, gradient: float, first: float, second: float, count: int) -> Turn:
        return gradient, 1.0, first, second

    def coast(self, weight: float, first: float, second: float, idle: Idle) -> Memory:
        return decayed(weight, idle, 1.0), first, second


def coast_on_momentum(beta: float, ahead: float, weight: float, first: float, idle: Idle) -> Memory:
    """A step is linear in the weight and the velocity. Raise its 2×2 matrix to a power."""
    a = 1.0 - idle.rate * idle.l2 * (1.0 + ahead * beta)
    b = -idle.rate * beta * (beta if ahead else 1.0)
    c, d, steps = idle.l2, beta, idle.steps
    while steps:
        if steps & 1:
            weight, first = a * weight + b * first, c * weight + d * first
        a, b, c, d, steps = a * a + b * c, b * (a + d), c * (a + d), d * d + b * c, steps >> 1
    return shrink(weight, idle.steps * idle.rate * idle.l1 / (1.0 - beta)), first, 0.0


class Momentum(NamedTuple):
    """Step down a velocity, ``v = beta * v + gradient`` (Polyak, 1964)."""

    beta: float = 0.9

    def turn(self, gradient: float, first: float, second: float, count: int) -> Turn:
        first = self.beta * first + gradient
        return first, 1.0 / (1.0 - self.beta), first, second

    def coast(self, weight: float, first: float, second: float, idle: Idle) -> Memory:
        return coast_on_momentum(self.beta, 0.0, weight, first, idle)


class Nesterov(NamedTuple):
    """Momentum that looks ahead: step down ``gradient + beta * v`` (Sutskever and others, 2013)."""

    beta: float = 0.9

    def turn(self, gradient: float, first: float, second: float, count: int) -> Turn:
        first = self.beta * first + gradient
        return gradient + self.beta * first, 1.0 / (1.0 - self.beta), first, second

    def coast(self, weight: float, first: float, second: float, idle: Idle) -> Memory:
        return coast_on_momentum(self.beta, 1.0, weight, first, idle)


class AdaGrad(NamedTuple):
    """Divide by the root of the summed squared gradients (Duchi, Hazan and Singer, 2011)."""

    eps: float = 1e-10

    def turn(self, gradient: float, first: float, second: float, count: int) -> Turn:
        second += gradient * gradient
        gain = 1.0 / (math.sqrt(second) + self.eps)
        return gain * gradient, gain, first, second

    def coast(self, weight: float, first: float, second: float, idle: Idle) -> Memory:
        return decayed(weight, idle, adaptive_gain(weight, second, self.eps, idle)), first, second


class RMSProp(NamedTuple):
    """Divide by the root of a moving average of squared gradients (Tieleman and Hinton, 2012)."""

    alpha: float = 0.99
    eps: float = 1e-8

    def turn(self, gradient: float, first: float, second: float, count: int) -> Turn:
        second = self.alpha * second + (1.0 - self.alpha) * gradient * gradient
        gain = 1.0 / (math.sqrt(second) + self.eps)
        return gain * gradient, gain, first, second

    def coast(self, weight: float, first: float, second: float, idle: Idle) -> Memory:
        weight = decayed(weight, idle, adaptive_gain(weight, second, self.eps, idle))
        return weight, first, second * raised(self.alpha, idle.steps)


def raised(base: float, count: int) -> float:
    """Return ``base ** count`` without a loop, for a base from 0 to 1."""
    return exp(count * log(max(base, 1e-300), 0.0))


class Adam(NamedTuple):
    """RMSProp on a moving average of gradients, both unbiased (Kingma and Ba, 2015)."""

    beta1: float = 0.9
    beta2: float = 0.999
    eps: float = 1e-8

    def turn(self, gradient: float, first: float, second: float, count: int) -> Turn:
        first = self.beta1 * first + (1.0 - self.beta1) * gradient
        second = self.beta2 * second + (1.0 - self.beta2) * gradient * gradient
        gain = 1.0 / (math.sqrt(second * (1.0 / (1.0 - raised(self.beta2, count)))) + self.eps)
        return gain * first * (1.0 / (1.0 - raised(self.beta1, count))), gain, first, second

    def coast(self, weight: float, first: float, second: float, idle: Idle) -> Memory:
        # Both averages fade geometrically, and so does their ratio, but for eps and the unbiasing.
        unbiased = second / (1.0 - raised(self.beta2, idle.since + 1))
        ratio = min(self.beta1 / math.sqrt(self.beta2 + 1e-300), 1.0)
        pace = first / (1.0 - raised(self.beta1, idle.since + 1)) / (math.sqrt(unbiased) + self.eps)
        weight -= idle.rate * pace * ratio * powers(ratio, idle.steps)[1]
        weight = decayed(weight, idle, adaptive_gain(weight, unbiased, self.eps, idle))
        return (
            weight,
            first * raised(self.beta1, idle.steps),
            second * raised(self.beta2, idle.steps),
        )


class Pulled(NamedTuple):
    """For reduced variance: add the fixed gradient ``first``, and scale by ``second``."""

    def turn(self, gradient: float, first: float, second: float, count: int) -> Turn:
        return second * (gradient + first), 0.0, first, second

    def coast(self, weight: float, first: float, second: float, idle: Idle) -> Memory:
        left, total = powers(1.0 - idle.rate * second * idle.l2, idle.steps)
        return left * weight - idle.rate * second * first * total, first, second


Update = Plain | Momentum | Nesterov | AdaGrad | RMSProp | Adam
AnyUpdate = Update | Pulled
NAMED: dict[str, Update] = {
    rule.__name__.lower(): rule() for rule in (Plain, Momentum, Nesterov, AdaGrad, RMSProp, Adam)
}


class Resume(NamedTuple):
    """Where a fit at a set rate left off."""

    epochs: int  # in all, so that the schedule and the shuffles go on
    update: Update
    memory: tuple[
        int, Floats, Floats
    ]  # the steps taken, and the rule's two numbers for each weight
