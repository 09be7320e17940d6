"""``learning_rate="auto"``: puts together the route to the optimum that a problem needs."""

from fastgd.arrays import Floats
from fastgd.losses import Hinge, Quantile
from fastgd.solvers.descent import descend
from fastgd.solvers.narrowing import by_working_sets, directly_or_in_row_space, in_row_space
from fastgd.solvers.normal import solve_exactly
from fastgd.solvers.problem import Goal, Problem, Reports, recentred
from fastgd.solvers.smoothing import by_smoothing


def by_descent(problem: Problem, start: Floats, goal: Goal) -> Reports:
    """Descend to the optimum. Weights come and go for the columns as stored."""
    problem = _centred(problem)
    centre = problem.source.centre
    start = recentred(start, centre)
    if problem.is_wide and not problem.l1:
        reports = directly_or_in_row_space(problem, start, goal, _any_loss)
    else:
        reports = _any_loss(problem, start, goal)
    for report in reports:
        yield report._replace(weights=recentred(report.weights, -centre))


def by_normal_equation(problem: Problem, start: Floats, goal: Goal) -> Reports:
    problem = _centred(problem)
    if not problem.is_wide:
        yield from solve_exactly(problem, start, goal)
        return
    for report in in_row_space(problem, start, goal, solve_exactly):
        yield report._replace(weights=recentred(report.weights, -problem.source.centre))


def _centred(problem: Problem) -> Problem:
    source = problem.source
    return problem.on(source.centred(source.typical_centre())) if source.intercept else problem


def _any_loss(problem: Problem, start: Floats, goal: Goal) -> Reports:
    solve = by_working_sets if problem.l1 and problem.source.columns > 256 else descend
    if isinstance(problem.loss, Hinge | Quantile):
        return by_smoothing(problem, start, goal, solve)
    return solve(problem, start, goal)
