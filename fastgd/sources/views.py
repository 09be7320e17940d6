"""Rows in memory: subsets of them, and how work on them is shared out."""

import copy
import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
from scipy import linalg

from fastgd.arrays import Array, Floats, Indices
from fastgd.kernels.rows import Rows
from fastgd.sources.layout import aligned, padded, read_only, rounded_up
from fastgd.sources.threads import over_blocks

NO_INDICES: Indices = np.empty(0, np.uint32)


class View:
    """A row-major matrix with its targets, or some of its rows.

    Work is counted in entries of a dense matrix read, which take about 0.2 ns each.
    """

    is_sparse, is_whole = False, True

    def __init__(
        self, X: Any, targets: Floats, shares: Floats | None, intercept: bool, threads: int
    ) -> None:
        """Wrap checked arrays without copying them. Rows whose share is 0 are never visited."""
        self.intercept, self.threads, self.shares = intercept, threads, shares
        self.matrix = X
        self.columns, self.width = X.shape[1], X.shape[1] + intercept
        self.stored, stride, self.row_work = self._store(X)
        order = NO_INDICES
        if shares is not None and not shares.all():
            order = np.flatnonzero(shares).astype(np.uint32)
        centre = aligned(rounded_up(self.width))
        centre[self.columns : self.width] = -1.0
        weights = read_only(np.empty(0) if shares is None else shares)
        last = (len(order) or X.shape[0]) - 1
        self._adopt(Rows(self.stored, stride, centre, read_only(targets), weights, order, last))

    def _store(self, X: Any) -> tuple[Any, int, float]:
        """Return the matrix for kernels, its stride, and the work of a gradient for each row."""
        return read_only(X), self.columns, self.width + 8

    def _adopt(self, rows: Rows) -> None:
        self.rows, self.count, self.centre = rows, rows.last + 1, rows.centre[: self.columns]
        self.total = float(self.count if self.shares is None else self._of(self.shares).sum())

    def hessian_work(self, outputs: int) -> float:
        """Return what one row of a Hessian costs."""
        size = rounded_up(self.width)
        return outputs * (outputs + 1) / 2 * size * (size + 24) / 32 + size

    # Other views of the same rows.

    def centred(self, centre: Floats) -> Self:
        shifted = padded(self.rows.centre)
        shifted[: self.columns] = centre
        return self._with(centre=shifted)

    def in_order(self, order: Indices) -> Self:
        """Return the rows of X with these numbers."""
        return self._with(order=order, last=len(order) - 1)

    def stretch(self, start: int, stop: int) -> Self:
        """Return the rows at these positions."""
        return self if stop - start == self.count else self._at(np.arange(start, stop))

    def sample(self, count: int) -> Self:
        """Return one row, drawn at random, from each of ``count`` equal stretches."""
        return self if count >= self.count else self._at(spread_draws(count, self.count))

    def over_rows(self, task: Callable[..., Any], join: Callable[[Any, Any], Any]) -> Any:
        """Return ``task(X, targets, shares)`` for the rows as given: joined, were they in parts."""
        return task(self.matrix, self.rows.targets, self.shares)

    # Copies.

    def with_columns(self, chosen: Array) -> Self:
        """Return a copy of some columns."""
        narrow = self._converted(lambda x: x.take(chosen, axis=1), len(chosen))
        return narrow.centred(self.centre[chosen])

    def row_basis(self) -> tuple[Any, Any]:
        """Return an orthonormal basis of the centred rows, and a copy of them in that basis."""
        rows = self.values(slice(None))
        # With the largest columns first, pivoted QR keeps the digits of the small ones.
        order = np.argsort(-np.abs(rows).max(axis=0))
        basis = np.empty((self.columns, self.count))
        basis[order], _, _ = linalg.qr(
            rows.T[order], mode="economic", pivoting=True, overwrite_a=True
        )
        return basis, self._converted(lambda x: (x - self.centre) @ basis, self.count)

    def values(self, positions: slice) -> Any:
        """Return a copy of some rows, centred, without the column of ones."""
        return self._of(self.stored, positions) - self.centre

    def columns_at(self, chosen: slice) -> Floats:
        """Return a copy of some columns, centred."""
        return self._of(self.stored[:, chosen]) - self.centre[chosen]

    # What the rows are like.

    def typical_centre(self) -> Floats:
        """Return a median of each column.

        It is one of the column's values, so a constant becomes exactly 0, and outliers cost no
        digits.
        """
        rows = np.sort(self.spread(15), axis=0)
        return self.centre + rows[len(rows) // 2]

    def ordinary_sizes(self) -> Floats:
        """Return a size for each centred column that outliers do not inflate, or 0 if unknown."""
        return np.sort(np.abs(self.spread(15)), axis=0)[-2:][0]

    def least_share(self) -> float:
        """Return the lightest row's share of the total weight."""
        return (1.0 if self.shares is None else self._of(self.shares).min()) / self.total

    def largest_square(self) -> float:
        """Return the largest weighted squared length of a row."""

        def block(start: int, stop: int) -> float:
            x, shares = self.values(slice(start, stop)), self._shares_at(slice(start, stop))
            squares = (x * x).sum(axis=1) + self.intercept
            return np.max(squares if shares is None else squares * shares)

        return float(max(self._blocks(block, 10 * self.row_work)))

    def visited_targets(self) -> tuple[Floats, Floats]:
        """Return each position's target, and its share of the total weight."""
        shares = np.ones(self.count) if self.shares is None else self._of(self.shares)
        return self._of(self.rows.targets), shares / self.total

    def largest_target(self) -> float:
        return float(self._of(self.rows.targets).max())

    def spread(self, count: int) -> Any:
        """Return a copy of up to ``count`` rows, evenly spaced."""
        return self.values(slice(0, self.count, -(-self.count // count)))

    def _converted(self, convert: Callable[[Array], Array], columns: int) -> Self:
        X = self.stored
        out = np.empty((len(X), columns), convert(X[:1]).dtype)

        def fill(start: int, stop: int) -> None:
            out[start:stop] = convert(X[start:stop])

        list(over_blocks(fill, len(X), 4 * self.columns, self.threads))
        return type(self)(out, self.rows.targets, self.shares, self.intercept, self.threads)

    def _blocks(self, task: Callable[[int, int], Any], work: float, size: int = 0) -> Iterator[Any]:
        """Share out rows that each cost ``work``, in blocks that each return ``size`` numbers."""
        return over_blocks(task, self.count, work, self.threads, int(40 * size / work) + 1)

    def _mean(self, task: Callable[[int, int], Floats], work: float, size: int) -> Floats:
        total = functools.reduce(operator.iadd, self._blocks(task, work, size))
        total /= self.total
        return total

    def _of(self, array: Any, positions: slice = slice(None)) -> Any:
        """Return the entries of a per-row array at some positions."""
        return array[self.rows.order[positions]] if len(self.rows.order) else array[positions]

    def _shares_at(self, positions: slice = slice(None)) -> Floats | None:
        return None if self.shares is None else self._of(self.shares, positions)

    def _at(self, positions: Array) -> Self:
        order = self.rows.order
        return self.in_order(order[positions] if len(order) else positions.astype(np.uint32))

    def _with(self, **changes: Any) -> Self:
        other = copy.copy(self)
        other._adopt(self.rows._replace(**changes))
        return other


def spread_draws(count: int, rows: int) -> Array:
    edges = np.arange(count + 1) * rows // count
    draws = np.random.default_rng(count).random(count)
    return edges[:-1] + (draws * np.diff(edges)).astype(np.intp)
