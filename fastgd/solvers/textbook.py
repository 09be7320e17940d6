"""A set learning rate: the textbook algorithm, on the data as given."""

import math
from collections.abc import Callable

import numpy as np

from fastgd import schedules
from fastgd.arrays import Floats
from fastgd.losses import Squared
from fastgd.penalties import stepped
from fastgd.solvers.problem import Point, Problem, Report, Reports
from fastgd.solvers.stability import Guard, Target
from fastgd.sources.quadratic import Quadratic
from fastgd.sources.threads import CALL
from fastgd.sources.visits import Visits

_THREADED_BATCH = 2**20  # entries: from here, threads share the gradient of each batch


class Textbook:
    """Runs epochs by whichever arrangement of the same arithmetic is fastest."""

    def __init__(
        self, problem: Problem, schedule: schedules.Schedule, visits: Visits, epochs: int
    ) -> None:
        self.problem, self.schedule, self.visits, self.epochs = problem, schedule, visits, epochs
        source, outputs = problem.source, problem.outputs
        self._point: Point | None = None
        self._run: Callable[[Floats, int, Floats], Floats] = self._in_kernel
        self._work = visits.work(outputs)
        if visits.batch * problem.size >= _THREADED_BATCH:
            self._run, self._work = self._with_threads, math.inf
        if visits.steps == 1 and isinstance(problem.loss, Squared):
            without_rows = source.count * source.hessian_work(1) + epochs * source.width**2
            if (
                without_rows < (epochs + 1) * source.count * (source.width + 8)
                and source.width <= 2048
            ):
                self._quadratic = Quadratic(source, problem.l2s, problem.l1s)
                self._run, self._work = self._without_rows, source.width**2 + 100

    def descend(
        self, weights: Floats, guard: Guard, target: Target | None, watched: bool
    ) -> Reports:
        """Run the epochs. If ``watched``, report each one as it ends.

        Kernels find the objective before each epoch at no cost, so otherwise reports lag by one.
        """
        done, settled = 0, True
        while done < self.epochs:
            count = 1 if watched else int(4 * CALL / self._work)
            count = max(1, min(count, self.epochs - done, done // 8 if target else count))
            rates = schedules.rates(self.schedule, done, count)
            weights = weights.copy()
            opening = self._run(weights, done, rates)
            done += count
            objectives = opening[1:] if settled else opening
            last = done == self.epochs
            settled = bool(target and target.is_near(opening)) or watched or last
            if settled:
                objectives = np.append(objectives, self._objective(weights, last))
            guard.check(weights, opening[0], objectives, rates, done)
            converged = bool(settled and target and target.is_met(objectives[-1]))
            yield Report(weights, count, objectives, converged)
            if converged:
                return

    def _in_kernel(self, weights: Floats, first: int, rates: Floats) -> Floats:
        problem = self.problem
        return self.visits.textbook(problem.loss, problem.l2s, problem.l1s, weights, first, rates)

    def _without_rows(self, weights: Floats, first: int, rates: Floats) -> Floats:
        return self._quadratic.descend(weights, rates)

    def _with_threads(self, weights: Floats, first: int, rates: Floats) -> Floats:
        problem, whole = self.problem, self.visits.steps == 1
        opening = self._objective(weights, False)
        for batch in self.visits.batches(first):
            point = self._point if whole and self._point else problem.on(batch).at(weights)
            weights[...] = stepped(weights, point.gradient, rates[0], 0.0, problem.l1s)
        self._point = None
        return np.array([opening])

    def _objective(self, weights: Floats, last: bool) -> float:
        """Return the objective. If the next step needs this pass's gradient, keep it."""
        if self._run == self._without_rows:
            return self._quadratic.objective(weights) or self.problem.objective(weights)
        if last or self._run != self._with_threads:
            return self.problem.objective(weights)
        self._point = self._point or self.problem.at(weights)
        return self._point.objective
