"""Sums over rows in memory."""

import functools
import math
import operator
from typing import Any, Self

import numpy as np

from fastgd.arrays import Array, Floats
from fastgd.kernels import compensated, passes, products
from fastgd.kernels.packs import LANES
from fastgd.kernels.rows import Rows
from fastgd.losses import AnyLoss, Squared
from fastgd.sources.layout import aligned, new_tile, padded, read_only, rounded_up
from fastgd.sources.threads import over_blocks
from fastgd.sources.views import View

_NOTHING = np.empty((0, 0))


class Memory(View):
    """The sums over rows in memory that solvers ask for.

    Weights and gradients have a line for each output, with the intercept last if there is one. They
    refer to the columns minus ``centre``. Sums come back as weighted means.
    """

    gram_kernel = staticmethod(products.gram)
    moments_kernel = staticmethod(products.moments)
    exact_kernel = staticmethod(compensated.exact_gradient)

    def loss(self, loss: AnyLoss, weights: Floats) -> float:
        return self._pass(loss, weights, False)[0]

    def loss_and_gradient(self, loss: AnyLoss, weights: Floats) -> tuple[float, Floats]:
        return self._pass(loss, weights, True)

    def exact_loss_and_gradient(self, uncentred: Floats) -> tuple[float, Floats]:
        """For squared loss, at weights for the columns as stored, right to the last digit."""
        weights, ones = padded(uncentred), aligned(len(self.rows.centre))
        ones[self.columns : self.width] = 1.0
        stored = self.rows._replace(X=self.stored)

        def block(start: int, stop: int) -> tuple[float, Floats]:
            out, tile = aligned(2, len(ones)), new_tile(stored, LANES)
            return self.exact_kernel(stored, start, stop, weights, ones, tile, out), out

        squares, parts = zip(*self._blocks(block, 3 * self.row_work, 2 * self.width), strict=True)
        if not math.isfinite(sum(squares)):
            return math.nan, np.full_like(uncentred, np.nan)
        gradient = list(map(math.fsum, np.concatenate(parts).T[: self.width].tolist()))
        return 0.5 * sum(squares) / self.total, np.array([gradient]) / self.total

    def moments(self, loss: AnyLoss, weights: Floats, caution: float, least: float = 0.0) -> Floats:
        """Return each column's mean, then its mean square, weighted by each output's curvature.

        No row counts for under ``least`` times the mean.
        """
        outputs, weights = len(weights), padded(weights)

        def block(start: int, stop: int) -> Floats:
            factors = np.zeros((outputs, rounded_up(stop - start)))
            self._curvatures(start, stop, loss, weights, caution, factors)
            if least:
                filled = factors[:, : stop - start]
                np.maximum(filled, least * factors.mean(), out=filled)
            out = aligned(2, *weights.shape)
            self.moments_kernel(self.rows, start, stop, factors, new_tile(self.rows, 1), out)
            return out

        return self._mean(block, 2 * outputs * self.row_work, 2 * weights.size)[..., : self.width]

    def column_moments(self) -> Floats:
        """Return each column's mean, then its mean square."""
        return self.moments(Squared(), np.zeros((1, self.width)), 0.0)[:, 0]

    def hessian(
        self, loss: AnyLoss, weights: Floats, caution: float, basis: Floats | None = None
    ) -> Floats:
        """Return the Hessian of the mean loss, for the rows times ``basis`` if that is given."""
        outputs, weights = len(weights), padded(weights)
        pairs = outputs * (outputs + 1) // 2
        size = self.width if basis is None else basis.shape[1]

        def block(start: int, stop: int) -> Floats:
            factors = self._bends(start, stop, loss, weights, caution, pairs)
            if basis is None:
                return _gram(self.gram_kernel, self.rows, start, stop, factors, size)
            mixed = self.values(slice(start, stop)) @ basis[: self.columns]
            mixed += basis[self.columns :].sum(axis=0)
            rows = Memory(mixed, np.zeros(len(mixed)), None, False, 1).rows
            return _gram(products.gram, rows, 0, len(mixed), factors, size)

        work = self.hessian_work(outputs) + (0 if basis is None else pairs * size**2 / 16)
        return from_pairs(_symmetric(self._mean(block, work, pairs * size**2), size), outputs)

    def quadratic(self) -> tuple[float, Floats, Floats]:
        """Return the value, gradient and Hessian of squared loss at zero weights, in one pass."""
        size = self.width + 1
        rows = self.rows
        if size > len(rows.centre):  # the targets start another vector
            rows = rows._replace(centre=padded(np.append(rows.centre, 0.0)))

        def block(start: int, stop: int) -> Floats:
            factors = self._bends(start, stop, Squared(), _NOTHING, 0.0, 1)
            return _gram(self.gram_kernel, rows, start, stop, factors, size, self.width)

        [square] = _symmetric(self._mean(block, self.hessian_work(1), size**2), size)
        return 0.5 * square[-1, -1], -square[-1:, :-1], square[:-1, :-1].copy()

    def row_products(self, shift: Floats) -> Floats:
        """Return the inner products of the rows, once ``shift`` has been taken from each."""

        def block(start: int, stop: int) -> Floats:
            x = self.columns_at(slice(start, stop))
            x -= shift[start:stop]
            return x @ x.T

        blocks = over_blocks(block, self.columns, self.count**2 / 32, self.threads, 2 * self.count)
        return functools.reduce(operator.iadd, blocks)

    def combination(self, factors: Floats) -> Floats:
        """Return the mean of the rows, each times the factor for its position."""
        targets = np.zeros(self.matrix.shape[0])
        targets[self.rows.order if len(self.rows.order) else ...] = -factors
        at_zero = self._with(targets=read_only(targets)).loss_and_gradient
        return at_zero(Squared(), np.zeros((1, self.width)))[1][0]

    def fading(self, loss: AnyLoss, weights: Floats, moved: Floats) -> Self | None:
        """Return any rows that lose over half their curvature from ``weights`` to ``moved``."""
        ends = padded(weights), padded(moved)

        def block(start: int, stop: int) -> Array:
            bends = np.empty((2, len(weights), stop - start))
            for end, out in zip(ends, bends, strict=True):
                self._curvatures(start, stop, loss, end, 0.0, out)
            return start + np.flatnonzero((~(bends[1] >= 0.5 * bends[0])).any(axis=0))

        positions = np.concatenate(list(self._blocks(block, 2 * len(weights) * self.row_work)))
        return self._at(positions) if len(positions) else None

    def residuals(self, weights: Floats) -> tuple[Floats, Floats | None]:
        """Return the absolute residuals, or a digest of them, and their shares."""
        weights, sizes = padded(weights), np.empty(self.count)

        def block(start: int, stop: int) -> None:
            passes.residual_sizes(self.rows, start, stop, weights, new_tile(self.rows, 1), sizes)

        list(self._blocks(block, self.row_work))
        return sizes, self._shares_at()

    def _pass(self, loss: AnyLoss, weights: Floats, with_gradient: bool) -> tuple[float, Floats]:
        outputs, weights = len(weights), padded(weights)

        def block(start: int, stop: int) -> Floats:
            out = aligned(outputs + 1, weights.shape[1])
            gradient = out[1:] if with_gradient else _NOTHING
            tile = new_tile(self.rows, outputs)
            out[0, 0] = passes.loss_and_gradient(
                self.rows, start, stop, loss, weights, tile, gradient
            )
            return out

        means = self._mean(block, outputs * self.row_work, weights.size)
        return float(means[0, 0]), means[1:, : self.width]

    def _bends(
        self, start: int, stop: int, loss: AnyLoss, weights: Floats, caution: float, lines: int
    ) -> Floats:
        """Return some rows' curvatures, or nothing if they are all 1."""
        if isinstance(loss, Squared) and self.shares is None:
            return _NOTHING
        out = np.empty((lines, stop - start))
        self._curvatures(start, stop, loss, weights, caution, out)
        return out

    def _curvatures(
        self, start: int, stop: int, loss: AnyLoss, weights: Floats, caution: float, out: Floats
    ) -> None:
        if isinstance(loss, Squared):
            shares = self._shares_at(slice(start, stop))
            out[0, : stop - start] = 1.0 if shares is None else shares
        else:
            tile = new_tile(self.rows, len(weights))
            passes.row_curvatures(self.rows, start, stop, loss, weights, caution, tile, out)


def from_pairs(squares: Floats, outputs: int) -> Floats:
    """Return a Hessian from its block for each output, and then for each pair: 10, 20, 21..."""
    if outputs == 1:
        return squares[0]
    each = np.arange(outputs)
    high, low = np.maximum.outer(each, each), np.minimum.outer(each, each)
    line = np.where(high == low, high, outputs + high * (high - 1) // 2 + low)
    return squares[line].swapaxes(1, 2).reshape(outputs * squares.shape[1], -1)


def _gram(
    kernel: Any,
    rows: Rows,
    start: int,
    stop: int,
    factors: Floats,
    size: int,
    target_column: int = -1,
) -> Floats:
    lines, blocks = len(factors) or 1, rounded_up(size) // LANES
    depth = 64 if blocks <= 8 else 128
    panel = products.Panel(
        aligned(blocks + 1, depth, LANES), np.empty((lines, depth)), target_column
    )
    out = aligned(lines, blocks, blocks, LANES, LANES)
    kernel(rows, start, stop, factors, new_tile(rows, 1, depth), panel, out)
    return out


def _symmetric(blocks: Floats, size: int) -> Floats:
    out = np.empty((len(blocks), size, size))
    products.unblock(blocks, out)
    return out
