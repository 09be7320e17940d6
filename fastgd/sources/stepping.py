"""Epochs at a set rate, by whichever arrangement of the same arithmetic is fastest."""

import math
from typing import Any, NamedTuple

import numpy as np

from fastgd.arrays import Floats
from fastgd.kernels import samples, sparse_samples, textbook
from fastgd.kernels.quadratic import run_quadratic_epochs
from fastgd.kernels.steps import STEPS
from fastgd.losses import AnyLoss, Squared
from fastgd.penalties import penalty
from fastgd.sources.layout import blocked, new_state, new_tile, padded
from fastgd.sources.memory import Memory
from fastgd.sources.views import NO_INDICES
from fastgd.sources.visits import Visits
from fastgd.updates import Plain, Update

_THREADED_BATCH = 2**20  # work from which threads share the gradient of each batch


class Recipe(NamedTuple):
    loss: AnyLoss
    update: Update
    l2: Floats  # for each weight of an output
    l1: Floats


class Stepper:
    """Holds the weights and the update rule's memory, and runs epochs inside one kernel."""

    def __init__(self, visits: Visits, recipe: Recipe, start: Floats) -> None:
        self.visits, self.source, self.recipe = visits, visits.source, recipe
        self.state = new_state(self.source, start, recipe.l2, recipe.l1)
        self.weights = self.state.weights[:, : self.source.width]
        self.work = visits.work(len(start))  # of an epoch

    def run(self, first: int, rates: Floats) -> Floats:
        """Run an epoch for each rate, numbered from ``first``. Return the objective before each."""
        visits, source, (loss, update, l2, l1) = self.visits, self.source, self.recipe
        steps: Any = textbook.Batches(visits.batch, update)
        if visits.batch == 1 and isinstance(update, Plain):
            if len(self.weights) == 1 and not l1[0]:
                kind = sparse_samples.SparseSamples if source.is_sparse else samples.DenseSamples
                steps = kind(float(l2[0]), float(source.intercept))
            elif not source.is_sparse:
                steps = samples.DenseSingles(np.empty(len(self.weights)))
        opening = np.zeros(len(rates))

        def visit(run: Memory, rows: Any, epochs: textbook.Epochs, opening: Floats) -> None:
            tile = new_tile(rows, len(self.weights))
            for start, stop in visits.stretches(run, self.work):
                stretch = epochs._replace(start=start, stop=stop, opens=epochs.opens and not start)
                textbook.run_epochs(rows, steps, stretch, loss, self.state, tile, opening)

        if isinstance(source, Memory) and len(rates) > 1:  # shuffle without coming back to Python
            rows, seed = source.rows, -1 if visits.seed is None else visits.seed
            rows = rows if seed < 0 else rows._replace(order=np.empty(source.count, np.uint32))
            visit(
                source,
                rows,
                textbook.Epochs(first, rates, seed, source.rows.order, source.count),
                opening,
            )
        else:
            for i in range(len(rates)):
                for number, run in enumerate(visits.runs(first + i)):
                    epochs = textbook.Epochs(
                        first + i, rates[i : i + 1], -1, NO_INDICES, source.count, not number
                    )
                    visit(run, run.rows, epochs, opening[i:])
        return opening

    def objective(self, more: bool) -> float:
        """Return the objective now. ``more`` says whether epochs may follow."""
        return self.source.loss(self.recipe.loss, self.weights) + self._penalty()

    def memory(self) -> tuple[int, Floats, Floats]:
        """Return what the update rule needs in order to resume."""
        state, width = self.state, self.source.width
        return (
            int(state.counts[STEPS]),
            state.first[:, :width].copy(),
            state.second[:, :width].copy(),
        )

    def remember(self, steps: int, first: Floats, second: Floats) -> None:
        state, width = self.state, self.source.width
        state.counts[STEPS] = state.stamps[...] = steps
        state.first[:, :width], state.second[:, :width] = first, second

    def _penalty(self) -> float:
        _, _, l2, l1 = self.recipe
        return float(penalty(self.weights, l2, l1).sum()) if l2[0] or l1[0] else 0.0


