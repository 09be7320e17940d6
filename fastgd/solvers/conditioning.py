"""Which metric to descend in, and when a better one is worth its cost."""

import math
from functools import cached_property, lru_cache

import numpy as np

from fastgd.arrays import Floats
from fastgd.losses import RoundedKink, Squared
from fastgd.solvers import certificates, faces, metrics
from fastgd.solvers.correlations import Mixer
from fastgd.solvers.metrics import Curvature, Diagonal, Mixing
from fastgd.solvers.problem import LARGEST_HESSIAN, SMALL, Goal, Point, Problem

_PYTHON = 1e6  # an epoch's overhead. Work is counted in matrix entries read


class Conditioner:
    """Keeps the metric for one descent.

    It starts with the diagonal. It buys the columns' correlations, and later the whole Hessian,
    once the epochs have cost as much as that would. The Hessian comes from a sample of the rows,
    which grows whenever it misleads.
    """

    diagonal: Diagonal

    def __init__(self, problem: Problem, goal: Goal, point: Point) -> None:
        self.problem, self.goal = problem, goal
        self.curvature: Curvature | None = None
        self.caution = self.scale = 1.0
        self.epoch = self.age = 0
        self._mixer = Mixer(problem, goal)
        self._pace = 0.0  # the logarithm of recent contractions
        self._sample = lru_cache(maxsize=1)(problem.source.sample)
        source, outputs = problem.source, problem.outputs
        steps = source.count / goal.batch if goal.batch else 0
        self._epoch_work = _PYTHON + outputs * (source.count * source.row_work + 300 * steps)
        self._row_work = source.hessian_work(outputs)
        # Squared loss needs its Hessian only once, so it can afford a larger sample.
        passes = 1.5 if isinstance(problem.loss, Squared) else 0.5
        self.rows = self._capped(max(passes * self._epoch_work / self._row_work, 20 * problem.size))
        self._patience = self._cost() + 2 * steps * problem.size**2 / self._epoch_work
        if problem.size <= SMALL or self._patience <= 8:
            self._patience = 0
        if problem.size > LARGEST_HESSIAN:  # a last resort, and only if the table is no smaller
            fits = problem.size <= 10_000 and problem.size**2 <= source.count * source.width
            self._patience = max(self._patience, 500) if fits and not source.is_sparse else np.inf
        if problem.is_wide and not problem.l1:
            self._patience = np.inf
        self._refresh(point)
        if not self.curvature:
            self._mix(self._mixer.first(self.diagonal))
        self.dependent = self.curvature.dependent() if self.curvature and not problem.l1 else ()
        self._first, self._first_variances = point.objective, self.diagonal.variances

    def face(self, point: Point) -> faces.Face:
        return faces.choose(self.problem, point, self.diagonal, self.scale, self.curvature)

    def measure(self, face: faces.Face, move: Floats, change: Floats) -> None:
        """Learn from an epoch how long the diagonal metric's steps should be."""
        if not self.curvature:
            bend = np.vdot(move if face.free is None else move * face.free, change)
            scale = bend / np.vdot(change, face.metric.solve(change))
            self.scale = float(scale) if 0 < scale < np.inf else self.scale

    def floor(self, point: Point) -> float:
        """Return the objective that cannot be told from a perfect fit."""
        floor = certificates.rounding_floor(point, self.diagonal)
        # An outlier's curvature must not pass for rounding.
        return (
            min(floor, 1e-14 * self.problem.nothing) if floor > 1e-14 * point.objective else floor
        )

    def scales(self, point: Point) -> certificates.Scales:
        floor = self.floor(point)
        if self.curvature:  # more rounding could hide a flat direction, and the Hessian can judge
            floor = min(floor, 1e-20 * point.objective)
        if isinstance(self.problem.loss, Squared):
            return certificates.Scales(self._first_variances, 1.0, floor)
        return certificates.Scales(
            self._ordinary_variances, min(point.objective / self._first, 1.0), floor
        )

    @cached_property
    def _ordinary_variances(self) -> Floats:
        """Return the first variances, less any that outliers have inflated."""
        sizes = self.problem.source.ordinary_sizes()
        large = np.where(sizes > 0, sizes, np.inf)
        loss = self.problem.loss
        bend = 1.0 / loss.width if isinstance(loss, RoundedKink) else 1.0
        variances = self._first_variances.copy()
        np.minimum(variances[:, : len(large)], bend * large**2, out=variances[:, : len(large)])
        return variances

    def review(self, point: Point, length: float, contraction: float) -> None:
        """Take note of an epoch, and renew the metric if that is due.

        ``length`` is the share of the proposed step that was taken. ``contraction`` is the
        estimated excess now, over the estimate before.
        """
        self.epoch += 1
        self.age += 1
        self.caution = self.caution / 8 if length >= 0.7 else min(max(8 * self.caution, 1e-3), 1.0)
        quadratic = isinstance(self.problem.loss, Squared)
        if not length:  # stuck: use the best metric there is
            self._grow(np.inf)
            self._patience = np.inf if self._patience == np.inf else 0
            due = True
        elif self.curvature is None:
            stale = not quadratic and contraction > 0.1 and self.age >= max(2, self.epoch / 2)
            if quadratic and self._is_too_slow():  # one Hessian will settle it
                self._patience = 0
            due = stale or self.epoch >= self._patience
        else:
            misled = length < 0.4 or (contraction > 0.5 and self.epoch > 4)
            grown = misled and self.age <= max(1, self._cost()) and self._grow(2)
            stale = (
                not quadratic
                and contraction > 0.02
                and self.age * 3 * contraction**0.5 >= self._cost() / 2
            )
            due = grown or stale or (misled and not quadratic)
        if due:
            self._refresh(point)
        self._pace += (math.log(contraction + 1e-300) - self._pace) / min(self.epoch, 4)
        if not self.curvature:
            spent = self.epoch * self._epoch_work
            self._mix(self._mixer.next(self.diagonal, spent, self._pace))

    def _mix(self, mixing: Mixing | None) -> None:
        if mixing is not self.diagonal.mixing:
            self.diagonal = self.diagonal._replace(mixing=mixing)

    def proves(self, point: Point, estimate: float, allowed: float) -> bool:
        """Return whether the excess at ``point``, guessed to be ``estimate``, is surely allowed."""
        if abs(point.objective) <= allowed:
            return True
        if estimate > allowed or point.objective < 0:  # every bound assumes a loss of 0 or more
            return False
        if (
            certificates.gradient_gap(self.problem, point, self.diagonal, self.scales(point))
            <= allowed
        ):
            return True
        if self.curvature is None:
            return False
        if 2 * estimate * self.problem.source.total > allowed * self.curvature.sample.total:
            return False
        if not isinstance(self.problem.loss, Squared):
            self._refresh(point, exact=True)
        if certificates.newton_proves(point, self.curvature, self.face(point), allowed):
            return True
        if self._is_blind(point):
            self._refresh(point)
        return False

    def _refresh(self, point: Point, exact: bool = False) -> None:
        problem, self.age = self.problem, 0
        if self.epoch < self._patience:
            self.diagonal = metrics.diagonal(problem, point.weights, max(self.caution, 0.1))
            self._mix(self._mixer.mixing)
            return
        caution = 0.0 if exact else max(self.caution, 1e-6)
        self.curvature = Curvature(problem, self._sample(self.rows), point.weights, caution)
        self.diagonal = self.curvature.diagonal
        if self._is_blind(point) and self._grow(4):  # the sample lacks a rare column
            self._refresh(point, exact)

    def _is_too_slow(self) -> bool:
        """Return whether nine digits, at the recent pace, would cost more than a Hessian."""
        is_known = self.epoch >= max(4, self._patience / 4) and self.problem.size <= LARGEST_HESSIAN
        return is_known and self._pace * self._patience > math.log(1e-9)

    def _is_blind(self, point: Point) -> bool:
        """Return whether the objective falls in a direction where the Hessian has no curvature."""
        assert self.curvature
        if self.problem.l1:
            pulled = np.abs(point.gradient) > self.problem.l1s
            return bool((pulled & (self.diagonal.variances == 0)).any())
        return not certificates.explains(self.curvature.inverse, point, self.diagonal)

    def _cost(self) -> float:
        """Return what a new Hessian costs, in epochs."""
        return (self.rows * self._row_work + self.problem.size**3 / 4) / self._epoch_work

    def _capped(self, rows: float) -> int:
        count = self.problem.source.count
        return count if rows > 0.6 * count else int(rows)

    def _grow(self, factor: float) -> bool:
        before, self.rows = self.rows, self._capped(self.rows * factor)
        return self.rows > before
