"""Rows on a GPU. Passes and steps are our kernels, and Gram matrices are CuPy's products."""

import copy
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np

from fastgd.arrays import Array, Floats
from fastgd.gpu import compiling, kernels
from fastgd.gpu.arrays import BLOCK, on_device, on_host, xp
from fastgd.kernels.steps import STEPS, State
from fastgd.losses import Squared
from fastgd.sources.memory import Memory, from_pairs
from fastgd.sources.views import spread_draws

_LAUNCH = 50_000  # steps at most, so that Ctrl-C is seen soon


class Device:
    """A row-major device array, or some of its rows. ``Memory`` documents the methods."""

    is_sparse = is_whole = False
    threads = 1

    def __init__(self, X: Any, targets: Any, shares: Any, intercept: bool) -> None:
        self.intercept, self.columns, self.width = intercept, X.shape[1], X.shape[1] + intercept
        self.centre, self.row_work = np.zeros(self.columns), self.width + 8.0
        order = xp.empty(0, xp.int64) if shares is None or shares.all() else xp.flatnonzero(shares)
        shares = xp.empty(0) if shares is None else shares
        self._adopt(kernels.Rows(X, xp.zeros(self.columns), targets, shares, order))

    def _adopt(self, rows: kernels.Rows) -> None:
        self.rows, self.count = rows, len(rows.order) or len(rows.X)
        self.total = float(self._of(rows.shares).sum() if len(rows.shares) else self.count)

    def hessian_work(self, outputs: int) -> float:
        """Rows are first copied as doubles, which costs several passes."""
        return outputs * (outputs + 1) / 2 * self.width * (8 + self.width / 64)

    # Other views of the same rows.

    def centred(self, centre: Floats) -> Self:
        other = copy.copy(self)
        other.centre, other.rows = centre, self.rows._replace(centre=on_device(centre))
        return other

    def sample(self, count: int) -> Self:
        return self if count >= self.count else self._at(on_device(spread_draws(count, self.count)))

    def with_columns(self, chosen: Array) -> Self:
        narrow = copy.copy(self)
        narrow.columns, narrow.width = len(chosen), len(chosen) + self.intercept
        narrow.row_work = narrow.width + 8.0
        narrow.rows = self.rows._replace(
            X=xp.ascontiguousarray(self.rows.X.take(on_device(chosen), axis=1))
        )
        return narrow.centred(self.centre[chosen])

    def fading(self, loss: Any, weights: Floats, moved: Floats) -> Self | None:
        found = []
        for block in self._blocks(len(weights)):
            before, after = (
                self._bends(block, loss, end, 0.0, len(end)) for end in (weights, moved)
            )
            found.append(block.start + xp.flatnonzero((~(after >= 0.5 * before)).any(axis=0)))
        positions = xp.concatenate(found)
        return self._at(positions) if len(positions) else None

    def over_rows(self, task: Callable[..., Any], join: Callable[[Any, Any], Any]) -> Any:
        rows = self.rows
        return task(
            on_host(rows.X),
            on_host(rows.targets),
            on_host(rows.shares) if len(rows.shares) else None,
        )

    # What the rows are like.

    def typical_centre(self) -> Floats:
        return self._specimen().typical_centre()

    def ordinary_sizes(self) -> Floats:
        return self._specimen().ordinary_sizes()

    def least_share(self) -> float:
        return float(self._shares(slice(0, self.count)).min()) / self.total

    def largest_square(self) -> float:
        squares = (
            xp.square(self._values(block)).sum(axis=1) * self._shares(block)
            for block in self._blocks()
        )
        return max(float(each.max()) for each in squares)

    def largest_target(self) -> float:
        return float(self._of(self.rows.targets).max())

    # Sums.

    def loss(self, loss: Any, weights: Floats) -> float:
        return self.loss_and_gradient(loss, weights)[0]

    def loss_and_gradient(self, loss: Any, weights: Floats) -> tuple[float, Floats]:
        common = self.rows, self.count, loss, _uploaded(weights)
        team = kernels.team_size(self.columns)
        if len(weights) == 1 and kernels.fits_registers(self.columns):
            kernel = kernels.narrow_pass(loss.__class__, self.columns)
            blocks = compiling.blocks_for(kernel, -(-self.count * team // compiling.THREADS))
            sums = xp.empty((blocks * compiling.THREADS // compiling.WARP, self.columns + 2))
            compiling.launch(kernel, blocks, *common, sums)
            means = on_host(sums.sum(axis=0)) / self.total
            return float(means[-1]), means[None, : self.width]
        kernel = kernels.wide_pass(loss.__class__, team)
        scratch = self._scratch(kernel, self.count, len(weights))
        compiling.launch(kernel, len(scratch.rows), *common, scratch)
        means = on_host(scratch.slabs.sum(axis=0)) / self.total
        return float(means[-1, 0]), means[:-1]

    def exact_loss_and_gradient(self, uncentred: Floats) -> tuple[float, Floats]:
        """In plain doubles, so refinement ends a few digits short of the CPU's."""
        weights = uncentred.copy()
        weights[:, self.columns :] += uncentred[:, : self.columns] @ self.centre
        return self.loss_and_gradient(Squared(), weights)

    def moments(self, loss: Any, weights: Floats, caution: float, least: float = 0) -> Floats:
        sums = 0
        for block in self._blocks(len(weights)):
            x, bends = self._values(block), self._bends(block, loss, weights, caution, len(weights))
            bends = xp.maximum(bends, least * bends.mean())
            sums += xp.stack([bends @ x, bends @ (x * x)])
        return on_host(sums) / self.total

    def hessian(
        self, loss: Any, weights: Floats, caution: float, basis: Floats | None = None
    ) -> Floats:
        pairs, sums = len(weights) * (len(weights) + 1) // 2, 0
        for block in self._blocks(pairs):
            x = self._values(block) if basis is None else self._values(block) @ on_device(basis)
            bends = self._bends(block, loss, weights, caution, pairs)
            sums += xp.stack([(x.T * line) @ x for line in bends])
        return from_pairs(on_host(sums) / self.total, len(weights))

    def quadratic(self) -> tuple[float, Floats, Floats]:
        zero = np.zeros((1, self.width))
        return *self.loss_and_gradient(Squared(), zero), self.hessian(Squared(), zero, 0.0)

    def residuals(self, weights: Floats) -> tuple[Floats, Floats | None]:
        """Of a sample, so that little travels."""
        some, line = self.sample(2**16), on_device(weights[0])
        scores = xp.concatenate([some._values(block) @ line for block in some._blocks()])
        sizes = xp.abs(scores - some._of(self.rows.targets))
        return on_host(sizes), on_host(some._shares(slice(0, some.count)))

    # Steps.

    def shuffled(self, seed: int, epoch: int, on_cpu: Callable[[], Array]) -> Self:
        """Few rows take the CPU's order. For more, making that would take longer than the steps."""
        if self.count <= 2**18:
            return self._at(on_device(on_cpu().astype(np.int64)))
        key = int(np.random.SeedSequence([seed, epoch]).generate_state(1)[0])
        return self._at(xp.random.RandomState(key).permutation(self.count))

    def take_steps(
        self,
        loss: Any,
        update: Any,
        state: State,
        size: int,
        rate: float,
        matrices: list[Floats] | None = None,
    ) -> None:
        """Run an epoch on the host's ``state``. Any list of ``matrices`` reduces variance."""
        width, kernel = (
            self.width,
            kernels.batch_steps(loss.__class__, update.__class__, kernels.team_size(self.columns)),
        )
        there = State._make(_uploaded(array[..., :width]) for array in state)
        stack = np.array(matrices) if matrices else np.empty((0, 1, 1))
        anchor = there.anchor[:0] if matrices is None else there.anchor
        fixed = anchor, _uploaded(stack), xp.zeros((2, there.weights.size))
        scratch = self._scratch(kernel, size, len(state.weights))
        for start in range(0, self.count, size * _LAUNCH):
            stop = min(start + size * _LAUNCH, self.count)
            walk = kernels.Walk(start, stop, size, int(state.counts[STEPS]), float(rate), *fixed)
            compiling.launch(
                kernel, len(scratch.rows), self.rows, loss, update, there, walk, scratch
            )
            state.counts[STEPS] += -(-(stop - start) // size)
            state.weights[:, :width] = on_host(there.weights)
        state.first[:, :width], state.second[:, :width] = (
            on_host(there.first),
            on_host(there.second),
        )

    def _bends(self, block: slice, loss: Any, weights: Floats, caution: float, lines: int) -> Any:
        if isinstance(loss, Squared):
            return self._shares(block)[None]
        kernel = kernels.row_curvatures(loss.__class__, kernels.team_size(self.columns))
        out = xp.empty((lines, block.stop - block.start))
        scratch = self._scratch(kernel, out.shape[1], len(weights))
        compiling.launch(
            kernel,
            len(scratch.rows),
            self.rows,
            block.start,
            loss,
            _uploaded(weights),
            float(caution),
            scratch,
            out,
        )
        return out

    def _scratch(self, kernel: Any, rows: int, outputs: int) -> kernels.Scratch:
        most = BLOCK // ((outputs + 1) * self.width) + 1
        blocks = compiling.blocks_for(kernel, min(-(-rows // kernels.TILE), most))
        return kernels.Scratch(
            xp.zeros((blocks, kernels.TILE), xp.int64),
            xp.zeros((blocks, 5 + 2 * outputs, kernels.TILE)),
            xp.zeros((blocks, outputs + 1, self.width)),
        )

    def _blocks(self, lines: int = 1) -> Iterator[slice]:
        step = BLOCK // max(self.width, lines) + 1
        return (slice(start, min(start + step, self.count)) for start in range(0, self.count, step))

    def _values(self, block: slice) -> Any:
        """Return some rows as centred doubles, with any column of ones."""
        out = xp.ones((block.stop - block.start, self.width))
        xp.subtract(self._of(self.rows.X, block), self.rows.centre, out=out[:, : self.columns])
        return out

    def _shares(self, block: slice) -> Any:
        shares = self.rows.shares
        return self._of(shares, block) if len(shares) else xp.ones(block.stop - block.start)

    def _specimen(self) -> Memory:
        rows = np.ascontiguousarray(
            on_host(self._of(self.rows.X, slice(None, None, -(-self.count // 15))))
        )
        return Memory(rows, np.zeros(len(rows)), None, self.intercept, 1).centred(self.centre)

    def _of(self, array: Any, positions: slice = slice(None)) -> Any:
        return array[self.rows.order[positions]] if len(self.rows.order) else array[positions]

    def _at(self, positions: Any) -> Self:
        other, order = copy.copy(self), self.rows.order
        other._adopt(
            self.rows._replace(order=order[positions] if len(order) else positions.astype(xp.int64))
        )
        return other


def _uploaded(array: Array) -> Any:
    return on_device(np.array(array, order="C"))
