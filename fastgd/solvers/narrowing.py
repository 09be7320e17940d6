"""Ways to solve a wide problem through a narrow one."""

from itertools import islice

import numpy as np

from fastgd.arrays import Floats
from fastgd.losses import has_kink
from fastgd.solvers import metrics
from fastgd.solvers.descent import STALLED, descend
from fastgd.solvers.problem import (
    EPS,
    LARGEST_HESSIAN,
    Goal,
    Problem,
    Report,
    Reports,
    Solver,
    require_finite,
)
from fastgd.sources.memory import Memory
from fastgd.sources.sparse import SparseMemory
from fastgd.sources.threads import patiently


def in_row_space(problem: Problem, weights: Floats, goal: Goal, solve: Solver) -> Reports:
    """Without ``l1``, the optimum is a combination of the rows. Solve in a basis of them."""
    source = problem.source
    assert isinstance(source, Memory)
    squares = require_finite(source.column_moments()[1])
    sizes = np.sqrt(squares[: source.columns])
    basis, in_basis = patiently(source.row_basis)
    narrow, rank = problem.on(in_basis), basis.shape[1]
    start = np.hstack([(basis.T @ weights[:, : source.columns].T).T, weights[:, source.columns :]])
    # Inner products of rows lose what is small beside them, unless l2 makes that worthless anyway.
    complete = not source.is_sparse or problem.l2 >= 1e-8 * squares.sum()
    nothing = problem.nothing
    for report in solve(narrow, start, goal):
        coefficients, intercept = np.hsplit(report.weights, [rank])
        weights = np.hstack([(basis @ coefficients.T).T, intercept])
        objective = problem.objective(weights)
        report = report._replace(
            weights=weights, objectives=[objective] * report.epochs, dependent=()
        )
        if report.converged:
            # Changing the basis back may cost what rounding in the predictions does, and no more.
            noise = 100 * EPS * float(np.abs(weights[:, : source.columns] * sizes).sum())
            floor = (
                min(noise, 1e-7 * nothing)
                if has_kink(problem.loss)
                else min(noise**2, 1e-14 * nothing)
            )
            proven = narrow.objective(np.hstack([coefficients, intercept]))
            if objective > max(complete * proven * (1 + 0.1 * goal.tol), floor + 1e-24 * nothing):
                report = report._replace(converged=False, obstacle=STALLED)
        yield report


def directly_or_in_row_space(
    problem: Problem, weights: Floats, goal: Goal, solve: Solver
) -> Reports:
    """Change the basis only once the epochs have cost as much as that would."""
    for report in islice(solve(problem, weights, goal), 20 + problem.source.count):
        if report.converged or report.obstacle not in ("", STALLED):
            yield report
            return
        yield report._replace(obstacle="")
    yield from in_row_space(problem, report.weights, goal._replace(tol=0.9 * goal.tol), solve)


def by_working_sets(problem: Problem, weights: Floats, goal: Goal) -> Reports:
    """With ``l1``, most weights stay zero. Solve on a copy of the columns that matter.

    The whole problem is solved once the narrow one is, and no other column's gradient outweighs
    the penalty there.
    """
    source, columns = problem.source, problem.source.columns
    if source.is_sparse:  # the columns that matter hold most entries, so a copy is slow to pay
        for report in islice(descend(problem, weights, goal), 30):
            weights = report.weights
            yield report._replace(obstacle="")
            if report.converged:
                return
    scales = np.sqrt(metrics.diagonal(problem, weights, 1.0).inverse.max(axis=0)[:columns])
    solved: Report | None = None
    chosen, thinned = np.arange(0), False
    for _ in range(50):
        gradient = require_finite(problem.at(weights).gradient)
        excess = np.abs(gradient).max(axis=0)[:columns] - problem.l1
        if solved and (np.delete(excess, chosen) <= 0).all():
            yield solved._replace(weights=weights, epochs=0, objectives=[])
            return
        active = weights[:, :columns].any(axis=0)
        wanted = int((active | (excess > 0)).sum())
        size = min(max(100, 2 * int(active.sum())), wanted + 50)
        if size > columns // 2 and not size <= LARGEST_HESSIAN < columns:
            if thinned:
                break
            size, thinned = columns, True  # a rough solution has fewer
        chosen = np.sort(np.argsort(-np.where(active, np.inf, excess * scales))[:size])
        kept = np.append(chosen, np.arange(columns, source.width))
        narrow = problem.on(source.with_columns(chosen)) if size < columns else problem
        stage = goal if wanted <= size < columns else goal._replace(tol=1e-3, proven=False)
        for report in descend(narrow, weights[:, kept], stage):
            weights = np.zeros_like(weights)
            weights[:, kept] = report.weights
            yield report._replace(weights=weights, converged=False, obstacle="")
        solved = report if stage is goal else None
    yield from descend(problem, weights, goal)


def without_empty_columns(problem: Problem, weights: Floats, goal: Goal, solve: Solver) -> Reports:
    """Hashed features leave most columns empty, and their weights at 0."""
    source = problem.source
    if not (isinstance(source, SparseMemory) and 4 * source.matrix.nnz < source.columns > 2**16):
        yield from solve(problem, weights, goal)
        return
    chosen = np.union1d(source.matrix.indices, [0])
    kept = np.append(chosen, np.arange(source.columns, source.width))
    for report in solve(problem.on(source.with_columns(chosen)), weights[:, kept], goal):
        weights = np.zeros(weights.shape)
        weights[:, kept] = report.weights
        yield report._replace(
            weights=weights, dependent=tuple(chosen[[*report.dependent]].tolist())
        )
