"""The loop over batches of rows, which need not line up with the tiles."""

from typing import Any

from fastgd.kernels.compiling import helper, method
from fastgd.kernels.rows import Rows, Tile, gather
from fastgd.kernels.steps import State
from fastgd.kernels.storage import predict
from fastgd.losses import AnyLoss

_look, _add, _take = method("look"), method("add"), method("take")


@helper
def visit_batches(
    steps: Any,
    rows: Rows,
    start: int,
    stop: int,
    loss: AnyLoss,
    rate: float,
    state: State,
    tile: Tile,
) -> float:
    """Call the three methods of ``steps``, and return the sum of the first one's results.

    ``look`` sees a tile's scores under the anchor. ``add`` adds part of a tile to the gradient.
    ``take`` ends a batch, and is told its rows and whether it is the epoch's last.
    """
    seen, batch = 0.0, start
    for first in range(start, stop, len(tile.targets)):
        count = min(len(tile.targets), stop - first)
        gather(rows, first, count, tile)
        predict(rows, tile, (0, count), state.anchor, tile.anchored, True)
        seen += _look(steps, loss, tile, count)
        while batch < first + count:
            end = min(batch + steps.size, stop)
            part = max(batch - first, 0), min(end - first, count)
            _add(steps, rows, part, loss, rate, state, tile)
            if end > first + count:
                break
            _take(steps, rows, state, rate, end - batch, end > rows.last)
            batch = end
    return seen
