"""Hinge and quantile with a penalty, where a Hessian does not pay: through the dual problem.

Each row has a slope, and the slopes decide the weights. That needs a stiff enough ``l2``. So where
there is too little, as on the intercept, a spring holds each weight near its value of the last
epoch (the proximal point method). The slopes also bound the minimum from below.
"""

import math
from itertools import chain, islice

import numpy as np

from fastgd.arrays import Floats
from fastgd.kernels.duals import Duals
from fastgd.losses import Hinge, Quantile, has_kink
from fastgd.penalties import shrink
from fastgd.solvers.descent import STALLED
from fastgd.solvers.problem import (
    LARGEST_HESSIAN,
    Goal,
    Problem,
    Report,
    Reports,
    Solver,
    require_finite,
)
from fastgd.solvers.smoothing import ordinary_residual
from fastgd.sources.memory import Memory
from fastgd.sources.visits import Visits

_SMOOTHING_FIRST = 150  # epochs, with l1
_EPOCHS, _EPOCHS_IF_SMALL = 4000, 150  # before smoothing takes over. It has a Hessian if small
_SPRING = 0.15  # by trial on text, clicks and dense rows. Three times as stiff stalls with l1


def _is_large(problem: Problem) -> bool:
    return problem.is_wide or problem.size > LARGEST_HESSIAN


@np.errstate(all="ignore")
def suits_duals(problem: Problem) -> bool:
    source = problem.source
    if not (isinstance(source, Memory) and has_kink(problem.loss) and (problem.l2 or problem.l1)):
        return False
    if _is_large(problem):
        return True
    if not isinstance(problem.loss, Hinge) or source.count > 500 * problem.size:
        return False
    # Epochs grow with the rows' squared length over l2, which raw columns can make vast.
    rows = source.spread(50)
    rows = rows if source.is_sparse or not source.intercept else rows - rows.mean(axis=0)
    return bool((rows * rows).sum() / rows.shape[0] <= 1e3 * problem.l2 * source.count)


def by_duals(problem: Problem, start: Floats, goal: Goal, smooth: Solver) -> Reports:
    """Take turns with smoothing, which is the quicker for few non-zero weights or huge columns."""

    def smoothed() -> Reports:
        yield from smooth(problem, start, goal)

    other, best = smoothed(), Report(start, 0, [math.inf])
    opening = islice(other, _SMOOTHING_FIRST if problem.l1 else 0)
    for report in chain(opening, _ascend(problem, start, goal), other):
        if report.epochs and report.objectives[-1] <= best.objectives[-1]:
            best = report
        objectives = [best.objectives[-1]] * report.epochs
        yield best._replace(
            epochs=report.epochs, objectives=objectives, converged=report.converged, obstacle=""
        )
        if report.converged:
            return
    yield best._replace(epochs=0, objectives=[], converged=False, obstacle=STALLED)


def _ascend(problem: Problem, weights: Floats, goal: Goal) -> Reports:
    """Stop early if the objective is far above the bound, and the gap is slow to close."""
    source, loss = problem.source, problem.loss
    assert isinstance(source, Memory) and isinstance(loss, Hinge | Quantile)
    best = require_finite(problem.objective(weights)), weights
    size = 1.0 if isinstance(loss, Hinge) else 0.5 * ordinary_residual(problem, weights) or best[0]
    springs = _springs(source) / (size or 1.0)
    visits = Visits(source, 1, goal.seed if goal.batch else goal.seed or 0)
    slopes = np.zeros(source.matrix.shape[0])
    gradient, mean_weights, mean_slopes = np.zeros(source.width), weights, slopes.copy()
    bound, gaps, strength = 0.0, [], 0.5
    for epoch in range(1, _EPOCHS if _is_large(problem) else _EPOCHS_IF_SMALL):
        stiffness = np.maximum(problem.l2s, strength * springs)
        held = (stiffness - problem.l2s) * weights[0]
        state = Duals(slopes, held - gradient, 1.0 / stiffness, problem.l1, source.total)
        visits.ascend(epoch, loss.smoothed(0.0), state)
        gradient, weights = held - state.pulls, shrink(state.pulls, problem.l1s)[None] / stiffness
        strength = max(np.linalg.norm(slopes) / source.count**0.5, 1e-9)
        # Steps are noisy, and a mean of the later epochs is not.
        share = 4 / (epoch + 3)
        mean_weights = mean_weights + share * (weights - mean_weights)
        mean_slopes += share * (slopes - mean_slopes)
        tidy = mean_weights * (weights != 0) if problem.l1 else mean_weights
        if (objective := problem.objective(tidy)) <= best[0]:
            best = objective, tidy
        if epoch % (2 + epoch // 20) == 0:
            bound = max(bound, _bound(problem, source, mean_slopes))
        gaps.append(best[0] - bound)
        converged = gaps[-1] <= goal.tol * bound
        yield Report(best[1], 1, [best[0]], converged, is_by_duals=True)
        stalled = epoch >= 1000 or (epoch >= 100 and gaps[-1] > 0.8 * gaps[epoch // 2])
        if stalled and gaps[-1] > 0.03 * bound:
            return


def _springs(source: Memory) -> Floats:
    """Return each weight's stiffness for residuals and slopes of size 1. Units do not matter."""
    squares = source.column_moments()[1]
    filled = np.ones(source.width)
    if source.is_sparse:
        counts = np.bincount(source.matrix.indices, minlength=source.columns)
        filled[: source.columns] = counts / source.matrix.shape[0]
    spread = np.sqrt(filled)
    return _SPRING * math.sqrt(spread.sum() / source.count) * squares / (spread + 1e-100) + 1e-100


def _bound(problem: Problem, source: Memory, slopes: Floats) -> float:
    """Return the dual objective, once some slopes have been shrunk to make it finite."""
    targets, shares = source.visited_targets()
    slopes = slopes[source.rows.order] if len(source.rows.order) else slopes
    if source.intercept:  # they must balance
        up, down = shares @ np.maximum(slopes, 0), shares @ np.maximum(-slopes, 0)
        slopes = slopes * np.where(slopes > 0, down, up) / (max(up, down) or 1.0)
    gain = -float(shares @ (slopes * targets))
    steepness = np.abs(source.combination(slopes)[: source.columns])
    within_l1 = gain * min(1.0, problem.l1 / (steepness.max() + 1e-300))
    if not problem.l2:
        return within_l1
    return max(within_l1, gain - np.square(shrink(steepness, problem.l1)).sum() / (2 * problem.l2))
