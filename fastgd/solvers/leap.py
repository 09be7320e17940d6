"""Ridge regression on more dense columns than rows, from the rows' inner products."""

import numpy as np
from scipy.linalg import lapack

from fastgd.arrays import Floats
from fastgd.solvers.descent import descend
from fastgd.solvers.problem import Goal, Problem, Reports
from fastgd.sources.memory import Memory


def descend_with_a_leap(problem: Problem, weights: Floats, goal: Goal) -> Reports:
    """Leap once descent looks like taking longer. That can lose digits, so descent then goes on."""
    source, seen = problem.source, []
    assert isinstance(source, Memory)
    slow = 1e-9 ** (60 / source.count)  # two epochs' gain, if descent would cost as much as a leap
    for report in descend(problem, weights, goal):
        yield report
        seen.append(report.objectives[-1])
        is_slow = len(seen) >= 5 and seen[-3] - seen[-1] > slow * (seen[-5] - seen[-3])
        if is_slow and not (report.converged or report.obstacle):
            leap = _solution(source, problem.l2)
            helps = problem.objective(leap) < seen[-1]
            yield from descend(problem, leap if helps else report.weights, goal)
            return


def _solution(source: Memory, l2: float) -> Floats:
    targets, shares = source.visited_targets()
    means = source.column_moments()[0, : source.columns] * source.intercept
    middle, products = shares @ targets * source.intercept, source.row_products(means)
    np.einsum("ii->i", products)[...] += l2 / shares
    _, pulls, _ = lapack.dposv(products.T, targets - middle, overwrite_a=True)
    weights = source.combination(pulls / shares)[None]
    weights[0, : source.columns] -= weights[0, source.columns :].sum() * means
    weights[0, source.columns :] = middle - weights[0, : source.columns] @ means
    return weights
