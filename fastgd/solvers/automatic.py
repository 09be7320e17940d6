"""``learning_rate="auto"``: puts together the route to the optimum that a problem needs."""

from functools import partial

from fastgd.arrays import Floats
from fastgd.losses import Huber, Quantile, Squared, has_kink
from fastgd.solvers.descent import descend
from fastgd.solvers.duals import by_duals, suits_duals
from fastgd.solvers.headstart import head_start
from fastgd.solvers.leap import descend_with_a_leap
from fastgd.solvers.narrowing import (
    by_working_sets,
    directly_or_in_row_space,
    in_row_space,
    without_empty_columns,
)
from fastgd.solvers.normal import solve_exactly
from fastgd.solvers.problem import LARGEST_HESSIAN, Goal, Problem, Reports, Solver, recentred
from fastgd.solvers.smoothing import by_smoothing, ordinary_residual


def by_descent(problem: Problem, start: Floats, goal: Goal) -> Reports:
    """Descend to the optimum. Weights come and go for the columns as stored."""
    return without_empty_columns(problem, start, goal, _by_descent)


def _by_descent(problem: Problem, start: Floats, goal: Goal) -> Reports:
    problem = _centred(problem)
    centre = problem.source.centre
    start = head_start(problem, recentred(start, centre))
    affordable = problem.is_wide or problem.source.count <= LARGEST_HESSIAN
    if problem.has_few_rows and affordable and not problem.l1:
        reports = directly_or_in_row_space(problem, start, goal, _any_loss)
    else:
        reports = _any_loss(problem, start, goal)
    for report in reports:
        yield report._replace(weights=recentred(report.weights, -centre))


def by_normal_equation(problem: Problem, start: Floats, goal: Goal) -> Reports:
    problem = _centred(problem)
    if not problem.has_few_rows:
        yield from solve_exactly(problem, start, goal)
        return
    for report in in_row_space(problem, start, goal, solve_exactly):
        yield report._replace(weights=recentred(report.weights, -problem.source.centre))


def _centred(problem: Problem) -> Problem:
    source = problem.source
    return problem.on(source.centred(source.typical_centre())) if source.intercept else problem


def _any_loss(problem: Problem, start: Floats, goal: Goal) -> Reports:
    columns = problem.source.columns
    many = 512 if problem.source.count > 10 * columns else 256
    solve: Solver = by_working_sets if problem.l1 and columns > many else descend
    is_ridge = isinstance(problem.loss, Squared) and problem.l2 and not problem.l1
    is_short = problem.has_few_rows and problem.source.count <= LARGEST_HESSIAN
    if is_ridge and problem.is_wide and is_short and not goal.batch:
        solve = descend_with_a_leap
    if has_kink(problem.loss):
        solve = partial(by_smoothing, solve=solve)
    if goal.may_use_duals and suits_duals(problem):
        solve = partial(by_duals, smooth=solve)
    if isinstance(problem.loss, Huber | Quantile):
        return _despite_outliers(problem, start, goal, solve)
    return solve(problem, start, goal)


def _despite_outliers(problem: Problem, weights: Floats, goal: Goal, solve: Solver) -> Reports:
    """One wild target can so inflate the objective that ``tol`` says nothing of the other rows.

    So once ``tol`` is met, meet it again relative to the loss that ordinary rows have.
    """
    slope = problem.loss.delta if isinstance(problem.loss, Huber) else 1.0
    strictness, met, objective = 1.0, False, 0.0
    while True:
        for report in solve(problem, weights, goal._replace(tol=goal.tol * strictness)):
            weights, met = report.weights, met or report.converged
            objective = report.objectives[-1] if report.epochs else objective
            if not (report.converged or report.obstacle):
                yield report
        ordinary = slope * ordinary_residual(problem, weights) + problem.penalty(weights)
        needed = max(ordinary / (objective + 1e-300), 1e-13 / (goal.tol or 1.0))
        if not report.converged or needed > 0.1 * strictness:
            yield report._replace(converged=met)
            return
        yield report._replace(converged=False)
        strictness = needed
