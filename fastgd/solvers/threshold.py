"""Huber's threshold, chosen from the data."""

from collections import deque
from itertools import islice

import numpy as np

from fastgd.arrays import Floats, quantile
from fastgd.losses import Huber
from fastgd.solvers.automatic import by_descent
from fastgd.solvers.problem import Goal, Problem, require_finite

# 1.345 standard deviations keep 95% of least squares' efficiency on normal noise, whose median
# absolute value is 0.6745 standard deviations.
_PER_MEDIAN = 1.345 / 0.6745


def robust_huber(problem: Problem, weights: Floats) -> Problem:
    """Return the problem with a threshold that agrees with the residuals of its own fit."""
    source = problem.source
    sizes, shares = source.residuals(weights)
    mean = float(np.average(require_finite(sizes), weights=shares))
    delta = _PER_MEDIAN * (quantile(sizes, 0.5, shares) or mean) or 1.0
    least = 1e-6 * delta  # when most rows fit perfectly
    for _ in range(10):
        problem = problem.with_loss(Huber(float(delta)))
        reports = islice(by_descent(problem, weights, Goal(1e-4, proven=False)), 100)
        weights = deque(reports, maxlen=1)[0].weights
        sizes, shares = source.residuals(weights)
        before, delta = delta, max(_PER_MEDIAN * quantile(sizes, 0.5, shares), least)
        if abs(delta - before) <= 0.05 * before:
            break
    return problem.with_loss(Huber(float(delta)))
