"""Which solver to run, and how to start it."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from fastgd import schedules
from fastgd.arrays import Floats
from fastgd.losses import Squared, is_convex
from fastgd.schedules import Schedule
from fastgd.solvers import loop, textbook
from fastgd.solvers.automatic import by_descent, by_normal_equation
from fastgd.solvers.problem import Goal, Problem, Reports
from fastgd.solvers.stability import Guard, Target
from fastgd.sources.stepping import Recipe, fastest_stepper
from fastgd.sources.visits import Visits
from fastgd.updates import Resume, Update

LARGEST_NORMAL = 10_000  # rows or columns, whichever are fewer
_NORMAL_PAYS = 512  # columns. Beyond, a Gram matrix usually costs more than all of a descent


class Plan(NamedTuple):
    solver: str
    schedule: Schedule | None  # None for "auto"
    batch_size: int
    seed: int | None  # None for the rows in turn
    tol: float | None
    update: Update
    may_use_duals: bool


class Start(NamedTuple):
    weights: Floats | None = None  # None if the user gave none
    resume: Resume | None = None


def choose(solver: str, problem: Problem, schedule: Schedule | None, needs_epochs: bool) -> str:
    """Resolve "auto", and refuse what the normal equation cannot do."""
    source, obstacle = problem.source, ""
    if not isinstance(problem.loss, Squared):
        obstacle = 'solves only loss="squared"'
    elif problem.l1:
        obstacle = "cannot apply l1"
    elif schedule is not None:
        obstacle = "takes no learning_rate"
    elif (source.count if problem.has_few_rows else source.columns) > LARGEST_NORMAL:
        obstacle = f"is limited to {LARGEST_NORMAL} columns"
    if solver == "normal" and obstacle:
        raise ValueError(f'solver="normal" {obstacle}. Use "auto", "batch", "minibatch" or "sgd".')
    if solver != "auto":
        return solver
    descend = obstacle or needs_epochs or source.columns > _NORMAL_PAYS or problem.is_wide
    return "batch" if descend else "normal"


def follow(
    plan: Plan,
    problem: Problem,
    init: Start,
    baseline: Callable[[], Floats],
    rules: loop.Rules,
    progress: bool | None,
) -> loop.Outcome:
    """Run the plan. ``baseline`` gives the best model that ignores the columns."""
    batch = {"sgd": 1, "minibatch": plan.batch_size}.get(plan.solver)
    if plan.schedule is not None:
        return _textbook(plan, problem, init, batch, baseline, rules, progress)
    start = baseline()
    if plan.solver == "normal":
        reports = by_normal_equation(problem, start, Goal(plan.tol or 1e-6))
    else:
        if init.weights is not None:
            helps = problem.objective(init.weights) <= problem.objective(start)
            start = init.weights if helps or not is_convex(problem.loss) else start
        goal = Goal(plan.tol or 0.0, batch, plan.seed, may_use_duals=plan.may_use_duals)
        reports = by_descent(problem, start, goal)
        if plan.tol is None:
            reports = _endless(reports)
    return loop.run(reports, rules, lambda: problem.objective(start), progress)


def _textbook(
    plan: Plan,
    problem: Problem,
    init: Start,
    batch: int | None,
    baseline: Callable[[], Floats],
    rules: loop.Rules,
    progress: bool | None,
) -> loop.Outcome:
    assert plan.schedule is not None
    start = (
        np.zeros((problem.outputs, problem.source.width)) if init.weights is None else init.weights
    )
    visits = Visits(problem.source, batch or problem.source.count, plan.seed)
    recipe = Recipe(problem.loss, plan.update, problem.l2s, problem.l1s)
    stepper, first = fastest_stepper(visits, recipe, start, rules.max_epochs), 0
    if init.resume:
        first = init.resume.epochs
        if type(init.resume.update) is type(plan.update):
            stepper.remember(*init.resume.memory)
    target = None
    if plan.tol is not None:
        target = Target(
            problem,
            plan.tol,
            lambda tol: by_descent(problem, baseline(), Goal(tol, may_use_duals=True)),
        )
    guard = Guard(problem, visits.batch, plan.update)
    epochs = range(first, first + rules.max_epochs)
    rates = partial(schedules.rates, plan.schedule)
    reports = textbook.descend(stepper, rates, epochs, guard, target, rules.watch_each_epoch)
    callback = rules.callback

    def resumable(outcome: loop.Outcome) -> loop.Outcome:
        resume = Resume(first + len(outcome.history), plan.update, stepper.memory())
        return outcome._replace(resume=resume)

    if callback:
        rules = rules._replace(callback=lambda outcome: callback(resumable(outcome)))
    outcome = loop.run(reports, rules, lambda: problem.objective(start), progress)
    guard.judge(outcome.objective, len(outcome.history))
    # Validation may have gone back to earlier weights.
    return resumable(outcome) if outcome.weights is outcome.report.weights else outcome


def _endless(reports: Reports) -> Reports:
    """For ``tol=None``: once no step can gain anything, the remaining epochs stand still."""
    for report in reports:
        if report.epochs:
            latest = report._replace(converged=False, obstacle="")
            yield latest
    while True:
        yield latest
