"""Any loss in one pass: Newton's method on a sum of parabolas, one for each row.

A row's loss is expanded at the weights that it meets. The weights move to the sum's minimum at the
end of each *stage*, and stages grow with the rows seen, so they do not depend on how rows are
batched. Early rows met poor weights, so they fade, less and less as the weights settle.
"""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import special
from scipy.linalg import lapack

from fastgd.arrays import Floats
from fastgd.kernels import products
from fastgd.losses import AnyLoss, Hinge, Huber, Poisson, Quantile
from fastgd.penalties import penalty
from fastgd.settings import Settings
from fastgd.solvers.faces import penalised_minimum
from fastgd.solvers.metrics import inverse_root, own_blocks
from fastgd.solvers.problem import recentred
from fastgd.sources.memory import Memory
from fastgd.streams.learners import Batch, Estimate, Learner

LARGEST = 1024  # weights
_GROWTH = 1 / 8  # a stage's rows, as a share of those before it
ROUNDING = 0.25  # the width of a kink's parabola, in typical residuals or in margins


@dataclass
class Newton(Learner):
    weights: Floats  # of this stage, for the columns minus ``centre``
    centre: Floats  # the columns' means, as of the last stage
    ends: Floats  # each column's least and greatest value in this stage, with ``centre``
    gradient: Floats  # of the sum, at ``weights``
    hessian: Floats
    root: Floats | None = None  # of the inverse Hessian as this stage opened, for Poisson
    value: float = 0.0
    mass: float = 0.0  # the rows' faded weight
    rows: int = 0
    opened: int = 0  # the rows before this stage
    scale: float = 1.0  # of the residuals in the last stage
    sizes: tuple[float, float] = (0.0, 0.0)  # this stage's sum for the next scale, and its weight

    @classmethod
    def starting(cls, batch: Batch, weights: Floats, is_new: bool, loss: AnyLoss) -> Self:
        X, [target], _ = batch.cut(0, 1).dense()
        row, weights = X[0].astype(np.float64), weights.copy()
        centre = row * (weights.shape[1] > len(row))
        weights[:, len(row) :] += weights[:, : len(row)] @ centre[:, None]
        if is_new:
            weights[:, len(row) :] = _first_intercept(loss, target)
        sums = np.zeros_like(weights), np.zeros((weights.size,) * 2)
        return cls(weights, centre, np.array([row, centre]), *sums, scale=abs(float(target)) or 1.0)

    def learned(self, batch: Batch, loss: AnyLoss, settings: Settings) -> Self:
        start, count = 0, len(batch.targets)
        while start < count:
            end = self.opened + int(self.opened * _GROWTH) + 2
            stop = min(start + end - self.rows, start + 2**22 // len(self.centre) + 1, count)
            self, start = self._with(batch.cut(start, stop).dense(), loss, settings), stop
            if self.rows == end:
                self = self._next_stage(loss, settings)
        if not np.isfinite(self.hessian.trace() + self.value + self.weights.sum()):
            raise ValueError("The objective overflows on these rows. Change the units.")
        return self

    def estimate(self, loss: AnyLoss, settings: Settings) -> Estimate:
        moved, columns = self._moved(settings), len(self.centre)
        coef = moved.weights[:, :columns]
        objective = (
            max(moved.value / moved.mass, 0.0) + penalty(coef, settings.l2, settings.l1).sum()
        )
        weights = np.hstack([coef, moved.weights[:, columns:] - coef @ self.centre[:, None]])
        return Estimate(weights, float(objective), "batch")

    def widened(self, old: Floats) -> Self:
        each = np.kron(old, np.eye(self.weights.shape[1]))
        return self.but(
            weights=np.linalg.pinv(old) @ self.weights,
            gradient=old.T @ self.gradient,
            hessian=each.T @ self.hessian @ each,
        )

    def _with(self, batch: Batch, loss: AnyLoss, settings: Settings) -> Self:
        source, sizes = batch.source(settings).centred(self.centre), self.sizes
        total = source.total
        if isinstance(loss, Poisson):
            value, gradient, hessian = self._parabola_of_counts(batch, settings)
        else:
            value, gradient, hessian = _parabola(source, self._smooth(loss), self.weights)
        if isinstance(loss, Huber | Quantile):
            residuals, shares = source.residuals(self.weights)
            tamed = np.average(np.minimum(residuals, 2 * self.scale), weights=shares)
            sizes = sizes[0] + total * float(tamed), sizes[1] + total
        products.extend(source.rows, ends := self.ends.copy())
        return self.but(
            ends=ends,
            gradient=self.gradient + total * gradient,
            hessian=self.hessian + total * hessian,
            value=self.value + total * value,
            mass=self.mass + total,
            rows=self.rows + source.count,
            sizes=sizes,
        )

    def _parabola_of_counts(self, batch: Batch, settings: Settings) -> tuple[float, Floats, Floats]:
        """One row far up the exponential would pin the weights for good.

        So expand each at the score that it would have, had it alone been learned (an implicit
        step). The change in score goes in as one more column, whose weight is then set to 0.
        """
        rows = np.ones((len(batch.targets), self.weights.size))
        rows[:, : len(self.centre)] = batch.X - self.centre
        reach = 10.0 if self.root is None else np.square(rows @ self.root).sum(axis=1)
        reach = np.clip(reach * (1.0 if batch.weights is None else batch.weights), 1e-100, 10.0)
        scores, pulled = rows @ self.weights[0], reach * batch.targets
        pushed = special.wrightomega(np.log(reach) + scores + pulled)
        change = np.where(pushed > 1, np.log(pushed / reach) - scores, pulled - pushed)
        source = batch._replace(X=np.column_stack([rows, change])).source(
            settings._replace(intercept=False)
        )
        value, gradient, hessian = _parabola(source, Poisson(), np.append(self.weights, 1.0)[None])
        value += 0.5 * hessian[-1, -1] - gradient[0, -1]
        return value, gradient[:, :-1] - hessian[-1, :-1], hessian[:-1, :-1]

    def _smooth(self, loss: AnyLoss) -> Any:
        narrowing = min(1.0, (1000 / (self.opened + 1)) ** 0.2)
        if isinstance(loss, Hinge):
            return loss.smoothed(ROUNDING * narrowing)
        if isinstance(loss, Quantile):
            return loss.smoothed(ROUNDING * narrowing * self.scale)
        return with_threshold(loss, self.scale)

    def _next_stage(self, loss: AnyLoss, settings: Settings) -> Self:
        moved = self._moved(settings)._recentred()
        fading = min(1.0, math.sqrt(20 * self.weights.size / self.rows)) + min(8.0, 256 / self.rows)
        left = ((self.opened + 2) / (self.rows + 2)) ** fading
        scale = self.sizes[0] / self.sizes[1] if self.sizes[1] else self.scale
        return moved.but(
            gradient=left * moved.gradient,
            hessian=left * moved.hessian,
            value=left * moved.value,
            mass=left * moved.mass,
            root=inverse_root(left * moved._damped(), np.ones(moved.weights.size, bool))
            if isinstance(loss, Poisson)
            else None,
            ends=np.array([moved.centre] * 2),
            opened=self.rows,
            scale=max(scale, 0.3 * self.scale, 1e-140),
            sizes=(0.0, 0.0),
        )

    def _recentred(self) -> Self:
        (outputs, width), columns = self.weights.shape, len(self.centre)
        hessian = self.hessian.reshape(outputs, width, outputs, width).copy()
        sums = np.einsum("kkj->j", hessian[:, -1])
        if width == columns or not sums[-1]:
            return self
        centre = self.centre + sums[:-1] / sums[-1]
        shift, gradient = np.append(centre - self.centre, 0.0), self.gradient
        hessian -= hessian[..., -1:] * shift
        hessian -= hessian[:, -1:] * shift[:, None, None]
        return self.but(
            centre=centre,
            weights=recentred(self.weights, shift[:-1]),
            gradient=gradient - gradient[:, -1:] * shift,
            hessian=hessian.reshape(self.hessian.shape),
        )

    def _moved(self, settings: Settings) -> Self:
        """Return the sum about its minimum, or as near to that as the rows so far justify."""
        (outputs, width), columns = self.weights.shape, len(self.centre)
        penalised = np.tile(np.arange(width) < columns, outputs) * self.mass
        start, l2 = self.weights.ravel(), settings.l2 * penalised
        damped = self._damped()
        np.einsum("ii->i", damped)[...] += l2
        slope = self.gradient.ravel() + l2 * start
        if settings.l1:
            move = penalised_minimum(damped, settings.l1 * penalised, start, slope)[0] - start
        else:
            _, move, failed = lapack.dposv(damped, -slope)
            move = np.zeros_like(start) if failed else move
        change = self.hessian @ move
        return self.but(
            weights=(start + move).reshape(outputs, width),
            gradient=self.gradient + change.reshape(outputs, width),
            value=self.value + float(move @ (self.gradient.ravel() + 0.5 * change)),
        )

    def _damped(self) -> Floats:
        """Return the Hessian plus a resistance to moves, which no column's unit or offset sways."""
        (outputs, width), columns = self.weights.shape, len(self.centre)
        block = own_blocks(self.hessian, outputs).sum(axis=0) / outputs
        squares, rows = block.diagonal()[:columns], self.rows / 2 + 1
        out = np.zeros((width, width))
        if width > columns:
            out = np.outer(block[-1] / (block[-1, -1] + 1e-300), block[-1])
            squares = np.maximum(squares - out.diagonal()[:columns], 0.0)
            out /= rows
        # The first term holds back a fit of too few rows, and the second a column that is rare.
        few = 0.3 * width / rows * min(1.0, width / rows) * squares
        rare = (
            0.05
            * (block[-1, -1] / rows if width > columns else 0.0)
            * (self.ends[1] - self.ends[0]) ** 2
        )
        np.einsum("ii->i", out)[:columns] += few + rare
        resistance, out = out, self.hessian.copy()
        own_blocks(out, outputs)[...] += resistance
        np.einsum("ii->i", out)[...] += 1e-12 * out.diagonal() + 1e-300
        return out


def _parabola(source: Memory, loss: AnyLoss, weights: Floats) -> tuple[float, Floats, Floats]:
    """Return the mean loss's value, gradient and Hessian, made so steep as never to go below 0."""
    return *source.loss_and_gradient(loss, weights), source.hessian(loss, weights, 1.0)


def _first_intercept(loss: AnyLoss, target: float) -> float:
    if isinstance(loss, Poisson):
        return math.log(target + 0.5)
    return target if isinstance(loss, Huber | Quantile) else 0.0


def with_threshold(loss: AnyLoss, scale: float) -> AnyLoss:
    """Give "huber" a delta. On normal noise, ``scale`` settles at 0.73 standard deviations."""
    return (
        Huber(1.345 / 0.73 * scale) if isinstance(loss, Huber) and math.isnan(loss.delta) else loss
    )
