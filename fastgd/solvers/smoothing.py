"""Losses with a kink: descend on ever less rounded versions of them."""

from collections.abc import Callable

import numpy as np

from fastgd.arrays import Floats, quantile
from fastgd.losses import Hinge, Quantile
from fastgd.solvers.descent import STALLED
from fastgd.solvers.problem import EPS, Goal, Problem, Reports


def ordinary_residual(problem: Problem, weights: Floats) -> float:
    """Return a size that nine residuals in ten stay within."""
    sizes, shares = problem.source.sample(5000).residuals(weights)
    return quantile(sizes, 0.9, shares)


def by_smoothing(
    problem: Problem, weights: Floats, goal: Goal, solve: Callable[..., Reports]
) -> Reports:
    """Minimise ``problem`` by calling ``solve`` on smooth problems.

    The smoothed minimum F is a convex function of the width, so the true minimum F(0) is at least
    2 F(width) - F(2 width). ``solve`` bounds the first from below, and any weights bound the second
    from above.
    """
    loss = problem.loss
    assert isinstance(loss, Hinge | Quantile)
    objective = problem.objective(weights)
    floor = 64 * EPS * problem.nothing  # a perfect fit, to rounding
    width = 1.0
    if isinstance(loss, Quantile):
        width = max(
            4.0 * min(objective, ordinary_residual(problem, weights) or objective), floor, 1e-150
        )
    first, best = width, (objective, weights)
    stage = goal._replace(tol=min(1e-2, 10 * goal.tol or 1e-2), proven=False)
    while True:
        smooth = problem.with_loss(loss.smoothed(width))
        for report in solve(smooth, weights, stage):
            weights, objective = report.weights, problem.objective(report.weights)
            # A wide rounding can lead uphill, and the fit may be stopped at any epoch.
            best = (objective, weights) if objective <= best[0] else best
            report = report._replace(weights=best[1], objectives=[best[0]] * report.epochs)
            perfect = bool(goal.tol) and objective <= floor
            yield report._replace(converged=perfect, obstacle="")
            if perfect:
                return
        rounded = smooth.objective(weights)
        bound = 2.0 * rounded - problem.with_loss(loss.smoothed(2.0 * width)).objective(weights)
        excess = (objective - bound) / max(bound, 1e-3 * objective, 1e-300)
        ending = report._replace(epochs=0, objectives=[])
        if stage.proven and report.converged and excess <= 0.7 * goal.tol:
            yield ending
            return
        if (stage.proven and not report.converged) or width < 1e-14 * first:
            yield ending._replace(converged=False, obstacle=STALLED)
            return
        if excess <= 0.6 * goal.tol:
            stage = goal._replace(tol=goal.tol / 8)
        else:
            narrowing = min(max(0.7 * np.sqrt(0.6 * goal.tol / excess), 0.2), 0.6)
            width *= narrowing
            stage = goal._replace(tol=min(excess * narrowing**2 / 4, 1e-2), proven=False)
