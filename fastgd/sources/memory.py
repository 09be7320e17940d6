"""Rows in memory, and the sums over them that solvers ask for."""

import functools
import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fastgd.arrays import Array, Floats, Indices, quantile
from fastgd.kernels import compensated, passes, products
from fastgd.kernels.packs import LANES
from fastgd.kernels.rows import Rows
from fastgd.losses import Loss, Squared
from fastgd.sources.layout import aligned, new_tile, padded, read_only, rounded_up
from fastgd.sources.threads import over_blocks

NO_INDICES: Indices = np.empty(0, np.uint32)
_NO_SHARES = np.empty(0)
_NOTHING = np.empty((0, 0))


class Memory:
    """A row-major matrix with its targets, or some of its rows.

    Weights and gradients have a line for each output, with the intercept last if there is one. They
    refer to the columns minus ``centre``. Sums come back as weighted means.
    """

    def __init__(self, rows: Rows, intercept: bool, threads: int) -> None:
        self.rows, self.intercept, self.threads = rows, intercept, threads
        self.count = rows.last + 1
        self.columns = rows.X.shape[1]
        self.width = self.columns + intercept
        self.centre = rows.centre[: self.columns]
        self.total = float(self._of(rows.shares).sum()) if len(rows.shares) else float(self.count)

    @classmethod
    def of(
        cls, X: Array, targets: Floats, shares: Floats | None, intercept: bool, threads: int
    ) -> "Memory":
        """Wrap checked arrays without copying them. Rows whose share is 0 are never visited."""
        order = NO_INDICES
        if shares is not None and not shares.all():
            order = np.flatnonzero(shares).astype(np.uint32)
        centre = aligned(rounded_up(X.shape[1] + intercept))
        centre[X.shape[1] : X.shape[1] + intercept] = -1.0
        shares = read_only(_NO_SHARES if shares is None else shares)
        last = (len(order) or len(X)) - 1
        return cls(
            Rows(read_only(X), centre, read_only(targets), shares, order, last), intercept, threads
        )

    # Other views of the same rows.

    def centred(self, centre: Floats) -> "Memory":
        shifted = padded(self.rows.centre)
        shifted[: self.columns] = centre
        return self._with(centre=shifted)

    def in_order(self, order: Indices) -> "Memory":
        """Return the rows of X with these numbers."""
        return self._with(order=order, last=len(order) - 1)

    def stretch(self, start: int, stop: int) -> "Memory":
        """Return the rows at these positions."""
        return self if stop - start == self.count else self._at(np.arange(start, stop))

    def sample(self, count: int) -> "Memory":
        """Return one row, drawn at random, from each of ``count`` equal stretches."""
        if count >= self.count:
            return self
        edges = np.arange(count + 1) * self.count // count
        draws = np.random.default_rng(count).random(count)
        return self._at(edges[:-1] + (draws * np.diff(edges)).astype(np.intp))

    def with_columns(self, convert: Callable[[Array], Array], columns: int) -> "Memory":
        """Return a copy whose columns are ``convert`` of these, as stored."""
        X = self.rows.X
        out = np.empty((len(X), columns), convert(X[:1]).dtype)

        def fill(start: int, stop: int) -> None:
            out[start:stop] = convert(X[start:stop])

        list(over_blocks(fill, len(X), 4 * self.columns, self.threads))
        shares = self.rows.shares if len(self.rows.shares) else None
        return Memory.of(out, self.rows.targets, shares, self.intercept, self.threads)

    def values(self, positions: slice) -> Floats:
        """Return a copy of some rows, centred, without the column of ones."""
        return self._of(self.rows.X, positions) - self.centre

    # Sums.

    def loss(self, loss: Loss, weights: Floats) -> float:
        return self._pass(loss, weights, False)[0]

    def loss_and_gradient(self, loss: Loss, weights: Floats) -> tuple[float, Floats]:
        return self._pass(loss, weights, True)

    def exact_loss_and_gradient(self, uncentred: Floats) -> tuple[float, Floats]:
        """For squared loss, at weights for the columns as stored, right to the last digit."""
        weights, ones = padded(uncentred), aligned(len(self.rows.centre))
        ones[self.columns : self.width] = 1.0

        def block(start: int, stop: int) -> tuple[float, Floats]:
            out = aligned(3, len(ones))
            return compensated.exact_gradient(self.rows, start, stop, weights, ones, out), out[:2]

        squares, parts = zip(*self._blocks(block, 3 * self.width + 30), strict=True)
        if not math.isfinite(sum(squares)):
            return math.nan, np.full_like(uncentred, np.nan)
        gradient = list(map(math.fsum, np.concatenate(parts).T[: self.width].tolist()))
        return 0.5 * sum(squares) / self.total, np.array([gradient]) / self.total

    def moments(self, loss: Loss, weights: Floats, caution: float) -> Floats:
        """Return each column's mean, then its mean square, weighted by each output's curvature."""
        outputs, weights = len(weights), padded(weights)

        def block(start: int, stop: int) -> Floats:
            factors = np.zeros((outputs, rounded_up(stop - start)))
            self._curvatures(start, stop, loss, weights, caution, factors)
            out = aligned(2, *weights.shape)
            products.moments(self.rows, start, stop, factors, new_tile(self.rows, 1), out)
            return out

        return self._mean(block, 2 * outputs * (self.width + 20))[..., : self.width]

    def hessian(
        self, loss: Loss, weights: Floats, caution: float, basis: Floats | None = None
    ) -> Floats:
        """Return the Hessian of the mean loss, for the rows times ``basis`` if that is given."""
        outputs, weights = len(weights), padded(weights)
        pairs = outputs * (outputs + 1) // 2
        size = self.width if basis is None else basis.shape[1]

        def block(start: int, stop: int) -> Floats:
            factors = self._bends(start, stop, loss, weights, caution, pairs)
            if basis is None:
                return _gram(self.rows, start, stop, factors, size)
            mixed = self.values(slice(start, stop)) @ basis[: self.columns]
            mixed += basis[self.columns :].sum(axis=0)
            rows = Memory.of(mixed, np.zeros(len(mixed)), None, False, 1).rows
            return _gram(rows, 0, len(mixed), factors, size)

        squares = _symmetric(self._mean(block, self.hessian_work(outputs), 2 * size), size)
        if outputs == 1:
            return squares[0]
        line = np.diag(np.arange(outputs))
        below = np.tril_indices(outputs, -1)
        line[below] = line[below[::-1]] = np.arange(outputs, pairs)
        return squares[line].swapaxes(1, 2).reshape(outputs * size, -1)

    def quadratic(self) -> tuple[float, Floats, Floats]:
        """Return the value, gradient and Hessian of squared loss at zero weights, in one pass."""
        size = self.width + 1
        rows = self.rows._replace(centre=padded(np.append(self.rows.centre[: self.width], 0.0)))

        def block(start: int, stop: int) -> Floats:
            factors = self._bends(start, stop, Squared(), _NOTHING, 0.0, 1)
            return _gram(rows, start, stop, factors, size, self.width)

        [square] = _symmetric(self._mean(block, self.hessian_work(1), 2 * size), size)
        return 0.5 * square[-1, -1], -square[-1:, :-1], square[:-1, :-1].copy()

    def hessian_work(self, outputs: int) -> float:
        """Return what one row of a Hessian costs, in matrix entries read."""
        size = rounded_up(self.width)
        return outputs * (outputs + 1) / 2 * size * (size + 24) / 32 + size

    def fading(self, loss: Loss, weights: Floats, moved: Floats) -> "Memory | None":
        """Return any rows that lose over half their curvature from ``weights`` to ``moved``."""
        ends = padded(weights), padded(moved)

        def block(start: int, stop: int) -> Array:
            bends = np.empty((2, len(weights), stop - start))
            for end, out in zip(ends, bends, strict=True):
                self._curvatures(start, stop, loss, end, 0.0, out)
            return start + np.flatnonzero((~(bends[1] >= 0.5 * bends[0])).any(axis=0))

        positions = np.concatenate(list(self._blocks(block, 2 * len(weights) * (self.width + 20))))
        return self._at(positions) if len(positions) else None

    def residual_sizes(self, weights: Floats) -> tuple[float, float]:
        """Return the weighted median and mean of the absolute residuals."""
        weights, sizes = padded(weights), np.empty(self.count)

        def block(start: int, stop: int) -> None:
            passes.residual_sizes(self.rows, start, stop, weights, new_tile(self.rows, 1), sizes)

        list(self._blocks(block, self.width + 8))
        shares = self._of(self.rows.shares) if len(self.rows.shares) else None
        return quantile(sizes, 0.5, shares), float(np.average(sizes, weights=shares))

    def least_share(self) -> float:
        """Return the lightest row's share of the total weight."""
        return (self._of(self.rows.shares).min() if len(self.rows.shares) else 1.0) / self.total

    def largest_square(self) -> float:
        """Return the largest weighted squared length of a row."""

        def block(start: int, stop: int) -> float:
            x, shares = self.values(slice(start, stop)), self.rows.shares
            squares = np.einsum("ij,ij->i", x, x) + self.intercept
            return np.max(
                squares * self._of(shares, slice(start, stop)) if len(shares) else squares
            )

        return float(max(self._blocks(block, 10 * self.width)))

    def _pass(self, loss: Loss, weights: Floats, with_gradient: bool) -> tuple[float, Floats]:
        outputs, weights = len(weights), padded(weights)

        def block(start: int, stop: int) -> Floats:
            out = aligned(outputs + 1, weights.shape[1])
            gradient = out[1:] if with_gradient else _NOTHING
            tile = new_tile(self.rows, outputs)
            out[0, 0] = passes.loss_and_gradient(
                self.rows, start, stop, loss, weights, tile, gradient
            )
            return out

        means = self._mean(block, outputs * (self.width + 8))
        return float(means[0, 0]), means[1:, : self.width]

    def _bends(
        self, start: int, stop: int, loss: Loss, weights: Floats, caution: float, lines: int
    ) -> Floats:
        """Return some rows' curvatures, or nothing if they are all 1."""
        if isinstance(loss, Squared) and not len(self.rows.shares):
            return _NOTHING
        out = np.empty((lines, stop - start))
        self._curvatures(start, stop, loss, weights, caution, out)
        return out

    def _curvatures(
        self, start: int, stop: int, loss: Loss, weights: Floats, caution: float, out: Floats
    ) -> None:
        if isinstance(loss, Squared):
            shares = self.rows.shares
            out[0, : stop - start] = self._of(shares, slice(start, stop)) if len(shares) else 1.0
        else:
            tile = new_tile(self.rows, len(weights))
            passes.row_curvatures(self.rows, start, stop, loss, weights, caution, tile, out)

    def _blocks(
        self, task: Callable[[int, int], Any], work: float, least: int = 1
    ) -> Iterator[Any]:
        return over_blocks(task, self.count, work, self.threads, least)

    def _mean(self, task: Callable[[int, int], Floats], work: float, least: int = 1) -> Floats:
        return functools.reduce(operator.iadd, self._blocks(task, work, least)) / self.total

    def _of(self, array: Array, positions: slice = slice(None)) -> Array:
        """Return the entries of a per-row array at some positions."""
        return array[self.rows.order[positions]] if len(self.rows.order) else array[positions]

    def _at(self, positions: Array) -> "Memory":
        order = self.rows.order
        return self.in_order(order[positions] if len(order) else positions.astype(np.uint32))

    def _with(self, **changes: Any) -> "Memory":
        return Memory(self.rows._replace(**changes), self.intercept, self.threads)


def _gram(
    rows: Rows, start: int, stop: int, factors: Floats, size: int, target_column: int = -1
) -> Floats:
    lines, blocks = len(factors) or 1, rounded_up(size) // LANES
    depth = 64 if blocks <= 8 else 128
    panel = products.Panel(
        aligned(blocks + 1, depth, LANES), np.empty((lines, depth)), target_column
    )
    out = aligned(lines, blocks, blocks, LANES, LANES)
    products.gram(rows, start, stop, factors, new_tile(rows, 1, depth), panel, out)
    return out


def _symmetric(blocks: Floats, size: int) -> Floats:
    lower = blocks.swapaxes(2, 3).reshape(len(blocks), rounded_up(size), -1)[:, :size, :size]
    index = np.arange(size)
    return np.where(index[:, None] >= index, lower, lower.swapaxes(1, 2))
