"""Stochastic steps with reduced variance: one epoch of SVRG (Johnson and Zhang, 2013).

Each step follows the full gradient at the anchor, plus the change in its own batch's gradient since
the anchor. The noise vanishes as the anchor nears the optimum.
"""

from typing import NamedTuple

from fastgd.arrays import Floats
from fastgd.kernels.compiling import helper, kernel
from fastgd.kernels.loops import rolled
from fastgd.kernels.matrices import multiply
from fastgd.kernels.packs import LANES, fma, load, store, zeros
from fastgd.kernels.rows import Part, Rows, Tile, accumulate, gather, predict, within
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
def walk(rows: Rows, start: int, stop: int, size: int, loss: Loss, state: Walk, tile: Tile) -> None:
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
            end = min(batch + size, stop)
            _add_change(rows, (max(batch - first, 0), min(end - first, count)), loss, state, tile)
            if end > first + count:
                break
            # A short last batch counts for less, so that its few rows cannot throw the epoch off.
            _step(state, 1.0 / size, (end - batch) / size)
            batch = end


@helper
def _add_change(rows: Rows, part: Part, loss: Loss, state: Walk, tile: Tile) -> None:
    predict(rows, tile, part, state.moved, tile.scores, False)
    for output in range(len(tile.scores)):
        for i in within(part):
            tile.scores[output, i] += tile.anchored[output, i]
    to_slopes(loss, tile.scores, tile, part, False)
    for output in range(len(tile.scores)):
        for i in within(part):
            tile.scores[output, i] -= tile.anchored_slopes[output, i]
    accumulate(rows, tile, part, tile.scores, state.gradient)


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
