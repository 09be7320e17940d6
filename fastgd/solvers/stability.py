"""Whether a fit at a set rate has blown up, or has arrived."""

import math
from collections import deque
from collections.abc import Callable
from itertools import islice

import numpy as np

from fastgd.arrays import Floats
from fastgd.errors import DivergenceError
from fastgd.losses import Logistic, Poisson, Softmax, Squared, SquaredHinge
from fastgd.solvers.problem import NotFinite, Problem, Reports
from fastgd.updates import Plain, Update


class Guard:
    """Raises DivergenceError for a fit that blows up.

    A falling rate may recover from a bad start, so mere growth is judged only at the end.
    """

    def __init__(self, problem: Problem, batch: int, update: Update) -> None:
        self.problem, self.batch, self.update = problem, batch, update
        noiseless = batch == problem.source.count and isinstance(update, Plain)
        # Plain full-batch steps on a parabola go downhill unless they diverge.
        self.tolerated = 1.0 if noiseless and isinstance(problem.loss, Squared) else 10.0
        self.start = math.nan
        self.largest_rate = 0.0

    def check(
        self, weights: Floats, opening: float, objectives: Floats, rates: Floats, epochs: int
    ) -> None:
        """Take note of some epochs, and raise if there is no way back."""
        self.start = opening if epochs == len(rates) else self.start
        self.largest_rate = max(self.largest_rate, rates.max())
        objective = objectives[-1] if len(objectives) else opening
        if not math.isfinite(objective + weights.sum()):
            raise self._error(epochs, math.inf)
        self.judge(objective, epochs, 1e15)

    def judge(self, objective: float, epochs: int, growth: float = 1.0) -> None:
        """Raise if the fit is worse than both its start and no model, and the rate is to blame."""
        if objective <= self.start * growth:
            return
        limit = max(self.start, self.problem.nothing) * max(growth, self.tolerated)
        if objective > limit and (
            objective > 1e15 * limit or self.largest_rate > self._stable_rate()
        ):
            raise self._error(epochs, objective)

    def _stable_rate(self) -> float:
        """Momentum adds up a steady gradient, which multiplies the rate."""
        return stable_rate(self.problem, self.batch) * (1.0 - getattr(self.update, "beta", 0.0))

    def _error(self, epochs: int, objective: float) -> ArithmeticError:
        rate = self._stable_rate()
        if not (0 < rate < math.inf and math.isfinite(self.start)):
            return NotFinite()
        end = f"{objective:.3g}" if math.isfinite(objective) else "infinity"
        return DivergenceError(
            f"The fit diverged: by epoch {epochs} at learning_rate={self.largest_rate:.3g}, "
            f"the objective grew from {self.start:.3g} to {end}. A rate of {rate:.2g} would be "
            'stable. With learning_rate="auto" there is none to choose.',
            rate,
        )


def stable_rate(problem: Problem, batch: int) -> float:
    """Return about half the rate at which steps on batches of this size begin to blow up."""
    source = problem.source
    # Power iteration for the largest eigenvalue. Squared loss's gradient is linear in the weights.
    vector = np.random.default_rng(0).normal(size=(1, source.width))
    offset = source.loss_and_gradient(Squared(), 0.0 * vector)[1]
    scale = 1.0 + math.sqrt(source.loss(Squared(), 0.0 * vector))
    for _ in range(12):
        vector *= scale / (np.linalg.norm(vector) + 1e-300)
        vector = source.loss_and_gradient(Squared(), vector)[1] - offset
    largest = float(np.linalg.norm(vector)) / scale
    if batch < source.count:
        largest += (source.largest_square() - largest) / (source.count % batch or batch)
    bends = {Logistic: 0.25, Softmax: 0.5, SquaredHinge: 2.0}
    bend = bends.get(type(problem.loss), 1.0)
    if isinstance(problem.loss, Poisson):  # its curvature is the predicted mean
        bend = max(1.0, source.largest_target())
    return 1.0 / (bend * largest + problem.l2 + 1e-300)


class Target:
    """The objective that meets ``tol``.

    A small step proves nothing. So once the objective levels off, the automatic solver finds the
    minimum, with a certificate, and later epochs are measured against that.
    """

    def __init__(self, problem: Problem, tol: float, solve: Callable[[float], Reports]) -> None:
        self.problem, self.tol, self._solve = problem, tol, solve
        self._recent: deque[float] = deque([math.inf], maxlen=2)
        self._first: float | None = None
        self._goal: float | None = None

    def is_near(self, objectives: Floats) -> bool:
        """Take note of some objectives, and return whether the next one might meet ``tol``."""
        self._recent.extend(objectives[-2:])
        before, now = self._recent
        self._first = objectives[0] if self._first is None else self._first
        if self._goal is None and (
            abs(before - now) <= 10 * self.tol * now or now <= 1e-24 * self._first
        ):
            self._goal = self._find_goal()
        return self._goal is not None and now - 2 * abs(before - now) <= self._goal

    def is_met(self, objective: float) -> bool:
        return self._goal is not None and objective <= self._goal

    def _find_goal(self) -> float:
        [report] = deque(islice(self._solve(self.tol / 10), 10_000), maxlen=1)
        minimum = self.problem.objective(report.weights)
        nothing = self.problem.nothing
        if abs(minimum) <= 1e-28 * nothing:  # steps reach a perfect fit only to their own rounding
            return 1e-24 * nothing
        return minimum * (1 + self.tol) / (1 + self.tol / 10) if report.converged else -math.inf
