"""Losses with a kink: descend on ever less rounded versions of them."""

import math
from itertools import islice

from fastgd.arrays import Floats, quantile
from fastgd.losses import Hinge, Quantile
from fastgd.solvers.descent import STALLED
from fastgd.solvers.problem import EPS, Goal, Problem, Reports, Solver


def ordinary_residual(problem: Problem, weights: Floats) -> float:
    """Return a size that nine residuals in ten stay within."""
    sizes, shares = problem.source.sample(5000).residuals(weights)
    return quantile(sizes, 0.9, shares)


def by_smoothing(problem: Problem, weights: Floats, goal: Goal, solve: Solver) -> Reports:
    """Minimise ``problem`` by calling ``solve`` on smooth problems.

    A sample finds the width and a start, if all rows agree with it about the objective there.
    """
    source, rows = problem.source, max(2000, 300 * problem.size)
    if source.is_whole and source.count >= 4 * rows:
        stages = _Stages(problem.on(source.sample(rows)), weights)
        opening = stages.best[0]
        *_, last = islice(stages.reports(goal._replace(proven=False), solve), 40)
        if last.converged:
            least = stages.best[0]
            warm = _Stages(
                problem, last.weights if least < 0.99 * opening else weights, stages.width
            )
            if 0.8 * least <= warm.best[0] <= 1.2 * least:
                return warm.reports(goal, solve, True)
    return _Stages(problem, weights).reports(goal, solve)


class _Stages:
    """The smoothed minimum F is a convex function of the width.

    So the true minimum F(0) is at least 2 F(width) - F(2 width). A solver bounds the first from
    below, and any weights bound the second from above.
    """

    def __init__(self, problem: Problem, weights: Floats, width: float | None = None) -> None:
        self.problem, objective = problem, problem.objective(weights)
        self.best = objective, weights
        self.floor = 64 * EPS * problem.nothing  # a perfect fit, to rounding
        self.width = width or 1.0
        if isinstance(problem.loss, Quantile) and width is None:
            size = min(objective, ordinary_residual(problem, weights) or objective)
            self.width = max(4.0 * size, self.floor, 1e-150)

    def reports(self, goal: Goal, solve: Solver, is_near: bool = False) -> Reports:
        problem, weights, first = self.problem, self.best[1], self.width
        last_stage = goal._replace(tol=goal.tol / 8)
        rough = goal._replace(tol=min(1e-2, 10 * goal.tol or 1e-2), proven=False)
        stage = last_stage if is_near and goal.tol else rough
        while True:
            for report in solve(self._rounded(1), weights, stage):
                rounded = report.objectives[-1] if report.epochs else None
                weights, objective = report.weights, problem.objective(report.weights)
                # A wide rounding can lead uphill, and the fit may be stopped at any epoch.
                self.best = (objective, weights) if objective <= self.best[0] else self.best
                objectives = [self.best[0]] * report.epochs
                report = report._replace(weights=self.best[1], objectives=objectives)
                perfect = bool(goal.tol) and objective <= self.floor
                yield report._replace(converged=perfect, obstacle="")
                if perfect:
                    return
            rounded = rounded or self._rounded(1).objective(weights)
            bound = 2.0 * rounded - self._rounded(2).objective(weights)
            excess = (objective - bound) / max(bound, 1e-3 * objective, 1e-300)
            ending, is_last = report._replace(epochs=0, objectives=[]), stage is last_stage
            if is_last and report.converged and excess <= 0.7 * goal.tol:
                yield ending
                return
            if (is_last and not report.converged) or self.width < 1e-14 * first:
                yield ending._replace(converged=False, obstacle=STALLED)
                return
            stage = last_stage
            if excess > 0.6 * goal.tol:  # it falls as the square of the width
                enough = 0.7 * math.sqrt(0.6 * goal.tol / excess)
                narrowing = min(max(enough, 0.15), 0.6)
                self.width *= narrowing
                if narrowing > enough:
                    stage = stage._replace(tol=min(excess * narrowing**2 / 4, 1e-2), proven=False)

    def _rounded(self, widths: int) -> Problem:
        loss = self.problem.loss
        assert isinstance(loss, Hinge | Quantile)
        return self.problem.with_loss(loss.smoothed(widths * self.width))
