"""Stochastic steps with reduced variance: one epoch of SVRG (Johnson and Zhang, 2013).

Each step follows the full gradient at the anchor, plus the change in its own batch's gradient since
the anchor. The noise vanishes as the anchor nears the optimum.

The state is that of the rule ``Pulled``. Its weights are the move from the anchor, kept apart from
the anchor so that tiny steps are not rounded away.
"""

from typing import NamedTuple

from fastgd.arrays import Floats
from fastgd.kernels.batching import visit_batches
from fastgd.kernels.compiling import helper, kernel
from fastgd.kernels.loops import rolled
from fastgd.kernels.matrices import multiply
from fastgd.kernels.packs import LANES, fma, load, store, zeros
from fastgd.kernels.rows import Part, Rows, Tile, within
from fastgd.kernels.steps import State, wake_all
from fastgd.kernels.storage import accumulate, predict, step, wake
from fastgd.kernels.tiles import to_slopes
from fastgd.losses import AnyLoss
from fastgd.updates import Pulled


@helper
def _anchor_slopes(loss: AnyLoss, tile: Tile, count: int) -> float:
    for output in range(len(tile.scores)):
        for i in range(count):
            tile.anchored_slopes[output, i] = tile.anchored[output, i]
    to_slopes(loss, tile.anchored_slopes, tile, (0, count), False)
    return 0.0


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


class Scaled(NamedTuple):
    """Steps at a rate for each weight. On sparse rows they are lazy."""

    size: int

    def look(self, loss: AnyLoss, tile: Tile, count: int) -> float:
        return _anchor_slopes(loss, tile, count)

    def add(
        self, rows: Rows, part: Part, loss: AnyLoss, rate: float, state: State, tile: Tile
    ) -> None:
        wake(rows, tile, part, Pulled(), state, rate)
        _add_change(rows, part, loss, state, tile)

    def take(self, rows: Rows, state: State, rate: float, filled: int, last: bool) -> None:
        step(rows, Pulled(), state, rate, 1.0 / self.size)
        if last:
            wake_all(Pulled(), state, rate)


class Preconditioned(NamedTuple):
    """Steps that first pass through a stack of matrices."""

    size: int
    matrices: Floats
    spare: Floats

    def look(self, loss: AnyLoss, tile: Tile, count: int) -> float:
        return _anchor_slopes(loss, tile, count)

    def add(
        self, rows: Rows, part: Part, loss: AnyLoss, rate: float, state: State, tile: Tile
    ) -> None:
        _add_change(rows, part, loss, state, tile)

    def take(self, rows: Rows, state: State, rate: float, filled: int, last: bool) -> None:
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
    visit_batches(steps, rows, start, stop, loss, 1.0, state, tile)
