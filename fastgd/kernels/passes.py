"""Full-batch passes: one read of the positions from ``start`` to ``stop`` at fixed weights."""

from fastgd.arrays import Floats
from fastgd.kernels.compiling import kernel
from fastgd.kernels.rows import Rows, Tile, gather
from fastgd.kernels.storage import accumulate, predict
from fastgd.kernels.tiles import curvatures, measure
from fastgd.losses import AnyLoss


@kernel
def loss_and_gradient(
    rows: Rows, start: int, stop: int, loss: AnyLoss, weights: Floats, tile: Tile, gradient: Floats
) -> float:
    """Return the summed loss, and add its gradient to ``gradient`` unless that is empty."""
    total = 0.0
    for first in range(start, stop, len(tile.targets)):
        count = min(len(tile.targets), stop - first)
        gather(rows, first, count, tile)
        predict(rows, tile, (0, count), weights, tile.scores, True)
        total += measure(loss, tile.scores, tile, count)
        accumulate(rows, tile, (0, count), tile.scores, gradient)
    return total


@kernel
def row_curvatures(
    rows: Rows,
    start: int,
    stop: int,
    loss: AnyLoss,
    weights: Floats,
    caution: float,
    tile: Tile,
    out: Floats,
) -> None:
    """Write the loss's curvature at each position to a column of ``out``."""
    for first in range(start, stop, len(tile.targets)):
        count = min(len(tile.targets), stop - first)
        gather(rows, first, count, tile)
        predict(rows, tile, (0, count), weights, tile.scores, True)
        curvatures(loss, tile, count, caution, out, first - start)


@kernel
def residual_sizes(
    rows: Rows, start: int, stop: int, weights: Floats, tile: Tile, out: Floats
) -> None:
    """Write the absolute residual at each position to ``out``."""
    for first in range(start, stop, len(tile.targets)):
        count = min(len(tile.targets), stop - first)
        gather(rows, first, count, tile)
        predict(rows, tile, (0, count), weights, tile.scores, True)
        for i in range(count):
            out[first + i] = abs(tile.scores[0, i] - tile.targets[i])
