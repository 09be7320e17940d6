"""Stochastic steps with reduced variance: one epoch of SVRG (Johnson and Zhang, 2013).

Each step follows the full gradient at the anchor, plus the change in its own batch's gradient since
the anchor. The noise vanishes as the anchor nears the optimum.

The state is that of the rule ``Pulled``. Its weights are the move from the anchor, kept apart from
the anchor so that tiny steps are not rounded away.
"""

from typing import NamedTuple

from fastgd.arrays import Floats
from fastgd.kernels.compiling import helper, kernel, method
from fastgd.kernels.loops import rolled
from fastgd.kernels.matrices import multiply
from fastgd.kernels.packs import LANES, fma, load, store, zeros
from fastgd.kernels.rows import Part, Rows, Tile, gather, within
from fastgd.kernels.steps import State, wake_all
from fastgd.kernels.storage import accumulate, predict, step, wake
from fastgd.kernels.tiles import to_slopes
from fastgd.losses import AnyLoss
from fastgd.updates import Pulled

prepare, take = method("prepare"), method("take")


class Scaled(NamedTuple):
    """Steps at a rate for each weight. On sparse rows they are lazy."""

    size: int

    def prepare(self, rows: Rows, tile: Tile, part: Part, state: State) -> None:
        wake(rows, tile, part, Pulled(), state, 1.0)

    def take(self, rows: Rows, state: State, filled: int, last: bool) -> None:
        step(rows, Pulled(), state, 1.0, 1.0 / self.size)
        if last:
            wake_all(Pulled(), state, 1.0)


class Preconditioned(NamedTuple):
    """Steps that first pass through a stack of matrices."""

    size: int
    matrices: Floats
    spare: Floats

    def prepare(self, rows: Rows, tile: Tile, part: Part, state: State) -> None:
        """Every step moves every weight."""

    def take(self, rows: Rows, state: State, filled: int, last: bool) -> None:
        source, target, width = state.gradient, self.spare, len(state.l2)
        # A short last batch counts for less, so that its few rows cannot throw the epoch off.
        share, fullness = 1.0 / self.size, filled / self.size
        for line in rolled(source.size, width):
            for j in rolled(width, LANES):
                at = line + j
                steady = fma(load(state.l2, j), load(state.weights, at), load(state.first, at))
                store(source, at, fma(load(source, at), share, steady * fullness))
        for k in range(len(self.matrices)):
            multiply(self.matrices[k], source, target)
            source, target = target, source
        for j in rolled(source.size, LANES):
            store(
                state.weights, j, load(state.weights, j) - load(state.second, j) * load(source, j)
            )
            store(state.gradient, j, zeros(1))


@kernel
def walk(
    rows: Rows,
    steps: Scaled | Preconditioned,
    start: int,
    stop: int,
    loss: AnyLoss,
    state: State,
    tile: Tile,
) -> None:
    batch = start
    for first in range(start, stop, len(tile.targets)):
        count = min(len(tile.targets), stop - first)
        gather(rows, first, count, tile)
        predict(rows, tile, (0, count), state.anchor, tile.anchored, True)
        for output in range(len(tile.scores)):
            for i in range(count):
                tile.anchored_slopes[output, i] = tile.anchored[output, i]
        to_slopes(loss, tile.anchored_slopes, tile, (0, count), False)
        while batch < first + count:
            end = min(batch + steps.size, stop)
            part = max(batch - first, 0), min(end - first, count)
            prepare(steps, rows, tile, part, state)
            _add_change(rows, part, loss, state, tile)
            if end > first + count:
                break
            take(steps, rows, state, end - batch, end > rows.last)
            batch = end


@helper
def _add_change(rows: Rows, part: Part, loss: AnyLoss, state: State, tile: Tile) -> None:
    predict(rows, tile, part, state.weights, tile.scores, False)
    for output in range(len(tile.scores)):
        for i in within(part):
            tile.scores[output, i] += tile.anchored[output, i]
    to_slopes(loss, tile.scores, tile, part, False)
    for output in range(len(tile.scores)):
        for i in within(part):
            tile.scores[output, i] -= tile.anchored_slopes[output, i]
    accumulate(rows, tile, part, tile.scores, state.gradient)
