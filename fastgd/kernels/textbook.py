"""The textbook algorithm: epochs of per-sample or per-batch steps at set rates.

While a row is in the cache, it is also scored under the *anchor*, the weights that the epoch began
with. That gives the exact objective between epochs without another pass over the data.
"""

from typing import Any, NamedTuple

from fastgd.arrays import Floats, Indices
from fastgd.kernels.batching import visit_batches
from fastgd.kernels.compiling import helper, kernel, method
from fastgd.kernels.rows import Part, Rows, Tile
from fastgd.kernels.shuffling import deal
from fastgd.kernels.steps import State, penalty, step_all, wake_all
from fastgd.kernels.storage import accumulate, predict, step, wake
from fastgd.kernels.tiles import measure, to_slopes
from fastgd.losses import AnyLoss
from fastgd.updates import AnyUpdate

visit = method("visit")


class Epochs(NamedTuple):
    """Which epochs to run, and over which positions."""

    first: int
    rates: Floats
    seed: int  # of the shuffle before each epoch; negative for none
    members: Indices
    length: int  # the rows of a whole epoch
    opens: bool = True  # whether the epoch begins here
    start: int = 0
    stop: int = 0


class Batches(NamedTuple):
    """Steps on batches of any size, for any loss, penalty and update rule."""

    size: int
    update: AnyUpdate

    @property
    def variant(self) -> type:
        return type(self.update)

    def visit(self, *arguments: Any) -> float:
        return visit_batches(self, *arguments)

    def look(self, loss: AnyLoss, tile: Tile, count: int) -> float:
        return measure(loss, tile.anchored, tile, count)

    def add(
        self, rows: Rows, part: Part, loss: AnyLoss, rate: float, state: State, tile: Tile
    ) -> None:
        wake(rows, tile, part, self.update, state, rate)
        predict(rows, tile, part, state.weights, tile.scores, False)
        to_slopes(loss, tile.scores, tile, part, False)
        accumulate(rows, tile, part, tile.scores, state.gradient)

    def take(self, rows: Rows, state: State, rate: float, filled: int, last: bool) -> None:
        step(rows, self.update, state, rate, 1.0 / filled)
        if last:
            wake_all(self.update, state, rate)


@helper
def _drop_anchor(state: State) -> float:
    """Copy the weights to the anchor, and return their penalty."""
    total = 0.0
    for output in range(len(state.weights)):
        for j in range(len(state.l2)):
            state.anchor[output, j] = state.weights[output, j]
            total += penalty(state.weights[output, j], state.l2[j], state.l1[j])
    return total


@kernel
def run_epochs(
    rows: Rows, steps: Any, epochs: Epochs, loss: AnyLoss, state: State, tile: Tile, opening: Floats
) -> None:
    """Run epochs, and add to ``opening`` the objective at the start of each."""
    count = epochs.length
    for i in range(len(epochs.rates)):
        if epochs.seed >= 0:
            deal(rows.order, epochs.members, epochs.seed, epochs.first + i, 0, count)
        if epochs.opens:
            opening[i] = _drop_anchor(state)
        rate = epochs.rates[i]
        opening[i] += visit(steps, rows, epochs.start, epochs.stop, loss, rate, state, tile) / count


@kernel
def take_step(update: AnyUpdate, state: State, rate: float) -> None:
    """Take one step, by a mean gradient that was found elsewhere."""
    step_all(update, state, rate, 1.0)
