"""The normal equation, refined until the solution has all the digits that the input allows."""

import numpy as np

from fastgd.arrays import Floats
from fastgd.solvers.certificates import allowance, decrement, explains, rounding_floor
from fastgd.solvers.descent import STALLED
from fastgd.solvers.metrics import Curvature, condition
from fastgd.solvers.problem import EPS, Goal, Point, Problem, Report, Reports, recentred


def solve_exactly(problem: Problem, start: Floats, goal: Goal) -> Reports:
    """Take Newton steps with one Hessian, and gradients in twice the working precision.

    The weights are kept, and reported, for the columns as stored: uncentring them at the end would
    cost a small intercept its digits.
    """
    source = problem.source
    _, slope, hessian = source.quadratic()
    curvature = Curvature(problem, source, start, 0.0, hessian)
    metric = curvature.inverse
    # Each step leaves about this share of the error: rounding, times the condition number.
    leak = 8 * EPS * condition(metric.root, curvature.hessian)
    weights = recentred(-metric.solve(slope), -source.centre)
    gain = np.inf
    for _ in range(20):
        loss, gradient = source.exact_loss_and_gradient(weights)
        point = Point(weights, loss + problem.penalty(weights), gradient + problem.l2s * weights)
        gain, before = decrement(metric, point), gain
        step = recentred(metric.solve(point.gradient), -source.centre)
        if not gain < 0.5 * before or np.array_equal(weights - step, weights):
            break
        weights = weights - step
        if (
            gain <= EPS * point.objective
            and leak * np.abs(step / (np.abs(weights) + 1e-300)).max() <= EPS
        ):
            break
    else:
        weights = point.weights
    converged = gain <= allowance(point, goal.tol) + rounding_floor(point, curvature.diagonal)
    converged = converged and explains(metric, point, curvature.diagonal)
    dependent = curvature.dependent()
    yield Report(weights, 1, [point.objective], converged, dependent, "" if converged else STALLED)
