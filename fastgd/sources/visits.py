"""Epochs of steps over rows in memory: the one thing that is not a sum over blocks."""

from collections.abc import Iterator
from concurrent.futures import Future

import numpy as np

from fastgd.arrays import Floats, Indices
from fastgd.kernels import reduced, shuffling
from fastgd.losses import AnyLoss
from fastgd.sources import threads
from fastgd.sources.layout import aligned, new_state, new_tile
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
        return 2 * outputs * (source.count * source.row_work + self.steps * _STEP_OVERHEAD)

    def batches(self, epoch: int) -> Iterator[Memory]:
        """Yield each batch as a source: for batches so large that threads should share them."""
        source = self.shuffled(epoch)
        for start in range(0, source.count, self.batch):
            yield source.stretch(start, min(start + self.batch, source.count))

    def reduced(
        self,
        epoch: int,
        loss: AnyLoss,
        l2: Floats,
        anchor: Floats,
        pull: Floats,
        centre: Floats,
        scale: Floats,
        stack: Floats,
    ) -> Floats:
        """Return how far an epoch with reduced variance moves, in columns minus ``centre``."""
        outputs, width = anchor.shape
        rows = self.shuffled(epoch).centred(centre).rows
        state = new_state(rows, np.zeros_like(anchor), l2, 0.0)
        state.anchor[:, :width], state.first[:, :width], state.second[:, :width] = (
            anchor,
            pull,
            scale,
        )
        steps: reduced.Scaled | reduced.Preconditioned = reduced.Scaled(self.batch)
        if stack.size:
            steps = reduced.Preconditioned(self.batch, stack, aligned(*state.weights.shape))
        tile = new_tile(rows, outputs)
        for start, stop in self.stretches(self.work(outputs) + self.steps * stack.size):
            reduced.walk(rows, steps, start, stop, loss, state, tile)
        return state.weights[:, :width]

    def stretches(self, work: float) -> Iterator[tuple[int, int]]:
        """Split an epoch at batch boundaries into calls short enough for Ctrl-C."""
        length = self.batch * max(1, int(self.steps * 4 * threads.CALL / work))
        count = self.source.count
        return ((start, min(start + length, count)) for start in range(0, count, length))

    def shuffled(self, epoch: int) -> Memory:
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
