"""Descent with nothing to tune, for a smooth loss.

Each epoch turns the gradient into a direction: by the metric alone for full batch, or by a pass of
stochastic steps in that metric. L-BFGS corrects the direction from recent epochs, a line search
makes sure of progress, and a certificate decides when to stop.
"""

import math
from collections import deque
from collections.abc import Callable

import numpy as np

from fastgd.arrays import Floats
from fastgd.losses import Logistic, Softmax, Squared, is_convex
from fastgd.solvers.certificates import allowance
from fastgd.solvers.conditioning import Conditioner
from fastgd.solvers.faces import Face
from fastgd.solvers.linesearch import search
from fastgd.solvers.metrics import Diagonal
from fastgd.solvers.problem import Goal, Point, Problem, Report, Reports, require_finite
from fastgd.solvers.stochastic import Walker

SEPARABLE = (
    "the classes are perfectly separable, so the loss has no minimum and the coefficients would "
    "grow for ever. This model separates them. For a well-defined one, pass a penalty: l2=1e-4."
)
LOCAL = (
    "the loss is not convex. The fit is at a local minimum, and a lower one may exist. Try several "
    "values of init."
)
STALLED = "rounding error stops any further progress, or any proof that there is none to make."

Pairs = deque[tuple[Floats, Floats]]  # each epoch's move, and the change in the gradient


def descend(problem: Problem, start: Floats, goal: Goal) -> Reports:
    point = problem.balanced(problem.at(start))
    require_finite(point.gradient + point.objective)
    conditioner = Conditioner(problem, goal, point)
    walker = Walker(problem, goal.batch, goal.seed) if goal.batch else None
    pairs: Pairs = deque(maxlen=20)
    face = conditioner.face(point)
    estimate = _estimate(problem, point, face)
    least_objective, least_estimate, idle = point.objective, estimate, 0
    while True:
        origin, before = point, estimate
        direction = _direction(problem, origin, face, pairs, walker)
        point, length = search(problem, origin, face, direction, conditioner.floor(origin))
        point = problem.balanced(point)
        if walker:
            walker.review(length, face.metric)
        pairs.append((point.weights - origin.weights, point.gradient - origin.gradient))
        face = conditioner.face(point)
        estimate = _estimate(problem, point, face)

        progress = (
            point.objective < least_objective * (1 - 1e-13) or estimate < 0.9 * least_estimate
        )
        idle = 0 if progress else idle + (1 if length else 10)
        if progress:
            least_objective, least_estimate = point.objective, min(estimate, least_estimate)
        allowed = allowance(point, goal.tol) + conditioner.floor(point) * (100 if idle >= 10 else 1)
        metric = conditioner.diagonal
        converged = (
            conditioner.proves(point, estimate, allowed)
            if goal.proven and is_convex(problem.loss)
            else estimate <= allowed
        )
        obstacle = ""
        if goal.tol and _separates(problem, point):
            converged, obstacle = False, SEPARABLE
        elif converged and goal.proven and not is_convex(problem.loss):
            converged, obstacle = False, LOCAL
        elif not converged and idle >= 40:
            obstacle = STALLED
        yield Report(
            point.weights, 1, [point.objective], converged, conditioner.dependent, obstacle
        )
        if converged or obstacle:
            return

        if conditioner.diagonal is metric or not length:
            conditioner.review(point, length, estimate / (before + 1e-300))
        if conditioner.diagonal is not metric:
            if not length or (conditioner.curvature and not (problem.l1 and length > 1)):
                pairs.clear()
            face = conditioner.face(point)
            estimate = _estimate(problem, point, face)


def _estimate(problem: Problem, point: Point, face: Face) -> float:
    """Guess the excess over the minimum, by trusting the metric."""
    return max(-0.5 * problem.promised(point, face.step), 0.0)


def _direction(
    problem: Problem, point: Point, face: Face, pairs: Pairs, walker: Walker | None
) -> Floats:
    seen = (
        [(move * face.free, change * face.free) for move, change in pairs] if problem.l1 else pairs
    )
    usable = [(move, change, bend) for move, change in seen if (bend := np.vdot(move, change)) > 0]

    def first_guess(pull: Floats) -> Floats:
        if walker:
            return -walker.walk(point.weights, face.metric, pull)
        if usable and isinstance(face.metric, Diagonal):
            _, change, bend = usable[-1]
            return face.metric.solve(pull) * (bend / np.vdot(change, face.metric.solve(change)))
        return face.metric.solve(pull)

    direction = face.leaving - _two_loops(face.pull, usable, first_guess)
    if (
        usable
        and isinstance(face.metric, Diagonal)
        and isinstance(problem.loss, Squared)
        and not problem.l1
    ):
        direction *= 2.0  # overshoot, so that the line search can interpolate
    if problem.l1:
        direction = face.confined(point.weights, direction, problem.source.columns) - point.weights
    return direction if -math.inf < problem.promised(point, direction) < 0 else face.step


def _two_loops(
    pull: Floats, pairs: list[tuple[Floats, Floats, float]], guess: Callable[[Floats], Floats]
) -> Floats:
    """Apply the L-BFGS inverse Hessian (Nocedal, 1980) to ``pull``."""
    shares = []
    for move, change, bend in reversed(pairs):
        shares.append(np.vdot(move, pull) / bend)
        pull = pull - shares[-1] * change
    step = guess(pull)
    for move, change, bend in pairs:
        step += (shares.pop() - np.vdot(change, step) / bend) * move
    return step


def _separates(problem: Problem, point: Point) -> bool:
    """Return whether an unpenalised loss is too low for even one row to be on the wrong side."""
    if problem.l2 or problem.l1 or not isinstance(problem.loss, Logistic | Softmax):
        return False
    return point.objective < 0.5 * problem.source.least_share()
