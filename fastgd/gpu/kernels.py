"""CUDA kernels. A *team* of lanes of one warp shares a row, and a block takes a tile of rows.

All arithmetic is in doubles, and all indices have 64 bits. Each block has a slab of its own for its
sums, so no result depends on the order in which blocks run.
"""

import functools
from typing import Any, NamedTuple

from numba import float64, int64

from fastgd.gpu import compiling
from fastgd.gpu.compiling import cuda
from fastgd.kernels.rows import Tile

TILE = 32  # rows
_SHARE = 16  # the most columns that a lane keeps in registers


class Rows(NamedTuple):
    """As ``kernels.rows.Rows``, on the device."""

    X: Any
    centre: Any
    targets: Any
    shares: Any
    order: Any


class Scratch(NamedTuple):
    """For each block."""

    rows: Any  # of its tile
    lines: Any  # targets, shares, three spare, and then scores and anchored scores for each output
    slabs: Any  # its sum of gradients, with its sum of losses in a last line


class Walk(NamedTuple):
    """Steps on consecutive batches."""

    start: int
    stop: int
    size: int
    taken: int  # steps before these
    rate: float
    anchor: Any  # for reduced variance, as in ``kernels.reduced``; otherwise empty
    matrices: Any  # that a step passes through, if any
    spare: Any  # two vectors of weights


