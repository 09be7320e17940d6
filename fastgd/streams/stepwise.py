"""A set learning rate: the textbook algorithm, whose batches run on from one update to the next."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from fastgd import schedules
from fastgd.arrays import Floats
from fastgd.kernels.textbook import take_step
from fastgd.losses import AnyLoss
from fastgd.settings import Settings
from fastgd.solvers.problem import Problem
from fastgd.solvers.stability import Guard
from fastgd.sources.stepping import Recipe, Stepper, fastest_stepper
from fastgd.sources.visits import Visits
from fastgd.streams.learners import Batch, Estimate, Learner


@dataclass
class Stepwise(Learner):
    """Each update is an epoch to the schedule and the shuffle."""

    weights: Floats
    memory: tuple[int, Floats, Floats]  # the update rule's
    updates: int = 0
    waiting: int = 0  # rows of a mini-batch that is not yet full
    pull: Floats | None = None  # their summed gradient
    first: float = math.nan  # the objective that the first rows met
    last: float = math.nan

    def learned(self, batch: Batch, loss: AnyLoss, settings: Settings) -> Self:
        count = len(batch.targets)
        size = {"batch": count, "minibatch": settings.batch_size}.get(settings.solver, 1)
        problem = Problem(batch.source(settings), loss, settings.l2, settings.l1)
        opening = problem.objective(self.weights) if math.isnan(self.first) else self.first
        head = min(-self.waiting % size, count)
        tail = count - (count - head) % size
        rate, now = self._rate(settings), self
        if head:
            now = now._gathered(batch.cut(0, head), loss, settings)
            now = now._stepped(batch.cut(0, 1), loss, settings) if now.waiting == size else now
        if tail > head:
            seed = settings.seed if settings.shuffle else None
            stepper = now._stepper(
                Visits(batch.cut(head, tail).source(settings), size, seed), loss, settings
            )
            stepper.run(self.updates, np.array([rate]))
            now = now.but(weights=stepper.weights.copy(), memory=stepper.memory())
        if tail < count:
            now = now._gathered(batch.cut(tail, count), loss, settings)
        objective, guard = (
            problem.objective(now.weights),
            Guard(problem, min(size, count), settings.update),
        )
        guard.tolerated = 1e4  # a few rows can be far worse than others by chance
        guard.check(now.weights, opening, np.array([objective]), np.array([rate]), 1)
        guard.judge(objective, self.updates + 1)
        return now.but(updates=self.updates + 1, first=opening, last=objective)

    def estimate(self, loss: AnyLoss, settings: Settings) -> Estimate:
        """The waiting rows count as a short last batch."""
        columns = self.weights.shape[1] - settings.intercept
        row = Batch(np.zeros((1, columns)), np.zeros(1), None)
        now = (
            self.but(updates=self.updates - 1)._stepped(row, loss, settings)
            if self.waiting
            else self
        )
        return Estimate(
            now.weights, self.last, "sgd" if settings.solver == "auto" else settings.solver
        )

    def widened(self, old: Floats) -> Self:
        """The rule's memory starts afresh."""
        weights = np.linalg.pinv(old) @ self.weights
        pull = None if self.pull is None else old.T @ self.pull
        return self.but(weights=weights, memory=(0, 0 * weights, 0 * weights), pull=pull)

    def _rate(self, settings: Settings) -> float:
        assert settings.schedule is not None
        return float(schedules.rates(settings.schedule, self.updates, 1)[0])

    def _stepper(self, visits: Visits, loss: AnyLoss, settings: Settings) -> Stepper:
        problem = Problem(visits.source, loss, settings.l2, settings.l1)
        recipe = Recipe(loss, settings.update, problem.l2s, problem.l1s)
        stepper = fastest_stepper(visits, recipe, self.weights, 0)
        stepper.remember(*self.memory)
        return stepper

    def _gathered(self, batch: Batch, loss: AnyLoss, settings: Settings) -> Self:
        source = batch.source(settings)
        pull = source.total * source.loss_and_gradient(loss, self.weights)[1]
        return self.but(
            waiting=self.waiting + source.count,
            pull=pull if self.pull is None else self.pull + pull,
        )

    def _stepped(self, row: Batch, loss: AnyLoss, settings: Settings) -> Self:
        """Take the step of the waiting rows. ``row`` only shows the rows' shape."""
        assert self.pull is not None
        stepper = self._stepper(Visits(row.source(settings), 1, None), loss, settings)
        stepper.state.gradient[:, : self.weights.shape[1]] = self.pull / self.waiting
        take_step(settings.update, stepper.state, self._rate(settings))
        return self.but(
            weights=stepper.weights.copy(), memory=stepper.memory(), waiting=0, pull=None
        )
