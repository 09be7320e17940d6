"""Descent with nothing to tune, for a smooth loss.

Each epoch turns the gradient into a direction: by the metric alone for full batch, or by a pass of
stochastic steps in that metric. L-BFGS corrects the direction from recent epochs, a line search
makes sure of progress, and a certificate decides when to stop.
"""

import math

from fastgd.arrays import Floats
from fastgd.losses import Logistic, Softmax, Squared, is_convex
from fastgd.solvers.certificates import allowance
from fastgd.solvers.conditioning import Conditioner
from fastgd.solvers.linesearch import search
from fastgd.solvers.metrics import Diagonal
from fastgd.solvers.problem import Goal, Point, Problem, Report, Reports, require_finite
from fastgd.solvers.secants import Secants
from fastgd.solvers.stochastic import Walker

SEPARABLE = (
    "the classes are perfectly separable, so the loss has no minimum and the coefficients would "
    "grow for ever. This model separates them. For a well-defined one, pass a penalty: l2=1e-4."
)
LOCAL = (
    "the loss is not convex. The fit is at a local minimum, or on a plateau far from the data, and "
    "a lower point may exist. Try several values of init."
)
STALLED = "rounding error stops any further progress, or any proof that there is none to make."


def descend(problem: Problem, start: Floats, goal: Goal) -> Reports:
    descent = _Descent(problem, start, goal)
    while True:
        length = descent.step()
        converged, obstacle = descent.verdict()
        point, dependent = descent.point, descent.conditioner.dependent
        if converged and problem.l1 and descent.face.leaving.any():  # make near zeros exact
            tidy = problem.at(point.weights + descent.face.leaving)
            point = tidy if tidy.objective <= point.objective else point
        yield Report(point.weights, 1, [point.objective], converged, dependent, obstacle)
        if converged or obstacle:
            return
        descent.adapt(length)


class _Descent:
    def __init__(self, problem: Problem, start: Floats, goal: Goal) -> None:
        self.problem, self.goal = problem, goal
        self.point = problem.balanced(problem.at(start))
        require_finite(self.point.gradient + self.point.objective)
        self.conditioner, self.secants = Conditioner(problem, goal, self.point), Secants(problem)
        self.walker = Walker(problem, goal.batch, goal.seed) if goal.batch else None
        self._look()
        self.contraction, self.objectives = 1.0, [self.point.objective]
        self.least, self.idle = (self.point.objective, self.estimate), 0

    def step(self) -> float:
        """Run an epoch. Return the share of its direction that the line search kept."""
        problem, origin, before = self.problem, self.point, self.estimate
        point, length = search(
            problem, origin, self.face, self._direction(), self.conditioner.floor(origin)
        )
        self.point = problem.balanced(point)
        if self.walker:
            self.walker.review(length, self.face.metric)
        self.conditioner.measure(self.face, *self.secants.add(origin, self.point))
        self._look()
        self.contraction = self.estimate / (before + 1e-300)
        self.objectives.append(self.point.objective)
        objective, estimate = self.least
        if self.point.objective < objective * (1 - 1e-13) or self.estimate < 0.9 * estimate:
            self.least, self.idle = (self.point.objective, min(self.estimate, estimate)), 0
        else:
            self.idle += 1 if length else 10
        return length

    def verdict(self) -> tuple[bool, str]:
        """Return whether the goal is met, and otherwise any reason to give up."""
        problem, point, goal = self.problem, self.point, self.goal
        if goal.tol and _separates(problem, point):
            return False, SEPARABLE
        floor = self.conditioner.floor(point) * (100 if self.idle >= 10 else 1)
        allowed, self._judged_in = allowance(point, goal.tol) + floor, self.conditioner.diagonal
        if not goal.proven:
            met = max(self.estimate, self._recent_gain()) <= allowed
        elif is_convex(problem.loss):
            met = self.conditioner.proves(point, self.estimate, allowed)
        elif self.estimate <= 1e-3 * allowed:
            return False, LOCAL
        else:
            met = False
        return met, STALLED if not met and self.idle >= 40 else ""

    def _recent_gain(self) -> float:
        """A diagonal metric can be far too hopeful. The later epochs are a check on it."""
        if self.conditioner.curvature:
            return 0.0
        if len(self.objectives) < 4:
            return math.inf
        return self.objectives[len(self.objectives) // 2 - 1] - self.objectives[-1]

    def adapt(self, length: float) -> None:
        """Renew the metric if that is due, and the verdict has not just done so."""
        conditioner = self.conditioner
        if self.idle == 15 and not conditioner.curvature:  # as good as stuck
            length = 0.0
        if conditioner.diagonal is self._judged_in or not length:
            conditioner.review(self.point, length, self.contraction)
        if conditioner.diagonal is not self._judged_in:
            if conditioner.curvature or not length:
                self.secants.clear()
            elif self.problem.source.intercept and not self.problem.source.is_sparse:
                before, now = self._judged_in.variances, conditioner.diagonal.variances
                self.secants.rescale(now[:, -1].sum() / (before[:, -1].sum() + 1e-300))
            self._look()

    def _look(self) -> None:
        """Choose the next face, and guess the excess over the minimum by trusting the metric."""
        self.face = self.conditioner.face(self.point)
        self.estimate = max(-0.5 * self.problem.promised(self.point, self.face.step), 0.0)

    def _direction(self) -> Floats:
        problem, point, face = self.problem, self.point, self.face

        def guess(pull: Floats) -> Floats:
            if self.walker:
                return -self.walker.walk(point.weights, face.metric, pull)
            return face.metric.solve(pull) * face.scale

        direction = face.leaving - self.secants.solve(face, guess)
        if problem.l1:
            direction = face.confined(point.weights, direction) - point.weights
        elif isinstance(face.metric, Diagonal) and isinstance(problem.loss, Squared):
            direction *= 2.0  # overshoot, so that the line search can interpolate
        return direction if -math.inf < problem.promised(point, direction) < 0 else face.step


def _separates(problem: Problem, point: Point) -> bool:
    """Return whether an unpenalised loss is too low for even one row to be on the wrong side."""
    if problem.l2 or problem.l1 or not isinstance(problem.loss, Logistic | Softmax):
        return False
    return point.objective < 0.5 * problem.source.least_share()