def team_size(columns: int) -> int:
    return min(1 << ((columns - 1) // 8).bit_length(), compiling.WARP)


def fits_registers(columns: int) -> bool:
    return columns <= _SHARE * compiling.WARP


@cuda.jit(device=True)
def _row_at(rows: Rows, position: int) -> int:
    return int64(rows.order[position]) if len(rows.order) else int64(position)


@cuda.jit(device=True)
def _summed(value: float, first: int, last: int) -> float:
    """Sum over the lanes that differ only in the bits from ``first`` up to ``last``."""
    while first < last:
        value += cuda.shfl_xor_sync(0xFFFFFFFF, value, first)
        first *= 2
    return value


@cuda.jit(device=True)
def _meet() -> None:
    if cuda.blockDim.x > 1:
        cuda.syncthreads()


@functools.cache
def narrow_pass(kind: type, columns: int) -> Any:
    """Return the fused pass for one output, with a lane's weights and gradient in registers."""
    team, warp, functions = team_size(columns), compiling.WARP, compiling.scalar_functions(kind)
    share, value, derivative = -(-columns // team), functions["value"], functions["derivative"]

    def kernel(rows: Rows, count: int, loss: Any, weights: Any, sums: Any) -> None:
        """``sums`` gets a line from each warp: the gradient, the intercept's, and the loss."""
        x, centre = cuda.local.array(share, float64), cuda.local.array(share, float64)
        own, gradient = cuda.local.array(share, float64), cuda.local.array(share, float64)
        thread = int64(cuda.blockIdx.x) * cuda.blockDim.x + cuda.threadIdx.x
        lane, teams = thread % team, int64(cuda.gridDim.x) * cuda.blockDim.x // team
        for k in range(share):
            j = k * team + lane
            centre[k] = rows.centre[j] if j < columns else 0.0
            own[k], gradient[k] = weights[0, j] if j < columns else 0.0, 0.0
        bias = weights[0, columns] if weights.shape[1] > columns else 0.0
        total, pull = 0.0, 0.0
        for first in range(0, count, teams):  # every lane takes every turn, for the shuffles
            position = first + thread // team
            row, score = _row_at(rows, min(position, count - 1)), 0.0
            for k in range(share):
                j = k * team + lane
                x[k] = float64(rows.X[row, j]) - centre[k] if j < columns else 0.0
                score += x[k] * own[k]
            score = _summed(score, 1, team) + bias
            if position < count:
                weight, target = rows.shares[row] if len(rows.shares) else 1.0, rows.targets[row]
                slope = weight * derivative(loss, score, target)
                total, pull = total + weight * value(loss, score, target), pull + slope
                for k in range(share):
                    gradient[k] += slope * x[k]
        is_first = thread % warp < team
        for k in range(share):
            j, summed = k * team + lane, _summed(gradient[k], team, warp)
            if is_first and j < columns:
                sums[thread // warp, j] = summed
        pull, total = _summed(pull, team, warp), _summed(total, team, warp)
        if is_first and lane == 0:
            sums[thread // warp, columns], sums[thread // warp, columns + 1] = pull, total

    return _kernel(kernel, meets=False)


@cuda.jit(device=True)
def _score(rows: Rows, scratch: Scratch, count: int, weights: Any, line: int, team: int) -> None:
    """Write each output's scores for the block's tile, from ``line`` on."""
    block, lane, columns = cuda.blockIdx.x, cuda.threadIdx.x % team, rows.X.shape[1]
    for first in range(0, count * len(weights), cuda.blockDim.x // team):
        task = first + cuda.threadIdx.x // team
        i, output, score = task % count, min(task // count, len(weights) - 1), 0.0
        row = scratch.rows[block, i]
        for j in range(lane, columns, team):
            score += (float64(rows.X[row, j]) - rows.centre[j]) * weights[output, j]
        score = _summed(score, 1, team)
        if lane == 0 and task < count * len(weights):
            bias = weights[output, columns] if weights.shape[1] > columns else 0.0
            scratch.lines[block, line + output, i] = score + bias


@cuda.jit(device=True)
def _gather(rows: Rows, scratch: Scratch, first: int, count: int) -> None:
    block = cuda.blockIdx.x
    _meet()
    for i in range(cuda.threadIdx.x, count, cuda.blockDim.x):
        row = scratch.rows[block, i] = _row_at(rows, first + i)
        scratch.lines[block, 0, i] = rows.targets[row]
        scratch.lines[block, 1, i] = rows.shares[row] if len(rows.shares) else 1.0
    _meet()


@cuda.jit(device=True)
def _own_row(scratch: Scratch, outputs: int, i: int) -> Tile:
    """Return one row of the block's tile, as the CPU's functions of a loss take it."""
    lines = scratch.lines[cuda.blockIdx.x, :, i:]
    scores, anchored = lines[5 : 5 + outputs], lines[5 + outputs :]
    return Tile(scratch.rows[0], lines[0], lines[1], scores, anchored, anchored, lines[2:5])


@functools.cache
def _tile_gradient(kind: type, measure: bool) -> Any:
    to_slopes = compiling.loss_functions(kind)[0]

    @cuda.jit(device=True)
    def add(
        rows: Rows,
        scratch: Scratch,
        first: int,
        count: int,
        loss: Any,
        weights: Any,
        anchor: Any,
        team: int,
    ) -> None:
        """Add a tile to the block's slab. With an anchor, add the change since the anchor."""
        block, (outputs, width) = cuda.blockIdx.x, weights.shape
        _gather(rows, scratch, first, count)
        _score(rows, scratch, count, weights, 5, team)
        _score(rows, scratch, count, anchor, 5 + outputs, team)
        _meet()
        for i in range(cuda.threadIdx.x, count, cuda.blockDim.x):
            own = _own_row(scratch, outputs, i)
            for k in range(len(anchor)):
                own.scores[k, 0] += own.anchored[k, 0]
            if len(anchor):
                to_slopes(loss, own.anchored, own, (0, 1), False)
            to_slopes(loss, own.scores, own, (0, 1), measure)
            for k in range(len(anchor)):
                own.scores[k, 0] -= own.anchored[k, 0]
        _meet()
        for task in range(cuda.threadIdx.x, outputs * width + measure, cuda.blockDim.x):
            k, j, total = task // width, task % width, 0.0
            for i in range(count):  # the tile's rows are still in the cache
                is_column = k < outputs and j < rows.X.shape[1]
                x = (
                    float64(rows.X[scratch.rows[block, i], j]) - rows.centre[j]
                    if is_column
                    else 1.0
                )
                total += x * scratch.lines[block, 5 + k if k < outputs else 2, i]
            scratch.slabs[block, k, j] += total

    return add


@functools.cache
def wide_pass(kind: type, team: int) -> Any:
    """Return the fused pass for any number of columns and outputs."""
    add = _tile_gradient(kind, True)

    def kernel(rows: Rows, count: int, loss: Any, weights: Any, scratch: Scratch) -> None:
        for first in range(int64(cuda.blockIdx.x) * TILE, count, int64(cuda.gridDim.x) * TILE):
            add(rows, scratch, first, min(TILE, count - first), loss, weights, weights[:0], team)

    return _kernel(kernel, meets=False)


@functools.cache
def row_curvatures(kind: type, team: int) -> Any:
    curvatures = compiling.loss_functions(kind)[1]

    def kernel(
        rows: Rows, start: int, loss: Any, weights: Any, caution: float, scratch: Scratch, out: Any
    ) -> None:
        for first in range(
            int64(cuda.blockIdx.x) * TILE, out.shape[1], int64(cuda.gridDim.x) * TILE
        ):
            count = min(TILE, out.shape[1] - first)
            _gather(rows, scratch, start + first, count)
            _score(rows, scratch, count, weights, 5, team)
            _meet()
            for i in range(cuda.threadIdx.x, count, cuda.blockDim.x):
                curvatures(loss, _own_row(scratch, len(weights), i), 1, caution, out, first + i)

    return _kernel(kernel, meets=False)


@functools.cache
def batch_steps(kind: type, rule: type, team: int) -> Any:
    """Return the kernel that takes many steps, with the whole grid meeting twice in each."""
    add, step_one, warp = _tile_gradient(kind, False), compiling.step_function(rule), compiling.WARP

    def kernel(
        rows: Rows, loss: Any, update: Any, state: Any, walk: Walk, scratch: Scratch
    ) -> None:
        grid, (outputs, width) = cuda.cg.this_grid(), state.weights.shape
        thread, size = int64(cuda.blockIdx.x) * cuda.blockDim.x + cuda.threadIdx.x, outputs * width
        lane, warps = thread % warp, int64(cuda.gridDim.x) * cuda.blockDim.x // warp
        for start in range(walk.start, walk.stop, walk.size):
            stop = min(start + walk.size, walk.stop)
            for first in range(
                start + int64(cuda.blockIdx.x) * TILE, stop, int64(cuda.gridDim.x) * TILE
            ):
                add(
                    rows,
                    scratch,
                    first,
                    min(TILE, stop - first),
                    loss,
                    state.weights,
                    walk.anchor,
                    team,
                )
            grid.sync()
            share = 1.0 / (walk.size if len(walk.anchor) else stop - start)
            count = walk.taken + (start - walk.start) // walk.size + 1
            for stage in range(len(walk.matrices) + 1):  # a warp to a weight
                for first in range(0, size, warps):
                    at = first + thread // warp
                    k, j, total = at // width, at % width, 0.0
                    for other in range(
                        lane, (size if stage else cuda.gridDim.x) * (at < size), warp
                    ):
                        if stage:
                            total += (
                                walk.matrices[stage - 1, at, other] * walk.spare[stage % 2, other]
                            )
                        else:
                            total += scratch.slabs[other, k, j]
                            scratch.slabs[other, k, j] = 0.0
                    total = _summed(total, 1, warp)
                    if lane or at >= size:
                        continue
                    if not len(walk.matrices):
                        state.gradient[k, j] = total
                        step_one(update, state, (k, j), j, walk.rate, share, count)
                    elif not stage:
                        steady = state.l2[j] * state.weights[k, j] + state.first[k, j]
                        walk.spare[1, at] = share * (total + steady * (stop - start))
                    elif stage < len(walk.matrices):
                        walk.spare[1 - stage % 2, at] = total
                    else:
                        state.weights[k, j] -= state.second[k, j] * total
                grid.sync()

    return _kernel(kernel, meets=True)


def _kernel(function: Any, meets: bool) -> Any:
    """``meets`` says whether the blocks wait for each other, and so must all run at once."""
    kernel = cuda.jit(function)
    kernel.meets = meets
    return kernel
