"""How far the objective can still fall. Only these bounds may call a fit converged."""

import math
from typing import NamedTuple

import numpy as np

from fastgd.arrays import Floats
from fastgd.losses import Squared
from fastgd.penalties import shrink
from fastgd.solvers.faces import Face, steepest
from fastgd.solvers.metrics import RESOLUTION, Curvature, Diagonal, Full
from fastgd.solvers.problem import EPS, Point, Problem

# Without a penalty, the gradient bound takes the objective to bend by at least this share of a
# column's variance in any direction. The gradient must then fall to about 1e-12 of its scale.
_LEAST_BEND = 1e-18


def rounding_floor(point: Point, diagonal: Diagonal) -> float:
    """Return the objective that rounding the predictions would give a perfect fit."""
    return float(np.vdot(diagonal.variances, (4.0 * EPS * point.weights) ** 2))


def allowance(point: Point, tol: float) -> float:
    """Return the excess over the minimum that ``tol`` allows."""
    return point.objective * tol / (1.0 + tol)


class Scales(NamedTuple):
    """What the gradient bound may assume about the columns."""

    variances: Floats  # at the first weights, less any that outliers inflate
    fading: float  # the share of the first curvature that can still be counted on
    floor: float  # rounding in the predictions, as an objective


def gradient_gap(problem: Problem, point: Point, diagonal: Diagonal, scales: Scales) -> float:
    """Bound the excess from the gradient alone. With a penalty, this is a duality gap.

    The loss lies above its tangent, so the objective can fall no further than the tangent plus the
    penalty can. That splits into one small problem for each weight.
    """
    weights, l1, columns = point.weights, problem.l1s, problem.source.columns
    gradient = diagonal.centred(point.gradient)
    variances = np.minimum(diagonal.variances, scales.variances)
    noise = 4 * EPS * np.sqrt(2 * point.objective * diagonal.variances) + np.sqrt(
        scales.floor * variances
    )
    noise[(diagonal.inverse == 0) & (variances > 0)] = np.inf  # constant but for rounding
    gradient -= np.clip(steepest(point._replace(gradient=gradient), l1), -noise, noise)
    bends = problem.l2s + _LEAST_BEND * scales.fading * scales.variances + 1e-300
    # No penalty holds the intercept, but its own curvature is known. Trust a hundredth of it.
    bends[:, columns:] += 0.01 * scales.fading * variances[:, columns:]
    move = (shrink(weights * bends - gradient, l1) - weights * bends) / bends
    if problem.l1:  # a weight this large would cost more than the whole objective
        reach, w = point.objective / problem.l1, weights[:, :columns]
        move[:, :columns] = np.clip(move[:, :columns], -reach - w, reach - w)
    change = move * (gradient + 0.5 * bends * move) + l1 * (
        np.abs(weights + move) - np.abs(weights)
    )
    gap = -change.sum()
    if problem.l1:  # the weights share that reach, so only the steepest of them can use it all
        w, pull = weights[:, :columns], gradient[:, :columns]
        spare = max(np.abs(pull).max() - problem.l1, 0.0) * reach
        gap = np.fmin(
            gap, np.vdot(pull, w) + problem.l1 * np.abs(w).sum() + spare - change[:, columns:].sum()
        )
    return min(point.objective, float(np.nan_to_num(gap, nan=np.inf)))


def explains(metric: Full, point: Point, diagonal: Diagonal) -> bool:
    """Return whether the gradient is mere rounding in each direction that ``metric`` ignores."""
    if not metric.flat.size:
        return True
    noise = RESOLUTION * math.sqrt(2.0 * (abs(point.objective) + rounding_floor(point, diagonal)))
    return bool(np.abs(point.gradient.ravel() @ metric.flat).max() <= 10.0 * noise)


def decrement(metric: Full, point: Point) -> float:
    """Return what Newton's step would gain if the objective were quadratic."""
    whitened = point.gradient.ravel() @ metric.root
    return 0.5 * float(whitened @ whitened)


def newton_proves(point: Point, curvature: Curvature, face: Face, allowed: float) -> bool:
    """Return whether the Hessian at ``point`` shows its excess to be ``allowed`` or less.

    If every row keeps half its curvature over twice Newton's step, the step gives a feasible point
    of the dual problem, and the gap is at most twice what the step would gain on a parabola. Rows
    that do not keep it, such as an outlier on its way out of a logistic tail, must not be what
    holds the step back. Leaving rows out only lowers the Hessian, so a sample gives a bound too.
    """
    problem, sample, metric = curvature.problem, curvature.sample, face.metric
    assert isinstance(metric, Full)
    share = sample.total / problem.source.total
    gap = -problem.promised(point, face.step) if problem.l1 else decrement(metric, point)
    gap /= share
    if not (face.solved and gap <= allowed and explains(metric, point, curvature.diagonal)):
        return False
    if isinstance(problem.loss, Squared):
        return True
    beyond = point.weights + 2.0 / share * face.step
    lost = 0.0
    if fading := sample.fading(problem.loss, point.weights, beyond):
        hessian = fading.hessian(problem.loss, point.weights, 0.0) * (fading.total / sample.total)
        lost = float(np.linalg.norm(metric.root.T @ hessian @ metric.root))
    return lost <= 0.5 and 2.0 * gap <= allowed * (1.0 - lost)
