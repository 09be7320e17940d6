"""Epochs of steps over rows in memory: the one thing that is not a sum over blocks."""

from collections.abc import Iterator
from concurrent.futures import Future

import numpy as np

from fastgd.arrays import Floats, Indices
from fastgd.kernels import reduced, shuffling, textbook
from fastgd.losses import Loss
from fastgd.sources import threads
from fastgd.sources.layout import aligned, new_tile, padded, rounded_up
from fastgd.sources.memory import Memory

_STEP_OVERHEAD = 150  # in matrix entries read, like all work here


class Visits:
    """Visits the rows of a source in batches, in turn or in a fresh random order each epoch."""

    def __init__(self, source: Memory, batch: int, seed: int | None) -> None:
        self.source, self.batch = source, min(batch, source.count)
        self.seed = None if self.batch == source.count else seed
        self.steps = -(-source.count // self.batch)
        self._ahead: tuple[int, Future[Indices]] | None = None

    def work(self, outputs: int) -> float:
        """Return the cost of an epoch."""
        source = self.source
        return 2 * outputs * (source.count * (source.width + 8) + self.steps * _STEP_OVERHEAD)

    def batches(self, epoch: int) -> Iterator[Memory]:
        """Yield each batch as a source: for batches so large that threads should share them."""
        source = self._shuffled(epoch)
        for start in range(0, source.count, self.batch):
            yield source.stretch(start, min(start + self.batch, source.count))

    def textbook(
        self, loss: Loss, l2: Floats, l1: Floats, weights: Floats, first: int, rates: Floats
    ) -> Floats:
        """Step ``weights`` through epochs from ``first``. Return the objective before each."""
        source, outputs = self.source, len(weights)
        state = new_state(weights, l2, l1)
        steps: textbook.Samples | textbook.Batches = textbook.Batches(self.batch)
        if self.batch == 1 and outputs == 1 and not l1.any():
            steps = textbook.Samples(float(l2[0]), float(source.intercept))
        rows, members, seed = source.rows, source.rows.order, -1
        if len(rates) == 1:
            rows = self._shuffled(first).rows
        elif self.seed is not None:  # short epochs: shuffle without coming back to Python
            rows, seed = rows._replace(order=np.empty(source.count, np.uint32)), self.seed
        tile, opening = new_tile(rows, outputs), np.zeros(len(rates))
        for start, stop in self._stretches(self.work(outputs)):
            epochs = textbook.Epochs(first, rates, start, stop, seed, members)
            textbook.run_epochs(rows, steps, epochs, loss, state, tile, opening)
        weights[...] = state.weights[:, : source.width]
        return opening

    def reduced(
        self,
        epoch: int,
        loss: Loss,
        l2: Floats,
        anchor: Floats,
        pull: Floats,
        centre: Floats,
        scale: Floats,
        stack: Floats,
    ) -> Floats:
        """Return how far an epoch with reduced variance moves, in columns minus ``centre``."""
        outputs, width = anchor.shape
        rows = self._shuffled(epoch).centred(centre).rows
        fixed = padded(np.stack(np.broadcast_arrays(anchor, pull, l2, scale)))
        state = reduced.Walk._make([*fixed, stack, *aligned(3, *fixed.shape[1:])])
        tile = new_tile(rows, outputs)
        for start, stop in self._stretches(self.work(outputs) + self.steps * stack.size):
            reduced.walk(rows, start, stop, self.batch, loss, state, tile)
        return state.moved[:, :width]

    def _stretches(self, work: float) -> Iterator[tuple[int, int]]:
        """Split an epoch at batch boundaries into calls short enough for Ctrl-C."""
        length = self.batch * max(1, int(self.steps * 4 * threads.CALL / work))
        count = self.source.count
        return ((start, min(start + length, count)) for start in range(0, count, length))

    def _shuffled(self, epoch: int) -> Memory:
        """Return the rows in this epoch's order, while another thread prepares the next."""
        if self.seed is None:
            return self.source
        ready = self._ahead is not None and self._ahead[0] == epoch
        order = self._ahead[1].result() if self._ahead and ready else self._order(epoch, self.seed)
        if self.source.threads > 1 and 2**16 < len(order) < 2**26:
            coming = threads.pool(self.source.threads).submit(self._order, epoch + 1, self.seed)
            self._ahead = epoch + 1, coming
        return self.source.in_order(order)

    def _order(self, epoch: int, seed: int) -> Indices:
        order = np.empty(self.source.count, np.uint32)
        for start in range(0, len(order), 2**22):
            stop = min(start + 2**22, len(order))
            shuffling.shuffle(order, self.source.rows.order, seed, epoch, start, stop)
        return order


def new_state(weights: Floats, l2: Floats, l1: Floats) -> textbook.State:
    outputs, width = weights.shape
    lines = aligned(3 * outputs + 2, rounded_up(width))
    lines[:outputs, :width], lines[-2, :width], lines[-1, :width] = weights, l2, l1
    return textbook.State(
        lines[:outputs], lines[outputs : 2 * outputs], lines[2 * outputs : -2], lines[-2], lines[-1]
    )
