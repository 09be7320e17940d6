"""How far to follow a direction."""

import math
from typing import NamedTuple

import numpy as np

from fastgd.arrays import Floats
from fastgd.losses import Squared
from fastgd.solvers.faces import Face
from fastgd.solvers.metrics import Full
from fastgd.solvers.problem import Point, Problem


class _Trial(NamedTuple):
    length: float
    objective: float
    slope: float


def search(
    problem: Problem, origin: Point, face: Face, direction: Floats, floor: float
) -> tuple[Point, float]:
    """Return a lower point and the multiple of ``direction`` that reaches it, or (origin, 0).

    Close to the optimum, changes in the objective drown in rounding. There the slope decides: on a
    convex function, a line that still falls at its end fell all the way.
    """
    fall = problem.promised(origin, direction)
    # Newton's step along an exponential tail leaves 1/e of the slope, and is worth lengthening.
    # Without a Hessian, another pass is better spent on a new direction.
    still_steep = 0.35 if isinstance(face.metric, Full) else 0.8
    parabola = isinstance(problem.loss, Squared) and not problem.l1
    best = origin, 0.0
    low, length = _Trial(0.0, origin.objective, fall), 1.0
    highs: list[_Trial] = []
    noise = 1e-11 * origin.objective + floor + math.sqrt(abs(floor * origin.objective))
    for _ in range(30 if fall < 0 else 0):
        weights = face.confined(origin.weights, length * direction)
        point = problem.at(weights)
        # With l1 the slope jumps where a weight reaches zero, so it has two sides.
        ahead = behind = -problem.promised(point, origin.weights - weights) / length
        if problem.l1:
            pull = point.gradient + problem.l1s * np.sign(weights)
            ahead = float(np.vdot(pull, direction * (weights != 0)))
        if parabola and (vertex := _vertex(origin, point, fall * length, ahead * length)):
            return vertex[0], vertex[1] * length
        trial = _Trial(length, point.objective, ahead)
        gained = point.objective <= origin.objective + 0.1 * length * fall
        if (
            math.isfinite(ahead)
            and point.objective <= origin.objective + noise
            and (gained or behind <= -0.5 * fall)
        ):
            if best[1] and not highs and point.objective > best[0].objective + noise:
                break
            best, low = (point, length), trial
            if ahead >= still_steep * fall or not behind:
                break
        else:
            highs.append(trial)
        length = _next_length(low, highs, fall)
        if length <= low.length * (1.0 + 1e-12):
            break
    return best


def _vertex(origin: Point, point: Point, before: float, after: float) -> tuple[Point, float] | None:
    """Return a parabola's minimum from its slopes at two points, if rounding allows."""
    if not (after > 0.45 * before and after < -100 * before):
        return None
    share = before / (before - after)
    objective = point.objective - 0.5 * after * (1.0 - share)
    if not objective > 0.01 * point.objective:
        return None
    weights = point.weights + (share - 1.0) * (point.weights - origin.weights)
    gradient = point.gradient + (share - 1.0) * (point.gradient - origin.gradient)
    return Point(weights, objective, gradient), share


def _next_length(low: _Trial, highs: list[_Trial], fall: float) -> float:
    if not highs:  # where the slope would reach zero, were it to keep its trend
        return low.length * min(max(1.0 / max(1.0 - low.slope / fall, 0.1), 2.0), 10.0)
    high = highs[-1]
    if len(highs) > 1 and highs[-2].slope > 1.5 * high.slope > 0:
        # Up against a row that has begun to bend: its slope is a line, and these two lie on it.
        root = high.length - high.slope * (highs[-2].length - high.length) / (
            highs[-2].slope - high.slope
        )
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