class ThreadedStepper(Stepper):
    """For batches so large that threads should share each gradient."""

    def __init__(self, visits: Visits, recipe: Recipe, start: Floats) -> None:
        super().__init__(visits, recipe, start)
        self.work = math.inf
        self._known: tuple[float, Floats] | None = None  # the loss and gradient of all rows

    def run(self, first: int, rates: Floats) -> Floats:
        opening = self.objective(True)
        for batch in self.visits.batches(first):
            gradient = (self._known or batch.loss_and_gradient(self.recipe.loss, self.weights))[1]
            self.state.gradient[:, : self.source.width] = gradient
            textbook.take_step(self.recipe.update, self.state, rates[0])
        self._known = None
        return np.array([opening])

    def objective(self, more: bool) -> float:
        if not more or self.visits.steps > 1:
            return super().objective(more)
        self._known = self._known or self.source.loss_and_gradient(self.recipe.loss, self.weights)
        return self._known[0] + self._penalty()


class DeviceStepper(Stepper):
    """Mini-batches on a GPU."""

    def run(self, first: int, rates: Floats) -> Floats:
        opening, (loss, update, _, _) = np.empty(len(rates)), self.recipe
        for i, rate in enumerate(rates):
            opening[i] = self.objective(True)
            self.visits.on_device(first + i).take_steps(
                loss, update, self.state, self.visits.batch, rate
            )
        return opening


class QuadraticStepper(Stepper):
    """Full-batch squared loss from its Gram matrix, without touching the rows again.

    The loss is expanded about an anchor, which moves up whenever the expansion loses digits.
    """

    def __init__(self, visits: Visits, recipe: Recipe, start: Floats) -> None:
        super().__init__(visits, recipe, start)
        self.work = self.source.width**2 + 100
        self._value, slope, hessian = self.source.quadratic()
        [self._hessian] = blocked([hessian], 1, self.source.width)
        self._slope, self._hessian_plain = padded(slope[0]), hessian

    def run(self, first: int, rates: Floats) -> Floats:
        opening, moved, done = np.empty(len(rates)), np.empty(len(self._slope)), 0
        while True:
            expansion = self._hessian, self._slope, self._value
            done += run_quadratic_epochs(
                *expansion, rates[done:], self.recipe.update, self.state, moved, opening[done:]
            )
            if done == len(rates):
                return opening
            self.state.anchor[...] = self.state.weights
            self._value, slope = self.source.loss_and_gradient(Squared(), self.weights)
            self._slope = padded(slope[0])

    def objective(self, more: bool) -> float:
        hessian, width = self._hessian_plain, self.source.width
        moved = self.weights[0] - self.state.anchor[0, :width]
        loss = self._value + moved @ (self._slope[:width] + 0.5 * (hessian @ moved))
        largest_terms = self._value + (np.abs(moved) @ np.sqrt(hessian.diagonal())) ** 2
        has_twelve_digits = largest_terms <= 1e3 * loss
        return float(loss) + self._penalty() if has_twelve_digits else super().objective(more)


def fastest_stepper(visits: Visits, recipe: Recipe, start: Floats, epochs: int) -> Stepper:
    source, kind = visits.source, Stepper
    batch_work = visits.batch * source.row_work * len(start)
    if visits.steps == 1 and not source.is_whole:
        kind = ThreadedStepper
    if batch_work >= _THREADED_BATCH and (visits.steps == 1 or batch_work >= 20 * start.size):
        kind = ThreadedStepper
    if visits.steps > 1 and visits.is_on_device:
        kind = DeviceStepper
    if visits.steps == 1 and isinstance(recipe.loss, Squared) and source.width <= 2048:
        without_rows = source.count * source.hessian_work(1) + epochs * source.width**2
        if not source.is_whole or without_rows < (epochs + 1) * batch_work:
            kind = QuadraticStepper
    return kind(visits, recipe, start)
