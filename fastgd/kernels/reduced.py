"""Stochastic steps with reduced variance: one epoch of SVRG (Johnson and Zhang, 2013).

Each step follows the full gradient at the anchor, plus the change in its own batch's gradient since
the anchor. The noise vanishes as the anchor nears the optimum.
"""

from typing import NamedTuple

from fastgd.arrays import Floats
from fastgd.kernels.compiling import helper, kernel
from fastgd.kernels.matrices import multiply
from fastgd.kernels.loops import rolled
from fastgd.kernels.packs import LANES, fma, load, store, zeros
from fastgd.kernels.rows import Rows, Tile, accumulate, gather, predict
from fastgd.kernels.tiles import to_slopes
from fastgd.losses import Loss


class Walk(NamedTuple):
    """An epoch's fixed inputs and its state. Each matrix has a padded line for each output."""

    anchor: Floats
    pull: Floats  # the full gradient
    l2: Floats
    scale: Floats  # the rate for each weight
    matrices: Floats  # a stack, applied in turn to precondition each step
    moved: Floats  # from the anchor. Kept apart from it, so that tiny steps are not rounded away
    gradient: Floats  # zero between steps
    spare: Floats


@kernel
def walk(
    rows: Rows, start: int, stop: int, batch: int, loss: Loss, state: Walk, tile: Tile
) -> None:
    for first in range(start, stop, batch):
        end = min(first + batch, stop)
        for part in range(first, end, len(tile.targets)):
            _add_change(rows, part, min(len(tile.targets), end - part), loss, state, tile)
        # A short last batch counts for less, so that its few rows cannot throw the epoch off.
        _step(state, 1.0 / batch, (end - first) / batch)


@helper
def _add_change(rows: Rows, start: int, count: int, loss: Loss, state: Walk, tile: Tile) -> None:
    gather(rows, start, count, tile)
    predict(rows, tile, count, state.anchor, tile.anchored, True)
    predict(rows, tile, count, state.moved, tile.scores, False)
    for output in range(len(tile.scores)):
        for i in range(count):
            tile.scores[output, i] += tile.anchored[output, i]
    to_slopes(loss, tile.anchored, tile, count, False)
    to_slopes(loss, tile.scores, tile, count, False)
    for output in range(len(tile.scores)):
        for i in range(count):
            tile.scores[output, i] -= tile.anchored[output, i]
    accumulate(rows, tile, count, tile.scores, state.gradient)


@helper
def _step(state: Walk, per_row: float, fullness: float) -> None:
    source, target = state.gradient, state.spare
    for j in rolled(source.size, LANES):
        steady = fma(load(state.l2, j), load(state.moved, j), load(state.pull, j))
        store(source, j, fma(load(source, j), per_row, steady * fullness))
    for k in range(len(state.matrices)):
        multiply(state.matrices[k], source, target)
        source, target = target, source
    for j in rolled(source.size, LANES):
        store(state.moved, j, load(state.moved, j) - load(state.scale, j) * load(source, j))
        store(state.gradient, j, zeros(1))
