"""What every solver is given, and what it yields."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from fastgd.arrays import Floats
from fastgd.losses import AnyLoss, Softmax, Squared
from fastgd.penalties import penalty
from fastgd.sources.source import Source

LARGEST_HESSIAN = 2048  # weights; 32 MB
SMALL = 128  # a Hessian of this many weights is always worth having
EPS = float(np.finfo(np.float64).eps)
Sums = TypeVar("Sums", float, Floats)


class Point(NamedTuple):
    weights: Floats
    objective: float
    gradient: Floats  # of the loss and l2, without l1


class Problem:
    """The objective: the source's mean loss, plus penalties on all weights but the intercept."""

    def __init__(self, source: Source, loss: AnyLoss, l2: float, l1: float) -> None:
        self.source, self.loss, self.l2, self.l1 = source, loss, l2, l1
        self.outputs = loss.classes if isinstance(loss, Softmax) else 1
        self.size = self.outputs * source.width
        # More dense columns than rows, and too many for a Hessian to be cheap.
        cheap = 3 * SMALL if l2 and isinstance(loss, Squared) else SMALL
        self.is_wide = source.columns > max(source.count, cheap) and not source.is_sparse
        self.has_few_rows = source.is_whole and (
            self.is_wide or source.columns > max(source.count, LARGEST_HESSIAN)
        )
        self.l2s, self.l1s = np.zeros((2, source.width))
        self.l2s[: source.columns], self.l1s[: source.columns] = l2, l1

    def on(self, source: Source) -> "Problem":
        return Problem(source, self.loss, self.l2, self.l1)

    def with_loss(self, loss: AnyLoss) -> "Problem":
        return Problem(self.source, loss, self.l2, self.l1)

    def objective(self, weights: Floats) -> float:
        return self.source.loss(self.loss, weights) + self.penalty(weights)

    @cached_property
    def nothing(self) -> float:
        """The objective at zero weights: the scale against which a fit is perfect, or ruined."""
        return self.objective(np.zeros((self.outputs, self.source.width)))

    def at(self, weights: Floats) -> Point:
        loss, gradient = self.source.loss_and_gradient(self.loss, weights)
        return Point(weights, loss + self.penalty(weights), gradient + self.l2s * weights)

    def promised(self, origin: Point, move: Floats) -> float:
        """Return the change in the objective if the loss were linear. Negative is downhill."""
        change = float(np.vdot(origin.gradient, move))
        if self.l1:
            moving = move != 0
            moving[:, self.source.columns :] = False
            before, move = origin.weights[moving], move[moving]
            signs, after = np.sign(before), before + move
            growth = np.where(signs * after > 0, signs * move, np.abs(after) - np.abs(before))
            change += self.l1 * float(growth.sum())
        return change

    def balanced(self, point: Point) -> Point:
        """Softmax ignores what all classes share. Choose that part so as to least be penalised."""
        if self.outputs == 1:
            return point
        weights, shift = point.weights, point.weights.mean(axis=0)
        if self.l1:  # the minimiser is a median (Li and Osher, 2009)
            tilts = np.arange(-self.outputs, self.outputs + 1, 2)[:, None] / self.outputs
            stationary = shift + tilts * self.l1s / (self.l2 + 1e-300)
            shift = np.sort(np.vstack([weights, stationary]), axis=0)[self.outputs]
        objective = point.objective
        saving = float(
            (
                penalty(weights, self.l2s, self.l1s) - penalty(weights - shift, self.l2s, self.l1s)
            ).sum()
        )
        if saving > 0.5 * objective:  # the subtraction would cancel
            return self.at(weights - shift)
        return Point(weights - shift, objective - saving, point.gradient - self.l2s * shift)

    def penalty(self, weights: Floats) -> float:
        return float(penalty(weights, self.l2s, self.l1s).sum()) if self.l2 or self.l1 else 0.0


class Goal(NamedTuple):
    """How to visit the rows, and how close to get."""

    tol: float
    batch: int | None = None  # None for all rows
    seed: int | None = None  # None for the rows in turn
    proven: bool = True  # False accepts a guess at the distance, for steps on the way
    may_use_duals: bool = False  # which visits single rows, whatever ``batch`` says


class Report(NamedTuple):
    """Progress since a solver's last report."""

    weights: Floats
    epochs: int
    objectives: list[float] | Floats  # after each epoch. They may lag, and catch up later
    converged: bool = False
    dependent: tuple[int, ...] = ()  # columns found to be combinations of each other
    obstacle: str = ""  # why the solver gives up, if it does
    is_by_duals: bool = False


Reports = Iterator[Report]
Solver = Callable[[Problem, Floats, Goal], Reports]


def recentred(weights: Floats, shift: Floats) -> Floats:
    """Return the same model for columns from which ``shift`` has been subtracted."""
    out = weights.copy()
    if out.shape[1] > len(shift):
        out[:, -1] += weights[:, :-1] @ shift
    return out


class NotFinite(ArithmeticError):
    """A sum over the rows is NaN or infinite."""


def require_finite(values: Sums) -> Sums:
    """Stop on a sum that bad cells have spoiled. The caller of the solver finds the cell."""
    if not np.isfinite(values).all():
        raise NotFinite
    return values
