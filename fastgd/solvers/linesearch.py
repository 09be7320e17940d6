"""How far to follow a direction."""

import math
from typing import NamedTuple

import numpy as np

from fastgd.arrays import Floats
from fastgd.solvers.faces import Face
from fastgd.solvers.problem import Point, Problem

_STILL_STEEP = 0.35  # just under 1/e, so that a step along an exponential tail is lengthened


class _Trial(NamedTuple):
    length: float
    objective: float
    slope: float


def promised(problem: Problem, origin: Point, move: Floats) -> float:
    """Return the change in the objective if the loss were linear. Negative is downhill."""
    change = float(np.vdot(origin.gradient, move))
    if problem.l1:
        signs, after = np.sign(origin.weights), origin.weights + move
        growth = np.where(signs * after > 0, signs * move, np.abs(after) - np.abs(origin.weights))
        change += float((growth @ problem.l1s).sum())
    return change


def search(
    problem: Problem, origin: Point, face: Face, direction: Floats, floor: float
) -> tuple[Point, float]:
    """Return a lower point and the multiple of ``direction`` that reaches it, or (origin, 0).

    Close to the optimum, changes in the objective drown in rounding. There the slope decides: on a
    convex function, a line that still falls at its end fell all the way.
    """
    fall = promised(problem, origin, direction)
    best = origin, 0.0
    low, length = _Trial(0.0, origin.objective, fall), 1.0
    highs: list[_Trial] = []
    noise = 1e-11 * origin.objective + floor + math.sqrt(floor * origin.objective)
    for _ in range(30 if fall < 0 else 0):
        weights = face.confined(origin.weights, length * direction, problem.source.columns)
        point = problem.at(weights)
        # With l1 the slope jumps where a weight reaches zero, so it has two sides.
        ahead = behind = -promised(problem, point, origin.weights - weights) / length
        if problem.l1:
            pull = point.gradient + problem.l1s * np.sign(weights)
            ahead = float(np.vdot(pull, direction * (weights != 0)))
        trial = _Trial(length, point.objective, ahead)
        gained = point.objective <= origin.objective + 0.1 * length * fall
        if math.isfinite(ahead) and point.objective <= origin.objective + noise and (gained or behind <= -0.5 * fall):
            if best[1] and not highs and point.objective > best[0].objective + noise:
                break
            best, low = (point, length), trial
            if ahead >= _STILL_STEEP * fall or not behind:
                break
        else:
            highs.append(trial)
        length = _next_length(low, highs, fall)
        if length <= low.length * (1.0 + 1e-12):
            break
    return best


def _next_length(low: _Trial, highs: list[_Trial], fall: float) -> float:
    if not highs:  # where the slope would reach zero, were it to keep its trend
        return low.length * min(max(1.0 / max(1.0 - low.slope / fall, 0.1), 2.0), 10.0)
    high = highs[-1]
    if len(highs) > 1 and highs[-2].slope > 1.5 * high.slope > 0:
        # Up against a row that has begun to bend: its slope is a line, and these two lie on it.
        root = high.length - high.slope * (highs[-2].length - high.length) / (highs[-2].slope - high.slope)
        if low.length < root < high.length - 0.02 * (high.length - low.length):
            return root
    if low.length and high.length > 10 * low.length:
        return math.sqrt(low.length * high.length)
    span, rise = high.length - low.length, high.slope - low.slope
    if not (0 < rise < math.inf and math.isfinite(high.objective)):
        return low.length + 0.1 * span
    # The first suits a parabola, and the second, where the two tangents meet, suits a V.
    secant = -low.slope / rise
    corner = (high.slope - (high.objective - low.objective) / span) / rise
    least = 1e-3 if 0 < corner < 0.1 and not low.length else 0.1
    return low.length + span * min(max(min(secant, corner), least), 0.7)
